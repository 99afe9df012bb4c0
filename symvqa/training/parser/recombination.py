"""New examples from old: a phrase and its part of the program are replaced by another question's.

A parser that has seen "the same size as" only at the top of a question, and "left of" anywhere, so learns
that either can stand where the other does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from symvqa.models.parser.grammar import Slot
from symvqa.training.parser.examples import CLAUSE, ParserExample, Phrase

_SECOND_SWAP = 0.4
_LONGEST_LEAD = 6


class Recombiner:
    """Draws from examples, each with its phrases."""

    def __init__(self, examples: Sequence[tuple[ParserExample, list[Phrase]]]) -> None:
        self.examples = examples
        # Donors are drawn by operation first, so that a rare kind of clause gets everywhere too.
        donors: dict[str, dict[str, list[tuple[ParserExample, Phrase]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._parents: dict[tuple[str, ...], set[Slot]] = defaultdict(set)
        for example, phrases in examples:
            for phrase in phrases:
                donors[phrase.kind][_operation(example, phrase)].append((example, phrase))
                for start in _starts(phrase):
                    self._parents[_lead(example, phrase, start)].add(phrase.parent)
        self._donors = {kind: list(by_operation.values()) for kind, by_operation in donors.items()}

    def draw(self, rng: Random, share: float) -> ParserExample:
        """An example, which with probability `share` has one or two of its phrases replaced."""
        example, phrases = rng.choice(self.examples)
        if not phrases or rng.random() >= share:
            return example
        first, second = rng.choice(phrases), rng.choice(phrases)
        apart = first.words.stop <= second.lead and first.symbols.stop <= second.symbols.start
        for phrase in (second, first) if apart and rng.random() < _SECOND_SWAP else (first,):
            example = self._replaced(example, phrase, rng)
        return example

    def _replaced(self, host: ParserExample, phrase: Phrase, rng: Random) -> ParserExample:
        donor, given = rng.choice(rng.choice(self._donors[phrase.kind]))
        words = donor.tokens[self._start(donor, given, rng) : given.words.stop]
        symbols = donor.symbols[given.symbols.start : given.symbols.stop]
        return ParserExample(
            host.tokens[: self._start(host, phrase, rng)] + words + host.tokens[phrase.words.stop :],
            host.symbols[: phrase.symbols.start] + symbols + host.symbols[phrase.symbols.stop :],
        )

    def _start(self, example: ParserExample, phrase: Phrase, rng: Random) -> int:
        """Where a phrase begins. A clause owns the words before its name that it has under several parents.

        So "that is to the" goes with "left", and the "and" before it stays with `intersect`. Since nothing
        says how many of those words it needs, any number of them may go.
        """
        shared = [start for start in _starts(phrase) if len(self._parents[_lead(example, phrase, start)]) > 1]
        return min(rng.choices(shared, k=3)) if shared else phrase.words.start


def _operation(example: ParserExample, phrase: Phrase) -> str:
    symbols = example.symbols[phrase.symbols.start : phrase.symbols.stop]
    return next(symbol for symbol in symbols if ":" not in symbol and symbol != "unique")


def _starts(phrase: Phrase) -> range:
    first = phrase.words.start
    return range(max(phrase.lead, first - _LONGEST_LEAD), first) if phrase.kind == CLAUSE else range(0)


def _lead(example: ParserExample, phrase: Phrase, start: int) -> tuple[str, ...]:
    return example.symbols[phrase.symbols.start], *(
        token.form for token in example.tokens[start : phrase.words.start]
    )
