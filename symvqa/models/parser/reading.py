"""Questions as tokens, with typos corrected."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from functools import lru_cache

from symvqa.language.domain import Domain
from symvqa.language.errors import unknown
from symvqa.models.parser.spelling import Speller
from symvqa.models.parser.tokens import CONTRACTED, Token, split


def spellings(domain: Domain, synonyms: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The domain's name for each of its names and of their further synonyms."""
    if strays := [name for name in synonyms if name not in domain.names]:
        raise unknown("name", strays[0], domain.names)
    return {name: name for name in domain.names} | {
        other: name for name, others in synonyms.items() for other in others
    }


class Lexicon(abc.ABC):
    """Knows a domain's names.

    Attributes:
        names: the tokens of each, by its words.
        open: whether any other word may be a name too.
    """

    names: dict[tuple[str, ...], list[Token]]
    open = False

    def split(self, text: str) -> list[str]:
        return split(text)

    @abc.abstractmethod
    def tokens(self, words: Sequence[str]) -> list[Token]: ...


class Reader:
    """Reads questions with a parser's words."""

    def __init__(self, lexicon: Lexicon, words: Sequence[str]) -> None:
        spelt: dict[str, list[str]] = {form: [form] for form in words}
        for name, tokens in lexicon.names.items():
            spelt.setdefault(tokens[0].form if len(name) == 1 else "", []).extend(name)
        known = [word for spelling in spelt.values() for word in spelling]
        self.lexicon, self._known = lexicon, set(known)
        speller = Speller(known, cautious=True) if lexicon.open else Speller([*known, *CONTRACTED])
        self._mended = lru_cache(2**12)(speller.mend)

    def tokens(self, text: str, most: int) -> list[Token]:
        """Past `most` words nothing is mended, since that is slow and the text will be refused."""
        words = self.lexicon.split(text)
        if len(words) <= most and not self._known.issuperset(words):
            words = split(" ".join(word if word in self._known else self._mended(word) for word in words))
        return self.lexicon.tokens(words)
