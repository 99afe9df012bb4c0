"""How far answers' probabilities, and a measured accuracy, can be trusted."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int


def calibration_error(
    confidence: Float[np.ndarray, " questions"], right: Bool[np.ndarray, " questions"], bins: int = 15
) -> float:
    """The gap between confidence and accuracy, averaged over questions within equal bins of confidence.

    >>> round(calibration_error(np.array([0.9, 0.9, 0.5, 0.5]), np.array([True, False, True, False])), 3)
    0.2
    """
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - right)).sum() / len(right))


def brier_score(distributions: Sequence[Mapping[Hashable, float]], truths: Sequence[Hashable]) -> float:
    """The mean squared distance from certainty of the truth: 1 for no answer, 2 for a certain wrong one.

    >>> brier_score([{"yes": 0.5, "no": 0.5}, {}], ["yes", "no"])
    0.75
    """
    pairs = zip(distributions, truths, strict=True)
    return float(
        np.mean([1 - 2 * each.get(truth, 0) + sum(p * p for p in each.values()) for each, truth in pairs])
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
    low, high = np.quantile([sums[each].sum() / counts[each].sum() for each in samples], [0.025, 0.975])
    return float(low), float(high)
