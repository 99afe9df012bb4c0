"""Kernels that give a distribution over values, and that compare two."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from symvqa.vector.algebra import Chance, Weight, before, others
from symvqa.vector.instructions import BOOL, DISTRIBUTION, RAREST
from symvqa.vector.kernels.numbers import counts
from symvqa.vector.kernels.referents import presupposed
from symvqa.vector.kernels.sets import as_bool, holders, referent_values
from symvqa.vector.step import Presupposition, Step

Conditioned = tuple[Float[Array, "lanes width"], Presupposition]


def value(step: Step) -> Float[Array, "lanes width"]:
    """Adds to `onto` the weight that the referent `x` has each of the mask's values."""
    own = step.algebra.sum(referent_values(step, step.window()))
    onto = step.distribution("onto")
    return lax.dynamic_update_slice(onto, step.algebra.plus(onto[:, : step.build.window], own), (0, 0))


def equal(step: Step) -> Chance:
    """That the values `onto` and `a` are the same one of the first `size`."""
    algebra, window = step.algebra, step.build.window
    left, right = step.distribution("onto")[:, :window], step.distribution("a")[:, :window]
    matchable = step.values_below("size")[..., 0]
    matches = Chance(right, algebra.sum_of_others(right)).where(matchable, algebra.certain(False))
    return as_bool(matches.map(lambda side: algebra.dot(left, side)))


def answer(step: Step) -> Float[Array, "lanes width"]:
    """`x` as a result: a Bool's no and yes, a row and then any other side of it, or a distribution."""
    algebra, row, places = step.algebra, step.operand("x"), step.places(step.build.width)
    truth = jnp.where(places == 0, row.no[:, :1], algebra.only(places == 1, row.yes[:, :1]))
    either = jnp.where(step["a"] == BOOL, truth, step.widened(jnp.concatenate(row[: algebra.sides], 1)))
    return jnp.where(step["a"] == DISTRIBUTION, step.distribution("x"), either)


def put(step: Step) -> Float[Array, "lanes width"]:
    """Adds to outcome `a` of `onto` the weight of a Bool."""
    added = step.algebra.only(step.places(step.build.width) == step["a"], step.members().yes[:, :1])
    return step.algebra.plus(step.distribution("onto"), added)


def _conditioned(step: Step, weights: Float[Array, "lanes width"], none: Weight) -> Conditioned:
    total = step.algebra.sum(weights)
    return step.algebra.over(weights, total[:, None]), presupposed(step, step.algebra.log(total), none)


def normalise(step: Step) -> Conditioned:
    """The distribution `onto`, given that it has an outcome. The Bool is that no option holds."""
    return _conditioned(step, step.distribution("onto"), step.members().yes[:, 0])


def frequency(step: Step) -> Conditioned:
    """The value whose count is above, or with `RAREST` below, all others that are not zero.

    Each value's count is exact, and the counts are taken to be independent.
    """
    algebra = step.algebra
    tallies = counts(algebra, holders(step, step.window()))
    fewer = before(algebra.plus, algebra.zero, tallies)
    more = algebra.plus(tallies[:1], before(algebra.plus, algebra.zero, tallies, reverse=True))
    rivals_lose = others(algebra.times, algebra.one, jnp.where(step.flag(RAREST)[None], more, fewer))
    wins = algebra.dot(tallies[1:], rivals_lose[1:], 0)
    return _conditioned(step, step.widened(wins), algebra.product(tallies[0]))
