"""Exact numbers in arrays: true answers as digits, and the places of outcomes in a distribution."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from symvqa.exact import numbers
from symvqa.exact.booleans import Boolean
from symvqa.exact.facts import Facts
from symvqa.exact.numbers import Sum, Term
from symvqa.exact.table import DIGIT_VALUES, Key
from symvqa.language import limits
from symvqa.language.text import Rational, number_text
from symvqa.scenes.numbers import namespace

NO_CODE = -(2**31)
"""In place of a `Targets.code`, for a number that is not whole or does not fit."""

_WORD_DIGITS = 9
_WORDS, _BASE = limits.DIGITS // _WORD_DIGITS, 10**_WORD_DIGITS

_DENSE, _LISTED = 1024, 64
"""A distribution always has room for so many whole numbers, and a loss for so many answers."""


def code_of(number: Rational) -> int:
    return number if isinstance(number, int) and abs(number) < 2**31 else NO_CODE


def numerals_of(given: Sequence[Rational | None]) -> np.ndarray:
    """`[numbers, 2, words]`: a numerator and a denominator, nine digits to a word, from the last digits on.

    Every word of a numerator has its sign. None, or a number with too many digits, gets zeros.
    """
    fitting = [
        number.as_integer_ratio()
        if number is not None and max(abs(number.numerator), number.denominator) < _BASE**_WORDS
        else (0, 0)
        for number in given
    ]
    parts = np.array(fitting, object).reshape(-1, 2, 1)
    words = abs(parts) // np.array([_BASE**word for word in range(_WORDS)], object) % _BASE
    return np.where(parts < 0, -words, words).astype(np.int32)


def whole_numerals(whole: Any) -> Any:
    """The same for an array of integers, in NumPy or JAX."""
    xp, words, rest = namespace(whole), [], abs(whole)
    for _ in range(_WORDS):
        words.append((xp.sign(whole) * (rest % _BASE)).astype(xp.int32))
        rest = rest // _BASE
    numerators = xp.stack(words, -1)
    return xp.stack([numerators, xp.broadcast_to(numerals_of([1])[0, 1], numerators.shape)], -2)


def digits_of(numerals: Any) -> tuple[Any, Any]:
    """For `[lanes, 2, words]`, the numerators' signed digits from the last, and which are whole."""
    xp, words = namespace(numerals), numerals[:, 0, :, None]
    digits = xp.sign(words) * (abs(words) // 10 ** np.arange(_WORD_DIGITS, dtype=np.int32)[None, None] % 10)
    return digits.reshape(len(numerals), -1), (numerals[:, 1] == numerals_of([1])[:, 1]).all(1)


def digits_needed(number: Sum) -> int:
    """How many, if a number is made of decimal digits and has too many values to list, and otherwise 0.

    It is negative if the number can be.
    """
    if numbers.most_values(number.terms) <= _LISTED or number.constant.denominator > 1:
        return 0
    places = set()
    for term in number.terms:
        step = str(numbers.step_of(term.addends))
        place = 10 ** (len(step) - len(step.rstrip("0")))
        if "/" in step or term.magnitude > 100 * place:
            return 0
        places.add(place)
    least, most = number.range
    count = len(str(max(-least, most)))
    return 0 if len(places) < 2 or count > limits.DIGITS else -count if least < 0 else count


def has_the_digits(facts: Facts, number: Sum, needed: int) -> Boolean:
    """That a number is the one whose digits are facts, so that one circuit serves every true answer."""
    block = facts.table.block(Key("digits"), np.ones((1, limits.DIGITS, len(DIGIT_VALUES))))
    digits = [digit for digit in DIGIT_VALUES if digit >= 0 or needed < 0]
    ordered, terms = sorted(number.terms, key=lambda term: term.magnitude), []
    for place in range(abs(needed)):
        # Each is decided beside the terms of its size.
        home = next((term for term in ordered[::-1] if term.magnitude < 10 ** (place + 1)), ordered[0]).home
        classes = [1 << DIGIT_VALUES.index(digit) for digit in digits]
        cases = facts.booleans.fact(home, block, place * len(DIGIT_VALUES), classes)
        terms.append(
            Term(
                home, -(10**place), {digit: case for digit, case in zip(digits, cases, strict=True) if digit}
            )
        )
    return numbers.compared(facts.booleans, Sum(number.constant, (*terms, *number.terms)), equal=True)


class Numbering(NamedTuple):
    """Where some numbers lie in a distribution, and its `Result.first` and `Result.labels`."""

    places: list[int]
    first: int
    labels: bytes


def numbering(values: Collection[Any]) -> Numbering:
    """Whole numbers that lie close together are counted, from 0 if that wastes little. Others get labels."""
    if all(code_of(value) != NO_CODE for value in values):
        least, most = min(values, default=0), max(values, default=0)
        for first in (min(0, least), least):
            if most - first < max(_DENSE, 4 * len(values)):
                return Numbering([value - first for value in values], first, b"")
    places = {value: place for place, value in enumerate(sorted(values))}
    return Numbering([places[value] for value in values], 0, '"'.join(map(number_text, places)).encode())
