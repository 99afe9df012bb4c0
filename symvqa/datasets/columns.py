"""The arguments and results of metrics, which take a list or an array with an entry for each question."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sized
from functools import lru_cache
from typing import Any

import numpy as np

from symvqa.language.answers import answer_text
from symvqa.language.errors import InputError

Metric = float | str
"""A number, or a text that starts "unavailable, because"."""

Column = Collection[Any]

_spelt_text = lru_cache(2**16)(answer_text)


def unavailable(cause: str) -> str:
    """What a metric gives in place of a number when it lacks its inputs."""
    return f"unavailable, because {cause}"


def mean_of(values: Iterable[Any], lacking: str = "there are no questions") -> Metric:
    """The mean, or if there are no values why not."""
    numbers = np.fromiter(values, float)
    return float(numbers.mean()) if numbers.size else unavailable(lacking)


def check_columns(**columns: Sized) -> None:
    """Raise InputError unless the columns are sequences of one length."""
    if named := [name for name, column in columns.items() if not _is_column(column)]:
        raise InputError(f"`{named[0]}` must be a list or an array, in the order of the other arguments")
    if len(set(map(len, columns.values()))) > 1:
        lengths = ", ".join(f"`{name}` has {len(column):,}" for name, column in columns.items())
        raise InputError(f"the arguments need the same number of entries, but {lengths}")


def _is_column(given: Any) -> bool:
    return isinstance(given, Sized) and not isinstance(given, Mapping | str)


def as_numbers(name: str, given: Any) -> np.ndarray:
    """An argument as floats."""
    try:
        return np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be numbers, and any rows must be of one length") from None


def are_probabilities(numbers: np.ndarray) -> bool:
    return bool(((numbers >= 0) & (numbers <= 1 + 1e-6)).all())


def as_flags(right: Column) -> np.ndarray:
    """The argument `right`. Answers in its place would pass for true, so they are refused."""
    flags = np.asarray(right, object)
    if flags.ndim != 1 or not ((flags == 0) | (flags == 1)).all():
        raise InputError("`right` has True or False for each question, as `are_right` gives")
    return flags.astype(bool)


def plain(entry: Any) -> Any:
    """Any library's array or scalar in plain Python. NaN, which is a table's empty cell, is None."""
    entry = entry.tolist() if hasattr(entry, "tolist") else entry
    return None if isinstance(entry, float) and math.isnan(entry) else entry


def spelt(answer: Any) -> Hashable:
    """One form for equal answers, whatever their letter case or type."""
    if isinstance(answer, str):
        return _spelt_text(answer)
    if isinstance(answer := plain(answer), list | tuple | set | frozenset):
        return frozenset(map(spelt, answer))
    return None if answer is None else answer_text(answer)
