"""How far answers' probabilities, and a measured accuracy, can be trusted."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from symvqa.datasets.columns import (
    Column,
    Metric,
    are_probabilities,
    as_flags,
    as_numbers,
    check_columns,
    unavailable,
)
from symvqa.language.errors import InputError


class Bin(NamedTuple):
    """Questions of like confidence: how many, their mean confidence and their accuracy."""

    questions: int
    confidence: float
    accuracy: float


def reliability(confidence: Column, right: Column, bins: int = 15) -> list[Bin]:
    """The points of a reliability plot: those of the equal bins of confidence that hold a question.

    >>> reliability([0.9, 0.9], [True, False])
    [Bin(questions=2, confidence=0.9, accuracy=0.5)]
    """
    check_columns(confidence=confidence, right=right)
    chances = as_numbers("confidence", confidence)
    if chances.ndim != 1 or not are_probabilities(chances):
        raise InputError("`confidence` has one number from 0 to 1 for each question")
    if bins < 1:
        raise InputError("`bins` is 1 or more")
    places = np.minimum((chances * bins).astype(int), bins - 1)
    sums = (np.bincount(places, weights).tolist() for weights in (None, chances, as_flags(right)))
    return [Bin(n, total / n, hits / n) for n, total, hits in zip(*sums, strict=True) if n]


def calibration_error(confidence: Column, right: Column, bins: int = 15) -> Metric:
    """The gap between confidence and accuracy, averaged over questions within equal bins of confidence.

    >>> round(calibration_error([0.9, 0.9, 0.5, 0.5], [True, False, True, False]), 3)
    0.2
    """
    points = reliability(confidence, right, bins)
    gaps = sum(point.questions * abs(point.confidence - point.accuracy) for point in points)
    return gaps / len(right) if points else unavailable("there are no questions")


def brier_score(distributions: Sequence[Mapping[Hashable, float]], truths: Sequence[Hashable]) -> float:
    """The mean squared distance from certainty of the truth: 1 for no answer, 2 for a certain wrong one.

    >>> brier_score([{"yes": 0.5, "no": 0.5}, {}], ["yes", "no"])
    0.75
    """
    pairs = zip(distributions, truths, strict=True)
    return float(
        np.mean(
            [
                1 - 2 * distribution.get(truth, 0) + sum(p * p for p in distribution.values())
                for distribution, truth in pairs
            ]
        )
    )


def bootstrap_interval(
    right: Bool[np.ndarray, " questions"], groups: Int[np.ndarray, " questions"], draws: int = 2000
) -> tuple[float, float]:
    """A 95% interval for the accuracy. It resamples whole groups, since an image's questions fail together.

    >>> bootstrap_interval(np.array([True, True, False, False]), np.array([0, 0, 1, 1]))
    (0.0, 1.0)
    """
    members = np.unique(groups, return_inverse=True)[1]
    sums, counts = np.bincount(members, right), np.bincount(members)
    rng = np.random.default_rng(0)
    samples = (rng.integers(len(counts), size=len(counts)) for _ in range(draws))
    low, high = np.quantile([sums[sample].sum() / counts[sample].sum() for sample in samples], [0.025, 0.975])
    return float(low), float(high)
