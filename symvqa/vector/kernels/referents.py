"""Kernels that choose an object from the members."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from symvqa.language.limits import TIE
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.algebra import LINEAR, Algebra, Chance, Weight, others, safe_log
from symvqa.vector.logarithms import faint_exp
from symvqa.vector.step import Condition, Operands
from symvqa.vector.xla import greatest, largest, matched, stored, total

_MOST_NODES, _CERTAIN_ODDS = 64, 2.0**60

_FEW = 16
"""The most objects whose chances are multiplied without logarithms."""

Chosen = tuple[Chance, Condition]


def presupposed(step: Operands, log_validity: Float[Array, " lanes"], none: Weight) -> Condition:
    """A step's share of the validity, given the weight that it has no candidate at all."""
    missing = 2 * step.algebra.plain(none) >= 1 - jnp.exp(log_validity)
    return Condition(log_validity, missing)


def _chosen(
    step: Operands,
    members: Chance,
    factors: Weight,
    log_scale: Array | float = 0.0,
    none: Weight | None = None,
) -> Chosen:
    """The referent, where `factors * exp(log_scale)` is that each object is chosen if it is a member.

    `none` is that there is no candidate, if that is not the same as no member. With `factor`, the row
    is P(referent = i) / P(i is a member), by which joint probabilities with the description scale.
    """
    algebra = step.algebra
    mass = algebra.dot(members.yes, factors)
    scaled = jnp.where(step["factor"] != 0, factors, algebra.times(members.yes, factors))
    row = algebra.over(scaled, mass[:, None])
    condition = presupposed(
        step, algebra.log(mass) + log_scale, algebra.product(members.no) if none is None else none
    )
    return Chance(row, jnp.full_like(row, algebra.one)), condition


def _only_member(algebra: Algebra, members: Chance) -> tuple[Weight, Float[Array, " lanes"], Weight]:
    """For each object, that no other is a member, as a factor and a logarithm. Then, that none at all is."""
    # Relative to the likeliest member's product, nothing underflows and a certain member is not a divisor.
    top = largest(members.yes)
    # A minimum would share its gradient among ties, where it belongs to `top` alone.
    least, rest = total(jnp.where(top, members.no, 0), -1), jnp.where(top, algebra.one, members.no)
    log_scale = total(algebra.log(rest), -1)
    factors = jnp.where(top, algebra.one, algebra.over(least[:, None], rest))
    return factors, log_scale, algebra.times(least, algebra.of_log(log_scale))


def unique(step: Operands) -> Chosen:
    """Object i is the only member with probability p_i * prod_{j != i} (1 - p_j)."""
    members = step.members()
    return _chosen(step, members, *_only_member(step.algebra, members))


def referent(step: Operands) -> tuple[Float[Array, "objects lanes"], Weight, Condition]:
    """The only member if `unique` is set, and otherwise the members as they are.

    It gives plain probabilities that add up to 1, and the weight that they are to be multiplied by.
    """
    algebra, chooses = step.algebra, step["unique"][:, 0] != 0
    choose = _choose_in_logarithms if algebra.sides == 2 else _choose
    weights, log_mass, log_none = choose(stored(step.membership().T), chooses)
    scale = jnp.where(chooses, algebra.one, algebra.of_log(log_mass))
    return weights, scale, presupposed(step, log_mass, algebra.of_log(log_none))


@jax.custom_jvp
def _choose(members: Float[Array, "objects lanes"], chooses: Array) -> tuple[Array, Array, Array]:
    """Each object's odds, normalised. Then the log-probabilities of just one member, and of none."""
    outside = jnp.where(chooses, 1 - members, 1)
    odds = members / jnp.maximum(outside, 1 / _CERTAIN_ODDS)
    mass, outside = total(odds, 0), jnp.where(outside > 0, outside, 1)
    log_none = safe_log(outside.prod(0)) if len(members) <= _FEW else total(jnp.log(outside), 0)
    certain = chooses & (mass > _CERTAIN_ODDS / 2)
    log_mass = jnp.where(certain, jnp.where(mass > 1.5 * _CERTAIN_ODDS, IMPOSSIBLE, 0), safe_log(mass))
    return (
        odds * (1 / jnp.maximum(mass, 1e-35)),
        log_none + log_mass,
        jnp.where(certain, IMPOSSIBLE, log_none),
    )


@_choose.defjvp
def _choose_tangent(values: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    """Odds have no derivative where a member is certain, so this takes the longer way."""

    def choose(members: Array) -> tuple[Array, Array, Array]:
        factors, log_scale, none = _only_member(LINEAR, LINEAR.to_chance(members.T))
        weights = jnp.where(values[1], members * factors.T, members)
        mass = total(weights, 0)
        return LINEAR.over(weights, mass), safe_log(mass) + jnp.where(values[1], log_scale, 0), safe_log(none)

    return jax.jvp(choose, values[:1], tangents[:1])


@jax.custom_jvp
def _choose_in_logarithms(
    members: Float[Array, "objects lanes"], chooses: Array
) -> tuple[Array, Array, Array]:
    """As `_choose`, which is a softmax of the log-odds."""
    outside = stored(jnp.where(chooses, safe_log(-jnp.expm1(members)), 0))
    logits = members - outside
    peak = jnp.maximum(greatest(logits, 0)[0], IMPOSSIBLE / 4)
    odds = stored(faint_exp(logits - peak))
    mass, log_none = total(odds, 0), total(jnp.where(outside > IMPOSSIBLE / 2, outside, 0), 0)
    certain = peak > -IMPOSSIBLE / 2
    log_mass = jnp.where(certain, jnp.where(mass > 1.5, IMPOSSIBLE, 0), peak + safe_log(mass))
    return odds / jnp.maximum(mass, 1), log_none + log_mass, jnp.where(certain, IMPOSSIBLE, log_none)


@_choose_in_logarithms.defjvp
def _choose_in_logarithms_tangent(values: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    """In closed form, it needs two arrays kept where autodiff keeps a dozen."""
    (members, chooses), (weights, _, log_none) = values, (chosen := _choose_in_logarithms(*values))
    outside = jnp.where(chooses, -jnp.expm1(members), 1)
    slope = stored(jnp.where(outside > 1e-35, 1 / jnp.where(outside > 1e-35, outside, 1), 0))
    logits = slope * tangents[0]
    mean = total(weights * logits, 0)
    log_mass = total(((weights - 1) * slope + 1) * tangents[0], 0)
    return chosen, (weights * (logits - matched(mean, logits)), log_mass, jnp.zeros_like(log_none))


def pick(step: Operands) -> Chosen:
    """Member i is picked with E[1 / (1 + others)] = integral_0^1 prod_{j != i} (1 - p_j + p_j t) dt.

    Gauss-Legendre quadrature is exact for this polynomial up to 128 objects.
    """
    algebra, members = step.algebra, step.members()
    rule = np.polynomial.legendre.leggauss(min(_MOST_NODES, (step.build.objects + 1) // 2))
    nodes, weights = (
        jnp.asarray(table[None, :, None], jnp.float32) for table in ((rule[0] + 1) / 2, rule[1] / 2)
    )
    terms = algebra.plain(members.no)[:, None] + algebra.plain(members.yes)[:, None] * nodes
    logarithms = jnp.log(jnp.clip(terms, 1e-6, 2))
    factors = (weights * jnp.exp(logarithms.sum(-1, keepdims=True) - logarithms)).sum(1)
    return _chosen(step, members, algebra.of_plain(factors))


def most(step: Operands) -> Chosen:
    """Member k wins if every other member j is not the `relation` of it, and some member is that of j."""
    algebra, members, beats = step.algebra, step.members(), step.relation()
    rivals = members.map(lambda side: side[:, None])
    by_third = others(algebra.either, algebra.certain(False), algebra.both(rivals, beats))
    beaten = algebra.either(beats, by_third).yes.swapaxes(1, 2)
    harmless = algebra.plus(rivals.no, algebra.times(rivals.yes, algebra.times(beats.no, beaten)))
    itself = jnp.eye(step.build.objects, dtype=bool)[None]
    return _chosen(step, members, algebra.product(jnp.where(itself, algebra.one, harmless)))


def nearest(step: Operands) -> Chosen:
    """A member wins if no other one is as close to the anchor `x`."""
    algebra, members, anchors = step.algebra, step.members(), step.register("x").yes
    positions, objects = (
        lax.stop_gradient(step.tables.positions)[step.lanes.scene],
        step.places(step.build.objects),
    )
    itself = jnp.eye(step.build.objects, dtype=bool)[None]

    @jax.checkpoint
    def from_anchor(so_far: Weight, anchor: Array) -> tuple[Weight, None]:
        distances = ((positions - positions[:, anchor, None]) ** 2).sum(-1)
        rivals = (
            (distances[:, None] <= distances[:, :, None] * (1 + TIE)) & ~itself & (objects != anchor)[None]
        )
        alone = algebra.product(jnp.where(rivals, members.no[:, None], algebra.one))
        wins = algebra.only(objects != anchor, algebra.times(anchors[:, anchor, None], alone))
        return algebra.plus(so_far, wins), None

    factors, _ = lax.scan(from_anchor, jnp.full_like(anchors, algebra.zero), objects[0])
    candidates = algebra.both(members, Chance(algebra.sum_of_others(anchors), anchors))
    return _chosen(step, members, factors, none=algebra.product(candidates.no))


def sole(step: Operands) -> Chosen:
    """The member of a set that cannot have two. `x` is the Bool that there are candidates for it."""
    members = step.members()
    return _chosen(
        step, members, jnp.full_like(members.yes, step.algebra.one), none=step.operand("x").no[:, 0]
    )


def bound(step: Operands) -> Chance:
    """The object that the `loop` has reached, given that it is a member."""
    algebra, here = step.algebra, step.algebra.certain(step.bound())
    row = jnp.where(step["factor"] != 0, algebra.over(here.yes, step.membership()), here.yes)
    return Chance(row, jnp.full_like(row, algebra.one))


def weigh(step: Operands) -> Chosen:
    """Weighs this pass by the chance that the pick `x` falls on the object that the `loop` has reached."""
    algebra, picked = step.algebra, step.register("x")
    weight = algebra.log(algebra.sum(algebra.only(step.bound(), picked.yes)))
    # A pass that cannot happen counts for less than any in which presuppositions fail.
    weight = jnp.where(weight > IMPOSSIBLE / 2, weight, 1e4 * IMPOSSIBLE)
    # Nothing to pick is a failed presupposition, which the steps that use the pick account for.
    empty = algebra.plain(algebra.sum(picked.yes)) < 0.5
    return picked, Condition(jnp.where(empty, -float(np.log(step.build.objects)), weight), None)
