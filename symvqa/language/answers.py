"""Answers as text, the way that data sets and the command line spell them."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from symvqa.language.domain import Concept, Domain
from symvqa.language.text import fold, number_text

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
