"""Measurements in arrays.

Each is a float64 in two words, since JAX would round it to float32. Its bits are inverted, so that the zeros
of padding are NaN: no number.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError
from symvqa.language.text import Rational, read_number


def as_words(columns: Mapping[Attribute, Any], domain: Domain) -> np.ndarray | None:
    """`Scenes.measurements`, from the `[*batch, objects]` numbers of some attributes. NaN is no number."""
    if not columns:
        return None
    given = [np.asarray(columns.get(attribute, np.nan)) for attribute in domain.measurements]
    # A float32 that prints as 0.1 stands for 0.1.
    given = [array.astype(str) if array.dtype == np.float32 else array for array in given]
    try:
        numbers = np.stack(np.broadcast_arrays(*(array.astype(float) for array in given)), -1)
    except (ValueError, TypeError):
        raise InputError("measurements are numbers, in arrays of the shape [*batch, objects]") from None
    if np.isinf(numbers).any():
        raise InputError("a measurement is infinite")
    return ~np.where(np.isnan(numbers), np.nan, numbers)[..., None].view(np.uint32)


def as_floats(words: Any) -> np.ndarray:
    """`[*batch, objects, measurements]`"""
    return np.ascontiguousarray(~np.asarray(words)).view(float)[..., 0]


def measured(words: Any, place: int) -> list[Rational | None]:
    """One measurement of one scene's objects, each as the shortest decimal that gives its float."""
    return [read_number(repr(number)) for number in as_floats(words)[:, place].tolist()]


def hidden_measurement(attribute: Attribute) -> InputError:
    return InputError(
        f"`{attribute.name}` is a measurement, so it must be known when a program is compiled\n"
        "help: make the scenes inside the function that `jit` or `grad` takes, from a NumPy array that is "
        "not among its arguments"
    )
