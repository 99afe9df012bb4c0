"""Tells NLVR2's files from others, and reads their rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from symvqa.datasets.files import PathLike
from symvqa.datasets.gqa.entries import _head, _is_json
from symvqa.language.errors import InputError
from symvqa.language.text import decode

_KEY = re.compile(r'"(identifier|annotation)"\s*:', re.IGNORECASE)
_SENTENCE = re.compile(r'"sentence"\s*:', re.IGNORECASE)
_HEADER = re.compile(
    r"^(?=.*\bsentence\b)(?=.*\b(annotation|identifier|tokens)\b).*", re.IGNORECASE | re.MULTILINE
)


def has_sentences(path: PathLike) -> bool:
    head = _head(path)
    return bool(_KEY.search(head) and _SENTENCE.search(head) if _is_json(head) else _HEADER.search(head))


def rows(path: PathLike) -> Iterator[tuple[str, Any]]:
    """The records of JSON lines, a JSON list or a table, each with its place."""
    text = decode(Path(path).read_bytes())
    if _is_json(text):
        try:
            values = msgspec.json.Decoder().decode_lines(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"not valid JSON, or cut off: {error}") from None
        records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        yield from ((f"record {number}", each) for number, each in enumerate(records, 1))
        return
    file = io.StringIO(text, newline="")
    above, header = next((at, line) for at, line in enumerate(file, 1) if _HEADER.match(line))
    delimiter = max("\t,;|", key=header.count)
    names = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
    table, line = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True), above + 1
    try:
        for row in table:
            cells = [each.strip() for each in row]
            if any(cells[len(names) :]):
                raise InputError(f"line {line}: it has more cells than the {len(names)} columns")
            if any(cells):
                yield f"line {line}", {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            line = above + table.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: not a valid table, or cut off: {error}") from None
