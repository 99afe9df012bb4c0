"""Numbers as sums of uncertain terms, so that comparing two never lists the values of either."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from symvqa.exact.booleans import Boolean, Booleans, Cases, OverBudget
from symvqa.language import limits
from symvqa.language.errors import ProgramError
from symvqa.language.text import Rational, simplest

_FEW = 64
"""Up to so many values, the order of a number's terms does not matter."""

_TRIAL = 1024
"""A number that looks to be past the limit is refused as soon as it has so many values."""


class Term(NamedTuple):
    """Attributes:
    home: the first object that it depends on.
    holds: a Boolean, where it adds its coefficient. Or else, for each multiple of the coefficient other
        than 0, the worlds where it adds that.
    """

    home: int
    coefficient: Rational
    holds: Boolean | Cases

    @property
    def addends(self) -> Cases:
        if type(self.holds) is not dict:
            return {self.coefficient: self.holds}
        return {simplest(self.coefficient * times): case for times, case in self.holds.items()}

    @property
    def size(self) -> int:
        return len(self.holds) if type(self.holds) is dict else 1

    @property
    def range(self) -> tuple[Rational, Rational]:
        if type(self.holds) is not dict:
            return (0, self.coefficient) if self.coefficient > 0 else (self.coefficient, 0)
        ends = self.coefficient * min(self.holds), self.coefficient * max(self.holds)
        return min(0, *ends), max(0, *ends)

    @property
    def magnitude(self) -> Rational:
        low, high = self.range
        return max(-low, high)


class Sum(NamedTuple):
    """Like every value, it has a meaning only in the worlds where the presuppositions hold."""

    constant: Rational
    terms: tuple[Term, ...] = ()

    @property
    def range(self) -> tuple[Rational, Rational]:
        lows, highs = zip((0, 0), *(term.range for term in self.terms), strict=True)
        return self.constant + sum(lows), self.constant + sum(highs)


class TooManyValues(ProgramError):
    def __init__(self, count: int) -> None:
        super().__init__(
            f"a number has up to {count:,} possible values; at most {limits.VALUES:,} can be listed",
            help="a long sum can still be compared (`== 12345`), or have its answer given to `loss`, "
            "`posterior` or `likeliest_world`",
        )


def count(booleans: Booleans, members: Cases) -> Sum:
    terms = tuple(Term(index, 1, member) for index, member in members.items() if member != booleans.true)
    return Sum(len(members) - len(terms), terms)


def one_of(home: int, values: Cases) -> Sum:
    """The number that has each of some values in its own worlds."""
    base = 0 if 0 in values else min(values, default=0)
    rest = {simplest(value - base): case for value, case in values.items() if value != base}
    return Sum(base, (Term(home, 1, rest),) if rest else ())


def add(booleans: Booleans, left: Sum, right: Sum, sign: int) -> Sum:
    """`left + sign * right`. What is in both is one term."""
    terms = {id(term.holds): term for term in left.terms}
    for home, coefficient, holds in booleans.metered(right.terms):
        earlier = terms.get(id(holds))
        terms[id(holds)] = Term(home, sign * coefficient + (earlier.coefficient if earlier else 0), holds)
    kept = tuple(term for term in terms.values() if term.coefficient)
    return Sum(checked(left.constant + sign * right.constant), kept)


def checked(number: Rational) -> Rational:
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > limits.COMPUTED_DIGITS * 10 / 3:
        raise ProgramError(f"a number grows to more than {limits.COMPUTED_DIGITS:,} digits")
    return simplest(number)


def step_of(values: Iterable[Rational]) -> Rational:
    """The greatest number of which all are multiples."""
    numerators, denominators = zip(*(value.as_integer_ratio() for value in values), strict=True)
    return simplest(Fraction(math.gcd(*numerators), math.lcm(*denominators)))


def most_values(terms: Sequence[Term], modulus: Rational = 0) -> int:
    """A bound on how many values a sum of terms has, or its remainder."""
    if (combinations := math.prod(term.size + 1 for term in terms)) <= _FEW:
        return combinations
    (least, most), addends = Sum(0, tuple(terms)).range, (value for term in terms for value in term.addends)
    step = step_of([modulus, *addends])
    return min(combinations, max(modulus, -modulus) // step if modulus else (most - least) // step + 1)


def room_for(estimate: int) -> int:
    """How many values to list before refusing. Parts that depend on one another may have few."""
    return _TRIAL if estimate > limits.VALUES else limits.VALUES


def outcomes(booleans: Booleans, number: Sum, modulus: Rational = 0) -> Cases:
    """The worlds in which a number has each of its values, or each remainder."""
    totals = {simplest(number.constant % modulus) if modulus else number.constant: booleans.true}
    room = room_for(most_values([*{term.home: term for term in number.terms}.values()], modulus))
    for term in _in_turn(booleans, number, largest_first=False):
        totals = with_term(booleans, totals, term, room)
        if len(totals) > room:
            raise TooManyValues(most_values(number.terms))
        if modulus:
            totals = merged(((total % modulus, case) for total, case in totals.items()), room)
    return {simplest(total): case for total, case in totals.items()}


def compared(booleans: Booleans, number: Sum, *, equal: bool) -> Boolean:
    """That a number is zero, or below zero. A partial sum is dropped once the other terms cannot matter."""
    if booleans.sampled and _is_weighted(number) and most_values(number.terms) > _TRIAL:
        return _compared_in_binary(booleans, number, equal)
    least, most = number._replace(constant=0).range
    totals, holds = {number.constant: booleans.true}, booleans.false
    for term in (None, *_in_turn(booleans, number, largest_first=True)):
        if term:
            totals, (low, high) = with_term(booleans, totals, term, limits.VALUES), term.range
            least, most = least - low, most - high
        if len(totals) > limits.VALUES:
            raise OverBudget
        for total in list(totals):
            if (total + most < 0 or total + least > 0) if equal else total + least >= 0:
                del totals[total]
            elif least == most if equal else total + most < 0:
                holds |= totals.pop(total)
    return holds


def _compared_in_binary(booleans: Booleans, number: Sum, equal: bool) -> Boolean:
    """With a Boolean for each bit, in two's complement, where one for each total would be too many."""
    addends = [term.addends for term in (Term(0, number.constant, booleans.true), *number.terms)]
    step, (least, most) = step_of(value for cases in addends for value in cases), number.range
    bits = [booleans.false] * (1 + (max(-least, most) // step).bit_length())
    for cases in addends:
        carry, wholes = booleans.false, [(value // step, case) for value, case in cases.items()]
        for place, bit in enumerate(bits):
            added = booleans.any({whole: case for whole, case in wholes if whole >> place & 1})
            bits[place], carry = bit ^ added ^ carry, booleans.ite(bit ^ added, carry, bit)
    return booleans.any(dict(enumerate(bits))) ^ booleans.true if equal else bits[-1]


def _is_weighted(number: Sum) -> bool:
    """Whether it is more than counts that are added and subtracted."""
    return any(type(term.holds) is dict or abs(term.coefficient) != 1 for term in number.terms)


def with_term(booleans: Booleans, totals: Cases, term: Term, room: int) -> Cases:
    """The worlds of each total once a term is added. It stops when there are more than there is room for."""
    false, ite, (_, coefficient, holds) = booleans.false, booleans.ite, term
    if type(holds) is dict:
        found = merged(_sums(booleans, totals, term.addends), room)
    else:
        found = {
            total: case
            for total in booleans.metered({*totals, *(total + coefficient for total in totals)})
            if (case := ite(holds, totals.get(total - coefficient, false), totals.get(total, false))) != false
        }
    booleans.hold(len(found))
    booleans.hold(-len(found))
    return found


def _sums(booleans: Booleans, totals: Cases, addends: Cases) -> Iterable[tuple[Rational, Boolean]]:
    false, adds = booleans.false, booleans.any(addends)
    for total, case in totals.items():
        if (unchanged := booleans.ite(adds, false, case)) != false:
            yield total, unchanged
        for addend, holds in booleans.metered(addends.items() if unchanged != case else ()):
            if (both := case & holds) != false:
                yield total + addend, both


def merged(cases: Iterable[tuple[Rational, Boolean]], room: int) -> Cases:
    """It stops when there are more values than there is room for."""
    found: Cases = {}
    for value, case in cases:
        earlier = found.get(value)
        found[value] = case if earlier is None else case | earlier
        if len(found) > room:
            break
    return found


def _in_turn(booleans: Booleans, number: Sum, *, largest_first: bool) -> list[Term]:
    """The terms from the bottom of a diagram up.

    If they differ in size, as the digits of long numbers do, their objects are put in that order. Then a
    diagram need only remember a carry.
    """
    terms = sorted(number.terms, key=lambda term: (term.home, term.size), reverse=True)
    if not _is_weighted(number) or most_values(terms) <= _FEW:
        return terms
    sizes = {term.home: term.magnitude for term in terms}
    if max(sizes.values()) >= 8 * min(sizes.values()):
        terms.sort(key=lambda term: term.magnitude, reverse=largest_first)
        booleans.arrange(list(dict.fromkeys(term.home for term in terms))[::-1])
    return terms
