"""What GQA's words mean in a domain, and domains that have more of them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from symvqa.language.domain import SORT, Concept, Domain, Relation
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.opening import tables_with

NAME, QUALITY, SCENE_WEATHER, UNLISTED = "name", "quality", "scene weather", "unlisted"

COMPARED = ("color", "material", "shape")
"""The types by which GQA compares objects."""

_ENDINGS = (("ies", "y"), ("s", ""), ("es", ""), ("ves", "f"), ("ves", "fe"), ("men", "man"))


def singulars(word: str) -> list[str]:
    """What a word may be the plural of.

    >>> singulars("benches")
    ['benche', 'bench']
    """
    if re.search("(ss|us|is)$", word):
        return []
    return [word.removesuffix(end) + stem for end, stem in _ENDINGS if word.endswith(end) and word != end]


@dataclass
class Additions:
    """Words for a domain to gain.

    Attributes:
        values: by attribute.
        mixtures: by attribute, the values that one object has together. Each becomes a value that they cover.
    """

    values: dict[str, set[str]] = field(default_factory=dict)
    relations: set[str] = field(default_factory=set)
    mixtures: dict[str, set[frozenset[str]]] = field(default_factory=dict)

    def add(self, attribute: str, word: str) -> None:
        self.values.setdefault(attribute, set()).add(word)


def mixture_name(values: Iterable[str]) -> str:
    return "/".join(sorted(values))


def mixture_parts(name: str) -> list[str]:
    return [part for part in map(str.strip, name.split("/")) if part] or [name]


def overlap_name(attribute: str) -> str:
    """The relation that scene graphs gain between objects whose values are partly the same."""
    return f"overlapping in {attribute}"


class Vocabulary:
    """Looks up GQA's words, which do not say whether they are plural and often not what type they have."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.attributes = (
            domain,
            {attribute.name: attribute for attribute in domain.attributes[:-1]},
        )
        unlisted = self.relation(UNLISTED)
        if not unlisted or not {NAME, QUALITY, UNLISTED} <= self.attributes.keys():
            raise InputError(
                f"GQA and Visual Genome need the domain `gqa` or one made from it, "
                f"not `{domain.name}`; give `--domain gqa`"
            )
        self.names, self.unlisted = self.attributes[NAME], unlisted
        self._plural_of = {singular: value for value in self.names.values for singular in singulars(value)}

    def value(self, attribute: str, word: str) -> Concept | None:
        found = self.domain.meanings(word)
        return next((c for c in found if isinstance(c, Concept) and c.attribute.name == attribute), None)

    def name(self, word: str) -> Concept | None:
        """The objects that are called something, in the singular or the plural, or fall under it."""
        if found := self.value(NAME, word):
            return found
        forms = *singulars(word), self._plural_of.get(word, word)
        return next(filter(None, (self.value(NAME, form) for form in forms)), None)

    def properties(self, word: str) -> list[Concept]:
        """What an attribute of a scene graph means: `short` is both a height and a length."""
        others = NAME, SCENE_WEATHER, SORT
        found = self.domain.meanings(word)
        return [
            meaning
            for meaning in found
            if isinstance(meaning, Concept) and meaning.attribute.name not in others
        ]

    def relation(self, word: str) -> Relation | None:
        return next(
            (meaning for meaning in self.domain.meanings(word) if isinstance(meaning, Relation)), None
        )

    def extended(self, more: Additions) -> Domain:
        """The domain with more words, or itself if it has them all. A new plural joins its singular."""
        values = {name: sorted(words, key=lambda w: (len(w), w)) for name, words in more.values.items()}
        tables = tables_with(self.domain, values, sorted(more.relations))
        self._join_plurals(tables["attributes"][NAME])
        for name, mixtures in more.mixtures.items():
            table = tables["attributes"][name]
            singular = {plural: word for word, plural in table.get("plurals", {}).items()}
            for parts in sorted(map(sorted, mixtures)):
                if not self.value(name, mixture := mixture_name(parts)):
                    table["values"].append(mixture)
                    for part in parts:
                        word = known.name if (known := self.value(name, part)) else part
                        table.setdefault("hypernyms", {}).setdefault(singular.get(word, word), []).append(
                            mixture
                        )
        return self.domain if tables == self.domain.tables else load_domain(tables)

    def _join_plurals(self, table: dict[str, Any]) -> None:
        """New names are last, and the shortest of them first, so a singular comes before its plural."""
        listed: dict[str, None] = {}
        for word in table["values"]:
            singular = next((singular for singular in singulars(word) if singular in listed), None)
            if singular and not self.value(NAME, word) and singular not in table.setdefault("plurals", {}):
                table["plurals"][singular] = word
            else:
                listed[word] = None
        table["values"] = list(listed)


@lru_cache(8)
def vocabulary(domain: Domain) -> Vocabulary:
    return Vocabulary(domain)
