"""A closed vocabulary. A domain's concept is read as its attribute alone, and written by pointing at it.

So what a parser learns about "red" holds for every color and synonym, even those that it never saw.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from symvqa.language.domain import Attribute, Concept, Domain, Meaning
from symvqa.language.frontend.signatures import name_node
from symvqa.models.parser.reading import Lexicon, spellings
from symvqa.models.parser.tokens import NUMBERS, Token, split
from symvqa.models.parser.trees import name_symbol


def concept_form(concept: Concept) -> str:
    return f"<{concept.attribute.name}>"


def nameable(domain: Domain) -> list[Meaning]:
    """The names that narrow anything down, which a domain's only sort does not."""
    meanings = dict.fromkeys(meaning for found in domain.names.values() for meaning in found)
    idle = domain.sort if len(domain.sort.values) == 1 else None
    kept = [
        meaning
        for meaning in meanings
        if (idle is None or idle not in (meaning, getattr(meaning, "attribute", None)))
        and meaning not in domain.measurements
    ]
    return sorted(kept, key=lambda meaning: (not isinstance(meaning, Attribute), name_symbol(meaning)))


class ClosedLexicon(Lexicon):
    """A domain's names, with their plurals, and the numbers. `synonyms` has more spellings of some."""

    def __init__(self, domain: Domain, synonyms: Mapping[str, Sequence[str]]) -> None:
        pointable = set(nameable(domain))

        def token(meaning: Meaning, ending: str, text: str) -> Token:
            form = (concept_form(meaning) if isinstance(meaning, Concept) else meaning.name) + ending
            if meaning not in pointable:
                return Token(form, "", True, text=text)
            return Token(form, name_symbol(meaning), True, kind=name_node(meaning).type.value, text=text)

        self.names = {(spelling,): [number] for spelling, number in NUMBERS.items()}
        for ending in ("s", ""):
            for spelling, name in spellings(domain, synonyms).items():
                if words := split(spelling):
                    phrase = *words[:-1], _plural(words[-1]) if ending else words[-1]
                    # The attribute `sort` is no word of a domain that has only one.
                    tokens = [
                        token(meaning, ending, " ".join(phrase))
                        for meaning in domain.names[name]
                        if meaning in pointable or meaning != domain.sort
                    ]
                    if tokens:
                        self.names[phrase] = [tokens[0], *(token._replace(also=True) for token in tokens[1:])]
        self._longest = {name[0]: len(name) for name in sorted(self.names, key=len)}

    def tokens(self, words: Sequence[str]) -> list[Token]:
        """The longest names win, and one with several meanings gives a token for each."""
        found: list[Token] = []
        at = 0
        while at < len(words):
            for end in range(min(at + self._longest.get(words[at], 1), len(words)), at, -1):
                if named := self.names.get(tuple(words[at:end])):
                    break
            found += named or [Token(words[at])]
            at = end
        return found


def _plural(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")
