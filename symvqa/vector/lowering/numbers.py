"""Numbers as a constant plus signed counts, which become one distribution when they are used."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from symvqa.language import limits
from symvqa.language.domain import Attribute
from symvqa.language.errors import Unsupported
from symvqa.vector.instructions import NEGATED, TRUE, Kind, Tally
from symvqa.vector.lowering import formulas, pairs
from symvqa.vector.lowering.circuit import Emitter, relaxation
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Literal, both, either, literal, negate
from symvqa.vector.lowering.sets import Sets


class CountTerm(NamedTuple):
    """How many members a set has, or values of an `attribute`. If `scalar`, it is 1 when a Bool holds."""

    formula: Formula
    scalar: bool = False
    attribute: Attribute | None = None


class Number(NamedTuple):
    constant: int
    terms: tuple[tuple[CountTerm, int], ...] = ()

    @property
    def subtracted(self) -> int:
        """A subtracted count is tallied as its complement, which adds the number of object slots."""
        return sum(-times for _, times in self.terms if times < 0)

    @property
    def counts(self) -> int:
        return sum(abs(times) for _, times in self.terms)


def add(left: Number, right: Number, sign: int) -> Number:
    """`left + sign * right`, in which equal counts cancel."""
    terms = Counter(dict(left.terms))
    terms.update({term: sign * times for term, times in right.terms})
    total = Number(left.constant + sign * right.constant, tuple(item for item in terms.items() if item[1]))
    if total.counts > limits.COUNTS:
        raise Unsupported(f"one number adds up more than {limits.COUNTS} counts")
    if abs(total.constant) > 2 * limits.NUMBER:
        raise Unsupported(f"under this semantics numbers go up to {limits.NUMBER:,}")
    return total


def multiply(left: Number, right: Number) -> Number:
    """One of them is a constant."""
    return add(Number(0), right, left.constant) if right.terms else add(Number(0), left, right.constant)


def outcome_row(circuit: Emitter, of: Literal, distribution: int, first: int = 0, subtracted: int = 0) -> int:
    """That a distribution's outcome is in a literal's mask, whose bit 0 stands for `first`."""

    def within(run: tuple[int, int]) -> int:
        return circuit.emit(
            Kind.RANGE, onto=distribution, least=first + run[0], most=first + run[1], subtracted=subtracted
        )

    inside, outside = list(formulas.runs(of.mask)), list(formulas.runs(of.full ^ of.mask))
    if len(inside) == 1:
        return within(inside[0])
    if len(outside) == 1:
        return within(outside[0]) ^ NEGATED
    return circuit.mixture(
        [(within(run), ALWAYS) for run in inside] + [(within(run), NEVER) for run in outside]
    )


class Numbers:
    """If `links` is set, "and" is the product, so that a tally can work out how two sets overlap."""

    def __init__(self, sets: Sets, links: bool) -> None:
        self.sets, self.links = sets, links
        self.circuit = sets.circuit

    def count(self, members: Formula) -> Number:
        if within := self.sets.within_referent(members):
            return self._indicator(self.sets.holds(*within))
        return Number(0) if members == NEVER else Number(0, ((CountTerm(members), 1),))

    def exist(self, members: Formula) -> Formula:
        if within := self.sets.within_referent(members):
            return self.sets.holds(*within)
        return self.sets.any(members)

    def distinct(self, members: Formula, attribute: Attribute) -> Number:
        if not attribute.exclusive:
            total = Number(0)
            for value in self.sets.each_value(attribute):
                total = add(total, self._indicator(self.exist(both(members, value))), 1)
            return total
        return Number(0) if members == NEVER else Number(0, ((CountTerm(members, attribute=attribute), 1),))

    def repeated(self, members: Formula, attribute: Attribute) -> Formula:
        if attribute.exclusive:
            return self.circuit.result(Kind.REPEATED, members, **self.sets.window(attribute))
        holders = (self.count(both(members, value)) for value in self.sets.each_value(attribute))
        return either(*(self.compare(add(Number(1), holder, -1), equal=False) for holder in holders))

    def compare(self, difference: Number, *, equal: bool) -> Formula:
        """That a number is zero, or below zero. All comparisons of one sum are outcomes of one fact."""
        if not difference.terms:
            return ALWAYS if (difference.constant == 0 if equal else difference.constant < 0) else NEVER
        opposite = add(Number(0), difference, -1)
        turn = self.circuit.knows(frozenset(opposite.terms)) or (
            opposite.subtracted < difference.subtracted
            and not self.circuit.knows(frozenset(difference.terms))
        )
        number = opposite if turn else difference
        reach = number.counts * limits.OBJECTS + 1
        zero = 1 << reach + max(-reach, min(reach, -number.constant))
        full = (2 << 2 * reach) - 1
        mask = zero if equal else full ^ (2 * zero - 1) if turn else zero - 1
        fact = self.circuit.derived_outcome(
            frozenset(number.terms),
            lambda of: outcome_row(self.circuit, of, self.distribution(number), -reach, number.subtracted),
        )
        return literal(fact, mask, full)

    def distribution(self, number: Number) -> int:
        """The register whose outcome `i` is the number `constant + i - subtracted * objects`."""
        circuit = self.circuit
        circuit.unit.counts = max(circuit.unit.counts, number.counts)
        sets: list[tuple[Formula, bool]] = []
        total = TRUE
        for (formula, scalar, attribute), times in number.terms:
            if attribute:
                for _ in range(abs(times)):
                    fields = self.sets.window(attribute) | {"subtracted": int(times < 0)}
                    total = circuit.emit(Kind.DISTINCT, formula, onto=total, **fields)
            else:
                sets += [(both(formula, circuit.result(Kind.SLOT)) if scalar else formula, times < 0)] * abs(
                    times
                )
        sets.sort(key=lambda counted: counted[1])
        for pair in zip(sets[::2], sets[1::2], strict=False):
            total = self._pair(*pair, total)
        if len(sets) % 2 or not number.terms:
            total = self._single(*(sets[-1] if sets else (NEVER, False)), total)
        return total

    def _single(self, members: Formula, subtracted: bool, onto: int) -> int:
        if subtracted:
            return pairs.tally(self.circuit, NEVER, members, how=Tally.DIFFERENCE, onto=onto)
        for part in formulas.parts(members) if self.links else ():
            if len(branches := list(formulas.parts(part, False))) == 2 and not relaxation(part)[1]:
                common = [other for other in formulas.parts(members) if other != part]
                first, second = (both(branch, *common) for branch in branches)
                if union := pairs.tally_linked(self.circuit, first, second, how=Tally.UNION, onto=onto):
                    return union
        return pairs.tally(self.circuit, members, NEVER, how=Tally.SUM, onto=onto)

    def _pair(self, first: tuple[Formula, bool], second: tuple[Formula, bool], onto: int) -> int:
        how = Tally.DIFFERENCE if second[1] else Tally.SUM
        if (
            self.links
            and not first[1]
            and (linked := pairs.tally_linked(self.circuit, first[0], second[0], how=how, onto=onto))
        ):
            return linked
        ours, theirs = (negate(members) if subtracted else members for members, subtracted in (first, second))
        two, zero = map(formulas.simplify, (both(ours, theirs), both(negate(ours), negate(theirs))))
        return pairs.tally_disjoint(self.circuit, two, zero, how=Tally.DIFFERENCE, onto=onto)

    def _indicator(self, holds: Formula) -> Number:
        if holds in (ALWAYS, NEVER):
            return Number(int(holds == ALWAYS))
        return Number(0, ((CountTerm(holds, scalar=True), 1),))
