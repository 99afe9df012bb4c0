"""Wordings made of known words that the parser has no program for. It would answer a nearby question."""

from __future__ import annotations

import re
from collections.abc import Sequence

from symvqa.models.parser.words import Token

_NUMBER = r"(?:zero|one|two|<number>)"
_WORDINGS = {
    "a rank, such as second": r"\b(?:second|third) (?:most|least|\w+est|\w+most|from)\b",
    "a number above twenty, or a range": rf"<number> {_NUMBER}(?! of)|{_NUMBER} (?:or|and|to) {_NUMBER}",
    "a negative question": r"^(?:is|are|do|does) not\b|\bnot (?:more|fewer|less)\b",
    "what is absent": r"^(?:what|which) \w+ (?:is|are) not (?:present|shown|there|in the)\b",
    "`neither` of a noun": r"\bneither\b(?!.* nor\b)",
    "`only` of a noun": r"^(?:is|are) only the\b",
    "more than two options": r"^is (?!there)(?!any).*(<\w+>) (?:or )?(?:an? )?\1 or (?:an? )?\1$",
    "a comparison of distances": r"\b(?:closer|nearer|farther|further) (?:to|from) the \w+ than\b",
    "a question about the picture itself": r"^is (?:the|this) (?:picture|image|photo) <",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _WORDINGS.items()}


def unsayable(tokens: Sequence[Token]) -> str | None:
    """What a question has that no program of the parser's says.

    >>> unsayable([Token(word) for word in "are there two or <number> <shape>s".split()])
    'a number above twenty, or a range'
    """
    text = " ".join([token.form for token in tokens if not token.also])
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(text)), None)
