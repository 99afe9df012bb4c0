"""One evaluation on one crisp scene."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import compress, count
from typing import Any

from symvqa.language.crisp_scene import CrispScene, members
from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.ir import CONSTANT, Node, Type, walk
from symvqa.language.limits import TIE
from symvqa.language.operations import REGIONS, named_sorts

Rule = Callable[..., Any]


class Fails(Exception):
    """A presupposition does not hold. An argument says whether that is because several things fit."""


class Undecided(Exception):
    """A `pick` needs a choice that has not been made."""


class Run:
    """One evaluation. Each operation is the method of its name."""

    def __init__(self, plans: Mapping[Node, Any], scene: CrispScene, choices: dict[Any, int]) -> None:
        self.plans, self.world, self.choices = plans, scene, choices

    def evaluate(self, root: Node, bound: dict[int, int]) -> Any:
        plan, columns = self.plans[root], self.world.columns
        values = plan.start.copy()
        for slot, first, positions in plan.concepts:
            for position in positions:
                values[slot] |= columns[first + position]
        self.bound = bound
        for slot, self.node, rule, several, only in plan.steps:
            values[slot] = rule(self, *several(values)) if several else rule(self, values[only])
        if isinstance(values[-1], Fails):
            raise values[-1]
        return values[-1]

    def having(self, concept: Concept) -> int:
        columns, first, found = self.world.columns, concept.attribute.column, 0
        for position in members(concept.mask):
            found |= columns[first + position]
        return found

    def by_value(self, attribute: Attribute) -> Any:
        return self.world.columns[attribute.column : attribute.column + len(attribute.values)]

    def scene(self, _: Node) -> int:
        return self.world.exists & self.world.columns[self.world.domain.sort.column]

    def select(self, *concepts: int) -> int:
        sort = self.world.domain.sort
        if len(sort.values) == 1:
            return self.filter(self.world.exists, *concepts)
        return self.filter(self.world.exists & self.having(named_sorts(self.node, sort)), *concepts)

    def filter(self, objects: int, *others: int) -> int:
        for other in others:
            objects &= other
        return objects

    def union(self, objects: int, *others: int) -> int:
        for other in others:
            objects |= other
        return objects

    def unique(self, objects: int) -> int:
        if objects.bit_count() != 1:
            raise Fails(objects != 0)
        return objects

    def pick(self, objects: int) -> int:
        if objects.bit_count() <= 1:
            return self.unique(objects)
        key = (self.node, *(self.bound[variable] for variable in sorted(self.node.free)))
        if key not in self.choices:
            raise Undecided(key, list(members(objects)))
        return 1 << self.choices[key]

    def relate(self, sources: int, relation: Relation) -> int:
        found = 0
        if relation.order:
            levels = self.by_value(relation.order)[:: -1 if relation.flipped else 1]
            passed = False
            for level in levels:
                found |= level if passed else 0
                passed = passed or bool(level & sources)
        else:
            rows = self.world.relations[relation.index][relation.flipped]
            for source in members(sources):
                found |= rows[source]
        return found & self.world.exists

    def same(self, sources: int, attribute: Attribute) -> int:
        found = 0
        for sort in self.by_value(self.world.domain.sort):
            for holders in filter(None, self.by_value(attribute)):
                if shared := holders & sort & sources:
                    found |= holders & sort & (~shared if shared.bit_count() == 1 else -1)
        return found & self.world.exists

    def reach(self, sources: int, relation: Relation) -> int:
        found = self.relate(sources, relation)
        while further := self.relate(found, relation) & ~found:
            found |= further
        return found

    def numbers(self, objects: int, attribute: Attribute) -> list[Any]:
        if attribute.numeric:
            given = [self.world.measurements[attribute.index][index] for index in members(objects)]
            return [number for number in given if number is not None]
        holders = self.by_value(attribute)
        return [number for at, number in attribute.numbers.items() for _ in members(holders[at] & objects)]

    def half(self, _: Node) -> int:
        axis, later = REGIONS[self.node.operation]
        return sum(1 << at for at, place in enumerate(self.world.places) if (place[axis] >= 0.5) == later)

    def query(self, referent: int, attribute: Attribute) -> Any:
        if attribute.numeric:
            return presupposed(self.numbers(referent, attribute))[0]
        # An attribute may have thousands of values, of which a scene has few.
        columns = self.world.columns[attribute.columns]
        held = sum(1 << position for position in compress(count(), columns) if columns[position] & referent)
        return attribute.outcomes[self.unique(held).bit_length() - 1]

    def which(self, *holding: Any) -> str:
        found = [label for label, holds in zip(self.node.outcomes, holding, strict=True) if holds]
        if len(found) != 1:
            raise Fails(len(found) > 1)
        return found[0]

    def equal(self, left: Any, right: Any) -> bool:
        sides = self.node.arguments
        for concept, value, name in ((sides[0], sides[1], right), (sides[1], sides[0], left)):
            if concept.type is Type.CONCEPT:
                return name in value.detail.values and _covers(concept, value.outcomes.index(name))
            if (
                value.type is Type.VALUE
                and isinstance(value.detail, Attribute)
                and name not in value.detail.values
            ):
                return False
        return bool(left == right)

    def where(self, objects: int, predicate: Node) -> int:
        (variable, body), bound, found = predicate.arguments, self.bound, 0
        for index in members(objects):
            try:
                found |= self.evaluate(body, {**bound, variable.detail: 1 << index}) << index
            except Fails:
                continue
        self.bound = bound
        return found

    def most(self, objects: int, relation: Relation) -> int:
        unbeaten = [i for i in members(objects) if not self.relate(1 << i, relation) & objects & ~(1 << i)]
        return self.unique(sum(1 << index for index in unbeaten))

    def distances(self, objects: int, anchor: int) -> dict[int, float]:
        positions = self.world.positions
        here = positions[anchor.bit_length() - 1]
        return {
            index: sum((a - b) ** 2 for a, b in zip(positions[index], here, strict=True))
            for index in members(objects & ~anchor)
        }

    def farthest(self, objects: int, anchor: int) -> int:
        distances = self.distances(objects, anchor)
        most = max(distances.values(), default=0)
        return self.unique(
            sum(1 << index for index, distance in distances.items() if distance * (1 + TIE) >= most)
        )

    def nearest(self, objects: int, anchor: int) -> int:
        distances = self.distances(objects, anchor)
        least = min(distances.values(), default=0)
        return self.unique(
            sum(1 << index for index, distance in distances.items() if distance <= least * (1 + TIE))
        )

    def frequencies(self, objects: int, attribute: Attribute) -> Counter[str]:
        columns = self.by_value(attribute)
        counts = ((holders & objects).bit_count() for holders in filter(None, columns))
        return +Counter(dict(zip(compress(attribute.values, columns), counts, strict=True)))

    def extreme(self, objects: int, attribute: Attribute, best: Rule) -> str:
        counts = self.frequencies(objects, attribute)
        target = best(counts.values(), default=-1)
        return self.which(*(counts[name] == target for name in attribute.outcomes))


def _covers(formula: Node, position: int) -> bool:
    """Whether a concept formula holds of one value of its attribute."""
    holds: dict[Node, bool] = {}
    for node in walk(formula):
        parts = [holds[argument] for argument in node.arguments]
        if node.operation == CONSTANT:
            holds[node] = bool(node.detail.mask >> position & 1)
        else:
            holds[node] = {"and": all(parts), "or": any(parts), "not": not parts[0]}[node.operation]
    return holds[formula]


def presupposed(value: Any) -> Any:
    """A value that must not be false, zero or empty."""
    if not value:
        raise Fails
    return value
