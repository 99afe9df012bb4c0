"""CCO's perturbed split: programs with their least important operations taken out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from symvqa.language.operations import OPERATIONS
from symvqa.language.program import Program


def pruned(
    programs: Sequence[Program],
    weights: Float[np.ndarray, "programs steps"],
    share: float,
    rng: np.random.Generator | None = None,
) -> Float[np.ndarray, "programs steps"]:
    """The weights with a share of each program's weighted steps at 0: the lightest, or with `rng` any.

    >>> from symvqa import parse
    >>> pruned([parse("select(red) | filter(cube) | count")], np.array([[0.9, 0.4, 0.1]]), 0.5).tolist()
    [[0.9, 0.0, 0.1]]
    """
    prunable = np.zeros(weights.shape, bool)
    for row, program in zip(prunable, programs, strict=True):
        row[: len(program.steps)] = [OPERATIONS[step.operation].weighted for step in program.steps]
    keys = np.where(prunable, weights if rng is None else rng.random(weights.shape), np.inf)
    ranks = keys.argsort(1, kind="stable").argsort(1)
    return np.where(ranks < np.rint(share * prunable.sum(1, keepdims=True)), 0, weights)
