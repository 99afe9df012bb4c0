"""Padding is dropped and duplicates are merged, by rules that are ours and are not fitted to data.

A low score is doubt, but detectors pad their output with scores that are not probabilities. So a box under
0.2 is kept only if it scores more than 0.01 for each other such box that scores as much, or is the best of
its class and scores 0.05 or more. That leaves at most 20 weak boxes, and one more for each class.

| two boxes | merge above an IoU of | into |
|---|---|---|
| of one likeliest class | 0.7, which detectors' own NMS usually allows | The better box |
| of one class, both scoring 0.8 or more | 0.85 | The better box |
| of different classes, with scores that sum to at most 1 | 0.85 | One of uncertain class, with that sum |
| of different classes, with scores that sum to more | never: a pizza and its table are two | |
| of annotations, which have no scores | never | |

`min_score` replaces the first rule with a plain threshold, and `duplicate_iou` sets the IoU for one class.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symvqa.language.domain import Attribute
from symvqa.language.limits import TOLERANCE, check_objects
from symvqa.scenes.geometry import areas

WEAK = 0.2
"""A box that scores less may be padding."""

_RISE = 0.01
"""A weak box must score more than this for each other weak one that scores as much."""

_BEST_OF_CLASS = 0.05
"""From this score, the best box of a class is never padding."""

DUPLICATE_IOU = 0.7
"""Boxes of one class that overlap by more are one object. Detectors' own suppression keeps up to this."""

RIVAL_IOU = 0.85
"""The overlap that it takes instead, where the classes differ or the detector is confident of both boxes."""

_CONFIDENT = 0.8


class Detection(NamedTuple):
    """A checked box.

    Attributes:
        classes: a probability for each outcome of the class attribute.
        others: further fields of its object, as a scene file has them.
    """

    id: Any
    box: Sequence[float]
    score: float
    classes: np.ndarray
    others: Mapping[str, Any]


def without_padding(scores: np.ndarray, classes: np.ndarray, min_score: float | None) -> np.ndarray:
    """Which boxes to keep. A few low scores are doubt, but hundreds are padding, and would add up to objects.

    >>> scores = np.array([0.9, 0.19, 0.03] + [0.02] * 900)
    >>> scores[without_padding(scores, np.zeros(903, int), None)].tolist()
    [0.9, 0.19, 0.03]
    """
    if min_score is not None:
        return scores >= min_score
    weak = np.sort(scores[scores < WEAK])
    as_good = len(weak) - np.searchsorted(weak, scores) - 1
    kept = (scores >= WEAK) | (scores > _RISE * as_good)
    if not kept.all():
        order = np.argsort(-scores, kind="stable")
        best = order[np.unique(classes[order], return_index=True)[1]]
        kept[best] |= scores[best] >= _BEST_OF_CLASS
    return kept


def merged(
    found: Sequence[Detection], attribute: Attribute, duplicate_iou: float | None
) -> list[dict[str, Any]]:
    """Each best remaining box takes in those that repeat it. Objects keep the order of their boxes."""
    boxes = np.array([detection.box for detection in found]).reshape(-1, 4)
    scores = np.array([detection.score for detection in found])
    tops, sizes = np.array([detection.classes.argmax() for detection in found]), areas(boxes)
    least = DUPLICATE_IOU if duplicate_iou is None else duplicate_iou
    of_one_class = np.where((scores >= _CONFIDENT) & (duplicate_iou is None), RIVAL_IOU, least)
    left, objects = np.argsort(-scores, kind="stable"), {}
    while left.size:
        best, left = left[0], left[1:]
        corners = np.maximum(boxes[left, :2], boxes[best, :2]), np.minimum(boxes[left, 2:], boxes[best, 2:])
        shared = np.maximum(corners[1] - corners[0], 0).prod(-1)
        overlap = np.minimum(shared / np.maximum(sizes[left] + sizes[best] - shared, 1e-30), 1)
        repeats = overlap > np.where(tops[left] == tops[best], of_one_class[left], max(least, RIVAL_IOU))
        # One box for each class speaks for it, so that repeats add nothing to the confidence.
        rivals, apart = {tops[best]: found[best]}, set()
        for at in np.flatnonzero(repeats):
            rival, top = found[left[at]], tops[left[at]]
            if top in rivals:
                continue
            # One object has one class, so scores that add up to more than 1 are those of several objects.
            if top in apart or rival.score + sum(other.score for other in rivals.values()) > 1 + TOLERANCE:
                repeats[at] = False
                apart.add(top)
            else:
                rivals[top] = rival
        objects[best] = _object(list(rivals.values()), attribute)
        left = left[~repeats]
        check_objects(len(objects))
    return [objects[position] for position in sorted(objects)]


def _object(rivals: list[Detection], attribute: Attribute) -> dict[str, Any]:
    best, scores = rivals[0], [float(rival.score) + 1e-30 for rival in rivals]
    classes = np.average([rival.classes for rival in rivals], 0, scores) if rivals[1:] else best.classes
    chances = {attribute.outcomes[place]: float(classes[place]) for place in np.flatnonzero(classes)}
    described = {"id": best.id, "box": best.box, "confidence": min(1.0, sum(scores)), attribute.name: chances}
    return {**best.others, **described}
