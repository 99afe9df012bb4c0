"""Kernels that go from objects to others. From a referent they work in plain probabilities, as products."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.vector.algebra import LINEAR, Chance, others
from symvqa.vector.kernels.referents import referent
from symvqa.vector.kernels.sets import holders
from symvqa.vector.step import Condition, Operands
from symvqa.vector.xla import matched, stored, transposed


def _reached(step: Operands, plain: Chance) -> Chance:
    return Chance(step.algebra.of_chance(plain), step.algebra.of_chance(~plain))


def follow(step: Operands) -> tuple[Chance, Condition]:
    """The objects that are the `relation` of the referent."""
    weights, _, condition = referent(step)

    # Fetching a relation again for the backward pass is quicker than keeping it.
    @partial(jax.checkpoint, prevent_cse=False)
    def averaged(weights: Array) -> Chance:
        return step.plain_relation().map(lambda side: stored(LINEAR.dot(stored(weights)[..., None], side, 1)))

    return _reached(step, averaged(transposed(weights))), condition


def pooled(step: Operands, weights: Float[Array, "objects lanes"]) -> Float[Array, "lanes window"]:
    """The plain probability of each of a window's values, averaged over some objects."""
    average = jax.checkpoint(
        lambda weights: LINEAR.dot(weights[..., None], step.plain_window(), 1), prevent_cse=False
    )
    return LINEAR.only(step.values_below("size")[..., 0], stored(average(transposed(weights))))


def same(step: Operands) -> tuple[Chance, Condition]:
    """The objects, other than the referent, that have its value, if that is one of the first `values`."""
    (weights, _, condition), matchable = referent(step), step.values_below("values")
    theirs, weights = pooled(step, weights), transposed(weights)

    @partial(jax.checkpoint, prevent_cse=False)
    def matching(by_value: Array, weights: Array) -> Array:
        window = step.plain_rows()
        itself = LINEAR.only(matchable, LINEAR.times(stored(weights)[:, None], window))
        return stored(LINEAR.dot(matched(stored(by_value)[..., None], window) + itself, window, 1))

    yes = matching(LINEAR.only(matchable[..., 0], theirs), -weights)
    if step.algebra.sides == 1:
        return LINEAR.to_chance(yes), condition
    rest = LINEAR.sum_of_others(transposed(theirs), 0).T
    no = matching(jnp.where(matchable[..., 0], rest, matched(LINEAR.sum(theirs)[:, None], rest)), weights)
    # Of an object that is surely the referent, the difference is only rounding.
    return _reached(step, Chance(jnp.where(weights < 1 - 1e-6, yes, 0), no)), condition


def hop_any(step: Operands) -> Chance:
    """The objects that are the `relation` of some member."""
    sources = step.members().map(lambda side: side[:, :, None])
    return step.algebra.any(step.algebra.both(sources, step.relation()), 1)


def same_any(step: Operands) -> Chance:
    """The objects that share a value with some other member."""
    algebra, window, never = step.algebra, step.window(), step.algebra.certain(False)
    shared = others(algebra.either, never, holders(step, window))
    return shared.map(lambda side: algebra.dot(window.yes, side, 1))
