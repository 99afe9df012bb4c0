"""A domain: the attributes, relations and sorts that programs and scenes may name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from symvqa.language.errors import InputError, unknown
from symvqa.language.text import fold

NONE = "none"
"""The outcome of an optional attribute that an object lacks. It matches nothing."""

SORT = "sort"
"""The attribute, present in every domain, whose values are the sorts of entity."""

UNLISTED = "unlisted"
"""The attribute and the relation, present in every open domain, that stand for the words that it lacks.

Nothing has them, and only scenes that list everything that holds know even that.
"""

BoxRule = Literal[
    "left", "right", "above", "below", "front", "behind", "inside", "overlapping", "near", "larger"
]


@dataclass(frozen=True)
class Attribute:
    """A family of concepts. Its outcomes fill the scene columns from `column` on.

    Attributes:
        whole: whether its values were declared as whole numbers, so that `query` gives a Number.
        numeric: whether it is a measurement. That has one column, always 1, and its numbers lie apart.
    """

    name: str
    values: tuple[str, ...] = field(repr=False, hash=False)
    index: int
    column: int
    exclusive: bool = True
    optional: bool = False
    sort: str | None = None
    whole: bool = False
    numeric: bool = False

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        return (*self.values, NONE) if self.optional and not self.numeric else self.values

    @cached_property
    def numbers(self) -> Mapping[int, int]:
        """By position, the values that spell whole numbers, if an object has only one."""
        named = enumerate(self.values) if self.exclusive else ()
        return {at: int(value) for at, value in named if re.fullmatch("-?[0-9]{1,36}", value)}

    @cached_property
    def columns(self) -> slice:
        return slice(self.column, self.column + len(self.outcomes))

    def concept(self, position: int) -> Concept:
        return Concept(self.outcomes[position], self, 1 << position)


@dataclass(frozen=True)
class Concept:
    """A value of an attribute, or a hypernym of several. Bit `i` of `mask` stands for value `i`."""

    name: str
    attribute: Attribute
    mask: int

    @cached_property
    def positions(self) -> list[int]:
        return [found.start() for found in re.finditer("1", f"{self.mask:b}"[::-1])]


@dataclass(frozen=True)
class Relation:
    """A stored relation (`index`), or the order of an attribute's values (`order`).

    A converse is the same facts read the other way: `right` is `left`, flipped.
    Unflipped, an order relation holds of the object with the later value.
    """

    name: str
    index: int = -1
    order: Attribute | None = None
    flipped: bool = False
    symmetric: bool = False

    @property
    def inverse(self) -> Relation:
        return self if self.symmetric else Relation(self.name, self.index, self.order, not self.flipped)


@dataclass(frozen=True)
class Geometry:
    """How a stored relation follows from where objects are, for scenes that do not list it."""

    world: tuple[float, ...] | None = None
    margin: float = 0.0
    position: tuple[float, ...] | None = None
    box: BoxRule | None = None


class Opening(NamedTuple):
    """The attributes that an open domain's new concepts go to: `names` if they say what is selected."""

    concepts: str
    names: str


Meaning = Attribute | Concept | Relation
M = TypeVar("M", Attribute, Concept, Relation)


@dataclass(frozen=True)
class Domain:
    """The vocabulary shared by programs and scenes. Build one with `load_domain`.

    Attributes:
        attributes: in scene column order; the last is `sort`, whose first value is the default.
        relations: the stored relations, one for each pair of converses.
        geometry: for each stored relation, how to derive it.
        owners: the sorts whose entities exist only with an owner, each with the relation
            that an entity bears to its owner. Owners' sorts come first.
        names: every spelling, synonyms included, with all of its meanings.
        categories: a detector's class ids and what they are called.
        tables: what it was built from, which `load_domain` takes again.
        open: set if programs and scenes may bring words of their own.
        images: for scenes of several images, the attribute that says which one an object is in.
        given: if a program's words extended it, the domain that the program was read over.
    """

    name: str
    attributes: tuple[Attribute, ...] = field(repr=False, hash=False)
    relations: tuple[Relation, ...] = field(repr=False, hash=False)
    geometry: tuple[Geometry, ...] = field(repr=False, hash=False)
    owners: tuple[tuple[Concept, Relation], ...] = field(repr=False, hash=False)
    names: Mapping[str, tuple[Meaning, ...]] = field(repr=False, hash=False)
    categories: Mapping[int, str] = field(repr=False, hash=False)
    tables: Mapping[str, Any] = field(repr=False, compare=False)
    open: Opening | None = field(default=None, repr=False, hash=False)
    images: Attribute | None = field(default=None, repr=False, hash=False)
    given: Domain | None = field(default=None, repr=False, compare=False)

    @property
    def sort(self) -> Attribute:
        return self.attributes[-1]

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        """What each scene column is called."""
        return tuple(outcome for attribute in self.attributes for outcome in attribute.outcomes)

    @cached_property
    def measurements(self) -> tuple[Attribute, ...]:
        return tuple(attribute for attribute in self.attributes if attribute.numeric)

    def has_the_facts_of(self, other: Domain) -> bool:
        """Whether the two lay their scenes out alike, whatever else they call things."""
        return (self.attributes, self.relations) == (other.attributes, other.relations)

    def meanings(self, word: str, qualifier: str | None = None) -> tuple[Meaning, ...]:
        """Everything that a folded word, or `qualifier.word`, can mean."""
        found = self.names.get(word, ())
        if qualifier is None:
            return found
        within = self.names.get(qualifier, ())
        return tuple(
            meaning for meaning in found if isinstance(meaning, Concept) and meaning.attribute in within
        )

    def spellings(self, *kinds: type) -> list[str]:
        """The words that can mean something of these kinds."""
        return [
            word for word, found in self.names.items() if any(isinstance(meaning, kinds) for meaning in found)
        ]

    def find(self, kind: type[M], word: str) -> M:
        """The one attribute, concept or relation that a word means."""
        found = [meaning for meaning in self.meanings(fold(word)) if isinstance(meaning, kind)]
        if not found:
            raise unknown(kind.__name__.lower(), word, self.spellings(kind))
        if len(found) > 1:
            raise InputError(f"`{word}` has several meanings: {', '.join(map(qualified, found))}")
        return found[0]

    def stored_relation(self, name: str) -> Relation:
        relation = self.find(Relation, name)
        if relation.order:
            raise InputError(f"`{name}` follows from each object's {relation.order.name}; give that instead")
        return relation

    def unlisted(self, kind: type[Concept | Relation], word: str) -> Concept | Relation:
        """What stands for a word that the domain lacks."""
        if not self.open:
            raise unknown(kind.__name__.lower(), word, self.spellings(kind))
        if kind is Relation:
            return Relation(word, self.find(Relation, UNLISTED).index)
        return Concept(word, self.find(Attribute, UNLISTED), 1)

    def concept(self, attribute: Attribute, word: str) -> Concept:
        """The value or hypernym of an attribute that a word means."""
        for meaning in self.meanings(fold(word)):
            if isinstance(meaning, Concept) and meaning.attribute == attribute:
                return meaning
        raise unknown(attribute.name, word, attribute.values)

    def outcome(self, attribute: Attribute, word: str) -> int:
        """The position among an attribute's outcomes that a word names."""
        if attribute.optional and fold(word) == NONE:
            return len(attribute.values)
        concept = self.concept(attribute, word)
        # A value that is a hypernym too, or has a plural, is still one outcome.
        positions = concept.positions
        for position in positions:
            if attribute.values[position] == concept.name:
                return position
        if len(positions) > 1:
            raise InputError(f"`{word}` covers several values of {attribute.name}; name one of them")
        return positions[0]


def qualified(meaning: Meaning) -> str:
    return f"{meaning.attribute.name}.{meaning.name}" if isinstance(meaning, Concept) else meaning.name


def named_slot(domain: Domain, named: Attribute | Relation | None) -> int:
    """Where programs and scenes note that they have an attribute, a relation or (None) positions."""
    if isinstance(named, Relation) and named.order:
        return named.order.index
    if isinstance(named, Attribute):
        return named.index
    return len(domain.attributes) + (named.index if named else len(domain.relations))
