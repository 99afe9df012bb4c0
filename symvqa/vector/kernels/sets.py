"""Kernels that give a set or a Bool. A Bool is one column, which stands for every object."""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.vector.algebra import Chance, others
from symvqa.vector.step import Step

THRESHOLD = 0.7
"""The membership above which the `threshold` semantics counts an object, as in Prob-NSVQA."""


def as_bool(chance: Chance) -> Chance:
    return chance.map(lambda side: side[:, None])


def term(step: Step) -> Chance:
    """One case of a sum over disjoint cases: `y + x * members`, where `y` may be absent."""
    algebra, case, members, earlier = step.algebra, step.operand("x").yes, step.members(), step.register("y")
    sides = zip(earlier, members, strict=True)
    return Chance(*(algebra.plus(algebra.only(step["y"] != 0, a), algebra.times(case, b)) for a, b in sides))


def mask(step: Step) -> Chance:
    """That an object's value is one of the mask's."""
    algebra, values, wanted = step.algebra, step.window().yes, step.mask()
    return Chance(algebra.sum(algebra.only(wanted, values), 1), algebra.sum(algebra.only(~wanted, values), 1))


def hop(step: Step) -> Chance:
    """The objects that are relation `a` of the referent `x`."""
    referent = step.register("x").yes[..., None]
    return step.relation().map(lambda side: step.algebra.dot(referent, side, 1))


def hop_any(step: Step) -> Chance:
    """The objects that are relation `a` of some member."""
    sources = step.members().map(lambda side: side[:, :, None])
    return step.algebra.any(step.algebra.both(sources, step.relation()), 1)


def referent_values(step: Step, window: Chance) -> Float[Array, "lanes window objects"]:
    """That the referent is each object and has each value: by `x` within the mask, and by any `y` outside."""
    algebra, mask = step.algebra, step.mask()
    within = algebra.only(mask, algebra.times(step.operand("x").yes[:, None], window.yes))
    if not step.build.weighted:
        return within
    outside = algebra.only(step["y"] != 0, step.operand("y").yes)
    return jnp.where(mask, within, algebra.times(outside[:, None], window.yes))


def sharing(step: Step) -> tuple[Float[Array, "lanes window objects"], Chance]:
    """`referent_values`, and that the referent has each value and each object shares it, or does not."""
    algebra, window = step.algebra, step.window()
    own = referent_values(step, window)
    theirs = algebra.sum_of_others(own)
    matches = window.where(step.values_below("a"), algebra.certain(False))
    return own, Chance(
        algebra.times(theirs, matches.yes), algebra.plus(own, algebra.times(theirs, matches.no))
    )


def same(step: Step) -> Chance:
    """The objects, other than the referent `x`, that have its value, if it is one of the first `a`."""
    return sharing(step)[1].map(lambda side: step.algebra.sum(side, 1))


def members_by_value(step: Step) -> Chance:
    """That each object is a member if it has each value. Outside the mask, `y` says so of the first `x`."""
    outside = step.algebra.certain(False)
    if step.build.weighted:
        outside = step.operand("y").map(lambda side: side[:, None]).where(step.values_below("x"), outside)
    return step.members().map(lambda side: side[:, None]).where(step.mask(), outside)


def holders(step: Step, window: Chance) -> Chance:
    """That each object is a member and has each value."""
    return step.algebra.both(members_by_value(step), window)


def same_any(step: Step) -> Chance:
    """The objects that share a value with some other member."""
    algebra, window, never = step.algebra, step.window(), step.algebra.certain(False)
    shared = others(algebra.either, never, holders(step, window))
    return shared.map(lambda side: algebra.dot(window.yes, side, 1))


def any_member(step: Step) -> Chance:
    return as_bool(step.algebra.any(step.members()))


def _joint(step: Step) -> Chance:
    referent = step.operand("x").yes
    return Chance(step.operand("y").yes, step.operand("z").yes).map(lambda y: step.algebra.times(referent, y))


def about(step: Step) -> Chance:
    """That a formula holds of the referent: `x * y` if it is object i and holds, `x * z` if it fails."""
    return as_bool(_joint(step).map(step.algebra.sum))


def other(step: Step) -> Chance:
    """For each object, that the referent is another one and meets the formula, with fields as in `about`."""
    algebra, joint = step.algebra, _joint(step)
    theirs = joint.map(algebra.sum_of_others)
    return Chance(theirs.yes, algebra.plus(theirs.no, algebra.plus(*joint)))


def other_any(step: Step) -> Chance:
    """For each object, that some other one is a member."""
    return others(step.algebra.either, step.algebra.certain(False), step.members())


def weight(step: Step) -> Chance:
    """That step `a` of the source applies."""
    return step.weight("a")


def slot(step: Step) -> Chance:
    """The set that holds the first slot alone, through which a Bool is counted."""
    return step.algebra.certain(step.places(step.build.objects) == jnp.zeros_like(step["kind"]))


def decide(step: Step) -> Chance:
    return step.algebra.certain(step.algebra.plain(step.members().yes) > THRESHOLD)


def load(step: Step) -> Chance:
    """The objects for which body `b` of the unit at level `a` holds."""
    return step.loaded()
