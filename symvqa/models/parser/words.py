"""Questions as tokens. A domain's concept is read as its attribute alone, and written by pointing at it.

So what a parser learns about "red" holds for every color and synonym, even those that it never saw.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from symvqa.language.domain import Concept, Domain, Meaning
from symvqa.language.errors import unknown
from symvqa.models.parser.grammar import LARGEST_NUMBER, nameable
from symvqa.models.parser.spelling import Speller
from symvqa.models.parser.trees import name_symbol

_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty"""
_CONTRACTIONS = {
    **{f"{verb}nt": (verb, "not") for verb in ("is", "are", "do", "does", "has", "have")},
    **{f"{word}s": (word, "is") for word in ("what", "that", "there")},
    "&": ("and",),
}
_APOSTROPHES = re.compile("['\u2018\u2019\u02bc`\u0300-\u036f]")
# Signs and fractions stay, as words that no parser knows: without them a question would mean something else.
_WORD = re.compile(r"(?<!\w)-\d+|\d+[.,/]\d+|[^\W_]+|[&<>=+%\u2200-\u22ff]")


class Token(NamedTuple):
    """A word, as the network reads it.

    Attributes:
        symbol: what pointing at it writes, if anything.
        named: whether it is a name or a number, which the lexicon knows even if training did not have it.
        also: whether it is another meaning of the token before.
    """

    form: str
    symbol: str = ""
    named: bool = False
    also: bool = False


def split(text: str) -> list[str]:
    """Words, without case, accents or punctuation.

    >>> split("  What's the Cube-shaped thing?!")
    ['what', 'is', 'the', 'cube', 'shaped', 'thing']
    """
    found = _WORD.findall(_APOSTROPHES.sub("", unicodedata.normalize("NFKD", text).lower()))
    return [part for word in found for part in _CONTRACTIONS.get(word, (word,))]


def concept_form(concept: Concept) -> str:
    return f"<{concept.attribute.name}>"


class Lexicon:
    """A domain's names, with their plurals, and the numbers. `synonyms` has more spellings of some."""

    def __init__(self, domain: Domain, synonyms: Mapping[str, Sequence[str]]) -> None:
        pointable, spellings = set(nameable(domain)), dict(domain.names)
        for name, others in synonyms.items():
            if name not in domain.names:
                raise unknown("name", name, domain.names)
            spellings |= dict.fromkeys(others, domain.names[name])

        def token(meaning: Meaning, ending: str) -> Token:
            form = concept_form(meaning) if isinstance(meaning, Concept) else meaning.name
            return Token(form + ending, name_symbol(meaning) if meaning in pointable else "", True)

        self.names: dict[tuple[str, ...], list[Token]] = {}
        for number, word in enumerate(_NUMBERS.split()[: LARGEST_NUMBER + 1]):
            # Beyond two, numbers differ in nothing but their value.
            tokens = [Token(word if number < 3 else "<number>", name_symbol(number), True)]
            self.names |= {(word,): tokens, (str(number),): tokens}
        for ending in ("s", ""):
            for spelling, meanings in spellings.items():
                if words := split(spelling):
                    last = _plural(words[-1]) if ending else words[-1]
                    # The attribute `sort` is no word of a domain that has only one.
                    tokens = [
                        token(meaning, ending)
                        for meaning in meanings
                        if meaning in pointable or meaning != domain.sort
                    ]
                    if tokens:
                        self.names[*words[:-1], last] = [
                            tokens[0],
                            *(token._replace(also=True) for token in tokens[1:]),
                        ]
        self._longest = max(map(len, self.names))

    def tokens(self, words: Sequence[str]) -> list[Token]:
        """The longest names win, and one with several meanings gives a token for each."""
        found: list[Token] = []
        at = 0
        while at < len(words):
            for end in range(min(at + self._longest, len(words)), at, -1):
                if named := self.names.get(tuple(words[at:end])):
                    break
            found += named or [Token(words[at])]
            at = end
        return found


class Reader:
    """Reads questions with a parser's words, mending slips of the keyboard."""

    def __init__(self, lexicon: Lexicon, words: Sequence[str]) -> None:
        spellings: dict[str, list[str]] = {form: [form] for form in words}
        for name, tokens in lexicon.names.items():
            spellings.setdefault(tokens[0].form if len(name) == 1 else "", []).extend(name)
        known = [word for spelling in spellings.values() for word in spelling]
        self.lexicon, self._known = lexicon, set(known)
        self._mended = lru_cache(2**12)(Speller([*known, *_CONTRACTIONS]).mend)

    def tokens(self, text: str, most: int) -> list[Token]:
        """Past `most` words nothing is mended, since that is slow and the text will be refused."""
        words = split(text)
        if len(words) <= most and not self._known.issuperset(words):
            words = split(" ".join(word if word in self._known else self._mended(word) for word in words))
        return self.lexicon.tokens(words)


def _plural(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")
