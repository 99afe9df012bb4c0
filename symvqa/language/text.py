"""Users' text as the rest of the package sees it."""

from __future__ import annotations

import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from symvqa.language.errors import InputError


def fold(name: str) -> str:
    """The one spelling of a name, whatever its letter case, spacing or Unicode composition.

    >>> fold(" School  Bus")
    'school bus'
    """
    return " ".join(unicodedata.normalize("NFC", name).lower().split())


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
        raise InputError(f"not valid TOML: {error}") from None
