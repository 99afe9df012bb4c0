"""One image's detections, as a detector returns them in Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from symvqa.datasets.detections.boxes import Boxes, BoxFormat, Thresholds, corners_of
from symvqa.datasets.detections.classes import Classes
from symvqa.datasets.detections.merging import Detection, merged
from symvqa.datasets.detections.ultralytics import CORNERS
from symvqa.datasets.files import shown, typed
from symvqa.datasets.scenes.arrays import scenes_from_records, slots_for
from symvqa.datasets.scenes.records import Numbering
from symvqa.language.domain import Attribute, Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.scenes.scenes import Scenes


class _Found(msgspec.Struct):
    """One object of a Transformers pipeline's list."""

    box: dict[str, float]
    score: float
    label: str


def from_detections(
    boxes: Any,
    scores: Any = None,
    classes: Any = None,
    *,
    numbering: Numbering | None = None,
    ids: Any = None,
    attributes: Mapping[str, Any] | None = None,
    domain: DomainLike = "coco",
    box_format: BoxFormat = "xyxy",
    min_score: float | None = None,
    duplicate_iou: float | None = None,
    slots: int | None = None,
) -> Scenes:
    """Make one image's scene from a detector's boxes. Per-box arguments are lists, arrays or tensors.

    Args:
        boxes: `[boxes, 4]`, in any unit, with y downward. Or, alone, a detector's whole output:
            `supervision.Detections`, Ultralytics' `Results`, a Transformers pipeline's list, or a dictionary
            of `boxes`, `scores` and `labels`. Its class names and track ids are used, if it has them.
        scores: that each box is an object. If None, its class scores say so.
        classes: values of the domain's first attribute. Each is a name, a number, a mapping of
            either to scores (such as the top k), or a score for every class.
        numbering: what class numbers are: the domain's category `"ids"`, positions among its values
            (`"from0"` or `"from1"`), or a list or mapping of the detector's own names.
        ids: what results call the boxes. By default, their positions here.
        attributes: the domain's other attributes by name, each in the forms of `classes`.
        domain: a domain, or what `load_domain` takes.
        box_format: `"xyxy"` for corners, `"xywh"` or `"cxcywh"`.
        min_score: drops every box that scores less. By default only a detector's padding is dropped.
        duplicate_iou: the IoU above which boxes of one class are one object. By default 0.7, or 0.85 if
            both score 0.8 or more. 1 merges nothing.
        slots: the number of objects to pad to.

    >>> from symvqa import run
    >>> scene = from_detections([[0, 0, 9, 9], [20, 0, 29, 9]], [0.9, 0.8], ["dog", {"cat": 0.7, "dog": 0.2}])
    >>> run("select(animal) | leftmost | query(category)", scene).answer
    'dog'
    """
    if classes is None:
        boxes, scores, classes, tracks, names = _columns(boxes)
        ids, numbering = tracks if ids is None else ids, names if numbering is None else numbering
    domain, boxes = load_domain(domain), _plain(boxes)

    def column(name: str, given: Any) -> list[Any]:
        if not isinstance(given := _plain(given), list) or len(given) != len(boxes):
            raise InputError(f"`{name}` needs one entry for each box, but is {shown(given)}")
        return given

    place = "detection {}".format
    corners = corners_of(column("boxes", boxes), box_format, "detection {}: box".format)
    scores = [None] * len(boxes) if scores is None else column("scores", scores)
    ids = range(len(boxes)) if ids is None else column("ids", ids)
    others = {
        domain.find(Attribute, name).name: column(name, given) for name, given in (attributes or {}).items()
    }
    if (name := domain.attributes[0].name) in others:
        raise InputError(f"`attributes` has `{name}`, which is what `classes` gives")
    reader = Classes(domain, domain.attributes[0], _plain(numbering))
    objects = Boxes(corners, scores, column("classes", classes), reader, place).objects(
        range(len(boxes)),
        lambda row: (ids[row], {name: values[row] for name, values in others.items()}),
        Thresholds(min_score, duplicate_iou),
    )
    return _scene(objects, domain, slots).reshape(()).on_device()


def detected_scene(
    found: Sequence[Detection], domain: Domain, duplicate_iou: float, slots: int | None
) -> Scenes:
    """A batch of one scene, as NumPy arrays."""
    return _scene(merged(found, domain.attributes[0], duplicate_iou), domain, slots)


def _columns(output: Any) -> tuple[Any, Any, Any, Any, Any]:
    """A detector's boxes, scores, classes, tracks and names for the classes' numbers."""
    match output:
        case [] | [{"box": {"xmin": _}}, *_]:
            rows = typed(output, list[_Found])
            boxes = [[row.box.get(key) for key in CORNERS] for row in rows]
            return boxes, [row.score for row in rows], [row.label for row in rows], None, None
        case [single] if not isinstance(single, list | tuple):
            return _columns(single)
        case {"boxes": boxes, "labels": labels}:
            return boxes, output.get("scores"), output.get("text_labels") or labels, None, None
        case object(xyxy=boxes, confidence=scores, class_id=numbers, tracker_id=tracks, data=data):
            return boxes, scores, data.get("class_name", numbers), tracks, None
        case object(boxes=object(xyxy=boxes, conf=scores, cls=numbers, id=tracks), names=names):
            return boxes, scores, numbers, tracks, names
    raise InputError(
        "give `boxes`, `scores` and `classes`, or one image's `supervision.Detections`, "
        f"Ultralytics `Results` or torchvision dictionary, not a {type(output).__name__} alone"
    )


def _scene(objects: list[dict[str, Any]], domain: Domain, slots: int | None) -> Scenes:
    return scenes_from_records({"detections": {"objects": objects}}, domain, slots or slots_for(len(objects)))


def _plain(value: Any) -> Any:
    """Arrays and tensors of any library as lists."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(entry) for key, entry in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else value
