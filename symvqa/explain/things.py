"""Objects are described by their likeliest attributes, and those under probability 0.005 are not listed.

In an open domain an object has only its name, and those of the program's concepts that probably hold of it.
A person is never described by colour or material. In an open domain, nor is anything whose name GQA's
vocabulary lacks, since it may be a person. Facts still state what the program itself asks.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symvqa.inference.answering import found, rounded
from symvqa.language.domain import NONE, Attribute, Concept, Domain
from symvqa.language.domain_file import load_domain
from symvqa.language.ir import CONSTANT
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.language.text import number_text
from symvqa.language.wording import NOUNS
from symvqa.scenes.measurements import measured

FAINT = 0.005
"""A probability that is shown as 0.00. Such objects and answers are left out of what people read."""

_ADJECTIVES, _LISTED = 3, 12
_LOOKS = ("color", "colour", "material", "race", "tone", "skin", "ethnicity")
"""No person is described by these, whatever a model or a file says."""

_PEOPLE = ("person", "body part")
_MORE_PEOPLE = ("human", "kid", "skin", "hair", "male", "female")


@dataclass(frozen=True)
class Thing:
    """An object of the scene.

    Attributes:
        description: such as `large red metal cube`, or on a photograph `parked car`.
        noun: what the description calls it.
        confidence: that it exists.
        attributes: the likeliest value of each attribute that it has, but for a person's looks.
    """

    index: int
    id: Any
    box: tuple[float, ...] | None
    description: str
    noun: str
    confidence: float
    attributes: dict[str, str]

    def __str__(self) -> str:
        named = "" if self.id is None else f", id {json.dumps(self.id, ensure_ascii=False)}"
        return f"object {self.index}: {self.description}{named}"


def things_of(scene: Any, program: Program | None = None) -> list[Thing]:
    """The objects that may exist, given `as_probabilities`.

    Under an open vocabulary an object has far more attributes than were looked for, so it goes by its name
    and what the program says of it. Otherwise the program's attributes only come first.
    """
    if scene.refusal is not None and scene.refusal:
        return []
    domain, things = scene.domain, []
    used = [node.detail for node in program.nodes if node.operation == CONSTANT] if program else []
    named = named_slots(program) if program else frozenset()
    naming = (domain.open.names, *NOUNS) if domain.open else NOUNS
    known = [attribute for attribute in domain.attributes[:-1] if scene.knows.attributes[attribute.index]]
    for index in np.flatnonzero(scene.mask & (scene.existence >= FAINT)).tolist():
        row = scene.concepts[index]
        sort = _likeliest(domain.sort, row)
        values = {
            attribute: value
            for attribute in known
            if attribute.sort in (None, sort)
            and (
                value := _measured(scene, attribute, index)
                if attribute.numeric
                else _likeliest(attribute, row)
            )
        }
        image = values.pop(domain.images, None) if domain.images else None
        name = next((attribute for name in naming for attribute in values if attribute.name == name), None)
        noun = values[name] if name else sort
        said = [(a, value) for a, value in values.items() if a is not name and (a in used or not domain.open)]
        if domain.open:
            concepts = [c for c in used if isinstance(c, Concept) and c.attribute in known]
            held = [c for c in concepts if row[c.attribute.columns][c.positions].sum() > 0.5]
            said += [(c.attribute, c.name) for c in held if c.attribute not in (name, domain.images, *used)]
        if _is_a_person(domain, name, noun, row):
            said = [(attribute, value) for attribute, value in said if not _is_a_look(attribute, value)]
            values = {
                attribute: value for attribute, value in values.items() if not _is_a_look(attribute, value)
            }
        said = [
            (attribute, value)
            for attribute, value in said
            if attribute.index in named or not attribute.numeric
        ]
        said = sorted(said, key=lambda pair: pair[0].index not in named)[:_ADJECTIVES]
        # English puts size before the other adjectives.
        said.sort(key=lambda pair: (pair[0].name != "size", pair[0].index))
        numbers = [
            f"{attribute.name} {value}" for attribute, value in said if attribute.numeric or attribute.whole
        ]
        words = [value for attribute, value in said if not (attribute.numeric or attribute.whole)]
        words += [noun, *(f"({note})" for note in (*numbers, image) if note)]
        _, id, box, confidence = found(scene, 0, index, rounded(scene.existence[index]))
        attributes = {attribute.name: value for attribute, value in values.items()}
        things.append(Thing(index, id, box, " ".join(words), noun, confidence, attributes))
    return things


def value_words(value: Any, names: Mapping[int, str] | None = None) -> str:
    """An answer as people read it. Objects go by their indices, unless they have `names`.

    >>> value_words(None), value_words("2"), value_words(2), value_words([0, 2, 9], {9: "the missed cube"})
    ('no answer', '2', 'object 2', 'objects 0, 2 and the missed cube')
    """
    if value is None or isinstance(value, str):
        return "no answer" if value is None else value
    members, names = [value] if isinstance(value, int) else list(value), names or {}
    indices = [str(index) for index in members if index not in names]
    listed = f"object{'s' * (len(indices) > 1)} {', '.join(indices)}"
    parts = [f"{len(indices)} objects" if len(indices) > _LISTED else listed] if indices else []
    return " and ".join([*parts, *(names[index] for index in members if index in names)]) or "no objects"


def _is_a_person(domain: Domain, name: Attribute | None, noun: str, row: np.ndarray) -> bool:
    """Whether it may well be one, or a part of one.

    The largest shipped vocabulary knows the words. No list has every trade and role, so under an open
    vocabulary a name that it lacks may be a person's too.
    """
    if name is None or name.name == "shape":
        return False
    people = [c for c in domain.meanings("person") if isinstance(c, Concept) and c.attribute == name]
    if any(row[name.columns][concept.positions].sum() > 0.2 for concept in people):
        return True
    lexicon = load_domain("gqa")
    words = [noun] if lexicon.meanings(noun) else noun.split()
    if any(word in _MORE_PEOPLE for word in words) or (domain.open and not lexicon.meanings(words[-1])):
        return True
    kinds = [lexicon.find(Concept, kind) for kind in _PEOPLE]
    return any(
        isinstance(meaning, Concept) and meaning.attribute == kind.attribute and meaning.mask & kind.mask
        for word in words
        for meaning in lexicon.meanings(word)
        for kind in kinds
    )


def _is_a_look(attribute: Attribute, value: str) -> bool:
    """An open domain may keep a colour among its other words."""
    meanings = [m for word in value.replace(",", " ").split() for m in load_domain("gqa").meanings(word)]
    names = [
        *attribute.name.replace("_", " ").split(),
        *(m.attribute.name for m in meanings if isinstance(m, Concept)),
    ]
    return any(name in _LOOKS for name in names)


def _measured(scene: Any, attribute: Attribute, index: int) -> str:
    number = measured(scene.measurements[index : index + 1], scene.domain.measurements.index(attribute))[0]
    return "" if number is None else number_text(number)


def _likeliest(attribute: Attribute, row: np.ndarray) -> str:
    weights = row[attribute.columns]
    if attribute.exclusive:
        value = attribute.outcomes[weights.argmax()]
        return "" if attribute.optional and value == NONE else value
    places = np.argsort(-weights, kind="stable")[:_ADJECTIVES]
    return ", ".join(attribute.outcomes[place] for place in places if weights[place] > 0.5)
