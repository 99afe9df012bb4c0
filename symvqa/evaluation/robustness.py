"""Super-CLEVR's relative degrade: how much accuracy a model loses when its test data shifts."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from symvqa.datasets.columns import as_numbers
from symvqa.language.errors import InputError


def relative_degrade(accuracies: ArrayLike, trained_on: int | None = None) -> float:
    """mean_i |sum_j (A_ii - A_ij)| / A_ii, as a share, where A_ij is trained on i and tested on j.

    The accuracies may be shares or percentages. These are Prob-NSVQA's, across visual complexity:

    >>> published = [[96.76, 86.25, 79.81], [95.98, 95.76, 86.47], [96.37, 95.11, 95.36]]
    >>> f"{relative_degrade(published):.2%}"
    '12.88%'

    With `trained_on`, they are one model's row, and that is the place in it of the model's own variant:

    >>> relative_degrade([60, 80, 80], trained_on=1)
    0.25
    """
    matrix = as_numbers("accuracies", accuracies)
    if trained_on is not None:
        if matrix.ndim != 1 or len(matrix) < 2 or not 0 <= trained_on < len(matrix):
            raise InputError("`trained_on` is a place in one row of two or more accuracies")
        return _mean_share(np.abs((matrix[trained_on] - matrix).sum()), matrix[trained_on])
    if matrix.ndim != 2 or not 2 <= len(matrix) == matrix.shape[1]:
        raise InputError(
            f"relative degrade needs a square matrix of two or more variants, not shape {matrix.shape}"
        )
    matched = matrix.diagonal()
    return _mean_share(np.abs((matched[:, None] - matrix).sum(1)), matched)


def distribution_degrade(
    *, balanced: ArrayLike, head: ArrayLike, tail: ArrayLike, long: ArrayLike, opposite: ArrayLike
) -> float:
    """Relative degrade across concept distributions: mean_i [(head - tail) + (long - opposite)] / balanced.

    Each argument has the accuracy on that test set of each trained model i.

    >>> distribution_degrade(balanced=[80], head=[90], tail=[80], long=[85], opposite=[75])
    0.25
    """
    columns = [as_numbers("accuracies", accuracies) for accuracies in (balanced, head, tail, long, opposite)]
    if len({column.shape for column in columns}) > 1 or not columns[0].size:
        raise InputError("each of the five test sets needs one accuracy for each trained model")
    return _mean_share(columns[1] - columns[2] + columns[3] - columns[4], columns[0])


def _mean_share(losses: np.ndarray, bases: np.ndarray) -> float:
    if not (np.isfinite(losses).all() and (bases > 0).all()):
        raise InputError("relative degrade needs finite accuracies, and those that it divides by above 0")
    return float((losses / bases).mean())
