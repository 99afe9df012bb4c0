"""The reference interpreter: the language's meaning on crisp scenes, in plain Python.

It shares nothing with lowering, so that it can be the executor's oracle. Sets, Objects and
concepts evaluate to bit sets, and Values to their names.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import compress, count
from typing import Any, NamedTuple

from symvqa.language.crisp_scene import CrispScene, members
from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, VARIABLE, Node, Type, scope, walk
from symvqa.language.limits import TIE
from symvqa.language.operations import REGIONS, named_sorts
from symvqa.language.program import Program

Rule = Callable[..., Any]


class Evaluated(NamedTuple):
    """The answers' probabilities given validity. They differ from 0 and 1 only through `pick`.

    Attributes:
        ambiguous: whether presuppositions fail mostly because several things fit.
    """

    distribution: dict[Any, float]
    validity: float
    ambiguous: bool = False

    @property
    def answer(self) -> Any:
        """The likeliest answer: a bool, a number, a name, a frozenset of indices, or None."""
        return max(self.distribution, key=self.distribution.__getitem__, default=None)


class _Fails(Exception):
    """A presupposition does not hold. An argument says whether that is because several things fit."""


class _Undecided(Exception):
    """A `pick` needs a choice that has not been made."""


class _Plan:
    """The nodes of a scope in order, with a slot for each one's value."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        slots = {node: slot for slot, node in enumerate(nodes)}
        self.start: list[Any] = [node.detail if node.operation == CONSTANT else node for node in nodes]
        self.branches = any(node.operation == "if" for node in nodes)
        self.concepts: list[tuple[int, int, list[int]]] = []
        self.steps: list[tuple[int, Node, Rule, Rule | None, int]] = []
        for slot, node in enumerate(nodes):
            arguments = [slots.get(argument, 0) for argument in node.arguments]
            if node.operation == CONSTANT and node.type is Type.CONCEPT:
                self.start[slot] = 0
                self.concepts.append((slot, node.detail.attribute.column, node.detail.positions))
            elif node.operation not in (CONSTANT, PREDICATE):
                several = operator.itemgetter(*arguments) if len(arguments) > 1 else None
                # A crisp step applies or does not, whichever its weight makes likelier.
                off = node.type is Type.SET and node.detail is not None and node.detail <= 0.5
                rule = (_UNAPPLIED if off else _RULES)[node.operation]
                if node.type is Type.NUMBER and node.detail is not None:
                    rule = _as_number(rule)
                if self.branches:
                    rule = _failing_later(rule)
                self.steps.append((slot, node, rule, several, arguments[0] if arguments else slot))


class Reference:
    """A program, ready to run on any number of scenes."""

    def __init__(self, program: Program) -> None:
        self.program = program
        bodies = [node.arguments[1] for node in program.nodes if node.operation == PREDICATE]
        self._plans = {
            root: _Plan(scope(root) if bodies else program.nodes) for root in (program.root, *bodies)
        }

    def __call__(self, scene: CrispScene) -> Evaluated:
        """Run the program once for every way in which its picks can fall."""
        root = self.program.root
        weights, ambiguous = dict[Any, float](), 0.0
        pending: list[tuple[dict[Any, int], float]] = [({}, 1.0)]
        while pending:
            choices, weight = pending.pop()
            try:
                answer = _Run(self, scene, choices).evaluate(root, {})
            except _Fails as failure:
                ambiguous += weight if any(failure.args) else -weight
                continue
            except _Undecided as undecided:
                key, candidates = undecided.args
                pending += [
                    ({**choices, key: candidate}, weight / len(candidates)) for candidate in candidates
                ]
                continue
            if root.type is Type.SET or root.type is Type.OBJECT:
                answer = frozenset(members(answer)) if root.type is Type.SET else answer.bit_length() - 1
            if not choices:
                return Evaluated({answer: 1.0}, 1.0)
            weights[answer] = weights.get(answer, 0.0) + weight
        validity = sum(weights.values())
        return Evaluated(
            {answer: weight / validity for answer, weight in weights.items()}, validity, ambiguous > 0
        )


class _Run:
    """One evaluation. Each operation is the method of its name."""

    def __init__(self, reference: Reference, scene: CrispScene, choices: dict[Any, int]) -> None:
        self.plans, self.world, self.choices = reference._plans, scene, choices

    def evaluate(self, root: Node, bound: dict[int, int]) -> Any:
        plan, columns = self.plans[root], self.world.columns
        values = plan.start.copy()
        for slot, first, positions in plan.concepts:
            for position in positions:
                values[slot] |= columns[first + position]
        self.bound = bound
        for slot, self.node, rule, several, only in plan.steps:
            values[slot] = rule(self, *several(values)) if several else rule(self, values[only])
        if isinstance(values[-1], _Fails):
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
            raise _Fails(objects != 0)
        return objects

    def pick(self, objects: int) -> int:
        if objects.bit_count() <= 1:
            return self.unique(objects)
        key = (self.node, *(self.bound[variable] for variable in sorted(self.node.free)))
        if key not in self.choices:
            raise _Undecided(key, list(members(objects)))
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
            return _presupposed(self.numbers(referent, attribute))[0]
        # An attribute may have thousands of values, of which a scene has few.
        columns = self.world.columns[attribute.columns]
        held = sum(1 << position for position in compress(count(), columns) if columns[position] & referent)
        return attribute.outcomes[self.unique(held).bit_length() - 1]

    def which(self, *holding: Any) -> str:
        found = [label for label, holds in zip(self.node.outcomes, holding, strict=True) if holds]
        if len(found) != 1:
            raise _Fails(len(found) > 1)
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
            except _Fails:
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


def _plain(function: Rule) -> Rule:
    return lambda _, left, right: function(left, right)


def _presupposed(value: Any) -> Any:
    """A value that must not be false, zero or empty."""
    if not value:
        raise _Fails
    return value


def _summary(function: Rule) -> Rule:
    return lambda run, objects, attribute: function(_presupposed(run.numbers(objects, attribute)))


def _as_number(rule: Rule) -> Rule:
    def number(run: _Run, *arguments: Any) -> Any:
        attribute, value = run.node.detail, rule(run, *arguments)
        if attribute.numeric:
            return value
        _presupposed(attribute.outcomes.index(value) in attribute.numbers)
        return int(value)

    return number


def _failing_later(rule: Rule) -> Rule:
    """In a scope that has an `if`, failure is a value that only an untaken branch does not pass on."""

    def tolerant(run: _Run, *arguments: Any) -> Any:
        needed = arguments[:1] if run.node.operation == "if" else arguments
        try:
            return next((given for given in needed if isinstance(given, _Fails)), None) or rule(
                run, *arguments
            )
        except _Fails as failure:
            return failure

    return tolerant


_RULES: dict[str, Rule] = {
    name: getattr(_Run, name)
    for name in [
        "scene",
        "select",
        "filter",
        "union",
        "unique",
        "pick",
        "relate",
        "same",
        "query",
        "which",
        "where",
        "most",
        "nearest",
        "farthest",
        "reach",
    ]
} | {
    VARIABLE: lambda run, variable: run.bound[variable.detail],
    OPTION: lambda _, holds: holds,
    "intersect": _Run.filter,
    "difference": lambda _, objects, others: objects & ~others,
    "inverse": lambda _, relation: relation.inverse,
    "count": lambda _, objects: objects.bit_count(),
    "exist": lambda _, objects: objects != 0,
    "all": lambda _, objects, concept: not objects & ~concept,
    "verify": lambda _, referent, concept: bool(referent & concept),
    "related": lambda run, subject, relation, anchor: bool(subject & run.relate(anchor, relation)),
    "==": _Run.equal,
    "!=": lambda run, left, right: not run.equal(left, right),
    "not": lambda _, value: not value if isinstance(value, bool) else ~value,
    "and": _plain(operator.and_),
    "or": _plain(operator.or_),
    "+": _plain(operator.add),
    "-": _plain(operator.sub),
    "*": _plain(operator.mul),
    "/": lambda _, left, right: Fraction(left) / _presupposed(right),
    "%": lambda _, left, right: left % _presupposed(right),
    "sum": lambda run, objects, attribute: sum(run.numbers(objects, attribute)),
    "mean": _summary(lambda numbers: Fraction(sum(numbers), len(numbers))),
    "min": _summary(min),
    "max": _summary(max),
    "object": lambda run, slot: run.unique(sum(1 << at for at in members(run.world.exists) if at == slot)),
    "if": lambda _, condition, then, otherwise: then if condition else otherwise,
    "given": lambda _, value, evidence: _presupposed(evidence) and value,
    **dict.fromkeys(REGIONS, _Run.half),
    "<": _plain(operator.lt),
    "<=": _plain(operator.le),
    ">": _plain(operator.gt),
    ">=": _plain(operator.ge),
    "distinct": lambda run, objects, attribute: len(run.frequencies(objects, attribute)),
    "repeated": lambda run, objects, attribute: any(
        n > 1 for n in run.frequencies(objects, attribute).values()
    ),
    "commonest": lambda run, objects, attribute: run.extreme(objects, attribute, max),
    "rarest": lambda run, objects, attribute: run.extreme(objects, attribute, min),
    "choose": lambda run, referent, *concepts: run.which(*(referent & concept for concept in concepts)),
}
_UNAPPLIED: dict[str, Rule] = {
    "select": lambda run, *_: run.select(),
    "filter": lambda run, objects, *_: objects,
    "relate": lambda run, *_: run.scene(run.node),
    "same": lambda run, *_: run.scene(run.node),
}
