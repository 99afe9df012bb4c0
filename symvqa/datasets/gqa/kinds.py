"""GQA's programs by kind. Nearly all differ, so only one of each kind is read before they are packed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from symvqa.datasets.gqa.steps import Steps
from symvqa.datasets.gqa.terms import SCENE


def first_of_each_kind(programs: Sequence[Steps]) -> np.ndarray:
    """For each program, the place of the first that is like it."""
    numbers: dict[Any, int] = {}
    kinds = list(map(cache(lambda steps: numbers.setdefault(_kind(steps), len(numbers))), programs))
    return np.unique(kinds, return_index=True)[1][kinds]


def _kind(steps: Steps) -> Any:
    """What programs share if they differ only in the names and concepts that lead up to their answers."""
    shape = tuple(
        (verb, subject == "rel", argument == SCENE, inputs) for verb, subject, argument, inputs in steps
    )
    if not steps or steps[-1].verb in ("verify", "exist", "and", "or"):
        return shape
    last = steps[-1]
    if last.verb == "choose" and len(last.inputs) > 1:
        return steps
    return shape, last.subject, last.argument.partition(",")[2] if last.subject == "rel" else last.argument
