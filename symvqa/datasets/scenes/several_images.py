"""A scene of several images lists them under `images`, left first, each in the form of a scene.

| field | meaning |
|---|---|
| `identifier` | A sentence's, such as `dev-850-0-0`, or that of its pair of images, `dev-850-0` |
| an object's `phrases` | A list, or phrases with independent probabilities. They match word for word |
| an image's `relationships` | Among its own objects, by their indices in it |
| an image's `width`, `height` | If they are given, its boxes become shares of them |

Objects are numbered through each image in turn, and have the concept `left_image` or `right_image`. A scene
may instead have one list of `objects`, each with its `image`, as `save_scenes` writes it. For more images,
copy the domain file and add values to `image`.

No relation crosses images, and an edge that does is refused. `nearest` takes an object of another image only
if it is the sole candidate. `same` looks in all images.

In the domain `nlvr2`, these follow from boxes unless they are listed: `left`/`right`, `above`/`below`,
`front`/`behind`, `larger`/`smaller`, `inside`, `near`, `part of` (as `inside`) and `related to` (as `near`).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np

from symvqa.datasets.files import each_of, fields, typed
from symvqa.datasets.scenes.arrays import objects_of
from symvqa.datasets.scenes.object_fields import object_fields
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError, listing, located
from symvqa.scenes.scenes import Scenes

_Rows = list[list[int] | dict[int, Any]]
_Length = Annotated[float, msgspec.Meta(gt=0, lt=1e9)]

_APART = 2.0**30
"""How far apart flat images lie along a third axis, so that `nearest` stays within an image."""


def flattened(record: Mapping[str, Any], images: Attribute) -> dict[str, Any]:
    """A record whose `images` have become one list of objects, numbered through each image in turn."""
    flat = {"image_id": record.get("identifier"), **record}
    if "images" not in record:
        return flat
    parts = flat.pop("images")
    if "objects" in record or "relationships" in record:
        raise InputError("it has `images`, so its `objects` and `relationships` belong inside those")
    if not isinstance(parts, list) or len(parts) != len(images.values):
        raise InputError(f"images: expected a list with one entry for each of {listing(images.values)}")
    objects: list[dict[str, Any]] = []
    edges: dict[str, dict[int, Any]] = {}
    for at, (name, given) in enumerate(zip(images.values, parts, strict=True)):
        with located(f"images[{at}]"):
            part = fields(given)
            records = each_of(objects_of(part), object_fields, "objects[{}]".format)
            for relation, rows in fields(part.get("relationships", {})).items():
                with located(f"relationships.{relation}"):
                    edges.setdefault(relation, {}).update(_moved(rows, len(records), len(objects)))
            _scale_boxes(records, part)
        objects += [{**record, images.name: name} for record in records]
    relationships = {name: [rows.get(at, []) for at in range(len(objects))] for name, rows in edges.items()}
    return flat | {"objects": objects, "relationships": relationships}


def within_images(scenes: Scenes, images: Attribute) -> Scenes:
    """Clears the relations that would follow from geometry between objects of different images."""
    where, positions = np.asarray(scenes.concepts[..., images.columns]), np.array(scenes.positions)
    positions[..., 2] += _depths(scenes, images) * ~positions[..., 2].any(-1, keepdims=True)
    relations, together = np.asarray(scenes.relations), where @ where.swapaxes(-1, -2)
    for index, rule in enumerate(scenes.domain.geometry):
        if rule.world or rule.position or rule.box:
            relations[..., index, :, :] *= together
    return replace(scenes, positions=positions)  # type: ignore[arg-type]


def given_positions(scenes: Scenes) -> np.ndarray:
    """The positions as they were before `within_images` parted the images."""
    positions = np.array(scenes.positions)
    if images := scenes.domain.images:
        positions[..., 2] *= ~(positions[..., 2] == _depths(scenes, images)).all(-1, keepdims=True)
    return positions


def _depths(scenes: Scenes, images: Attribute) -> np.ndarray:
    return np.asarray(scenes.concepts[..., images.columns]).argmax(-1) * np.asarray(scenes.mask) * _APART


def check_edges(record: Mapping[str, Any], images: Attribute, domain: Domain) -> None:
    """Refuses an edge that a record with one list of objects gives between two images."""
    names = [entity.get(images.name) for entity in record["objects"]]
    where = {at: domain.outcome(images, name) for at, name in enumerate(names) if isinstance(name, str)}
    for relation, rows in record["relationships"].items():
        with located(f"relationships.{relation}"):
            for at, row in enumerate(typed(rows, _Rows)):
                for other in row:
                    if at in where and where.get(other, where[at]) != where[at]:
                        raise InputError(
                            f"row {at}: object {other} is in another image, and no relation crosses images"
                        )


def _moved(given: Any, count: int, first: int) -> dict[int, Any]:
    """One image's rows of a relation, under the numbers that its objects have in the scene."""
    rows = typed(given, _Rows)
    if len(rows) != count:
        raise InputError(f"it has {len(rows)} rows, but the image has {count} objects")
    moved: dict[int, Any] = {}
    for at, row in enumerate(rows):
        if not row:
            continue
        if strays := [other for other in row if not 0 <= other < count]:
            raise InputError(
                f"row {at}: it has {strays[0]}, but needs indices below {count}; "
                "each image numbers its own objects, and no relation crosses images"
            )
        moved[first + at] = (
            {first + other: p for other, p in row.items()}
            if isinstance(row, dict)
            else [first + other for other in row]
        )
    return moved


def _scale_boxes(objects: list[dict[str, Any]], image: Mapping[str, Any]) -> None:
    """Images differ in size, so boxes become shares of theirs where it is given."""
    if "width" not in image and "height" not in image:
        return
    with located("width and height"):
        sides = typed([image.get("width"), image.get("height")], list[_Length]) * 2
    for at, entity in enumerate(objects):
        if "box" in entity:
            with located(f"objects[{at}]: box"):
                corners = typed(entity["box"], tuple[float, float, float, float])
            entity["box"] = [corner / side for corner, side in zip(corners, sides, strict=True)]
