"""A program over a scene's object slots, as Booleans.

A Set, a concept, an Object or a Value is `Cases`, and a Number is a `Sum`. Values matter only in the worlds
where the presuppositions hold, so the Object that `unique` gives is simply its Set.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from symvqa.exact import numbers
from symvqa.exact.booleans import Boolean, Booleans, Cases, in_order
from symvqa.exact.facts import Facts
from symvqa.exact.numbers import Sum
from symvqa.exact.table import Block
from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, Node, Type, scope, walk
from symvqa.language.operations import OPERATIONS, named_sorts
from symvqa.language.program import Program

_CLOSED = 0
"""In place of a variable's number, for the nodes that use none."""


class Presupposition(NamedTuple):
    """One step's, in the worlds where those `before` it hold. `log_scale` is as in `Grounded`."""

    before: Boolean
    some: Boolean
    several: Boolean
    log_scale: float


class Grounded(NamedTuple):
    """Attributes:
    cases: by `Targets.code`, the worlds that give each answer. For a Set, those that hold each member.
    valid: the worlds in which the presuppositions hold.
    log_scale: what to add to a log-probability within `valid`, to make up for the guesses.
    """

    booleans: Booleans
    cases: Cases
    valid: Boolean
    log_scale: float
    presuppositions: list[Presupposition]


def ground(program: Program, facts: Facts, weights: Block | None, *, guessing: bool) -> Grounded:
    """Args:
    weights: for each of `Program.steps`. Without them every step applies.
    guessing: whether to decide each referent before any object, which keeps a diagram small.
    """
    steps = {step: place for place, step in enumerate(program.steps)} if weights else {}
    grounding, booleans = _Grounding(facts, weights, steps, guessing), facts.booleans
    value = grounding.evaluate(scope(program.root) if program.root.height else program.nodes)[0]
    if program.type is Type.NUMBER:
        value = numbers.outcomes(booleans, value)
    elif program.type is Type.BOOL:
        value = {0: grounding.negate(value), 1: value}
    booleans.hold(-grounding.held[_CLOSED])
    return Grounded(booleans, value, grounding.valid, grounding.log_scale, grounding.presuppositions)


class _Grounding:
    """Its methods from `everything` on are the language's `Primitives`."""

    def __init__(
        self, facts: Facts, weights: Block | None, steps: Mapping[Node, int], guessing: bool
    ) -> None:
        self.facts, self.booleans, self.domain = facts, facts.booleans, facts.domain
        self.weights, self.steps, self.guessing = weights, steps, guessing
        self.true, self.false = facts.booleans.true, facts.booleans.false
        self.valid, self.log_scale = self.true, 0.0
        self.presuppositions: list[Presupposition] = []
        self.needs: tuple[Boolean, Boolean] | None = None
        self.presupposed: set[Node] = set()
        self.guesses: dict[Node, Cases] = {}
        self.bound: dict[int, int] = {}
        self.coins: dict[tuple[Any, ...], Boolean] = {}
        # A value lasts until the innermost variable that it uses is bound again.
        self.values: dict[int, dict[Node, tuple[Any, tuple[Boolean, Boolean] | None]]] = {_CLOSED: {}}
        self.held = {_CLOSED: 0}

    def evaluate(self, nodes: Sequence[Node]) -> tuple[Any, Boolean]:
        """A scope's value and, inside a `where`, that its own presuppositions hold."""
        values, valid = dict[Node, Any](), self.true
        for node in self.booleans.metered(nodes):
            level = min(node.free, default=_CLOSED)
            if (known := self.values[level].get(node)) is None:
                known = self.values[level][node] = self._apply(node, values)
                size = len(known[0]) if type(known[0]) is dict else len(getattr(known[0], "terms", "1"))
                self.held[level] += size
                self.booleans.hold(size)
            values[node], needs = known
            if needs and not self.bound:
                self.presuppositions.append(Presupposition(self.valid, *needs, self.log_scale))
                self.valid &= needs[0] ^ needs[1]
                self.presupposed.add(node)
            elif needs and node not in self.presupposed:
                valid &= needs[0] ^ needs[1]
        return values[nodes[-1]], valid

    def _apply(self, node: Node, values: Mapping[Node, Any]) -> tuple[Any, tuple[Boolean, Boolean] | None]:
        if node.operation == CONSTANT:
            if isinstance(node.detail, Concept):
                return self.facts.concept(node.detail), None
            return Sum(node.detail) if node.type is Type.NUMBER else node.detail, None
        if node.operation in (PREDICATE, OPTION):
            return node if node.operation == PREDICATE else values[node.arguments[0]], None
        self.node, self.needs = node, None
        arguments = [self.guesses.get(argument, values[argument]) for argument in node.arguments]
        return OPERATIONS[node.operation].reduce(self, *arguments), self.needs

    def _guess(self, source: Node, cases: Cases) -> Cases:
        """Cases of which just one holds, as a new fact that the presuppositions require to be right.

        A diagram then reads each object knowing the referent, and need not remember what every other
        choice would have led to.
        """
        if not self.guessing or len(cases) < 2 or source not in self.presupposed:
            return cases
        guesses = dict(zip(cases, self.facts.lottery(-1, [1] * len(cases)), strict=True))
        self.valid &= self.booleans.any(self.booleans.intersection(guesses, cases))
        self.log_scale += math.log(len(cases))
        return guesses

    def _anchor(self, referent: Cases) -> Cases:
        """The Object that the current operation measures from, which is its last one."""
        source = [argument for argument in self.node.arguments if argument.type is Type.OBJECT][-1]
        if source not in self.guesses and (guessed := self._guess(source, referent)) is not referent:
            self.guesses[source] = guessed
        return self.guesses.get(source, referent)

    def _coin(self, key: tuple[Any, ...], make: Any, *arguments: Any) -> Boolean:
        if key not in self.coins:
            self.coins[key] = make(*arguments)
        return self.coins[key]

    def _weighted(self, applied: Cases, otherwise: Cases) -> Cases:
        """For each object, one Set where the current step applies to it and another where it does not."""
        assert self.weights
        found, place = {}, self.steps[self.node]
        for index in self.booleans.metered(sorted(applied.keys() | otherwise.keys())):
            applies = self._coin((self.node, index), self.facts.flag, index, self.weights, place)
            member = self.booleans.ite(
                applies, applied.get(index, self.false), otherwise.get(index, self.false)
            )
            if member != self.false:
                found[index] = member
        return found

    def _hop(self, reached: Cases) -> Cases:
        weighted = self.weights and OPERATIONS[self.node.operation].weighted
        return self._weighted(reached, self.facts.of_sorts(1)) if weighted else in_order(reached)

    def everything(self) -> Cases:
        sort = self.domain.sort
        return self.facts.of_sorts(named_sorts(self.node, sort).mask if sort.values[1:] else 1)

    def restrict(self, members: Cases, concepts: Sequence[Cases]) -> Cases:
        kept = self.both(members, *concepts)
        return self._weighted(kept, members) if self.weights else kept

    def both(self, first: Any, *others: Any) -> Any:
        return reduce(self.booleans.intersection, others, first) if type(first) is dict else first & others[0]

    def either(self, first: Any, *others: Any) -> Any:
        if type(first) is not dict:
            return first | others[0]
        found = dict(first)
        for members in others:
            self.booleans.gather(found, members, self.true)
        return in_order(found)

    def negate(self, formula: Any) -> Any:
        true, false = self.true, self.false
        if type(formula) is not dict:
            return formula ^ true
        cases = ((index, formula.get(index, false)) for index in self.booleans.metered(self.facts.objects))
        return {index: case ^ true for index, case in cases if case != true}

    def unique(self, members: Cases) -> Cases:
        self.needs = self.booleans.some_and_several(members)
        return members

    def pick(self, members: Cases) -> Cases:
        """Reservoir sampling: the k-th member takes the place of the choice so far with probability 1/k."""
        booleans, choice = self.booleans, (self.node, *(self.bound[free] for free in sorted(self.node.free)))
        before, takes = {0: self.true}, {}
        for index, member in members.items():
            coins = {
                count: self._coin((*choice, index, count), self.facts.lottery, index, [1, count])[0]
                if count
                else self.true
                for count in before
            }
            takes[index] = member & booleans.any(booleans.intersection(before, coins))
            before = numbers.with_term(booleans, before, 1, member)
        chosen, taken = {}, self.false
        for index, case in booleans.metered([*takes.items()][::-1]):
            if (last := booleans.ite(taken, self.false, case)) != self.false:
                chosen[index] = last
            taken |= case
        self.needs = booleans.any(members), self.false
        return in_order(chosen)

    def most(self, members: Cases, relation: Relation) -> Cases:
        return self.unique(self.both(members, self.negate(self._reached(members, relation.inverse))))

    def nearest(self, members: Cases, anchor: Cases) -> Cases:
        found: Cases = {}
        for index, case in self._anchor(anchor).items():
            self.booleans.gather(found, self.facts.closest(members, index), case)
        return self.unique(in_order(found))

    def relate(self, source: Cases, relation: Relation) -> Cases:
        from_one = self.node.operation == "related" or self.node.arguments[0].type is Type.OBJECT
        guessed = self._anchor(source) if from_one and not relation.order else source
        return self._hop(self._reached(guessed, relation, any(guessed is g for g in self.guesses.values())))

    def _reached(self, sources: Cases, relation: Relation, guessed: bool = False) -> Cases:
        booleans = self.booleans
        found: Cases = {}
        if relation.order is None:
            for source, case in [*sources.items()][::-1]:
                booleans.gather(found, self.facts.related(relation, source, guessed=guessed), case)
            return found
        ours, everyones = (
            self.facts.holders(among, relation.order) for among in (sources, self.facts.existing)
        )
        passed = self.false
        for value in range(len(relation.order.values))[:: -1 if relation.flipped else 1]:
            booleans.gather(found, everyones.get(value, {}), passed)
            passed |= booleans.any(ours.get(value, {}))
        return found

    def same(self, source: Cases, attribute: Attribute) -> Cases:
        booleans, sorts, node = self.booleans, len(self.domain.sort.values), self.node.arguments[0]
        some, several = {}, {}
        for sort in range(sorts):
            members = self.both(source, self.facts.of_sorts(1 << sort)) if sorts > 1 else source
            for value, holders in self.facts.holders(members, attribute).items():
                if node.type is Type.OBJECT:
                    some[sort, value] = booleans.any(holders)
                else:
                    some[sort, value], several[sort, value] = booleans.some_and_several(holders)
        if attribute.exclusive and node.type is Type.OBJECT:
            some = self._guess(node, some)
        sharing: Cases = {}
        shared_by_sources: Cases = {}
        for (sort, value), case in some.items():
            if value < len(attribute.values):
                peers = self.facts.peers(attribute, sort)[value]
                booleans.gather(sharing, peers, case)
                if several:
                    booleans.gather(shared_by_sources, peers, several[sort, value])
        for index, member in booleans.metered(source.items()):
            if index in sharing:
                sharing[index] = booleans.ite(
                    member, shared_by_sources.get(index, self.false), sharing[index]
                )
        return self._hop({index: case for index, case in sharing.items() if case != self.false})

    def where(self, members: Cases, predicate: Node) -> Cases:
        (variable, body), found = predicate.arguments, {}
        number, nodes = variable.detail, scope(body)
        for index, member in members.items():
            self.bound[number], self.held[number] = index, 0
            self.values[number] = {variable: ({index: self.true}, None)}
            holds, valid = self.evaluate(nodes)
            self.booleans.hold(-self.held[number])
            if (kept := member & valid & holds) != self.false:
                found[index] = kept
        self.bound.pop(number, None)
        self.needs = None
        return found

    def exist(self, members: Cases) -> Boolean:
        return self.booleans.any(members)

    def holds(self, referent: Cases, formula: Cases) -> Boolean:
        return self.booleans.any(self.booleans.intersection(referent, formula))

    def count(self, members: Cases) -> Sum:
        return numbers.count(self.booleans, members)

    def _by_value(self, members: Cases, attribute: Attribute) -> dict[int, Cases]:
        holders = self.facts.holders(members, attribute)
        return {value: cases for value, cases in holders.items() if value < len(attribute.values)}

    def distinct(self, members: Cases, attribute: Attribute) -> Sum:
        return self.count(
            {value: self.exist(cases) for value, cases in self._by_value(members, attribute).items()}
        )

    def repeated(self, members: Cases, attribute: Attribute) -> Boolean:
        holders, several = self._by_value(members, attribute), self.booleans.some_and_several
        return self.exist({value: several(cases)[1] for value, cases in holders.items()})

    def add(self, left: Sum, right: Sum, sign: int) -> Sum:
        return numbers.add(self.booleans, left, right, sign)

    def less(self, left: Sum, right: Sum) -> Boolean:
        return numbers.within(self.booleans, self.add(left, right, -1), high=-1)

    def equal(self, left: Any, right: Any) -> Boolean:
        sides = self.node.arguments
        if sides[0].type is Type.NUMBER:
            return numbers.within(self.booleans, self.add(left, right, -1), 0, 0)
        if sides[0].type is Type.BOOL:
            return self.negate(left ^ right)
        if sides[0].type is Type.OBJECT:
            return self.holds(left, right)
        attribute = next((side.detail for side in sides if isinstance(side.detail, Attribute)), None)
        return self.holds(
            *(self._names(side, value, attribute) for side, value in zip(sides, (left, right), strict=True))
        )

    def _names(self, side: Node, value: Any, attribute: Attribute | None) -> Cases:
        """One side of a comparison of Values, by name. `none` matches nothing."""
        if side.type is Type.LABEL:
            return {value: self.true}
        if side.type is Type.CONCEPT:
            assert attribute
            mask = _values_covered(side)
            return {name: self.true for position, name in enumerate(attribute.values) if mask >> position & 1}
        names = side.detail.values if isinstance(side.detail, Attribute) else side.detail
        return {names[position]: case for position, case in value.items() if position < len(names)}

    def query(self, referent: Cases, attribute: Attribute) -> Cases:
        values = {
            value: self.exist(cases) for value, cases in self.facts.holders(referent, attribute).items()
        }
        return values if attribute.exclusive else self.unique(values)

    def by_frequency(self, members: Cases, attribute: Attribute, *, commonest: bool) -> Cases:
        by_count: dict[int, Cases] = {}
        for value, holders in self._by_value(members, attribute).items():
            for count, case in numbers.outcomes(self.booleans, self.count(holders)).items():
                by_count.setdefault(count, {})[value] = case
        winners: Cases = {}
        undecided = self.true
        for count in sorted(by_count.keys() - {0}, reverse=commonest):
            self.booleans.gather(winners, by_count[count], undecided)
            undecided = self.booleans.ite(self.exist(by_count[count]), self.false, undecided)
        return self.unique(winners)

    def which(self, options: Sequence[Boolean]) -> Cases:
        return self.unique({place: holds for place, holds in enumerate(options) if holds != self.false})


def _values_covered(formula: Node) -> int:
    """The values of an attribute of which a formula of its concepts holds, as a bit set."""
    masks: dict[Node, int] = {}
    for node in walk(formula):
        first, last = (masks[node.arguments[at]] for at in (0, -1)) if node.arguments else (0, 0)
        covered = {"and": first & last, "or": first | last, "not": ~first}
        masks[node] = covered[node.operation] if node.arguments else node.detail.mask
    return masks[formula]
