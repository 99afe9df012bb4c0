"""Numbers as a constant plus signed counts, which become one distribution when they are used."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from symvqa.language import limits
from symvqa.language.domain import Attribute
from symvqa.language.errors import ProgramError
from symvqa.vector.instructions import NEGATED, TRUE, Kind
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.circuit import Circuit
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Literal, both, either, literal, negate
from symvqa.vector.lowering.sets import Meaning, Sets


class Term(NamedTuple):
    """How many members a set has, or values of an `attribute`. If `scalar`, it is 1 when a Bool holds."""

    formula: Formula
    scalar: bool = False
    attribute: Attribute | None = None


class Number(NamedTuple):
    constant: int
    terms: tuple[tuple[Term, int], ...] = ()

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
    total = Number(left.constant + sign * right.constant, tuple(each for each in terms.items() if each[1]))
    if total.counts > limits.COUNTS:
        raise ProgramError(f"one number adds up more than {limits.COUNTS} counts")
    if abs(total.constant) > 2 * limits.NUMBER:
        raise ProgramError(f"numbers go up to {limits.NUMBER:,}")
    return total


def outcome_row(circuit: Circuit, of: Literal, distribution: int, first: int = 0, subtracted: int = 0) -> int:
    """That a distribution's outcome is in a literal's mask, whose bit 0 stands for `first`."""

    def within(run: tuple[int, int]) -> int:
        return circuit.emit(
            Kind.RANGE, onto=distribution, a=first + run[0], b=first + run[1], size=subtracted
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
    def __init__(self, sets: Sets) -> None:
        self.sets = sets
        self.circuit = sets.circuit

    def count(self, members: Formula) -> Number:
        if within := self.sets.within_referent(members):
            return self._indicator(self.sets.holds(*within))
        return Number(0) if members == NEVER else Number(0, ((Term(members), 1),))

    def exist(self, members: Formula) -> Formula:
        if within := self.sets.within_referent(members):
            return self.sets.holds(*within)
        if self._by_shared_value(members):
            return self.compare(add(Number(0), self.count(members), -1), equal=False)
        return self.sets.any(members)

    def distinct(self, members: Formula, attribute: Attribute) -> Number:
        if not attribute.exclusive:
            total = Number(0)
            for value in self.sets.each_value(attribute):
                total = add(total, self._indicator(self.exist(both(members, value))), 1)
            return total
        return Number(0) if members == NEVER else Number(0, ((Term(members, attribute=attribute), 1),))

    def repeated(self, members: Formula, attribute: Attribute) -> Formula:
        if attribute.exclusive:
            rest, window = self.sets.holders(members, attribute)
            return self.circuit.result(Kind.REPEATED, rest, **window)
        holders = (self.count(both(members, value)) for value in self.sets.each_value(attribute))
        return either(*(self.compare(add(Number(1), each, -1), equal=False) for each in holders))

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
        sets, total = [], TRUE
        for (formula, scalar, attribute), times in number.terms:
            if attribute:
                rest, window = self.sets.holders(formula, attribute)
                for _ in range(abs(times)):
                    total = circuit.emit(Kind.DISTINCT, rest, **window, onto=total, a=int(times < 0))
            else:
                members = both(formula, circuit.result(Kind.SLOT)) if scalar else formula
                sets += [members if times > 0 else negate(members)] * abs(times)
        if not number.terms:
            return circuit.emit(Kind.PUT)
        if number.counts == len(sets) == 1:
            if shared := self._by_shared_value(sets[0]):
                fields = self.sets.sharing(shared[0]) | {"onto": circuit.row(shared[0].formula)}
                return circuit.emit(Kind.TALLY_SAME, shared[1], **fields)
            return circuit.emit(Kind.TALLY, sets[0])
        for first, second in zip(sets[::2], [*sets[1::2], NEVER], strict=False):
            two, zero = map(formulas.simplify, (both(first, second), both(negate(first), negate(second))))
            x, z, y = circuit.row(zero), circuit.row(two), circuit.row(negate(either(zero, two)))
            total = circuit.emit(Kind.TALLY_PAIR, x=x, y=y, z=z, onto=total)
        return total

    def _indicator(self, holds: Formula) -> Number:
        if holds in (ALWAYS, NEVER):
            return Number(int(holds == ALWAYS))
        return Number(0, ((Term(holds, scalar=True), 1),))

    def _by_shared_value(self, members: Formula) -> tuple[Meaning, Formula] | None:
        """For a filtered `same` of a referent, whose members rise and fall together: hop and filter."""
        for part in formulas.parts(members):
            if (found := self.sets.meaning(part, Kind.SAME)) and isinstance(part, Literal) and part.mask == 1:
                return found, formulas.given(members, part)
        return None
