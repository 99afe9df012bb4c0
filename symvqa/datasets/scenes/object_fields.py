"""A field of an object that could change an answer is read or refused. Only the rest are ignored.

These are refused: `iscrowd`, since a crowd has no count; relations listed on an object; and a value of an
optional or non-exclusive attribute under a key that is not the attribute's, as in `"wet": true`. So is a
probability under a key that looks like a confidence's, such as `scores`, if nothing else gives one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from symvqa.datasets.files import each_of, fields, shown, typed
from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.errors import InputError, listing, located, misspelt
from symvqa.language.text import fold

CONFIDENCES = (
    "confidence",
    "score",
    "conf",
    "probability",
    "prob",
    "existence",
    "objectness",
    "confidence_score",
    "detection_score",
    "det_score",
)
"""What files call the probability that an object is there."""


_CROWDS = ("iscrowd", "is_crowd", "isgroupof", "is_group_of")
_EDGES = ("relations", "relationships")
_READ = ("id", "box", "position", "3d_coords", "pixel_coords", "picture_position", *CONFIDENCES)


def is_attribute(domain: Domain, key: str) -> bool:
    return any(isinstance(meaning, Attribute) for meaning in domain.meanings(key))


def confidence_keys(domain: Domain) -> list[str]:
    """A domain may have a `score` of its own."""
    return [key for key in CONFIDENCES if not is_attribute(domain, key)]


def check_confidence_named(
    objects: Sequence[Mapping[str, Any]], keys: Collection[str], domain: Domain, place: Callable[[int], str]
) -> None:
    """Without a confidence an object is certain, so one under a key that is not read would go unnoticed."""
    words = {key: fold(str(key)) for key in keys}
    if not set(CONFIDENCES).isdisjoint(words.values()):
        return
    for key, word in words.items():
        if not domain.meanings(word) and misspelt(word, (*CONFIDENCES, "exists", "presence", "likelihood")):
            for position, entity in enumerate(objects):
                if type(value := entity.get(key)) is float and 0 <= value < 1:
                    raise InputError(
                        f"{place(position)}: `{word}` is not read, so the object would count as certain; "
                        "call it `confidence`, or leave it out"
                    )


def object_fields(given: Any) -> dict[str, Any]:
    """As `fields`. A null confidence is not one of 1, as an absent one is."""
    entity = fields(given)
    if len(entity) < len(given) and entity.keys().isdisjoint(CONFIDENCES):
        for key in (key for key in given if fold(str(key)) in CONFIDENCES):
            raise InputError(
                f"its `{key}` is null; give a probability, or leave the field out if it is certain"
            )
    return entity


def with_attributes(given: Any, domain: Domain) -> dict[str, Any]:
    """An object whose `attributes`, a list of words or a mapping, have become a field for each attribute."""
    entity = object_fields(given)
    if "attributes" not in entity or is_attribute(domain, "attributes"):
        return entity
    with located("attributes"):
        listed = typed(entity.pop("attributes"), str | list[str] | dict[str, Any])
        if not isinstance(listed, dict):
            listed = dict.fromkeys([listed] if isinstance(listed, str) else listed, True)
        found: dict[Attribute, dict[str, Any]] = {}
        for word, value in fields(listed).items():
            if is_attribute(domain, word):
                _put(entity, domain.find(Attribute, word), value)
            elif attribute := _attribute_of(word, entity, domain):
                found.setdefault(attribute, {})[word] = float(value) if isinstance(value, bool) else value
        for attribute, chances in found.items():
            certain = [word for word, chance in chances.items() if chance == 1]
            if attribute.exclusive and len(certain) > 1:
                raise InputError(f"an object has one {attribute.name}, but this has {listing(certain)}")
            _put(entity, attribute, certain[0] if attribute.exclusive and certain else chances)
    return entity


def _attribute_of(word: str, entity: Mapping[str, Any], domain: Domain) -> Attribute | None:
    """None for a word that no program can name."""
    found = [meaning.attribute for meaning in domain.meanings(word) if isinstance(meaning, Concept)]
    if not found:
        return domain.find(Attribute, domain.open.concepts) if domain.open and word else None
    if len(found) > 1:
        found = [attribute for attribute in found if attribute.name not in entity] or found
    if len(found) > 1:
        raise InputError(f"`{word}` could be of {listing([a.name for a in found])}; give it under its own")
    return found[0]


def _put(entity: dict[str, Any], attribute: Attribute, value: Any) -> None:
    if (earlier := entity.setdefault(attribute.name, value)) == value:
        return
    if attribute.exclusive:
        raise InputError(f"it gives the {attribute.name} {shown(value)}, but the object has {shown(earlier)}")
    entity[attribute.name] = _chances(earlier) | _chances(value)


def _chances(value: Any) -> dict[str, Any]:
    value = typed(value, str | list[str] | dict[str, Any])
    return (
        value if isinstance(value, dict) else dict.fromkeys([value] if isinstance(value, str) else value, 1)
    )


def check_unread(
    objects: Sequence[Mapping[str, Any]], keys: Mapping[str, str], domain: Domain, place: Callable[[int], str]
) -> None:
    """Refuses the fields that say what the scene would otherwise deny. `keys` has their folded forms."""
    check_confidence_named(objects, keys, domain, place)
    # Where a required attribute is absent it is unknown, and no answer is wrong.
    deniable = [attribute for attribute in domain.attributes if attribute.optional or not attribute.exclusive]
    for key, word in sorted(keys.items(), key=str):
        if (
            word in CONFIDENCES
            and not is_attribute(domain, word)
            and None in (entity.get(key, 1) for entity in objects)
        ):
            each_of(objects, object_fields, place)
        if word in _READ or is_attribute(domain, word):
            continue
        if not (deniable or word in _CROWDS or word in _EDGES or domain.meanings(word)):
            continue
        for position, entity in enumerate(objects):
            if (value := entity.get(key)) and (fault := _fault(word, value, entity, domain, deniable)):
                raise InputError(f"{place(position)}: {word}: {fault}")


def _fault(
    key: str, value: Any, entity: Mapping[str, Any], domain: Domain, deniable: list[Attribute]
) -> str | None:
    if key in _CROWDS:
        return (
            "a crowd is an unknown number of objects; give each its own box, or leave the crowd out"
            if typed(value, bool)
            else None
        )
    if key in _EDGES or (
        isinstance(value, list) and any(isinstance(meaning, Relation) for meaning in domain.meanings(key))
    ):
        return "an object cannot list relations; give them under the scene's `relationships`"
    # A number under a word such as `top` or `long` is a measurement.
    if value is True or (type(value) is float and 0 < value <= 1 and not domain.open):
        words = [key]
    elif isinstance(value, str) or (isinstance(value, list) and isinstance(value[0], str)):
        words = [value] if isinstance(value, str) else value
    else:
        return None
    for word in words:
        for meaning in domain.meanings(fold(str(word))):
            if isinstance(meaning, Concept) and meaning.attribute in deniable:
                name = meaning.attribute.name
                if name not in fields(entity):
                    return f"it is not read, so `{word}` would count as false; give it under `{name}`"
    return None


def known_number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e300:
        raise InputError(f"a measurement is one known number, not {shown(value)}")
    return value
