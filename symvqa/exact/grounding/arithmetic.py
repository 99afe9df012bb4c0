"""What is made of numbers, besides sums and comparisons."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction

from symvqa.exact.booleans import Boolean, Booleans, Cases
from symvqa.exact.numbers import (
    Sum,
    Term,
    TooManyValues,
    add,
    checked,
    merged,
    one_of,
    outcomes,
    room_for,
)
from symvqa.language.text import Rational


def product(booleans: Booleans, left: Sum, right: Sum) -> Sum:
    if left.terms and right.terms:
        return _combined(booleans, left, outcomes(booleans, right), _home(left, right), operator.mul)
    return _scaled(right, left.constant) if right.terms else _scaled(left, right.constant)


def quotient(booleans: Booleans, left: Sum, right: Sum, *, remainder: bool) -> tuple[Sum, Boolean]:
    """With the worlds in which the divisor is not zero."""
    divisors = outcomes(booleans, right)
    defined, home = divisors.pop(0, booleans.false) ^ booleans.true, _home(left, right)
    if len(divisors) != 1:
        return _combined(booleans, left, divisors, home, operator.mod if remainder else Fraction), defined
    [divisor] = divisors
    if remainder:
        return one_of(home, outcomes(booleans, left, divisor)), defined
    return _scaled(left, Fraction(1, divisor)), defined


def extreme(booleans: Booleans, holders: dict[Rational, Cases], *, greatest: bool) -> tuple[Sum, Boolean]:
    """Of the numbers that some members hold, with the worlds in which there is one."""
    found, some = {}, booleans.false
    for number in sorted(holders, reverse=greatest):
        held = booleans.any(holders[number])
        if (first := booleans.ite(some, booleans.false, held)) != booleans.false:
            found[number] = first
        some |= held
    return one_of(min((min(members) for members in holders.values()), default=0), found), some


def branch(booleans: Booleans, condition: Boolean, then: Sum, otherwise: Sum) -> Sum:
    """A term that both branches have stays as it is, so a running total does not have to be listed."""
    if condition in (booleans.true, booleans.false):
        return then if condition == booleans.true else otherwise
    theirs = {(id(term.holds), term.coefficient) for term in otherwise.terms}
    shared = Sum(0, tuple(term for term in then.terms if (id(term.holds), term.coefficient) in theirs))
    sides = (
        (add(booleans, then, shared, -1), condition),
        (add(booleans, otherwise, shared, -1), condition ^ booleans.true),
    )
    home = _home(then, otherwise)
    if all(len(side.terms) <= 1 for side, _ in sides):
        values: Cases = {}
        for side, taken in sides:
            booleans.gather(values, outcomes(booleans, side), taken)
        return add(booleans, shared, one_of(home, values), 1)
    terms = [Term(home, then.constant - otherwise.constant, condition)]
    for side, taken in sides:
        for term in side.terms:
            addends: Cases = {}
            booleans.gather(addends, term.addends, taken)
            terms += [Term(term.home, 1, addends)] if addends else []
    return add(booleans, shared, Sum(otherwise.constant, tuple(terms)), 1)


def _scaled(number: Sum, factor: Rational) -> Sum:
    terms = (term._replace(coefficient=checked(term.coefficient * factor)) for term in number.terms if factor)
    return Sum(checked(number.constant * factor), tuple(terms))


def _combined(
    booleans: Booleans,
    left: Sum,
    seconds: Cases,
    home: int,
    operate: Callable[[Rational, Rational], Rational],
) -> Sum:
    firsts, false = outcomes(booleans, left), booleans.false
    # A table of products has each about four times.
    pairs = len(firsts) * len(seconds)
    room = room_for(pairs // 4)
    results = (
        (checked(operate(first, second)), both)
        for first, ours in firsts.items()
        for second, theirs in booleans.metered(seconds.items())
        if (both := ours & theirs) != false
    )
    if len(values := merged(results, room)) > room:
        raise TooManyValues(pairs)
    return one_of(home, values)


def _home(*numbers: Sum) -> int:
    return min((term.home for number in numbers for term in number.terms), default=0)
