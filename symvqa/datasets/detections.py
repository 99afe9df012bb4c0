"""A detector's boxes and scores to scenes, with one object for each thing that it saw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from symvqa.datasets.class_scores import as_distribution, read_scores
from symvqa.datasets.files import PathLike, fields, probability, read_json, shown, typed
from symvqa.datasets.scene_records import coordinates, objects_of, scenes_from_records, slots_for
from symvqa.language.domain import Attribute, Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.limits import TOLERANCE, check_objects
from symvqa.scenes.geometry import areas
from symvqa.scenes.scenes import Scenes

MIN_SCORE = 0.2
"""Detectors pad their output with low scores that are not probabilities, and that would add up to objects."""

DUPLICATE_IOU = 0.65
"""Boxes of one class that overlap by this much are one object."""

RIVAL_IOU = 0.85
"""Boxes of different classes that overlap by this much are one object, whose class is in doubt."""

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]


class Detection(NamedTuple):
    """A checked box. `classes` and `others` have a probability for each outcome of their attributes."""

    id: Any
    box: Sequence[float]
    score: float
    classes: np.ndarray
    others: dict[Attribute, np.ndarray]


def from_detections(
    boxes: Any,
    scores: Any,
    classes: Any,
    *,
    ids: Any = None,
    attributes: Mapping[str, Any] | None = None,
    domain: DomainLike = "coco",
    box_format: BoxFormat = "xyxy",
    min_score: float = MIN_SCORE,
    duplicate_iou: float = DUPLICATE_IOU,
    slots: int | None = None,
) -> Scenes:
    """One image's scene. Each argument is a list or an array with an entry for each box.

    Args:
        scores: that each box is an object. If None, its class scores say so.
        classes: values of the domain's first attribute. Each is a name, a category id, a mapping of
            either to scores (such as the top k), or a score for every class.
        ids: what results call the boxes. By default, their positions here.
        attributes: the domain's other attributes by name, each in the forms of `classes`.

    >>> from symvqa import run
    >>> scene = from_detections([[0, 0, 9, 9], [20, 0, 29, 9]], [0.9, 0.8], ["dog", {"cat": 0.7, "dog": 0.2}])
    >>> run("select(animal) | leftmost | query(category)", scene).answer
    'dog'
    """
    domain = load_domain(domain)
    named = {"boxes": boxes, "scores": scores, "classes": classes, "ids": ids, **(attributes or {})}
    columns = {name: _plain(column) for name, column in named.items() if column is not None}
    for name, column in columns.items():
        if not isinstance(column, list) or len(column) != len(columns["boxes"]):
            raise InputError(f"`{name}` needs one entry for each box, but is {shown(column)}")
    found = []
    for position, values in enumerate(zip(*columns.values(), strict=True)):
        row = dict(zip(columns, values, strict=True))
        with located(f"detection {position}"):
            others = {name: row[name] for name in attributes or {}}
            entry = row.get("ids", position), row["boxes"], row.get("scores"), row["classes"], others
            found += _detection(domain, *entry, box_format, min_score)
    return detected_scene(found, domain, duplicate_iou, slots).reshape(()).on_device()


def detected_scene(found: list[Detection], domain: Domain, duplicate_iou: float, slots: int | None) -> Scenes:
    """A batch of one scene, as NumPy arrays."""
    objects = _objects(found, domain, duplicate_iou)
    return scenes_from_records({"detections": {"objects": objects}}, domain, slots or slots_for(len(objects)))


def read_detections(
    path: PathLike,
    domain: DomainLike = "coco",
    *,
    min_score: float = MIN_SCORE,
    duplicate_iou: float = DUPLICATE_IOU,
    slots: int | None = None,
) -> Scenes:
    """A scene for each image of a COCO-style results file, in the order in which they first appear."""
    domain = load_domain(domain)
    with located(path):
        records = records_from_results(read_json(path), domain, min_score, duplicate_iou)
        if not records:
            raise InputError("it has no detections")
        slots = slots or max(slots_for(len(objects_of(each))) for each in records)
        return scenes_from_records(
            {f"image {shown(r['image_id'])}": r for r in records}, domain, slots
        ).on_device()


def is_results(content: Any) -> bool:
    return isinstance(content, list) and any(
        isinstance(each, dict) and "bbox" in fields(each) for each in content[:1]
    )


def records_from_results(
    content: Any, domain: Domain, min_score: float = MIN_SCORE, duplicate_iou: float = DUPLICATE_IOU
) -> list[dict[str, Any]]:
    """Scene records from a list of `{"image_id", "category_id", "bbox", "score"}`."""
    if not isinstance(content, list):
        raise InputError(
            "expected a list of detections, each with `image_id`, `category_id`, `bbox` and `score`"
        )
    images: dict[int | str, list[Detection]] = {}
    scored = False
    for position, record in enumerate(content):
        with located(f"[{position}]"):
            record = fields(record)
            classes = next(
                (record[key] for key in ("class_scores", "category_id", "category") if key in record), None
            )
            for name, value in (
                ("category_id", classes),
                *((key, record.get(key)) for key in ("image_id", "bbox")),
            ):
                if value is None:
                    raise InputError(f"it has no `{name}`")
            scored = "score" in record if position == 0 else scored
            if scored != ("score" in record):
                raise InputError("some detections have a `score` and some have none")
            with located("image_id"):
                found = images.setdefault(typed(record["image_id"], int | str), [])
            others = {each.name: record[each.name] for each in domain.attributes[1:] if each.name in record}
            entry = record.get("id", position), record["bbox"], record.get("score"), classes, others
            found += _detection(domain, *entry, "xywh", min_score)
    return [
        {"image_id": image, "objects": _objects(found, domain, duplicate_iou)}
        for image, found in images.items()
    ]


def _plain(value: Any) -> Any:
    """Arrays and tensors of any library as lists."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple | range) else value


def _detection(
    domain: Domain,
    id: Any,
    box: Any,
    score: Any,
    classes: Any,
    others: dict[str, Any],
    form: str,
    min_score: float,
) -> list[Detection]:
    """The checked detection, unless its score is too low."""
    with located("box"):
        corners = _corners(box, form)
    with located("score"):
        score = None if score is None else probability(score)
        if score is not None and score < min_score:
            return []
    with located("class"):
        weights, listed = read_scores(domain, domain.attributes[0], classes)
    # A score that is the best class's own says nothing more, and must not count twice.
    if score is None or (abs(score - weights.max()) < 1e-4 and score < 1):
        if weights.max() < min_score:
            return []
        if weights.sum() > 1 + TOLERANCE:
            score = weights.max()
        else:
            score, weights = min(1.0, weights.sum()), weights / max(weights.sum(), 1e-30)
    more = {}
    for name, value in others.items():
        with located(name):
            attribute = domain.find(Attribute, name)
            more[attribute] = as_distribution(attribute, *read_scores(domain, attribute, value))
    return [Detection(id, corners, score, as_distribution(domain.attributes[0], weights, listed), more)]


def _corners(box: Any, form: str) -> Sequence[float]:
    x, y, a, b = typed(box, tuple[float, float, float, float])
    forms = {
        "xyxy": [x, y, a, b],
        "xywh": [x, y, x + a, y + b],
        "cxcywh": [x - a / 2, y - b / 2, x + a / 2, y + b / 2],
    }
    if form not in forms:
        raise unknown("box format", form, forms)
    if form != "xyxy" and min(a, b) < 0:
        raise InputError(f"a width or height cannot be negative: {shown(box)}")
    return coordinates("box", forms[form])


def _objects(found: list[Detection], domain: Domain, duplicate_iou: float) -> list[dict[str, Any]]:
    """Each best remaining box takes in those that repeat it. Objects keep the order of their boxes."""
    boxes = np.array([each.box for each in found]).reshape(-1, 4)
    tops, sizes = np.array([each.classes.argmax() for each in found]), areas(boxes)
    left = np.argsort([-each.score for each in found], kind="stable")
    objects = {}
    while left.size:
        best = left[0]
        corners = np.maximum(boxes[left, :2], boxes[best, :2]), np.minimum(boxes[left, 2:], boxes[best, 2:])
        shared = np.maximum(corners[1] - corners[0], 0).prod(-1)
        overlap = shared / np.maximum(sizes[left] + sizes[best] - shared, 1e-30)
        repeats = overlap > np.where(tops[left] == tops[best], duplicate_iou, max(duplicate_iou, RIVAL_IOU))
        repeats[0] = True
        # One box for each class speaks for it, so that repeats add nothing to the confidence.
        rivals = left[repeats][np.unique(tops[left[repeats]], return_index=True)[1]]
        objects[best] = _object(found[best], [found[each] for each in rivals], domain)
        left = left[~repeats]
        check_objects(len(objects))
    return [objects[position] for position in sorted(objects)]


def _object(best: Detection, rivals: list[Detection], domain: Domain) -> dict[str, Any]:
    scores = np.array([each.score for each in rivals]) + 1e-30
    classes = np.average([each.classes for each in rivals], 0, scores)
    described = {
        attribute.name: {
            attribute.outcomes[place]: float(weights[place]) for place in np.flatnonzero(weights)
        }
        for attribute, weights in {domain.attributes[0]: classes, **best.others}.items()
    }
    return {"id": best.id, "box": best.box, "confidence": min(1.0, float(scores.sum())), **described}
