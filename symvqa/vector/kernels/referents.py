"""Kernels that choose an object from the members."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from symvqa.language.limits import TIE
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.algebra import Chance, Weight, others
from symvqa.vector.instructions import FACTOR, PRESUPPOSES
from symvqa.vector.reductions import largest
from symvqa.vector.step import Presupposition, Step

_MOST_NODES = 64

Chosen = tuple[Chance, Presupposition]


def presupposed(step: Step, log_validity: Float[Array, " lanes"], none: Weight) -> Presupposition:
    """A step's share of the validity, given the weight that it has no candidate at all."""
    missing = 2 * step.algebra.plain(none) >= 1 - jnp.exp(log_validity)
    return Presupposition(jnp.where(step.flag(PRESUPPOSES)[:, 0], log_validity, 0), missing)


def _chosen(
    step: Step, members: Chance, factors: Weight, log_scale: Array | float = 0.0, none: Weight | None = None
) -> Chosen:
    """The referent, where `factors * exp(log_scale)` is that each object is chosen if it is a member.

    `none` is that there is no candidate, if that is not the same as no member.
    """
    algebra = step.algebra
    total = algebra.dot(members.yes, factors)
    scaled = jnp.where(step.flag(FACTOR), factors, algebra.times(members.yes, factors))
    row = algebra.over(scaled, total[:, None])
    condition = presupposed(
        step, algebra.log(total) + log_scale, algebra.product(members.no) if none is None else none
    )
    return Chance(row, jnp.full_like(row, algebra.zero)), condition


def unique(step: Step) -> Chosen:
    """Object i is the only member with probability p_i * prod_{j != i} (1 - p_j)."""
    algebra, members = step.algebra, step.members()
    # Relative to the likeliest member's product, nothing underflows and a certain member is not a divisor.
    top = largest(-members.no)
    # A minimum would share its gradient among ties, where it belongs to `top` alone.
    least = jnp.where(top, members.no, 0).sum(-1, keepdims=True)
    factors = algebra.over(least, jnp.where(top, algebra.one, members.no))
    log_scale = jnp.where(top, 0, algebra.log(members.no)).sum(-1)
    return _chosen(step, members, jnp.where(top, algebra.one, factors), log_scale)


def pick(step: Step) -> Chosen:
    """Member i is picked with E[1 / (1 + others)] = integral_0^1 prod_{j != i} (1 - p_j + p_j t) dt.

    Gauss-Legendre quadrature is exact for this polynomial up to 128 objects.
    """
    algebra, members = step.algebra, step.members()
    rule = np.polynomial.legendre.leggauss(min(_MOST_NODES, (step.build.objects + 1) // 2))
    nodes, weights = (
        jnp.asarray(each[None, :, None], jnp.float32) for each in ((rule[0] + 1) / 2, rule[1] / 2)
    )
    terms = algebra.plain(members.no)[:, None] + algebra.plain(members.yes)[:, None] * nodes
    logarithms = jnp.log(jnp.clip(terms, 1e-6, 2))
    factors = (weights * jnp.exp(logarithms.sum(-1, keepdims=True) - logarithms)).sum(1)
    return _chosen(step, members, algebra.of_plain(factors))


def most(step: Step) -> Chosen:
    """Member k wins if every other member j is not relation `a` of it, and some member is that of j."""
    algebra, members, beats = step.algebra, step.members(), step.relation()
    rivals = members.map(lambda side: side[:, None])
    by_third = others(algebra.either, algebra.certain(False), algebra.both(rivals, beats))
    beaten = algebra.either(beats, by_third).yes.swapaxes(1, 2)
    harmless = algebra.plus(rivals.no, algebra.times(rivals.yes, algebra.times(beats.no, beaten)))
    itself = jnp.eye(step.build.objects, dtype=bool)[None]
    return _chosen(step, members, algebra.product(jnp.where(itself, algebra.one, harmless)))


def nearest(step: Step) -> Chosen:
    """A member wins if no other one is as close to the anchor `x`."""
    algebra, members, anchors = step.algebra, step.members(), step.register("x").yes
    assert step.tile.positions is not None
    positions, objects = step.tile.positions[step.tile.scene], step.places(step.build.objects)
    itself = jnp.eye(step.build.objects, dtype=bool)[None]

    @jax.checkpoint
    def from_anchor(total: Weight, anchor: Array) -> tuple[Weight, None]:
        distances = ((positions - positions[:, anchor, None]) ** 2).sum(-1)
        rivals = (
            (distances[:, None] <= distances[:, :, None] * (1 + TIE)) & ~itself & (objects != anchor)[None]
        )
        alone = algebra.product(jnp.where(rivals, members.no[:, None], algebra.one))
        wins = algebra.only(objects != anchor, algebra.times(anchors[:, anchor, None], alone))
        return algebra.plus(total, wins), None

    factors, _ = lax.scan(from_anchor, jnp.full_like(anchors, algebra.zero), objects[0])
    candidates = algebra.both(members, Chance(algebra.sum_of_others(anchors), anchors))
    return _chosen(step, members, factors, none=algebra.product(candidates.no))


def sole(step: Step) -> Chosen:
    """The member of a set that cannot have two. `x` is the Bool that there are candidates for it."""
    members = step.members()
    return _chosen(
        step, members, jnp.full_like(members.yes, step.algebra.one), none=step.operand("x").no[:, 0]
    )


def bound(step: Step) -> Chance:
    """The object that loop `a` has reached, given that it is a member."""
    algebra, here = step.algebra, step.algebra.certain(step.bound())
    return Chance(jnp.where(step.flag(FACTOR), algebra.over(here.yes, step.members().yes), here.yes), here.no)


def weigh(step: Step) -> Chosen:
    """Weighs this pass by the chance that the pick `x` falls on the object that loop `a` has reached."""
    algebra, picked = step.algebra, step.register("x")
    weight = algebra.log(algebra.sum(algebra.only(step.bound(), picked.yes)))
    # A pass that cannot happen counts for less than any in which presuppositions fail.
    weight = jnp.where(weight > IMPOSSIBLE / 2, weight, 1e4 * IMPOSSIBLE)
    # Nothing to pick is a failed presupposition, which the steps that use the pick account for.
    empty = algebra.plain(algebra.sum(picked.yes)) < 0.5
    return picked, Presupposition(jnp.where(empty, -float(np.log(step.build.objects)), weight), None)
