"""Text as words, and words as the network reads them."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

_CONTRACTIONS = {
    **{f"{verb}nt": (verb, "not") for verb in ("is", "are", "do", "does", "has", "have")},
    **{f"{word}s": (word, "is") for word in ("what", "that", "there")},
    "&": ("and",),
}
CONTRACTED = tuple(_CONTRACTIONS)

_APOSTROPHES = re.compile("['\u2018\u2019\u02bc`\u0300-\u036f]")
# Signs and fractions stay, as words that no parser knows: without them a question would mean something else.
_WORD = re.compile(r"(?<!\w)-\d+|\d+[.,/]\d+|[^\W_]+|[&<>=+%\u2200-\u22ff]")

_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty"""
_UNITS = _NUMBERS.split()[1:10]
_TWENTIES = re.compile(rf"\btwenty[\s-]+({'|'.join(_UNITS)})\b")


class Token(NamedTuple):
    """A word, as the network reads it.

    Attributes:
        symbol: what pointing at it writes, if anything.
        named: whether it is a name or a number, which the parser reads even if training did not have it.
        also: whether it is another meaning of the token before.
        kind: its class, which has an embedding of its own.
        text: the words as they were typed, if its form is not that.
    """

    form: str
    symbol: str = ""
    named: bool = False
    also: bool = False
    kind: str = ""
    text: str = ""


def split(text: str) -> list[str]:
    """Words, without case, accents or punctuation.

    >>> split("  What's the Cube-shaped thing?!")
    ['what', 'is', 'the', 'cube', 'shaped', 'thing']
    """
    plain = _APOSTROPHES.sub("", unicodedata.normalize("NFKD", text).lower())
    found = _WORD.findall(_TWENTIES.sub(lambda unit: str(21 + _UNITS.index(unit[1])), plain))
    return [part for word in found for part in _CONTRACTIONS.get(word, (word,))]


NUMBER = "<number>"

# Beyond two, numbers differ in nothing but their value.
NUMBERS = {
    spelling: Token(word if number < 3 else NUMBER, f"number:{number}", True, kind="Number", text=spelling)
    for number, word in enumerate(_NUMBERS.split())
    for spelling in (word, str(number))
}
"""The numbers that a parser reads and writes, in words and in digits."""

LARGEST_NUMBER = len(NUMBERS) // 2 - 1
