"""Answers as text, the way that data sets and the command line spell them."""

from __future__ import annotations

from symvqa.language.text import fold

_TRUTH = {"true": "yes", "false": "no"}


def answer_text(answer: bool | int | float | str) -> str:
    """The one spelling of an answer.

    >>> [answer_text(each) for each in (True, "False", 3, 3.0, " Red")]
    ['yes', 'no', '3', '3', 'red']
    """
    text = fold(str(int(answer) if isinstance(answer, float) and answer.is_integer() else answer))
    return _TRUTH.get(text, text)
