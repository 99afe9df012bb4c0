"""Tells NLVR2's files from others, and reads their rows."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from symvqa.datasets.files import PathLike
from symvqa.datasets.formats import filled, head_of, is_json, rows_of
from symvqa.language.errors import InputError
from symvqa.language.text import decode

_KEY = re.compile(r'"(identifier|annotation)"\s*:', re.IGNORECASE)
_SENTENCE = re.compile(r'"sentence"\s*:', re.IGNORECASE)
_HEADER = re.compile(
    r"^(?=.*\bsentence\b)(?=.*\b(annotation|identifier|tokens)\b).*", re.IGNORECASE | re.MULTILINE
)


def has_sentences(path: PathLike) -> bool:
    head = head_of(path)
    return bool(_KEY.search(head) and _SENTENCE.search(head) if is_json(head) else _HEADER.search(head))


def rows(path: PathLike) -> Iterator[tuple[str, Any]]:
    """The records of JSON lines, a JSON list or a table, each with its place."""
    text = decode(Path(path).read_bytes())
    if is_json(text):
        try:
            values = msgspec.json.Decoder().decode_lines(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"not valid JSON, or cut off: {error}") from None
        records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        yield from ((f"record {number}", record) for number, record in enumerate(records, 1))
    else:
        table = rows_of(io.StringIO(text, newline=""), _HEADER.match)
        yield from ((f"line {line}", filled(row)) for line, row in table)
