"""The primitives that give Bools, Numbers and Values, or whatever they are given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symvqa.exact import numbers
from symvqa.exact.booleans import Boolean, Cases, in_order
from symvqa.exact.grounding import arithmetic
from symvqa.exact.grounding.sets import SetGrounding
from symvqa.exact.numbers import Sum, Term
from symvqa.language.domain import Attribute
from symvqa.language.ir import Node, Type, walk
from symvqa.language.operations import presupposes


class Grounding(SetGrounding):
    """It has all of the language's `ExactPrimitives`."""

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

    def multiply(self, left: Sum, right: Sum) -> Sum:
        return arithmetic.product(self.booleans, left, right)

    def divide(self, left: Sum, right: Sum, *, remainder: bool) -> Sum:
        return self.given(*arithmetic.quotient(self.booleans, left, right, remainder=remainder))

    def total(self, members: Cases, attribute: Attribute, *, mean: bool) -> Sum:
        by_member: dict[int, Cases] = {}
        for number, holders in self.facts.numbers(members, attribute).items():
            for index, holds in holders.items():
                by_member.setdefault(index, {})[number] = holds
        constant, terms = 0, []
        for index, held in by_member.items():
            if self.true in held.values():
                constant += next(number for number, holds in held.items() if holds == self.true)
            elif addends := {number: holds for number, holds in held.items() if number}:
                terms.append(Term(index, 1, addends))
        total = Sum(numbers.checked(constant), tuple(terms))
        if not mean:
            return total
        counted = {index: self.exist(held) for index, held in by_member.items()}
        return self.divide(total, self.count(counted), remainder=False)

    def extreme(self, members: Cases, attribute: Attribute, *, greatest: bool) -> Sum:
        holders = self.facts.numbers(members, attribute)
        return self.given(*arithmetic.extreme(self.booleans, holders, greatest=greatest))

    def given(self, value: Any, evidence: Boolean) -> Any:
        self.needs = evidence, self.false
        return value

    def branch(self, condition: Boolean, then: Any, otherwise: Any) -> Any:
        if self.node.type is Type.NUMBER:
            return arithmetic.branch(self.booleans, condition, then, otherwise)
        if self.node.type is Type.BOOL:
            return self.booleans.ite(condition, then, otherwise)
        found: Cases = {}
        self.booleans.gather(found, then, condition)
        self.booleans.gather(found, otherwise, self.negate(condition))
        return in_order(found)

    def less(self, left: Sum, right: Sum) -> Boolean:
        return numbers.compared(self.booleans, self.add(left, right, -1), equal=False)

    def equal(self, left: Any, right: Any) -> Boolean:
        sides = self.node.arguments
        if sides[0].type is Type.NUMBER:
            return numbers.compared(self.booleans, self.add(left, right, -1), equal=True)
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

    def query(self, referent: Cases, attribute: Attribute) -> Cases | Sum:
        if self.node.type is Type.NUMBER:
            held = {
                number: self.exist(cases) for number, cases in self.facts.numbers(referent, attribute).items()
            }
            if presupposes(self.node):
                self.needs = self.exist(held), self.false
            return numbers.one_of(min(referent, default=0), held)
        values = {
            value: self.exist(cases) for value, cases in self.facts.holders(referent, attribute).items()
        }
        return values if attribute.exclusive else self.unique(values)

    def by_frequency(self, members: Cases, attribute: Attribute, *, commonest: bool) -> Cases | Sum:
        by_count: dict[int, Cases] = {}
        for value, holders in self._by_value(members, attribute).items():
            for count, case in numbers.outcomes(self.booleans, self.count(holders)).items():
                by_count.setdefault(count, {})[value] = case
        winners: Cases = {}
        undecided = self.true
        for count in sorted(by_count.keys() - {0}, reverse=commonest):
            self.booleans.gather(winners, by_count[count], undecided)
            undecided = self.booleans.ite(self.exist(by_count[count]), self.false, undecided)
        self.unique(winners)
        if self.node.type is Type.VALUE:
            return winners
        assert self.needs
        held = {number: winners[at] for at, number in attribute.numbers.items() if at in winners}
        self.needs = self.exist(held) | self.needs[1], self.needs[1]
        return numbers.one_of(min(members, default=0), held)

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
