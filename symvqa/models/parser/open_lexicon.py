"""An open vocabulary. Any word may be copied into the program, and has a class that says what it may be."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from symvqa.datasets.gqa.vocabulary import QUALITY, singulars, vocabulary
from symvqa.language.domain import Domain
from symvqa.language.ir import Type
from symvqa.models.parser.reading import Lexicon, spellings
from symvqa.models.parser.tokens import NUMBERS, Token, split

NOUN, ADJECTIVE, RELATION = "noun", "adjective", "relation"

LONGEST_PHRASE = 4

_ADJECTIVES = ("color", "material", "size", "pose", "activity")
_ENDINGS = ("ing", "est", "ed", "er", "ly", "s")
_COMPOUND, _VERB = "compound", "verb"

KINDS = (
    "",
    Type.NUMBER.value,
    _COMPOUND,
    _VERB,
    NOUN,
    f"{NOUN} {_VERB}",
    *(f"{noun}{kind}" for noun in ("", f"{NOUN} ") for kind in (*_ADJECTIVES, QUALITY)),
    *(f"-{ending}" for ending in _ENDINGS),
)

_POSSESSIVE = re.compile("(?<=\\w)['\u2018\u2019\u02bc`]s\\b", re.IGNORECASE)


def word_symbol(position: int) -> str:
    return f"word:{position}"


def unknown_kind(word: str) -> str:
    """The class of a word that the domain lacks.

    >>> [unknown_kind(word) for word in ("futon", "tallest")]
    ['', '-est']
    """
    return next((f"-{ending}" for ending in _ENDINGS if word.endswith(ending) and len(word) > 4), "")


def participles(verb: str) -> list[str]:
    """What the -ing form of a verb may be.

    >>> "riding" in participles("rides") and "sitting" in participles("sit")
    True
    """
    stems = dict.fromkeys([verb.removesuffix("s"), re.sub("es$", "", verb), re.sub("ies$", "y", verb), verb])
    forms = ((stem, stem.removesuffix("e"), stem + stem[-1:], re.sub("ie$", "y", stem)) for stem in stems)
    return [f"{form}ing" for group in forms for form in group]


class OpenLexicon(Lexicon):
    """The words of the domain `gqa`, or of one made from it."""

    open = True

    def __init__(self, domain: Domain, synonyms: Mapping[str, Sequence[str]]) -> None:
        self._words = vocabulary(domain)
        self._spellings = {
            tuple(split(spelling)): name for spelling, name in spellings(domain, synonyms).items()
        }
        self.names = {name: [Token(" ".join(name))] for name in [*self._spellings, *zip(NUMBERS)] if name}
        relations = (name for name in self._spellings.values() if self._words.relation(name))
        self._verbs = {verb for name in relations if (verb := name.split()[0]).endswith("ing")}
        self._kind = lru_cache(2**14)(self._classified)
        self.meant, self.senses = lru_cache(2**14)(self._meant), lru_cache(2**16)(self._senses)

    def split(self, text: str) -> list[str]:
        return split(_POSSESSIVE.sub(" s", text))

    def tokens(self, words: Sequence[str]) -> list[Token]:
        return [
            NUMBERS.get(word)
            or Token(word, word_symbol(at), word.isalpha() and word.isascii(), False, kind, word)
            for at, (word, kind) in enumerate(
                zip(words, map(self._kind, words, [*words[1:], ""]), strict=True)
            )
        ]

    def _meant(self, role: str, words: tuple[str, ...]) -> str:
        """The domain's spelling of a phrase, if it has one: `t-shirt`, or `riding on` for "rides on"."""
        if role == RELATION and words[:1] in (("hung",), ("hanged",)):
            words = "hanging", *words[1:]
        tried = [words]
        if role == RELATION and words:
            tried += [(form, *words[1:]) for form in (*participles(words[0]), words[0].removesuffix("s"))]
        known = (self._spellings.get(phrase) for phrase in tried)
        fitting = (name for name in known if name and (role != RELATION or self._words.relation(name)))
        return next(fitting, " ".join(words))

    def _senses(self, role: str, phrase: str) -> set[object]:
        """Two phrases that share one of these say the same."""
        words = tuple(self.split(phrase))
        name = self.meant(role, words)
        if role == RELATION:
            forms = [" ".join([form, *words[1:]]) for word in words[:1] for form in participles(word)]
            return {self._words.relation(name) or name, *forms}
        found = self._words.properties(name) if role == ADJECTIVE else filter(None, [self._words.name(name)])
        return {name, *singulars(name), *((concept.attribute, concept.mask) for concept in found)}

    def _classified(self, word: str, following: str) -> str:
        pair = self._spellings.get((word, following), f"{word} {following}")
        if following and (self._words.name(pair) or self._words.properties(pair)):
            return _COMPOUND
        word = self._spellings.get((word,), word)
        types = [concept.attribute.name for concept in self._words.properties(word)]
        use = next((name for name in _ADJECTIVES if name in types), QUALITY if types else "")
        if not use and not self._verbs.isdisjoint([word, *participles(word)]):
            use = _VERB
        return f"{NOUN if self._words.name(word) else ''} {use}".strip() or unknown_kind(word)
