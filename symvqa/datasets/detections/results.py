"""COCO's results format is a list of `{"image_id", "category_id", "bbox", "score"}`.

| field | meaning |
|---|---|
| `bbox` | (x, y, width, height), or corners if Detectron2's `bbox_mode` is 0. Answers give corners |
| `segmentation` | In place of `bbox`: polygons, or run lengths as a list or compressed |
| `category_id` | One of the domain's category ids, unless `numbering` says otherwise |
| `category`, `category_name`, `name`, `label`, `class_scores` | The class, in its place. They must agree |
| `score`, `confidence` | Every record has one, or none has. A null is refused |
| `image_id`, `file_name`, `split` | What questions are joined on |
| `id` | By default the record's position in the file |
| others | As on an object of a scene file: other attributes are read, and a crowd is refused |

**Give `numbering` if `category_id` counts from 0 or 1.** Such a file is refused only if a number, a name or
Ultralytics' `file_name` reveals it. A bare number under another key, such as `class_id`, always needs it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from symvqa.datasets.detections.boxes import Boxes, Thresholds, corners_of
from symvqa.datasets.detections.classes import Classes
from symvqa.datasets.detections.masks import box_of_mask
from symvqa.datasets.files import all_typed, each_of, shown
from symvqa.datasets.joining import Key, same_id
from symvqa.datasets.scenes.arrays import image_fields
from symvqa.datasets.scenes.object_fields import (
    check_confidence_named,
    confidence_keys,
    is_attribute,
    object_fields,
)
from symvqa.datasets.scenes.records import Numbering
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Image

_CLASSES = ("category_id", "class_id", "category", "category_name", "class_name", "class", "label", "name")
_FILENAMES = ("image_filename", "file_name", "filename")
_BOX_MODES = {0: "xyxy", 1: "xywh"}
"""Detectron2's `bbox_mode`."""

_Rows = list[dict[str, Any]]
_place = "[{}]".format


def records_from_results(
    content: Any, domain: Domain, numbering: Numbering | None = None, thresholds: Thresholds | None = None
) -> list[dict[str, Any]]:
    """Scene records from a list of `{"image_id", "category_id", "bbox", "score"}`."""
    rows: _Rows = each_of(content, object_fields, _place)
    keys = set().union(*rows)
    # COCO's format says what a `category_id` is. A number under another key needs a name or a numbering.
    are_ids = "category_id" in keys or any(isinstance(rows[0].get(key), str) for key in _CLASSES if rows)
    classes = Classes(domain, domain.attributes[0], numbering, are_ids=are_ids or "class_scores" in keys)
    spellings = [word for word, meanings in domain.names.items() if classes.attribute in meanings]
    class_keys = [
        "class_scores",
        *(key for key in _CLASSES if not is_attribute(domain, key) or key in spellings),
    ]
    class_keys = [key for key in dict.fromkeys(class_keys + spellings) if key in keys]
    check_confidence_named(rows, keys, domain, _place)
    score_keys = [key for key in confidence_keys(domain) if key in keys]

    labels = _required(_first(rows, class_keys), "category_id")
    boxes = Boxes(_corners(rows, keys), _scores(rows, score_keys), labels, classes, _place)
    if len(class_keys) > 1:
        _check_agreement(rows, class_keys, classes, boxes)
    images = _by_image(rows, keys)
    if "file_name" in keys and any(isinstance(same_id(image.id or 0), str) for image in images):
        classes.check_counted_from_one(labels if len(class_keys) == 1 else [])
    read = {"image_id", "bbox", "segmentation", "id", "split", *_FILENAMES, *class_keys, *score_keys}

    def describe(position: int) -> tuple[Any, dict[str, Any]]:
        row = rows[position]
        return row.get("id", position), {key: row[key] for key in row.keys() - read}

    return [
        {**image_fields(image), "objects": boxes.objects(positions, describe, thresholds or Thresholds())}
        for image, positions in images.items()
    ]


def _first(rows: _Rows, keys: Sequence[str]) -> list[Any]:
    """Each row's value under the first of the keys that it has, or None."""
    values: list[Any] = [None] * len(rows)
    for key in reversed(keys):
        values = [row.get(key, value) for row, value in zip(rows, values, strict=True)]
    return values


def _required(values: list[Any], name: str) -> list[Any]:
    if None in values:
        raise InputError(f"{_place(values.index(None))}: it has no `{name}`")
    return values


def _corners(rows: _Rows, keys: set[str]) -> np.ndarray:
    formats = _first(rows, [key for key in ("bbox_mode", "bbox_format", "box_format") if key in keys])
    if any(given != formats[0] for given in formats):
        raise InputError("its boxes are not all in one format")
    given = formats[0] if formats else None
    box_format = "xywh" if given is None else _BOX_MODES.get(given, "") if type(given) is int else ""
    boxes = _first(rows, ["bbox"])
    if "segmentation" in keys and box_format == "xywh":
        for position, row in enumerate(rows):
            if not boxes[position] and "segmentation" in row:
                with located(f"{_place(position)}: segmentation"):
                    boxes[position] = box_of_mask(row["segmentation"])
    return corners_of(_required(boxes, "bbox"), box_format or str(given).lower(), "[{}]: box".format)


def _scores(rows: _Rows, keys: list[str]) -> list[Any]:
    scores = _first(rows, keys)
    for position, row in enumerate(rows if len(keys) > 1 else ()):
        if len(given := [key for key in keys if key in row]) > 1 and any(
            row[k] != scores[position] for k in given
        ):
            raise InputError(f"{_place(position)}: its `{given[0]}` and its `{given[-1]}` differ; keep one")
    if 0 < scores.count(None) < len(scores):
        position = [score is None for score in scores].index(scores[0] is not None)
        raise InputError(f"{_place(position)}: some detections have a `score` and some have none")
    return scores


def _check_agreement(rows: _Rows, keys: list[str], classes: Classes, boxes: Boxes) -> None:
    """A box may give its class in several fields, which show whether its number was read rightly."""
    domain, attribute = classes.domain, classes.attribute

    @cache
    def outcomes(label: Any) -> Sequence[int]:
        if isinstance(label, str) and not label.isdecimal():
            return domain.concept(attribute, label).positions
        return [classes.position(label)]

    def check(position: int) -> None:
        row, top = rows[position], int(boxes.likeliest[position])
        first, *others = (key for key in keys if key in row)
        for key in others:
            with located(key):
                named = outcomes(row[key]) if isinstance(row[key], int | float | str) else ()
            if top not in named and all(boxes.chance(position, outcome) < 1 - 1e-6 for outcome in named):
                raise InputError(
                    f"its `{first}` says `{attribute.outcomes[top]}`, but its `{key}` is {shown(row[key])}; "
                    "give `numbering` (--numbering) as `ids`, `from0` or `from1`, or keep one of the two"
                )

    each_of(range(len(rows)), check, _place)


def _by_image(rows: _Rows, keys: set[str]) -> dict[Image, list[int]]:
    """The rows of each image. `7` and `"7"` are one id, but two file names or two splits are two images."""

    def column(names: Sequence[str], kind: Any) -> list[Any]:
        values = _first(rows, [name for name in names if name in keys])
        return all_typed(values, kind | None, lambda at: f"{_place(at)}: {names[0]}")

    ids = _required(column(["image_id"], int | str), "image_id")
    spelt: dict[Key, list[int]] = {}
    for position, key in enumerate(zip(column(_FILENAMES, str), ids, column(["split"], str), strict=True)):
        spelt.setdefault(key, []).append(position)
    images: dict[Key, tuple[Image, list[int]]] = {}
    for (filename, id, split), positions in spelt.items():
        images.setdefault((filename, same_id(id), split), (Image(filename, id, split), []))[1].extend(
            positions
        )
    shapes: dict[int | str, tuple[bool, bool]] = {}
    for (filename, id, split), (_, positions) in images.items():
        if shapes.setdefault(id, shape := (filename is None, split is None)) != shape:
            raise InputError(
                f"{_place(positions[0])}: only some boxes of image {id} have a file name or a `split`"
            )
    return {image: sorted(positions) for image, positions in images.values()}
