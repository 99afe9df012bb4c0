"""Kernels that give a set or a Bool. A Bool is one column, which stands for every object."""

from __future__ import annotations

from symvqa.vector.algebra import Chance, others
from symvqa.vector.step import Operands
from symvqa.vector.xla import stored

THRESHOLD = 0.7
"""The membership above which the `threshold` semantics counts an object, as in Prob-NSVQA."""


def as_bool(chance: Chance) -> Chance:
    return chance.map(lambda side: stored(side)[:, None])


def term(step: Operands) -> Chance:
    """One case of a sum over disjoint cases: `y + x * members`, where `y` may be absent."""
    algebra, case, members, earlier = step.algebra, step.operand("x").yes, step.members(), step.register("y")
    sides = zip(earlier, members, strict=True)
    return Chance(*(algebra.plus(algebra.only(step["y"] != 0, a), algebra.times(case, b)) for a, b in sides))


def mask(step: Operands) -> Chance:
    """That an object's value is one of the mask's."""
    algebra, values, wanted = step.algebra, step.window().yes, step.mask()
    return Chance(algebra.sum(algebra.only(wanted, values), 1), algebra.sum(algebra.only(~wanted, values), 1))


def holders(step: Operands, window: Chance) -> Chance:
    """That each object is a member and has each of the first `values` of a window."""
    members = step.members().map(lambda side: side[:, None])
    return step.algebra.both(members, window).where(step.values_below("values"), step.algebra.certain(False))


def any_member(step: Operands) -> Chance:
    return as_bool(step.algebra.any(step.members()))


def _joint(step: Operands) -> Chance:
    referent = step.operand("x").yes
    return Chance(step.operand("y").yes, step.operand("z").yes).map(lambda y: step.algebra.times(referent, y))


def about(step: Operands) -> Chance:
    """That a formula holds of the referent: `x * y` if it is object i and holds, `x * z` if it fails."""
    return as_bool(_joint(step).map(step.algebra.sum))


def other(step: Operands) -> Chance:
    """For each object, that the referent is another one and meets the formula, with fields as in `about`."""
    algebra, joint = step.algebra, _joint(step)
    theirs = joint.map(algebra.sum_of_others)
    return Chance(theirs.yes, algebra.plus(theirs.no, algebra.plus(*joint)))


def other_any(step: Operands) -> Chance:
    """For each object, that some other one is a member."""
    return others(step.algebra.either, step.algebra.certain(False), step.members())


def slot(step: Operands) -> Chance:
    """The set that holds the first slot alone, through which a Bool is counted."""
    return step.algebra.certain(step.places(step.build.objects) == 0)


def decide(step: Operands) -> Chance:
    return step.algebra.certain(step.algebra.plain(step.membership()) > THRESHOLD)
