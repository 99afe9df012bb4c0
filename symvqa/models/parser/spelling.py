"""Typos, told apart from words that the parser does not know."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from functools import cache
from typing import Any

_SHORT, _LONG, _LONGEST = 5, 7, 30
"""From the second length a word may have two slips, and from the third it is no word."""

_RARE, _UNUSUAL = 120, 4000
"""Counts in the dictionary, of 1.6 billion words. "Cub" has 2,991 and "lock" 98,644."""


@cache
def _english() -> Any:
    # Loading it takes a tenth of a second, which a well-spelt question does not pay.
    from spellchecker import SpellChecker

    return SpellChecker(distance=1)


class Speller:
    """Mends words towards known ones, which come commonest first.

    Args:
        cautious: leave short words and all that the dictionary has, since any of them may be meant.
    """

    def __init__(self, known: Sequence[str], *, cautious: bool = False) -> None:
        self._cautious = cautious
        self._ranks = {word: rank for rank, word in enumerate(dict.fromkeys(known)) if word.isalpha()}

    def mend(self, word: str) -> str:
        """The word or words that were meant, or the word itself.

        An English word is no slip, or a question about black things would be one about blocks.

        >>> speller = Speller(["cube", "block", "the", "same"])
        >>> [speller.mend(word) for word in ("cbue", "cub", "thesame", "black", "tube")]
        ['cube', 'cube', 'the same', 'black', 'tube']
        """
        if not (word.isascii() and word.isalpha() and 1 < len(word) < _LONGEST):
            return word
        english = _english()
        if self._cautious and (len(word) < _SHORT or english[word]):
            return word
        near = [edit for edit in english.edit_distance_1(word) if edit in self._ranks]
        if english[word] > _RARE:
            # Only a missing or doubled letter is likelier than an unusual word, or one of two letters.
            usual = english[word] > _UNUSUAL and len(word) > 2
            near = [edit for edit in near if not usual and (len(edit) > len(word) or set(edit) == set(word))]
        elif not near:
            halves = ((word[:cut], word[cut:]) for cut in range(1, len(word)))
            if found := next((pair for pair in halves if all(half in self._ranks for half in pair)), None):
                return " ".join(found)
            near = difflib.get_close_matches(word, self._ranks, 1, 0.8) if len(word) >= _LONG else []

        # Swapped letters are the likeliest slip, and then a missing one.
        return min(
            near,
            key=lambda edit: (sorted(edit) != sorted(word), len(edit) <= len(word), self._ranks[edit]),
            default=word,
        )
