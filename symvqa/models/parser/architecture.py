"""What describes a parser. It imports no JAX, so that a bad config is refused quickly."""

from __future__ import annotations

from typing import Annotated

import msgspec

from symvqa.models.parser.coverage import Coverage

KIND = "parser"

CHARACTERS = 2000
"""The longest question."""

WORDS = 64
"""Words in a question."""

SYMBOLS = 64
"""Symbols in a program."""

BEAM = 4
"""Programs that are tried for a question, by default."""

CONFIDENCE = 0.7


class ParserArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The size of a parser's network, and its kind of vocabulary."""

    width: Annotated[int, msgspec.Meta(ge=8, le=1024, multiple_of=4)] = 128
    """Of embeddings and states."""
    layers: Annotated[int, msgspec.Meta(ge=1, le=8)] = 2
    """Of the encoder."""
    literal: bool = False
    """Favour programs that use each of the question's names once, and keep adjectives with their noun.

    Without it, a search from answers alone finds only spurious programs.
    """
    members: Annotated[int, msgspec.Meta(ge=1, le=16)] = 1
    """The size of the ensemble. Each has its own initial weights, and a question is read only if they agree.
    """
    open: bool = False
    """An open vocabulary, which copies names from the question, for `gqa` and domains made from it.

    It has no `recombine`, `joined` or `[answers]`.
    """


class ParserDescription(msgspec.Struct, frozen=True, kw_only=True):
    """A saved parser's config.

    Attributes:
        words: what it reads, commonest first, besides the domain's names.
        synonyms: more spellings of the domain's names.
        symbols: what it writes.
        coverage: which of its words and symbols need which others.
        confidence: the least probability of a question's programs at which it is understood.
    """

    architecture: ParserArchitecture
    words: tuple[str, ...]
    synonyms: dict[str, tuple[str, ...]]
    symbols: tuple[str, ...]
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    confidence: float = CONFIDENCE
