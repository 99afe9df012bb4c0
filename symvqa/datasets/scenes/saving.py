"""Scenes as the records of a file."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symvqa.datasets import versions
from symvqa.datasets.documents import PathLike
from symvqa.datasets.garbage import uncollected
from symvqa.datasets.scenes.arrays import image_fields
from symvqa.datasets.scenes.several_images import given_positions
from symvqa.datasets.writing import write_text
from symvqa.language.domain import UNLISTED, Attribute
from symvqa.language.errors import InputError
from symvqa.language.text import fold
from symvqa.scenes.batch import row_text
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.measurements import as_floats
from symvqa.scenes.numbers import are_usable, as_probabilities
from symvqa.scenes.scenes import Image, Scenes


@uncollected()
def save_scenes(scenes: Scenes | Iterable[Scenes], path: PathLike) -> None:
    """Write a scene file, with probabilities, ids and boxes, that `read_scenes` and `--scenes` read back.

    Args:
        scenes: a scene, a batch, or several of either over one domain.
        path: the file to write. It is replaced whole, or left as it was.
    """
    batches = [scenes] if isinstance(scenes, Scenes) else list(scenes)
    if not batches or not all(
        isinstance(batch, Scenes) and batch.domain == batches[0].domain for batch in batches
    ):
        raise InputError("expected `Scenes`, or a list of them over one domain")
    domain, records = batches[0].domain, list[dict[str, Any]]()
    for batch in batches:
        records += records_of(batch, len(records))
    content: dict[str, Any] = {"info": {"symvqa_scenes": versions.SAVED_SCENES, "domain": domain.name}}
    if domain.open:
        # A word that nothing has is still one that was looked for.
        content["words"] = {name: domain.find(Attribute, name).values for name in domain.open}
    if (
        domain.open
        and domain.images
        and {*map(fold, domain.tables["attributes"])} - {*domain.open, domain.images.name}
    ):
        # Joined images bring the attributes of their own domains.
        content["vocabulary"] = {
            name: domain.tables[name] for name in ("attributes", "relations", "synonyms")
        }
    write_text(path, json.dumps(content | {"scenes": records}, ensure_ascii=False) + "\n")


def records_of(batch: Scenes, first: int = 0) -> list[dict[str, Any]]:
    """Scenes as a file has them. Errors number them from `first`."""
    flat, usable = as_probabilities(batch).flat(), are_usable(batch.map(np.asarray).flat())
    if not usable.all():
        raise InputError(f"scene {first + usable.argmin()} has a NaN or numbers that are not probabilities")
    if flat.refusal is not None and flat.refusal.any():
        raise InputError(
            f"scene {first + np.flatnonzero(flat.refusal)[0]} is of a refused image; "
            "leave out those whose `refusal` is not 0"
        )
    flat = replace(flat, positions=given_positions(flat))
    return [_record(flat, scene, image) for scene, image in enumerate(flat.image_names())]


def _record(scenes: Any, scene: int, image: Image) -> dict[str, Any]:
    domain, known = scenes.domain, Known.of(scenes.known[scene], scenes.domain)
    # Padding between objects is kept, with no confidence, so that indices stay the same.
    count = int(np.flatnonzero(scenes.mask[scene]).max(initial=-1)) + 1
    objects: list[dict[str, Any]] = [
        {"confidence": confidence} for confidence in _numbers(scenes.existence[scene, :count])
    ]
    for attribute in domain.attributes:
        if known.attributes[attribute.index] and attribute.numeric:
            numbers = as_floats(scenes.measurements[scene])[:, domain.measurements.index(attribute)]
            for entity, number in zip(objects, numbers.tolist(), strict=False):
                if not (math.isnan(number) and attribute.optional):
                    entity[attribute.name] = 0 if math.isnan(number) else number
        elif known.attributes[attribute.index] and (
            attribute is not domain.sort or len(attribute.values) > 1
        ):
            rows = _nonzero(attribute.outcomes, scenes.concepts[scene, :count, attribute.columns])
            for entity, named in zip(objects, rows, strict=True):
                entity[attribute.name] = next(iter(named)) if list(named.values()) == [1] else named
    boxes = np.full((count, 4), np.nan) if scenes.boxes is None else scenes.boxes[scene, :count]
    places = np.full((count, 2), np.nan) if scenes.places is None else scenes.places[scene, :count]
    points = np.nan_to_num(scenes.positions[scene, :count])
    origin = None if scenes.origin is None or not scenes.origin[scene].any() else scenes.origin[scene]
    own_positions = known.positions and (
        origin is not None or points[:, 2].any() or not np.allclose(points[:, :2], centres(boxes))
    )
    for entity, row in zip(objects, () if scenes.ids is None else scenes.ids[scene], strict=False):
        if name := row_text(row):
            entity["id"] = json.loads(name)
    for name, array in (("box", boxes), ("picture_position", places)):
        for index in np.flatnonzero(~np.isnan(array).any(1)).tolist():
            objects[index][name] = _numbers(array[index])
    for entity, point in zip(objects, points, strict=True) if own_positions else ():
        entity["position"] = _numbers(point) if origin is None else _moved(point, origin)
    relationships = {}
    for relation in domain.relations:
        if known.relations[relation.index]:
            slot = (
                relation.index
                if scenes.relation_slots is None
                else scenes.relation_slots[scene, relation.index]
            )
            lists = _nonzero(range(count), scenes.relations[scene, slot, :count])
            relationships[relation.name] = [list(row) if set(row.values()) <= {1} else row for row in lists]
    # That no object has a required attribute already says that it is unknown.
    unknown = [
        attribute.name
        for attribute in domain.attributes
        if not known.attributes[attribute.index] and (attribute.optional or not attribute.exclusive)
    ]
    names = {
        "unknown": unknown or None,
        "complete": True
        if domain.open and known.attributes[domain.find(Attribute, UNLISTED).index]
        else None,
        **image_fields(image),
    }
    return {
        **{k: v for k, v in names.items() if v is not None},
        "objects": objects,
        "relationships": relationships,
    }


def _nonzero(names: Sequence[Any], weights: Any) -> list[dict[Any, float]]:
    """For each row, the weights that are not 0, by their columns' names."""
    named: list[dict[Any, float]] = [{} for _ in range(len(weights))]
    rows, columns = weights.nonzero()
    found = weights[rows, columns]
    numbers = [1.0] * len(found) if (found == 1).all() else _numbers(found)
    for row, column, number in zip(rows.tolist(), columns.tolist(), numbers, strict=True):
        named[row][names[column]] = number
    return named


def _moved(point: Any, origin: Any) -> list[float]:
    """A position from zero again, without the digits that adding makes up."""
    return [
        float(f"{offset + float(start):.15g}") for offset, start in zip(_numbers(point), origin, strict=True)
    ]


def _numbers(values: Any) -> list[float]:
    """With the fewest digits that give the same float32."""
    return list(map(float, map(str, values)))
