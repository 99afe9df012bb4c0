"""The words of GQA's programs as nodes of the IR."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache, reduce

from symvqa.datasets.gqa.vocabulary import (
    NAME,
    QUALITY,
    SCENE_WEATHER,
    UNLISTED,
    Additions,
    overlap_name,
    vocabulary,
)
from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.signatures import apply, name_node
from symvqa.language.ir import Node, Type, node

SCENE = "scene"

PLACES = ("place", "room")
"""The picture's place or room is the name of one of its objects."""

_DETAILED = (Type.ATTRIBUTE, Type.VALUE)
_NAMING = (NAME, "type", "place")
_ANYTHING = ("_", SCENE, "this", "it", "that", "these")


class Terms:
    """A word that the domain lacks is `unlisted`, and is noted in `lacking`."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.words, self.lacking = domain, vocabulary(domain), Additions()
        self._checked: dict[tuple[object, ...], tuple[Type, object]] = {}
        for method in ("name", "concept", "relation", "attribute", "valued"):
            setattr(self, method, cache(getattr(self, method)))

    def call(self, operation: str, *arguments: Node) -> Node:
        """Arguments are checked once for each choice of their types and attributes."""
        signature = [given.detail if given.type in _DETAILED else given.type for given in arguments]
        if checked := self._checked.get(key := (operation, *signature)):
            return node(operation, arguments, *checked)
        made = apply(operation, arguments, self.domain)
        if not isinstance(made.detail, tuple) and made.arguments == arguments:
            self._checked[key] = made.type, made.detail
        return made

    def called(self, word: str) -> Node | None:
        """The concept of what a step calls its objects, or None if they may be anything."""
        return None if word in _ANYTHING else self.name(word)

    def name(self, word: str) -> Node:
        return self._listed(self.words.name(word), NAME, word)

    def is_naming(self, kind: str, of_scene: bool) -> bool:
        return kind in _NAMING or (of_scene and kind in PLACES)

    def concept(self, kind: str, word: str, of_scene: bool) -> Node:
        """Types are loose (`verify color: dark`), so one only chooses among a word's meanings."""
        if self.is_naming(kind, of_scene):
            return self.name(word)
        if of_scene and kind == "weather":
            return self._listed(self.words.value(SCENE_WEATHER, word), SCENE_WEATHER, word)
        if found := self.words.value(kind, word):
            return name_node(found)
        if meanings := self.words.properties(word):
            return self._either(meanings)
        return self._listed(None, kind if kind in self.words.attributes else QUALITY, word)

    def activity(self, kind: str, phrase: str) -> list[tuple[str, str]]:
        """The ways to read a value as a relation and a name."""
        words = [] if kind in _NAMING or kind in PLACES else phrase.split()
        splits = ((" ".join(words[:at]), " ".join(words[at:])) for at in range(1, len(words)))
        return [(verb, name) for verb, name in splits if self.words.relation(verb) and self.words.name(name)]

    def any_of(self, words: Iterable[str]) -> Node:
        found = (
            concept for word in words for concept in (*self.words.properties(word), self.words.name(word))
        )
        return self._either(list(filter(None, found)))

    def attribute(self, kind: str) -> Node:
        return name_node(self.typed(kind))

    def typed(self, kind: str) -> Attribute:
        attributes = self.words.attributes
        return attributes.get(NAME if kind in _NAMING else kind) or attributes[UNLISTED]

    def valued(self, kind: str) -> Node | None:
        """That an object has some value of a type, unless all have."""
        attribute = self.typed(kind)
        found = self.words.value(attribute.name, f"any {attribute.name}")
        return name_node(found) if found and attribute.optional else None

    def relation(self, word: str, *, inverse: bool) -> Node:
        found = self.words.relation(word)
        if found is None:
            self.lacking.relations.add(_given(word))
        named = name_node(found or self.words.unlisted)
        return self.call("inverse", named) if inverse else named

    def overlap(self, kind: str) -> Node | None:
        """The relation between objects whose values of a type are partly the same, if the scenes have any."""
        found = self.words.relation(overlap_name(self.typed(kind).name))
        return name_node(found) if found else None

    def _listed(self, found: Concept | None, attribute: str, word: str) -> Node:
        if found is None:
            self.lacking.add(attribute, _given(word))
        return name_node(found or self.words.attributes[UNLISTED].concept(0))

    def _either(self, concepts: list[Concept]) -> Node:
        nodes = list(map(name_node, concepts or [self.words.attributes[UNLISTED].concept(0)]))
        return reduce(lambda left, right: self.call("or", left, right), nodes)


@lru_cache(8)
def terms_of(domain: Domain) -> Terms:
    return Terms(domain)


def _given(word: str) -> str:
    if not word:
        raise InputError("argument: it is empty")
    return word
