"""A YOLO label is `class x y width height`, or a class and an outline, then perhaps a confidence and a track.

Its numbers are shares of the image, so `nearest` measures as if the image were square. Pose labels are
refused if they have COCO's 17 keypoints with visibilities, or if their YAML file has `kpt_shape`.

Class names come from a `classes.txt`, a `.names` file or a YAML file with `names`. It lies beside the labels,
or up to two folders above those in `labels/val`, `val/labels` or Darknet's `obj`. The nearest counts, two
there that differ are refused, and `numbering` overrides them. With none, classes are in the domain's order.
"""

from __future__ import annotations

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from symvqa.datasets.detections.boxes import Boxes, Thresholds, corners_of
from symvqa.datasets.detections.classes import Classes, with_classes
from symvqa.datasets.detections.results import records_from_results
from symvqa.datasets.documents import Document
from symvqa.datasets.files import each_of, fields, typed
from symvqa.datasets.scenes.object_fields import object_fields
from symvqa.datasets.scenes.records import Numbering
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located

CORNERS = ("xmin", "ymin", "xmax", "ymax")

_NAMES = "classes.txt"
_POSES = (56, 57)
"""The numbers on a line with a box and COCO's 17 keypoints, which could pass for an outline."""


def are_summaries(document: Document) -> bool:
    """Transformers' pipelines and YOLOv5's tables differ only in what they call the corners."""
    if not document.is_json or document.has_key("objects"):
        return False
    return document.mentions(r'"box"\s*:\s*\{\s*"[xy][12]"') or (
        document.has_key("xmin") and not document.has_key("bbox")
    )


def is_empty_list(document: Document) -> bool:
    return document.mentions(r"\A\s*\[\s*\]\s*\Z")


def records_from_summaries(
    content: Any, domain: Domain, numbering: Numbering | None, thresholds: Thresholds | None
) -> list[dict[str, Any]]:
    """From one image's list of boxes, or from such a list for each image."""
    content = content if isinstance(content, list) else [content]
    several, records = bool(content) and all(isinstance(frame, list) for frame in content), []
    for at, frame in enumerate(content if several else [content]):
        with located(f"image {at}") if several else nullcontext():
            rows = each_of(frame, _result, "[{}]".format)
            records += records_from_results(rows, domain, numbering or "from0", thresholds) or [
                {"objects": []}
            ]
        if not any("image_id" in row for row in frame):
            records[-1].pop("image_id", None)
    return records


def _result(given: Any) -> dict[str, Any]:
    row = object_fields(given)
    with located("box"):
        # An oriented box has four corners.
        box = row.pop("box", None) or {key: row.pop(key) for key in CORNERS if key in row}
        corners = typed(fields(box), dict[str, float])
        xs, ys = ([value for key, value in corners.items() if key.startswith(axis)] for axis in "xy")
        if len(xs) != len(ys) or len(xs) < 2:
            raise InputError("expected `x1`, `y1`, `x2` and `y2`")
    # The number is the model's own, and its name says what it means.
    if "name" in row:
        row.pop("class", None)
    tracked = {"id": row["track_id"]} if "track_id" in row else {}
    return {"image_id": 0, **tracked, **row, "bbox": [min(xs), min(ys), max(xs), max(ys)], "bbox_mode": 0}


def are_labels(document: Document) -> bool:
    if document.path and not document.head.strip():
        return document.path.suffix == ".txt" or document.path.is_dir()
    return document.mentions(r"\A\s*\d+(\.0*)?([ \t;]+-?[\d.][\d.,e+-]*){4}")


def read_labels(
    document: Document, domain: Domain, numbering: Numbering | None, thresholds: Thresholds | None
) -> tuple[list[dict[str, Any]], Domain]:
    """From a label file or a folder of them, each named after its image. The domain gains their classes."""
    assert document.path
    folder = document.path if document.path.is_dir() else document.path.parent
    if numbering is None and (names := _class_names(folder.absolute())):
        domain, numbering = with_classes(domain, names)
    classes = Classes(domain, domain.attributes[0], numbering or "from0")
    if not document.path.is_dir():
        return [_labelled(document, document.path, classes, thresholds)], domain
    records = []
    for path in sorted(set(folder.glob("*.txt")) - {folder / _NAMES}):
        with located(path.name):
            records.append(_labelled(Document(path), path, classes, thresholds))
    if not records:
        raise InputError("this folder has no label files (*.txt); give a file, or the folder that holds them")
    return records, domain


def _class_names(folder: Path) -> dict[int, str]:
    """From the nearest list: beside the labels, or above `labels/val`, `val/labels` or Darknet's `obj`."""
    is_nested = any(re.fullmatch(r"labels|obj(_\w+)?", part) for part in folder.parts[-2:])
    for place in [folder, *folder.parents[: 2 * is_nested]]:
        paths = sorted(path for name in (_NAMES, "*.names", "*.yaml", "*.yml") for path in place.glob(name))
        found = {path: names for path in paths if (names := _names_in(path))}
        for path, names in found.items():
            if names != found[first := next(iter(found))]:
                raise InputError(f"{first} and {path} name different classes; keep one of them there")
        if found:
            return names
    return {}


def _names_in(path: Path) -> dict[int, str]:
    import yaml

    with located(path):
        text = Document(path).text()
        if path.suffix in (".txt", ".names"):
            return dict(enumerate(map(str.strip, text.strip().splitlines())))
        if not re.search(r"^names\s*:", text, re.MULTILINE):
            return {}
        try:
            # This loader gives only strings, where others take a class called `no` for false.
            content = typed(yaml.load(text, yaml.BaseLoader), dict[str, Any])
        except yaml.YAMLError as error:
            raise InputError(f"not valid YAML: {error}") from None
        if "kpt_shape" in content:
            raise InputError("its labels are poses; keep each one's class and box, and remove `kpt_shape`")
        names = typed(content.get("names"), list[str] | dict[int, str])
    return names if isinstance(names, dict) else dict(enumerate(names))


def _labelled(
    document: Document, path: Path, classes: Classes, thresholds: Thresholds | None
) -> dict[str, Any]:
    # A spreadsheet may write decimal commas between semicolons.
    text = document.text().replace(",", ".").replace(";", " ")
    lines = {number: line.split() for number, line in enumerate(text.splitlines(), 1) if line.strip()}

    def place(at: int) -> str:
        return f"line {list(lines)[at]}"

    if lines and {len(cells) for cells in lines.values()} in ({_POSES[0]}, {_POSES[1]}):
        raise InputError("its lines could be poses or outlines; keep each one's class, box and confidence")
    # Where every line has a whole number in the place of a confidence, that is its track.
    are_tracks = all(len(cells) % 2 == 0 and cells[-1].isdecimal() for cells in lines.values())
    rows = each_of([cells[:-1] if are_tracks else cells for cells in lines.values()], _label, place)
    labels, boxes, scores = ([row[column] for row in rows] for column in range(3))
    objects = Boxes(corners_of(boxes, "xyxy", place), scores, labels, classes, place).objects(
        range(len(rows)), lambda at: (at, {}), thresholds or Thresholds()
    )
    name = re.fullmatch(r"(.+)\.txt(\.\w+)?", path.name, re.IGNORECASE)
    return {"objects": objects, "width": 1, "height": 1} | ({"image_filename": name[1]} if name else {})


def _label(cells: list[str]) -> tuple[float, list[float], float | None]:
    """A class, then a box's centre and size or an outline's points, then perhaps a confidence and a track."""
    if len(cells) > 6 and cells[-1].isdecimal() and float(cells[-1]) > (len(cells) > 7):
        cells = cells[:-1]
    try:
        label, *numbers = map(float, cells)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(numbers) < 4 or not all(-0.05 <= number <= 1.05 for number in numbers):
        raise InputError(
            "expected `class x y width height` and perhaps a confidence, in shares of the image from 0 to 1"
        )
    score = numbers.pop() if len(numbers) % 2 else None
    xs, ys = numbers[::2], numbers[1::2]
    if len(numbers) == 4:
        xs, ys = ([middle - size / 2, middle + size / 2] for middle, size in (xs, ys))
    return label, [min(xs), min(ys), max(xs), max(ys)], score
