"""The primitives that give Sets, concepts and Objects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from symvqa.exact import numbers
from symvqa.exact.booleans import Boolean, Cases, in_order
from symvqa.exact.grounding.distances import unrivalled
from symvqa.exact.grounding.evaluator import Evaluator
from symvqa.exact.numbers import Sum, Term
from symvqa.language import limits
from symvqa.language.domain import Attribute, Relation
from symvqa.language.ir import Node, Type, scope
from symvqa.language.operations import named_sorts


class SetGrounding(Evaluator):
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
            before = numbers.with_term(booleans, before, Term(index, 1, member), limits.OBJECTS)
        chosen, taken = {}, self.false
        for index, case in booleans.metered([*takes.items()][::-1]):
            if (last := booleans.ite(taken, self.false, case)) != self.false:
                chosen[index] = last
            taken |= case
        self.needs = booleans.any(members), self.false
        return in_order(chosen)

    def most(self, members: Cases, relation: Relation) -> Cases:
        return self.unique(self.both(members, self.negate(self._reached(members, relation.inverse))))

    def nearest(self, members: Cases, anchor: Cases, far: bool = False) -> Cases:
        found: Cases = {}
        for index, case in self._anchor(anchor).items():
            self.booleans.gather(found, unrivalled(self.facts, members, index, far=far), case)
        return self.unique(in_order(found))

    def farthest(self, members: Cases, anchor: Cases) -> Cases:
        return self.nearest(members, anchor, far=True)

    def in_slot(self, slot: Sum) -> Cases:
        found = self.booleans.intersection(numbers.outcomes(self.booleans, slot), self.facts.existing)
        self.needs = self.booleans.any(found), self.false
        return in_order(found)

    def half(self, axis: int, *, later: bool) -> Cases:
        past = self.facts.past_the_middle(axis)
        return past if later else self.negate(past)

    def reach(self, sources: Cases, relation: Relation) -> Cases:
        """Each object passes on what it gains at once, so a long path takes few sweeps."""
        found = self._reached(sources, relation)
        pending, passed = set() if relation.order else set(found), dict[int, Boolean]()
        while pending:
            for source in sorted(pending):
                pending.remove(source)
                passed[source], targets = found[source], self.facts.related(relation, source, guessed=False)
                self.booleans.gather(found, targets, passed[source])
                pending |= {at for at in targets if found.get(at, self.false) != passed.get(at, self.false)}
        return in_order(found)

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
