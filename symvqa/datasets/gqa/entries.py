"""Tells GQA's files from others, and reads one record at a time so that a file is never held whole."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from symvqa.datasets.files import PathLike
from symvqa.datasets.formats import filled, head_of, is_json, rows_of
from symvqa.language.errors import InputError

_CHUNK = 2**22
_LONGEST = 2**26
_SPACE = re.compile(r"\s*")
_QUESTION_KEY = re.compile(r'"(imageId|semantic|semanticStr)"\s*:', re.IGNORECASE)
_CLEVR_KEY = re.compile(r'"(questions|program)"\s*:\s*\[', re.IGNORECASE)
_GRAPH_KEY = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{[^{}]*"objects"\s*:\s*\{', re.IGNORECASE)
_COLUMN = re.compile(r'semantic[ _]?str(?!"\s*:)', re.IGNORECASE)


def has_questions(path: PathLike) -> bool:
    head = head_of(path)
    if not is_json(head):
        return bool(_COLUMN.search(head))
    return bool(_QUESTION_KEY.search(head)) and not _CLEVR_KEY.search(head)


def has_graphs(path: PathLike) -> bool:
    return bool(_GRAPH_KEY.match(head_of(path)))


def entries(path: PathLike) -> Iterator[tuple[str | None, Any]]:
    """The keys and values of a JSON object, or None with each item of a JSON list or row of a table."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            if is_json(head_of(path)):
                yield from _members(_Stream(file))
            else:
                yield from ((None, filled(row)) for _, row in rows_of(file, _COLUMN.search))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None


def _members(text: _Stream) -> Iterator[tuple[str | None, Any]]:
    closing = {"{": "}", "[": "]"}[text.mark("{[")]
    ended = text.peek() == closing and bool(text.mark(closing))
    while not ended:
        key = None
        if closing == "}":
            key = str(text.value())
            text.mark(":")
        yield key, text.value()
        ended = text.mark("," + closing) == closing
    if text.peek():
        raise text.fault("more follows its end")


class _Stream:
    """A window on a file."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.window, self.at, self.passed = file, "", 0, 0
        self.decode = json.JSONDecoder().raw_decode

    def advance(self) -> bool:
        more = self.file.read(_CHUNK)
        self.window, self.at, self.passed = self.window[self.at :] + more, 0, self.passed + self.at
        return bool(more)

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            self.at = _SPACE.match(self.window, self.at).end()  # type: ignore[union-attr]
            if self.at < len(self.window) or not self.advance():
                return self.window[self.at : self.at + 1]

    def mark(self, allowed: str) -> str:
        if not (found := self.peek()) or found not in allowed:
            raise self.fault(f"expected {' or '.join(f'`{key}`' for key in allowed)}")
        self.at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                found, self.at = self.decode(self.window, self.at)
            except (ValueError, RecursionError) as error:
                # A record that the window cuts looks like a fault until the rest of it is there.
                if len(self.window) - self.at > _LONGEST or not self.advance():
                    raise self.fault(getattr(error, "msg", str(error)) + ", in the record") from None
            else:
                return found

    def fault(self, cause: str) -> InputError:
        return InputError(f"not valid JSON, or cut off: {cause} at character {self.passed + self.at:,}")
