"""Forks of CLEVR locate their objects in other ways.

- `x`, `y`, `width` and `height`, from the top left corner, stand for `box`. So do `w` and `h` with `x` and
  `y`, `xmin` to `ymax`, and `x1` to `y2`.
- With no `box`, `3d_coords` or `position`, a `bbox` is read as (x, y, width, height) or as corners, whichever
  the file's numbers or its `pixel_coords` imply. If neither does and relations depend on it, it is refused.
- With none of those three, `pixel_coords` gives left and right by x, and front and behind by depth or else y.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from symvqa.datasets.files import each_of, fields, typed
from symvqa.datasets.scenes.arrays import objects_of
from symvqa.datasets.scenes.object_fields import is_attribute, object_fields
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located

_SIDES = (
    ("x", "y", "width", "height"),
    ("x", "y", "w", "h"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
)
_AXES = {
    "left": (0, -1),
    "right": (0, 1),
    "above": (1, -1),
    "below": (1, 1),
    "front": (2, -1),
    "behind": (2, 1),
}
_Place = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_Box = tuple[float, float, float, float]


def locate(records: Sequence[dict[str, Any]], domain: Domain) -> None:
    """Gives the records the boxes, and failing other geometry the relations, that such fields imply."""
    firsts = (
        record["objects"][0]
        for record in records
        if isinstance(record.get("objects"), list) and record["objects"]
    )
    if not isinstance(first := next(firsts, None), dict):
        return
    keys = {key for key in fields(first) if not is_attribute(domain, key)}
    sides = None if "box" in keys else next((names for names in _SIDES if keys.issuperset(names)), None)
    is_placed = not keys.isdisjoint(("3d_coords", "position", "box"))
    if not sides and (is_placed or keys.isdisjoint(("bbox", "pixel_coords"))):
        return

    def read(record: dict[str, Any]) -> list[dict[str, Any]]:
        record["objects"] = objects = each_of(objects_of(record), object_fields, "objects[{}]".format)
        for at, entity in enumerate(objects):
            with located(f"objects[{at}]"):
                if sides and entity.keys() >= set(sides):
                    entity["box"] = _corners(typed([entity[name] for name in sides], _Box), sides[0] == "x")
        return objects

    entities = [entity for objects in each_of(records, read, "scenes[{}]".format) for entity in objects]
    if "bbox" in keys and not sides:
        with located("bbox"):
            _read_boxes(
                [entity for entity in entities if "bbox" in entity], needed="relationships" not in records[0]
            )
    if not is_placed and "pixel_coords" in keys:
        each_of(records, lambda record: _relate(record, domain), "scenes[{}]".format)


def pixel_order(objects: Sequence[dict[str, Any]], rule: str) -> list[list[int]] | None:
    """The rows of the relation with a `box` rule, by `pixel_coords`, if every object has those."""
    with located("pixel_coords"):
        points = typed([entity.get("pixel_coords") or [] for entity in objects], list[list[_Place]])
    if rule not in _AXES or (axes := min(map(len, points), default=3)) < 2:
        return None
    axis, sign = _AXES[rule]
    # With no depth, what is lower in the picture is in front.
    along = np.array([sign * point[axis] if axis < axes else -sign * point[1] for point in points])
    return [np.flatnonzero(along > place).tolist() for place in along]


def _relate(record: dict[str, Any], domain: Domain) -> None:
    objects, listed = record["objects"], fields(record.get("relationships", {}))
    given = {domain.stored_relation(name).index for name in listed} if not domain.open else set()
    if not listed or given:
        for relation, rule in zip(domain.relations, domain.geometry, strict=True):
            if relation.index not in given and (rows := pixel_order(objects, rule.box or "")) is not None:
                listed[relation.name] = rows
        record["relationships"] = listed
    if all(rule.box in _AXES for rule in domain.geometry if rule.position):
        for entity in objects:
            if "box" not in entity and isinstance(entity.get("pixel_coords"), list):
                entity["position"] = entity["pixel_coords"][:2]


def _read_boxes(entities: list[dict[str, Any]], *, needed: bool) -> None:
    """A `bbox` ends with its size in some files and a corner in others, which its numbers may show."""
    boxes = np.array(typed([entity["bbox"] for entity in entities], list[_Box]))
    if (boxes[:, 2:] < boxes[:, :2]).any():
        are_sizes = True
    elif all(isinstance(entity.get("pixel_coords"), list) for entity in entities):
        points = np.array(
            typed([entity["pixel_coords"][:2] for entity in entities], list[tuple[float, float]])
        )
        misses = [
            np.abs(start + boxes[:, 2:] / 2 - points).sum() for start in (boxes[:, :2], boxes[:, :2] / 2)
        ]
        are_sizes = bool(misses[0] < misses[1])
    elif needed and len(entities) > 1:
        raise InputError(
            "it may end with a size or with a corner; give `box` as corners, "
            "or `x`, `y`, `width` and `height`"
        )
    else:
        return
    for entity, box in zip(entities, boxes.tolist(), strict=True):
        entity["box"] = _corners(box, are_sizes)


def _corners(box: Sequence[float], ends_with_size: bool) -> list[float]:
    x, y, first, second = box
    return [x, y, x + first, y + second] if ends_with_size else list(box)
