"""Numbers as weighted sums of Booleans, so that comparing two never lists the values of either."""

from __future__ import annotations

import math
from operator import itemgetter
from typing import NamedTuple

from symvqa.exact.booleans import Boolean, Booleans, Cases
from symvqa.language import limits
from symvqa.language.errors import ProgramError


class Term(NamedTuple):
    """Adds its coefficient in the worlds where it holds. `home` is the first object that it depends on."""

    home: int
    coefficient: int
    holds: Boolean


class Sum(NamedTuple):
    constant: int
    terms: tuple[Term, ...] = ()


def count(booleans: Booleans, members: Cases) -> Sum:
    terms = tuple(Term(index, 1, member) for index, member in members.items() if member != booleans.true)
    return Sum(len(members) - len(terms), terms)


def add(booleans: Booleans, left: Sum, right: Sum, sign: int) -> Sum:
    """`left + sign * right`. A Boolean that is in both is one term."""
    terms = {id(term.holds): term for term in left.terms}
    for home, coefficient, holds in booleans.metered(right.terms):
        earlier = terms.get(id(holds))
        terms[id(holds)] = Term(home, sign * coefficient + (earlier.coefficient if earlier else 0), holds)
    total = Sum(
        left.constant + sign * right.constant, tuple(term for term in terms.values() if term.coefficient)
    )
    if sum(abs(term.coefficient) for term in total.terms) > limits.COUNTS * limits.OBJECTS:
        raise ProgramError(f"one number adds up more than {limits.COUNTS} counts")
    if abs(total.constant) > 2 * limits.NUMBER:
        raise ProgramError(f"numbers go up to {limits.NUMBER:,}")
    return total


def outcomes(booleans: Booleans, number: Sum) -> Cases:
    """The worlds in which a number has each of its values."""
    totals = {number.constant: booleans.true}
    for term in _last_first(number):
        totals = with_term(booleans, totals, term.coefficient, term.holds)
    return totals


def within(booleans: Booleans, number: Sum, low: float = -math.inf, high: float = math.inf) -> Boolean:
    """That a number is from `low` to `high`. A partial sum is dropped once the other terms cannot matter."""
    least = sum(min(term.coefficient, 0) for term in number.terms)
    most = sum(max(term.coefficient, 0) for term in number.terms)
    totals, inside = {number.constant: booleans.true}, booleans.false
    for term in (None, *_last_first(number)):
        if term:
            totals = with_term(booleans, totals, term.coefficient, term.holds)
            least, most = least - min(term.coefficient, 0), most - max(term.coefficient, 0)
        for total in list(totals):
            if total + most < low or total + least > high:
                del totals[total]
            elif low <= total + least and total + most <= high:
                inside |= totals.pop(total)
    return inside


def with_term(booleans: Booleans, totals: Cases, coefficient: int, holds: Boolean) -> Cases:
    false, ite = booleans.false, booleans.ite
    reached = {*totals, *(total + coefficient for total in totals)}
    booleans.hold(len(reached))
    booleans.hold(-len(reached))
    return {
        total: case
        for total in booleans.metered(reached)
        if (case := ite(holds, totals.get(total - coefficient, false), totals.get(total, false))) != false
    }


def _last_first(number: Sum) -> list[Term]:
    return sorted(number.terms, key=itemgetter(0), reverse=True)
