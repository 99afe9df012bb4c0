"""A question with its program's symbols, and which of its words say which part of the program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from symvqa.language.ir import Type
from symvqa.models.parser.grammar import ROOT, Slot
from symvqa.models.parser.operations import OperationGrammar
from symvqa.models.parser.tokens import Token

REFERENT, GROUP, CLAUSE = "referent", "group", "clause"

_CONCEPT = "concept:"
COMMUTATIVE = ("union", "intersect")
_ENCLOSED = ("scene", "unique", "relate", "same", "intersect")
"""Operations whose words lie between the names around them, as the superlative of `most` need not."""


class ParserExample(NamedTuple):
    tokens: tuple[Token, ...]
    symbols: tuple[str, ...]


class Phrase(NamedTuple):
    """Words and symbols that mean the same: "big cube", "cubes left of the ball" or "left of the ball".

    Attributes:
        words: from its first name to its last.
        lead: where the words after the name before it begin, some of which may belong to a clause.
        parent: the slot that it fills, leaving filters aside.
    """

    kind: str
    words: range
    symbols: range
    lead: int
    parent: Slot


class _Part(NamedTuple):
    slot: Slot
    parent: Slot
    end: int


def aligned(
    tokens: Sequence[Token], symbols: Sequence[str], grammar: OperationGrammar
) -> tuple[ParserExample, list[Phrase]]:
    """The example with its filters and operands in the order of its words, and its sure phrases."""
    alignment = _Alignment(tokens, symbols, grammar)
    for at in range(len(symbols)):
        if alignment.symbols[at] in COMMUTATIVE and (swapped := alignment.with_operands_swapped(at)):
            alignment = _Alignment(tokens, swapped, grammar)
    return ParserExample(tuple(tokens), tuple(alignment.symbols)), list(alignment.phrases())


class _Alignment:
    """Names are matched with words by the lexicon, a chain of filters with a run of adjectives and a noun."""

    def __init__(self, tokens: Sequence[Token], symbols: Sequence[str], grammar: OperationGrammar) -> None:
        self.tokens, self.symbols, self.grammar = tokens, list(symbols), grammar
        self.parts: dict[int, _Part] = {}
        self.places: dict[int, int] = {}
        self._outline(0, ROOT, ROOT)
        names = [at for at, symbol in enumerate(symbols) if ":" in symbol]
        filters = [at for at in names if Type.SET in self.parts[at].slot.types]
        groups = _groups(names, filters)
        self.sure = self._match(groups)
        for group in groups:
            spoken = sorted((self.places.pop(at, len(tokens)), symbols[at]) for at in group)
            for at, (word, symbol) in zip(group, spoken, strict=True):
                self.symbols[at] = symbol
                self.places |= {at: word} if word < len(tokens) else {}

    def _outline(self, at: int, slot: Slot, parent: Slot) -> int:
        end, symbol = at + 1, self.symbols[at]
        for child in self.grammar.opens(slot, symbol) or ():
            end = self._outline(end, child, parent if symbol.startswith(_CONCEPT) else child)
        self.parts[at] = _Part(slot, parent, end)
        return end

    def _match(self, groups: list[list[int]]) -> bool:
        """Gives names their words, and tells whether that is beyond doubt."""
        symbols, said = self.symbols, [token.symbol for token in self.tokens]
        concepts = [word for word, meant in enumerate(said) if meant.startswith(_CONCEPT)]
        runs = _groups([word for word, meant in enumerate(said) if meant], concepts)
        spoken = [{said[word]: word for word in run} for run in runs]
        order, rivals = [], False
        for group in groups:
            wanted = {symbols[at] for at in group}
            fitting = [run for run in spoken if run.keys() == wanted]
            rivals |= len(fitting) > 1
            if run := next(
                (links for links in fitting if links[symbols[group[0]]] not in self.places.values()), None
            ):
                self.places |= {at: run[symbols[at]] for at in group}
                # The attribute that is asked about may stand anywhere.
                if len(fitting) > 1 or not symbols[group[0]].startswith("attribute:"):
                    order.append(self.places[group[0]])
        missed = [at for group in groups for at in group if at not in self.places]
        for at in missed:
            free = [
                word
                for word, meant in enumerate(said)
                if meant == symbols[at] and word not in self.places.values()
            ]
            self.places |= {at: free[0]} if free else {}
        return not any(symbols[at].startswith(_CONCEPT) for at in missed) and (
            not rivals or order == sorted(order)
        )

    def _words(self, start: int, end: int) -> list[int]:
        return [word for at, word in self.places.items() if start <= at < end]

    def with_operands_swapped(self, at: int) -> list[str] | None:
        """The symbols, if the question says the second operand first."""
        symbols, middle, end = self.symbols, self.parts[at + 1].end, self.parts[at].end
        first, second = self._words(at, middle), self._words(middle, end)
        if first and second and fmean(first) > fmean(second):
            return symbols[: at + 1] + symbols[middle:end] + symbols[at + 1 : middle] + symbols[end:]
        return None

    def phrases(self) -> Iterator[Phrase]:
        symbols, places, productions = self.symbols, self.places, self.grammar.productions
        nouns = [word for word, token in enumerate(self.tokens) if token.named and not token.symbol]
        for at, (slot, parent, end) in sorted(self.parts.items()) if self.sure else ():
            if slot is ROOT or not self._is_enclosed(at, end):
                continue
            first, last = min(self._words(at, end)), places[end - 2]
            lead = max((word + 1 for word in places.values() if word < first), default=0)
            noun = max((word for word in nouns if lead <= word < first), default=None)
            words, span = range(first, last + 1 + (last + 1 in nouns)), range(at, end)
            if symbols[at] in ("relate", "same") and first == places[at + 1]:
                yield Phrase(CLAUSE, words, span, lead if noun is None else noun + 1, parent)
            kind = REFERENT if symbols[at] == "unique" else GROUP
            head = at + (kind == REFERENT)
            # The noun before "both A and B" is not A's.
            if first != places.get(head) or not symbols[head].startswith(_CONCEPT):
                if noun is None or (slot.owner in COMMUTATIVE and slot.position == 0):
                    continue
                words = range(noun, words.stop)
            if slot == parent and (kind == REFERENT or productions[slot.owner].type is not Type.OBJECT):
                yield Phrase(kind, words, span, lead, parent)

    def _is_enclosed(self, at: int, end: int) -> bool:
        """Whether a part ends in a noun, and has all the names from its first word to that one."""
        symbols, words = self.symbols, self._words(at, end)
        return (
            symbols[end - 1] == "scene"
            and all(position in self.places or symbols[position] in _ENCLOSED for position in range(at, end))
            and bool(words)
            and symbols[end - 2].startswith(_CONCEPT)
            and max(words) == self.places[end - 2]
            and sum(min(words) <= word <= max(words) for word in self.places.values()) == len(words)
        )


def _groups(places: Iterable[int], joining: Sequence[int]) -> list[list[int]]:
    """Each place alone, except that neighbours among `joining` go together."""
    runs = groupby(enumerate(places), lambda pair: pair[1] - pair[0] if pair[1] in joining else -1 - pair[1])
    return [[at for _, at in run] for _, run in runs]
