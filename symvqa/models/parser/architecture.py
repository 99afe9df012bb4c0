"""What describes a parser. It imports no JAX, so that a bad config is refused quickly."""

from __future__ import annotations

from typing import Annotated

import msgspec

KIND = "parser"

CHARACTERS = 2000
"""The longest question."""

WORDS = 64
"""Words in a question."""

SYMBOLS = 64
"""Symbols in a program."""

BEAM = 4
"""Programs that are tried for a question, by default."""


class ParserArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The size of the network.

    Attributes:
        width: of embeddings and states.
        layers: of the encoder.
        literal: whether it favours programs that have each of the question's names once, with adjectives and
            their noun kept together. A search from answers alone needs this to find anything but flukes.
    """

    width: Annotated[int, msgspec.Meta(ge=8, le=1024, multiple_of=4)] = 128
    layers: Annotated[int, msgspec.Meta(ge=1, le=8)] = 2
    literal: bool = False


class ParserDescription(msgspec.Struct, frozen=True, kw_only=True):
    """A saved parser's config.

    Attributes:
        words: what it reads, commonest first, besides the domain's names.
        synonyms: more spellings of the domain's names.
        symbols: what it writes.
    """

    architecture: ParserArchitecture
    words: tuple[str, ...]
    synonyms: dict[str, tuple[str, ...]]
    symbols: tuple[str, ...]
