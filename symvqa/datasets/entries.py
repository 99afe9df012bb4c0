"""A large JSON file's records, one at a time, so that it is never held whole."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import IO, Any

from symvqa.datasets.documents import SPACE, Document
from symvqa.language.errors import InputError

_CHUNK = 2**22
_LONGEST = 2**26
_NESTS = re.compile(r'\s*\{\s*"(?!objects")[^"]*"\s*:\s*\{', re.IGNORECASE)


def entries(document: Document) -> Iterator[tuple[str | None, Any]]:
    """The keys and values of a JSON object, or None with each item of a list or each of JSON Lines."""
    are_lines = document.head.lstrip().startswith("{") and not _is_by_id(document.head)
    if document.path is None:
        content = [document.content] if are_lines else document.content
        yield from content.items() if isinstance(content, Mapping) else ((None, item) for item in content)
        return
    with document.lines() as file:
        text = _Stream(file, document)
        while text.peek():
            yield from [(None, text.value())] if are_lines else _members(text)


def _is_by_id(head: str) -> bool:
    """Whether the first object holds records, as opposed to being one."""
    try:
        first = json.JSONDecoder().raw_decode(head.lstrip())[0]
    except (ValueError, RecursionError):
        return bool(_NESTS.match(head))
    return "objects" not in first and 2 * sum(isinstance(value, dict) for value in first.values()) >= len(
        first
    )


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


class _Stream:
    """A window on a file."""

    def __init__(self, file: IO[str], document: Document) -> None:
        self.file, self.window, self.at, self.passed = file, "", 0, 0
        self.document, self.decode = document, json.JSONDecoder().raw_decode

    def advance(self) -> bool:
        more = self.file.read(_CHUNK)
        self.window, self.at, self.passed = self.window[self.at :] + more, 0, self.passed + self.at
        return bool(more)

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            self.at = SPACE.match(self.window, self.at).end()  # type: ignore[union-attr]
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
        return self.document.not_json(f"{cause} at character {self.passed + self.at:,}")
