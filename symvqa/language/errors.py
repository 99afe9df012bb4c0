"""The errors that bad input raises, and how they read."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_EXCERPT_WIDTH = 100


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause and, where one is known, the fix."""


class Source(NamedTuple):
    name: str
    text: str


class Span(NamedTuple):
    """The characters `start` to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def through(self, last: Span) -> Span:
        return Span(self.source, self.start, last.end)

    def excerpt(self) -> str:
        """The place and its line, underlined."""
        offset = self.column - 1
        line = self.source.text[self.start - offset :].partition("\n")[0].replace("\t", " ")
        cut = max(0, offset - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        line, offset = line[cut : cut + _EXCERPT_WIDTH], offset - cut
        carets = "^" * max(1, min(self.end - self.start, len(line) - offset))
        return f"  --> {self.source.name}:{self.line}:{self.column}\n   | {line}\n   | {' ' * offset}{carets}"


class ProgramError(InputError):
    """A fault in a program, with its place when the program came from text."""

    def __init__(self, message: str, span: Span | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.help = help
        self.called_from: Span | None = None

    def __str__(self) -> str:
        lines = [self.message]
        if self.span:
            lines.append(self.span.excerpt())
        if self.called_from:
            lines += ["note: in this call", self.called_from.excerpt()]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class Unsupported(ProgramError):
    """A program that a semantics cannot run, though the default one can."""

    def __init__(self, message: str) -> None:
        super().__init__(message, help="the default semantics, `probabilistic`, can run it")


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A suggestion for a misspelt word.

    >>> did_you_mean("rde", ["red", "blue"])
    'did you mean `red`?'
    """
    close = difflib.get_close_matches(word[:100], list(known), n=1)
    return f"did you mean `{close[0]}`?" if close else None


def misspelt(word: str, known: Iterable[str]) -> str | None:
    """The known word, if any, that a word is a typo of.

    >>> misspelt("dgo", ["dig", "dog"]), misspelt("gizmo", ["dig", "dog"])
    ('dog', None)
    """

    def shortened(node: str) -> set[str]:
        return {node[:at] + node[at + 1 :] for at in range(len(node) + 1)}

    word = word[:100]
    variants, known = shortened(word), [other for other in known if abs(len(other) - len(word)) < 2]
    near = [other for other in known if not variants.isdisjoint(shortened(other))]
    swapped = [other for other in near if sorted(other) == sorted(word)]
    close = difflib.get_close_matches(word, swapped or near or known, 1, 0 if near else 0.8)
    return close[0] if close else None


def unknown(kind: str, word: str, known: Iterable[str]) -> InputError:
    """The error for a word of some kind that is none of the known ones."""
    known = list(known)
    hint = did_you_mean(word, known) or f"expected one of: {listing(known)}"
    return InputError(f"unknown {kind} `{word[:100]}`; {hint}")


def listing(words: Iterable[str], most: int = 12) -> str:
    words = list(words)
    return ", ".join(words[:most]) + (", ..." if len(words) > most else "") or "(none)"


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a place (a file, a record, a field) in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise InputError(f"{place}: a text has {half!a}, which is only half of a character") from None
