"""A file's format is recognised by its content.

A data file is UTF-8 or UTF-16, and may be JSON Lines in place of JSON. It may be a pipe, or be compressed if
its name ends in `.gz` or `.bz2`. Programs and TOML files are UTF-8.
"""

from __future__ import annotations

import io
import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fileinput import hook_compressed
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec

from symvqa.language.errors import InputError, located
from symvqa.language.text import lookalike

PathLike = str | os.PathLike[str]
Content = Mapping[str, Any] | Sequence[Any]

SPACE = re.compile(r"\s*")
_HEAD = 2**16


class Document:
    """A file, which may be read any number of times, or the content of a JSON file.

    Attributes:
        path: None for content.
        head: enough of its text to tell its format.
    """

    def __init__(self, source: PathLike | Content, name: str = "content") -> None:
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        self.name, self._piped = name if self.path is None else str(source), None
        if self.path is None:
            self.content = source
            encoder = json.JSONEncoder(
                skipkeys=True, default=lambda value: dict(value) if isinstance(value, Mapping) else None
            )
            self.head = "".join(islice(encoder.iterencode(source), 2000))
            return
        start = b""
        if not self.path.is_dir():
            with located(self.name):
                self._piped = None if self.path.is_file() else self.stored()
                with self._opened() as file:
                    start = file.read(_HEAD)
        self._encoding = json.detect_encoding(start)
        self.head = start.decode(self._encoding, "replace")

    @property
    def is_json(self) -> bool:
        return self.head.lstrip().startswith(("{", "["))

    def mentions(self, pattern: str) -> bool:
        """Whether its head has a regular expression, in any letter case."""
        return bool(re.search(pattern, self.head, re.IGNORECASE))

    def has_key(self, names: str) -> bool:
        return self.is_json and self.mentions(rf'"({names})"\s*:')

    def stored(self) -> bytes:
        with self._opened() as file:
            return file.read()

    def utf8(self) -> bytes:
        return self.stored() if self._encoding == "utf-8" else self.text().encode()

    def text(self) -> str:
        with self.lines() as file:
            return file.read()

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        with self._opened() as file:
            yield io.TextIOWrapper(file, self._encoding, newline="")

    @cached_property
    def content(self) -> Any:
        """Its JSON value, or the list of its lines' values."""
        try:
            return msgspec.json.decode(self.utf8())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            # The standard library's parser lets `NaN` through, so that a reader can name its field.
            text, decode, values, end = self.text().strip(), json.JSONDecoder().raw_decode, list[Any](), 0
        try:
            while end < len(text) or not values:
                value, end = decode(text, SPACE.match(text, end).end())  # type: ignore[union-attr]
                values.append(value)
        except (ValueError, RecursionError) as error:
            raise self.not_json(error) from None
        return values if len(values) > 1 else values[0]

    def not_json(self, cause: object) -> InputError:
        """Only what starts as JSON does can have been cut off."""
        if isinstance(cause, json.JSONDecodeError) and self.is_json:
            cause = f"{cause}{lookalike(cause.doc[cause.pos : cause.pos + 1])}"
        if self.is_json:
            return InputError(f"not valid JSON, or cut off: {cause}")
        return InputError(
            f"not valid JSON: it starts with {self.head[:30]!a}" if self.head else "it is empty"
        )

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        assert self.path
        with io.BytesIO(self._piped) if self._piped is not None else hook_compressed(self.path, "rb") as file:
            try:
                yield file
            except UnicodeDecodeError:
                raise InputError(
                    "this is not UTF-8 text; save it as UTF-8, or if it is compressed, unpack it "
                    "(gzip is read if its name ends with .gz)"
                ) from None
            except (EOFError, OSError, zlib.error) as error:
                if getattr(error, "errno", None):
                    raise
                raise InputError(f"not a valid {self.path.suffix} file, or cut off: {error}") from None


def read_json(path: PathLike) -> Any:
    return Document(path).content
