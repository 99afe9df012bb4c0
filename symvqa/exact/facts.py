"""A scene's facts as Booleans. Those that are certain are constants, and the others are made on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from symvqa.exact.booleans import Boolean, Booleans, Cases, OverBudget
from symvqa.exact.table import FALSE, TRUE, Block, FactTable, Key
from symvqa.language.crisp_scene import members as bits
from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.ir import CONSTANT
from symvqa.language.program import Program
from symvqa.language.text import Rational
from symvqa.scenes.batch import bucket
from symvqa.scenes.measurements import measured

Partitions = Mapping[int, Sequence[int]]
"""By attribute, bit sets of values that a program never tells apart. Other attributes keep every value."""


def partitions_of(program: Program) -> Partitions:
    """`select(red)` asks one yes-or-no question of an object, however many colours there are."""
    classes: dict[int, list[int]] = {}
    whole = set()
    for node in program.nodes:
        named = node.detail if node.operation == CONSTANT else None
        if isinstance(named, Concept):
            coarser = classes.get(named.attribute.index, [-1])
            finer = [part for mask in coarser for part in (mask & named.mask, mask & ~named.mask) if part]
            classes[named.attribute.index] = finer
        elif isinstance(named := named.order if isinstance(named, Relation) else named, Attribute):
            whole.add(named.index)
    return {index: masks for index, masks in classes.items() if index not in whole}


class Facts:
    """Attributes:
    objects: the slots that may hold an object.
    """

    def __init__(self, table: FactTable, booleans: Booleans, partitions: Partitions) -> None:
        self.table, self.booleans, self.domain = table, booleans, table.scenes.domain
        self._partitions = {
            index: masks for index, masks in partitions.items() if index != self.domain.sort.index
        }
        self._existence = table.block(Key("existence"))
        self.objects: list[int] = np.flatnonzero(self._existence.possible[:, 1]).tolist()
        self._flags: dict[int, Boolean] = {}
        self._outcomes: dict[tuple[int, int], Cases] = {}
        self._sets: dict[tuple[int, ...], Cases] = {}
        self._measured: dict[Attribute, list[Rational | None]] = {}
        self._peers: dict[tuple[int, int], dict[int, Cases]] = {}

    def flag(self, home: int, block: Block, fact: int) -> Boolean:
        """A yes-or-no fact of a block, made anew."""
        support = block.supports[fact]
        if support != FALSE | TRUE:
            return self.booleans.true if support == TRUE else self.booleans.false
        return self.booleans.fact(home, block, 2 * fact, (FALSE, TRUE))[1]

    def lottery(self, home: int, tickets: Sequence[int]) -> list[Boolean]:
        """A new fact whose outcomes are as likely as their numbers of tickets."""
        ends = np.cumsum(tickets).tolist()
        classes = [(1 << end) - (1 << end - count) for count, end in zip(tickets, ends, strict=True)]
        return self.booleans.fact(home, self.table.block(Key("uniform", bucket(ends[-1], 16))), 0, classes)

    def shared_flag(self, home: int, block: Block, fact: int) -> Boolean:
        """An uncertain yes-or-no fact, the same each time."""
        entry = block.offset + 2 * fact
        if entry not in self._flags:
            self._flags[entry] = self.booleans.fact(home, block, 2 * fact, (FALSE, TRUE))[1]
        return self._flags[entry]

    @cached_property
    def existing(self) -> Cases:
        """The entities of every sort. One that needs an owner exists only with one."""
        booleans = self.booleans
        existing = self._nonempty({index: self.flag(index, self._existence, index) for index in self.objects})
        for sort, relation in self.domain.owners:
            kept = dict(existing)
            for index, needs in booleans.intersection(existing, self.concept(sort)).items():
                owned = booleans.any(booleans.intersection(self._edges(relation.inverse, index), existing))
                kept[index] = booleans.ite(needs, owned, existing[index])
            existing = self._nonempty(kept)
        return existing

    def of_sorts(self, sorts: int) -> Cases:
        """The entities of a bit set of sorts."""
        sort = self.domain.sort
        if len(sort.values) == 1:
            return self.existing
        if (sorts,) not in self._sets:
            chosen = self.concept(Concept(sort.name, sort, sorts))
            self._keep((sorts,), self.booleans.intersection(self.existing, chosen))
        return self._sets[sorts,]

    def concept(self, concept: Concept) -> Cases:
        """The slots that have a concept, whether or not their objects exist."""
        attribute, mask = concept.attribute, concept.mask
        if (attribute.index, mask) not in self._sets:
            found: Cases = {}
            for index in self.booleans.metered(self.objects):
                for values, case in self._values(attribute, index, mask):
                    if values & mask:
                        found[index] = case | found[index] if index in found else case
            self._keep((attribute.index, mask), found)
        return self._sets[attribute.index, mask]

    def holders(self, members: Cases, attribute: Attribute) -> dict[int, Cases]:
        """For each outcome of an attribute, `none` included, the members that have it."""
        found: dict[int, Cases] = {}
        false, metered = self.booleans.false, self.booleans.metered
        for index, member in members.items():
            for value, case in metered(self._values(attribute, index, -1)):
                if (case := case & member) != false:
                    found.setdefault(value.bit_length() - 1, {})[index] = case
        return found

    def numbers(self, members: Cases, attribute: Attribute) -> dict[Rational, Cases]:
        """For each number that an attribute has, the members that have it."""
        if not attribute.numeric:
            holders = self.holders(members, attribute)
            return {number: holders[at] for at, number in attribute.numbers.items() if at in holders}
        words: Any = self.table.scenes.measurements
        if words is None:
            return {}
        if attribute not in self._measured:
            place = self.domain.measurements.index(attribute)
            # One circuit cannot serve scenes that differ in their measurements.
            if (words[:, :, place] != words[:1, :, place]).any():
                raise OverBudget
            self._measured[attribute] = measured(words[0], place)
        found: dict[Rational, Cases] = {}
        for index, member in self.booleans.metered(members.items()):
            if (number := self._measured[attribute][index]) is not None:
                found.setdefault(number, {})[index] = member
        return found

    def past_the_middle(self, axis: int) -> Cases:
        if (-1, axis) not in self._sets:
            block = self.table.block(Key("halves"))
            self._keep(
                (-1, axis), self._nonempty({at: self.flag(at, block, 2 * at + axis) for at in self.objects})
            )
        return self._sets[-1, axis]

    def peers(self, attribute: Attribute, sort: int) -> dict[int, Cases]:
        """The `holders` among all entities of one sort."""
        if (attribute.index, sort) not in self._peers:
            found = self._peers[attribute.index, sort] = self.holders(self.of_sorts(1 << sort), attribute)
            self.booleans.hold(sum(map(len, found.values())))
        return self._peers[attribute.index, sort]

    def _values(self, attribute: Attribute, index: int, wanted: int) -> list[tuple[int, Boolean]]:
        """An object's classes of values, each with its Boolean. Those that are not wanted may be left out."""
        if (known := self._outcomes.get((attribute.index, index))) is not None:
            return [*known.items()]
        booleans, block = self.booleans, self.table.block(Key("attribute", attribute.index))
        size = block.possible.shape[1]
        if not attribute.exclusive:
            row = block.possible[index]
            values = np.flatnonzero(row[:, 1]).tolist() if wanted < 0 else bits(wanted)
            cases = {
                1 << value: self.shared_flag(index, block, index * size + value)
                if row[value, 0]
                else booleans.true
                for value in values
                if row[value, 1]
            }
            return [*self._nonempty(cases).items()]
        support, partition = block.supports[index], self._partitions.get(attribute.index)
        classes = (
            [mask & support for mask in partition if mask & support]
            if partition
            else [1 << value for value in bits(support)]
        )
        drawn = booleans.fact(index, block, index * size, classes) if classes[1:] else [booleans.true]
        known = self._outcomes[attribute.index, index] = self._nonempty(
            dict(zip(classes, drawn, strict=True))
        )
        return [*known.items()]

    def related(self, relation: Relation, source: int, *, guessed: bool) -> Cases:
        """The entities that are a stored relation of one."""
        key = relation.index, relation.flipped, source
        if key not in self._sets:
            edges = self._edges(relation, source, guessed)
            self._keep(key, self.booleans.intersection(edges, self.existing))
        return self._sets[key]

    def _edges(self, relation: Relation, source: int, guessed: bool = False) -> Cases:
        """An edge is decided with the later of its ends, unless its source is known before any object."""
        block, size = self.table.block(Key("relation", relation.index)), self.table.scenes.objects
        row = block.possible[:, source] if relation.flipped else block.possible[source]
        edges, can_fail = {}, row[:, 0].tolist()
        for target in self.booleans.metered(
            np.flatnonzero(row[:, 1] & self._existence.possible[:, 1]).tolist()
        ):
            if target == source:
                continue
            backward = target < source if relation.symmetric else relation.flipped
            fact = target * size + source if backward else source * size + target
            home = target if guessed else max(source, target)
            edges[target] = self.shared_flag(home, block, fact) if can_fail[target] else self.booleans.true
        return edges

    def _nonempty(self, cases: Cases) -> Cases:
        false = self.booleans.false
        return {key: case for key, case in cases.items() if case != false}

    def _keep(self, key: tuple[int, ...], cases: Cases) -> None:
        self.booleans.hold(len(cases))
        self._sets[key] = cases
