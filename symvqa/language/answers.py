"""Answers as text, the way that data sets and the command line spell them."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from symvqa.language import limits
from symvqa.language.domain import Concept, Domain
from symvqa.language.errors import InputError
from symvqa.language.text import Rational, fold, number_text, read_number, simplest

SINGLE, DOUBLE = 6, 13
"""The digits of a float32 and of a float64 that a few steps of arithmetic leave right."""

_TRUTH = {"true": "yes", "false": "no"}
_FLOAT = re.compile(r"-?[0-9]{1,15}\.[0-9]+(e[-+][0-9]{1,2})?")


def answer_text(answer: bool | int | float | Fraction | str) -> str:
    """The one spelling of an answer.

    >>> [answer_text(given) for given in (True, "False", 3, 3.0, " Red")]
    ['yes', 'no', '3', '3', 'red']
    """
    if isinstance(answer, Fraction):
        return number_text(answer)
    if isinstance(answer, str) and _FLOAT.fullmatch(answer.strip()) and float(answer).is_integer():
        answer = float(answer)
    text = fold(str(int(answer) if isinstance(answer, float) and answer.is_integer() else answer))
    return _TRUTH.get(text, text)


def answer_number(answer: Any) -> Rational:
    number = read_number(
        str(meant_by(float(answer), DOUBLE) if isinstance(answer, float) else answer).strip()
    )
    if number is None or max(abs(number.numerator), number.denominator) >= 10**limits.DIGITS:
        raise InputError(
            f"the program gives a number of up to {limits.DIGITS} digits, not {str(answer)[:80]!r}"
        )
    return number


def meant_by(number: float, digits: int) -> Rational | float:
    """A float of so many reliable digits, as the short decimal or the simple fraction that it stands for.

    >>> [str(meant_by(number, DOUBLE)) for number in (0.1 + 0.2, 1 - 2 / 3, 0.333, float("nan"))]
    ['3/10', '1/3', '333/1000', 'nan']
    """
    if (exact := read_number(repr(number))) is None:
        return number
    if exact.denominator == 1 or float(f"{number:.{digits}g}") == number:
        return exact
    simple = Fraction(exact).limit_denominator(10 ** (digits // 2))
    return simplest(simple) if abs(simple - exact) * 10**digits <= abs(exact) else exact


def answer_spelling(domain: Domain) -> Callable[[Any], Any]:
    """What gives equal answers one form, whichever synonym or JSON type spells them."""

    @cache
    def of_text(text: str) -> str:
        word = answer_text(text)
        names = {meaning.name for meaning in domain.meanings(word) if isinstance(meaning, Concept)}
        return names.pop() if len(names) == 1 else word

    def spell(answer: Any) -> Any:
        if isinstance(answer, str):
            return of_text(answer)
        if isinstance(answer, list):
            return frozenset(answer)
        return None if answer is None else of_text(answer_text(answer))

    return spell
