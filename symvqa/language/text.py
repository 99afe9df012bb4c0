"""Users' text as the rest of the package sees it."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from fractions import Fraction
from pathlib import Path
from typing import Any

from symvqa.language.errors import InputError

Rational = int | Fraction
"""A whole one is always an int."""

_NUMBER = re.compile(r"[-+]?(\d{1,400}/(?!0+$)\d{1,400}|(\d{1,400}\.?|\.(?=\d))\d{0,400}(e[-+]?\d{1,3})?)")


def fold(name: str) -> str:
    """The one spelling of a name, whatever its letter case, spacing or Unicode composition.

    >>> fold(" School  Bus")
    'school bus'
    """
    return " ".join(unicodedata.normalize("NFC", name).lower().split())


def simplest(number: Rational) -> Rational:
    return number.numerator if number.denominator == 1 else number


def read_number(text: str) -> Rational | None:
    """The number that a text spells, if it does.

    >>> [read_number(text) for text in ("3.0", "-.5", "1/3", "1/0", "red")]
    [3, Fraction(-1, 2), Fraction(1, 3), None, None]
    """
    return simplest(Fraction(text)) if _NUMBER.fullmatch(text.lower()) else None


def number_text(number: Rational) -> str:
    """A decimal if one is exact, and otherwise a fraction.

    >>> [number_text(Fraction(-numerator, 30)) for numerator in (90, 75, 10)]
    ['-3', '-2.5', '-1/3']
    """
    places = number.denominator.bit_length()
    if number.denominator == 1 or 10**places % number.denominator:
        return str(number)
    whole, rest = divmod(int(abs(number) * 10**places), 10**places)
    return f"{'-' * (number < 0)}{whole}.{rest:0{places}}".rstrip("0")


def decode(data: bytes) -> str:
    """UTF-8 bytes as text, without a byte-order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"this is not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = decode(path.read_bytes())
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
        raise InputError(f"not valid TOML: {error}{lookalike(found)}") from None


def lookalike(character: str) -> str:
    """For an error at a character that an editor shows as if it were ASCII.

    >>> lookalike("\\xa0"), lookalike("x")
    ('; found a no-break space, where plain ASCII is needed', '')
    """
    if character.isascii():
        return ""
    return f"; found a {unicodedata.name(character, 'character').lower()}, where plain ASCII is needed"
