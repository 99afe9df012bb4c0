"""A detector's boxes, checked a field at a time, whichever format they came in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from symvqa.datasets.detections.classes import Classes, as_distribution
from symvqa.datasets.detections.merging import Detection, merged, without_padding
from symvqa.datasets.files import all_typed, each_of, probability, shown
from symvqa.datasets.scenes.arrays import coordinates
from symvqa.language.domain import Attribute
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.limits import TOLERANCE

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]


class Thresholds(NamedTuple):
    """A caller's own. Where one is None, the rules of `merging` decide."""

    min_score: float | None = None
    duplicate_iou: float | None = None


class Boxes:
    """Every box of some images. Each argument has an entry for each box.

    Args:
        scores: None for a box that has none.
        labels: what `classes` reads.
        place: says where the box at a position is.
    """

    def __init__(
        self,
        corners: np.ndarray,
        scores: Sequence[Any],
        labels: Sequence[Any],
        classes: Classes,
        place: Callable[[int], str],
    ) -> None:
        self._corners, self._classes, self._place = corners, classes, place
        given = each_of(
            scores, lambda score: score if score is None else probability(score), self._at("score")
        )
        unscored = all(score is None for score in given)
        of_label = lru_cache(None, typed=True)(lambda label: self._read(1.0, label)[1:])

        def read(position: int) -> tuple[float, np.ndarray, int]:
            score, label = given[position], labels[position]
            if isinstance(label, int | float | str):
                if score is None and not unscored:
                    raise InputError("it has no score, though other boxes do")
                return 1.0 if score is None else score, *of_label(label)
            return self._read(score, label)

        rows = each_of(range(len(labels)), read, self._at("class"))
        self._scores = np.array([score for score, _, _ in rows], float)
        self._distributions = [distribution for _, distribution, _ in rows]
        self.likeliest = np.array([top for _, _, top in rows], int)
        self._are_annotations = unscored and not any(isinstance(label, Mapping | list) for label in labels)
        domain = classes.domain
        self._readers = {attribute: Classes(domain, attribute) for attribute in domain.attributes[1:]}

    def _at(self, field: str) -> Callable[[int], str]:
        return lambda position: f"{self._place(position)}: {field}"

    def _read(self, score: float | None, label: Any) -> tuple[float, np.ndarray, int]:
        """That a box is an object, the distribution of its class, and the likeliest one."""
        weights, listed = self._classes.scores(label)
        best, total = float(weights.max()), float(weights.sum())
        if not best and not score:
            return 0.0, weights, 0
        # A score that is the best class's own says nothing more, and must not count twice.
        if score is None or (abs(score - best) < 1e-4 and score < 1):
            if total > 1 + TOLERANCE:
                score = best
            else:
                score, weights = min(1.0, total), weights / max(total, 1e-30)
        return score, as_distribution(self._classes.attribute, weights, listed), int(weights.argmax())

    def chance(self, position: int, outcome: int) -> float:
        """Of one class of a box, as a share of its likeliest one's."""
        distribution = self._distributions[position]
        return float(distribution[outcome] / distribution.max()) if distribution.any() else 1.0

    def objects(
        self,
        positions: Sequence[int],
        describe: Callable[[int], tuple[Any, Mapping[str, Any]]],
        thresholds: Thresholds,
    ) -> list[dict[str, Any]]:
        """One image's objects, as a scene file has them. `describe` gives a box's id and its other fields."""
        rows = np.array(positions, int)
        rows = rows[without_padding(self._scores[rows], self.likeliest[rows], thresholds.min_score)]
        found = []
        for row, box, score in zip(
            rows.tolist(), self._corners[rows].tolist(), self._scores[rows], strict=True
        ):
            id, others = describe(row)
            found.append(Detection(id, box, score, self._distributions[row], self._others(row, others)))
        # Whoever drew two boxes saw two things.
        iou = 1 if self._are_annotations and thresholds.duplicate_iou is None else thresholds.duplicate_iou
        return merged(found, self._classes.attribute, iou)

    def _others(self, row: int, given: Mapping[str, Any]) -> dict[str, Any]:
        others = dict(given)
        for key, value in given.items():
            for attribute in self._classes.domain.meanings(key):
                if isinstance(attribute, Attribute) and attribute in self._readers:
                    with located(self._at(key)(row)):
                        weights = as_distribution(attribute, *self._readers[attribute].scores(value))
                    others[key] = {attribute.outcomes[k]: float(weights[k]) for k in np.flatnonzero(weights)}
        return others


def corners_of(boxes: Sequence[Any], box_format: str, place: Callable[[int], str]) -> np.ndarray:
    """Checked boxes as (x0, y0, x1, y1)."""
    given = np.array(all_typed(boxes, tuple[float, float, float, float], place), float).reshape(-1, 4)
    start, rest = given[:, :2], given[:, 2:]
    with np.errstate(invalid="ignore", over="ignore"):
        forms = {
            "xyxy": (start, rest),
            "xywh": (start, start + rest),
            "cxcywh": (start - rest / 2, start + rest / 2),
        }
    if box_format not in forms:
        raise unknown("box format", box_format, forms)
    if box_format != "xyxy" and (negative := np.flatnonzero((rest < 0).any(1))).size:
        at = int(negative[0])
        raise InputError(f"{place(at)}: a width or height cannot be negative: {shown(boxes[at])}")
    corners = np.hstack(forms[box_format])
    if not ((np.abs(corners) < 1e14).all() and (corners[:, 2:] >= corners[:, :2]).all()):
        each_of(corners.tolist(), partial(coordinates, "box"), place)
    return corners
