"""Whether a program accounts for every word of its question that matters, and has nothing that none asks for.

No word is singled out by hand. Training counts which symbols go with each word, as `or`, `union` and `which`
do with "or", and which words with each symbol. A word that goes with anything, such as "the", is in no table.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

Needs = dict[str, tuple[str, ...]]


class Bags(NamedTuple):
    """A question and a program, without order.

    Attributes:
        words, symbols: all of each.
        uncopied: the words that the program does not repeat.
        unsaid: the symbols that repeat no word.
    """

    words: set[str]
    symbols: set[str]
    uncopied: set[str]
    unsaid: set[str]


def bag(items: Iterable[str]) -> set[str]:
    """The items, and a mark of each that comes more than once.

    >>> sorted(bag(["or", "red", "or"]))
    ['or', 'or (twice)', 'red']
    """
    found: set[str] = set()
    for item in items:
        found.add(f"{item} (twice)" if item in found else item)
    return found


class Coverage(msgspec.Struct, frozen=True):
    """Attributes:
    words: for a word, the symbols of which its program has to have one, unless that copies the word.
    symbols: for a symbol, the words of which its question has to have one.
    """

    words: Needs = msgspec.field(default_factory=dict)
    symbols: Needs = msgspec.field(default_factory=dict)

    def unmet(self, bags: Bags) -> tuple[list[str], list[str]]:
        """The words that are not accounted for, and the symbols that are not asked for."""
        return _unmet(self.words, bags.uncopied, bags.symbols), _unmet(self.symbols, bags.unsaid, bags.words)


def _unmet(needs: Needs, items: set[str], others: set[str]) -> list[str]:
    return sorted([item for item in items if item in needs and others.isdisjoint(needs[item])])
