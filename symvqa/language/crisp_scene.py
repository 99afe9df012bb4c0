"""A scene with no uncertainty, in the form that the reference interpreter reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from symvqa.language.domain import NONE, Attribute, Domain, Relation
from symvqa.language.text import Rational, read_number


def members(objects: int) -> Iterator[int]:
    """The positions of the bits that are set.

    >>> list(members(0b1010))
    [1, 3]
    """
    while objects:
        lowest = objects & -objects
        yield lowest.bit_length() - 1
        objects ^= lowest


@dataclass(frozen=True)
class CrispScene:
    """Sets of objects are ints, with one bit for each object.

    Attributes:
        exists: the objects that are there.
        columns: for each of the domain's outcomes, the objects that have it.
        relations: `relations[r][flipped][i]` holds the objects that are `r` of object `i`.
        measurements: by the index of a numeric attribute, each object's number or None.
        places: each object's centre, as shares of the picture's width and height.
    """

    domain: Domain
    exists: int
    columns: Sequence[int]
    relations: Sequence[tuple[Sequence[int], Sequence[int]]]
    positions: Sequence[Sequence[float]] = ()
    measurements: Mapping[int, Sequence[Rational | None]] = field(default_factory=dict)
    places: Sequence[Sequence[float]] = ()

    @classmethod
    def from_facts(
        cls,
        domain: Domain,
        exists: int,
        columns: Sequence[int],
        relations: Sequence[Sequence[int]],
        positions: Sequence[Sequence[float]] = (),
        **more: Any,
    ) -> CrispScene:
        """A scene from its stored relations alone."""
        relations = [[row & ~(1 << index) for index, row in enumerate(rows)] for rows in relations]
        both_ways = [(rows, _transpose(rows)) for rows in relations]
        for relation in domain.relations:
            if relation.symmetric:
                rows = [ours | theirs for ours, theirs in zip(*both_ways[relation.index], strict=True)]
                both_ways[relation.index] = rows, rows
        return cls(domain, exists, columns, both_ways, positions, **more).with_owners()

    def with_owners(self) -> CrispScene:
        """Without the entities that have lost their owners."""
        exists = self.exists
        for sort, relation in self.domain.owners:
            owners = self.relations[relation.index][not relation.flipped]
            owned = self.columns[sort.attribute.column + sort.positions[0]]
            exists &= ~sum(1 << part for part in members(owned) if not owners[part] & exists)
        return self if exists == self.exists else replace(self, exists=exists)

    @classmethod
    def from_record(cls, record: Mapping[str, Any], domain: Domain) -> CrispScene:
        """A well-formed scene in CLEVR's format, with one word or list of words for each attribute."""
        objects = record["objects"]
        columns = [0] * len(domain.outcomes)
        for attribute in domain.attributes:
            for index, entity in enumerate(() if attribute.numeric else objects):
                words = entity.get(attribute.name)
                words = str(words) if isinstance(words, int) else words or _absent(attribute, domain)
                for word in [words] if isinstance(words, str) else words:
                    columns[attribute.column + domain.outcome(attribute, word)] |= 1 << index
        relations = [[0] * len(objects) for _ in domain.relations]
        for name, lists in record.get("relationships", {}).items():
            relation = domain.find(Relation, name)
            rows = [sum(1 << other for other in set(row)) for row in lists]
            for index, row in enumerate(_transpose(rows) if relation.flipped else rows):
                relations[relation.index][index] |= row
        positions = [entity.get("3d_coords") or entity.get("position", ()) for entity in objects]
        measurements = {
            attribute.index: [read_number(str(entity.get(attribute.name))) for entity in objects]
            for attribute in domain.measurements
        }
        exists = (1 << len(objects)) - 1
        return cls.from_facts(domain, exists, columns, relations, positions, measurements=measurements)


def _absent(attribute: Attribute, domain: Domain) -> list[str]:
    if attribute is domain.sort:
        return [attribute.values[0]]
    return [NONE] if attribute.optional else []


def _transpose(rows: Sequence[int]) -> list[int]:
    columns = [0] * len(rows)
    for index, row in enumerate(rows):
        for other in members(row):
            columns[other] |= 1 << index
    return columns
