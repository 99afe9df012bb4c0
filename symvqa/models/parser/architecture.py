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
    """The size of the network.

    Attributes:
        width: of embeddings and states.
        layers: of the encoder.
        literal: whether it favours programs that have each of the question's names once, with adjectives and
            their noun kept together. A search from answers alone needs this to find anything but flukes.
        members: networks that are trained side by side, each from its own initial weights. A question is
            understood only if they agree.
        open: whether names are copied from the question, so that any word may be one.
    """

    width: Annotated[int, msgspec.Meta(ge=8, le=1024, multiple_of=4)] = 128
    layers: Annotated[int, msgspec.Meta(ge=1, le=8)] = 2
    literal: bool = False
    members: Annotated[int, msgspec.Meta(ge=1, le=16)] = 1
    open: bool = False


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
