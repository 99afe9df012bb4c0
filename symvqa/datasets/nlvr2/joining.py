"""Scenes of single images, over any domain, joined into scenes of several."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import Int

from symvqa.datasets.nlvr2.programs import images_of
from symvqa.datasets.scene_files import read_scenes, records_of
from symvqa.language.domain import UNLISTED, Attribute, Concept, Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, listing
from symvqa.scenes.scenes import Scenes


def join_images(
    scenes: Iterable[Scenes], domain: DomainLike = "nlvr2", *, identifiers: str | Sequence[str] | None = None
) -> Scenes:
    """One scene from those of the left and the right image, or a batch from two batches.

    Each word that their domain has for a concept becomes a phrase, and each for a stored relation a relation.

    Args:
        identifiers: what sentences call each pair of images.
    """
    parts, domain = list(scenes), load_domain(domain)
    images = images_of(domain).values
    assert domain.open
    if len(parts) != len(images) or not all(
        isinstance(p, Scenes) and p.shape == parts[0].shape for p in parts
    ):
        raise InputError(f"expected `Scenes` of one shape for each of {listing(images)}")
    columns = [[_image(record, part.domain, domain) for record in records_of(part)] for part in parts]
    names: Sequence[str | None] = [None] * len(columns[0])
    if identifiers is not None:
        names = [identifiers] if isinstance(identifiers, str) else identifiers
    if len(names) != len(columns[0]):
        raise InputError(f"there are {len(names)} identifiers for {len(columns[0])} scenes")
    records = []
    for name, *halves in zip(names, *columns, strict=True):
        complete = all(half["complete"] for half in halves)
        records.append({"identifier": name, "images": halves, "complete": complete})
    words = [word for column in columns for record in column for word in record["words"]]
    content = {"words": {domain.open.concepts: list(dict.fromkeys(words))}, "scenes": records}
    return read_scenes(content, domain).reshape(parts[0].shape)


def scene_images(scenes: Scenes) -> Int[np.ndarray, "*batch objects"]:
    """The image that each object is in, from 0 for the left one."""
    return np.asarray(scenes.concepts)[..., images_of(scenes.domain).columns].argmax(-1)


def _image(record: Mapping[str, Any], source: Domain, domain: Domain) -> dict[str, Any]:
    """A saved scene's record, in phrases."""
    assert domain.open
    unknown = {UNLISTED, *record.get("unknown", ()), source.sort.name, source.images and source.images.name}
    attributes = [
        attribute
        for attribute in source.attributes
        if attribute.name not in unknown and all(attribute.name in entity for entity in record["objects"])
    ]
    objects = []
    for entity in record["objects"]:
        lacks: dict[str, float] = {}
        for attribute in attributes:
            for word, chance in _chances(entity[attribute.name], attribute, source).items():
                lacks[word] = lacks.get(word, 1) * (1 - min(chance, 1))
        kept = {key: entity[key] for key in ("confidence", "id", "box", "position") if key in entity}
        objects.append(kept | {domain.open.concepts: {word: 1 - chance for word, chance in lacks.items()}})
    relationships = {}
    for word, found in source.names.items():
        for meaning in found:
            stored = (
                isinstance(meaning, Relation) and not meaning.order and source.relations[meaning.index].name
            )
            if isinstance(meaning, Relation) and stored != UNLISTED and stored in record["relationships"]:
                rows = record["relationships"][stored]
                relationships[word] = _turned(rows) if meaning.flipped else rows
    words = [
        word
        for attribute in attributes
        for covering in _covering(attribute, source).values()
        for word in covering
    ]
    return {
        "objects": objects,
        "relationships": relationships,
        "words": words,
        "complete": "complete" in record,
    }


def _chances(value: str | Mapping[str, float], attribute: Attribute, domain: Domain) -> dict[str, float]:
    """That each word for one attribute's values holds of an object."""
    covering, found = _covering(attribute, domain), dict[str, float]()
    for outcome, chance in ({value: 1.0} if isinstance(value, str) else value).items():
        for word in covering.get(outcome, ()):
            so_far = found.get(word, 0)
            found[word] = so_far + chance * (1 if attribute.exclusive else 1 - so_far)
    return found


@lru_cache(64)
def _covering(attribute: Attribute, domain: Domain) -> dict[str, list[str]]:
    """Each value's name, synonyms and hypernyms."""
    words: dict[str, list[str]] = {value: [] for value in attribute.values}
    for word, found in domain.names.items():
        for meaning in found:
            if isinstance(meaning, Concept) and meaning.attribute.index == attribute.index:
                for position in meaning.positions:
                    words[attribute.values[position]].append(word)
    return words


def _turned(rows: Sequence[Any]) -> list[dict[int, float]]:
    turned: list[dict[int, float]] = [{} for _ in rows]
    for at, row in enumerate(rows):
        for other in row:
            turned[other][at] = row[other] if isinstance(row, dict) else 1
    return turned
