"""A program over a scene's object slots, as Booleans.

A Set, a concept, an Object or a Value is `Cases`, and a Number is a `Sum`. Values matter only in the worlds
where the presuppositions hold, so the Object that `unique` gives is simply its Set.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from symvqa.exact import numbers
from symvqa.exact.booleans import Boolean, Booleans, Cases
from symvqa.exact.facts import Facts
from symvqa.exact.grounding.evaluator import CLOSED, Presupposition
from symvqa.exact.grounding.values import Grounding
from symvqa.exact.numbers import Sum
from symvqa.exact.table import Block
from symvqa.language.ir import Type, scope
from symvqa.language.program import Program
from symvqa.language.text import Rational

Reading = Callable[[Booleans, Sum], Cases]
"""What gives the cases of a program that is a Number."""


def only(answer: Rational) -> Reading:
    """For a question about one answer, which needs no list of the others."""

    def read(booleans: Booleans, number: Sum) -> Cases:
        return {
            answer: numbers.compared(booleans, numbers.add(booleans, number, Sum(answer), -1), equal=True)
        }

    return read


class Grounded(NamedTuple):
    """Attributes:
    cases: by `Targets.code` or number, the worlds that give each answer. For a Set, each member's.
    valid: the worlds in which the presuppositions hold.
    log_scale: what to add to a log-probability within `valid`, to make up for the guesses.
    """

    booleans: Booleans
    cases: Cases
    valid: Boolean
    log_scale: float
    presuppositions: list[Presupposition]


def ground(
    program: Program, facts: Facts, weights: Block | None, *, guessing: bool, read: Reading = numbers.outcomes
) -> Grounded:
    """Args:
    weights: for each of `Program.steps`. Without them every step applies.
    guessing: whether to decide each referent before any object, which keeps a diagram small.
    """
    steps = {step: place for place, step in enumerate(program.steps)} if weights else {}
    grounding, booleans = Grounding(facts, weights, steps, guessing), facts.booleans
    value = grounding.evaluate(scope(program.root) if program.root.height else program.nodes)[0]
    if program.type is Type.NUMBER:
        value = read(booleans, value)
    elif program.type is Type.BOOL:
        value = {0: grounding.negate(value), 1: value}
    booleans.hold(-grounding.held[CLOSED])
    return Grounded(booleans, value, grounding.valid, grounding.log_scale, grounding.presuppositions)
