"""The words that a parser gets embeddings for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.open_lexicon import unknown_kind
from symvqa.training.parser.examples import ParserExample

_FEWEST, _COMMON = 3, 300


def closed_words(examples: Iterable[ParserExample]) -> Counter[str]:
    """A word that only refused questions have stays unknown, which refuses it in any question."""
    return Counter(token.form for tokens, symbols in examples if symbols != (REFUSE,) for token in tokens)


def function_words(examples: Sequence[ParserExample], grammar: Grammar[Any]) -> set[str]:
    """In an open vocabulary, the words that programs often do not copy."""
    meant = [example for example in examples if example.symbols != (REFUSE,)]
    counts = closed_words(meant)
    uncopied = Counter(token.form for example in meant for token in grammar.uncopied(*example))
    return {word for word, count in uncopied.items() if count >= max(_FEWEST, counts[word] / 20)}


def open_words(examples: Sequence[ParserExample], functional: set[str]) -> Counter[str]:
    """The words that are common or do something other than name. Any other is read by its class."""
    counts = closed_words(examples)
    # Such as "why" and "except", which would otherwise be copied as adjectives.
    refused = Counter(
        token.form
        for tokens, _ in examples
        for token in tokens
        if token.named and token.form not in counts and token.kind == unknown_kind(token.form)
    )
    kept = {word: count for word, count in counts.items() if count >= _COMMON or word in functional}
    return Counter(kept | {word: count for word, count in refused.items() if count >= _FEWEST})
