"""Kernels about which values a set's members have between them. The values count as independent."""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.vector.algebra import Chance, before, others
from symvqa.vector.kernels.convolution import counts
from symvqa.vector.kernels.numbers import number_onto
from symvqa.vector.kernels.sets import as_bool, holders
from symvqa.vector.kernels.values import Conditioned, conditioned
from symvqa.vector.step import Operands


def distinct(step: Operands) -> Float[Array, "lanes width"]:
    """Adds to `onto` how many of the first `values` the members have, or the slots less that."""
    algebra, objects, places = step.algebra, step.build.objects, step.places(step.build.width)
    found = counts(algebra, algebra.any(holders(step, step.window()))).T
    # Independence could give more values than there are objects, which is taken as all of them.
    most = min(objects, step.build.window)
    weights = jnp.concatenate([found[:, :most], algebra.sum(found[:, most:])[:, None]], 1)
    numbers = step.places(most + 1)
    sources = places[:, None] - jnp.where(step["subtracted"] == 0, numbers, objects - numbers)[..., None]
    shifted = jnp.take_along_axis(number_onto(step)[:, None], jnp.maximum(sources, 0), 2)
    return algebra.dot(weights[..., None], algebra.only(sources >= 0, shifted), 1)


def repeated(step: Operands) -> Chance:
    """That two members have the same one of the first `values`."""
    algebra, tallies = step.algebra, counts(step.algebra, holders(step, step.window()))
    twice = algebra.sum(algebra.only(jnp.arange(len(tallies))[:, None, None] > 1, tallies), 0)
    return as_bool(algebra.any(Chance(twice, algebra.plus(tallies[0], tallies[1]))))


def frequency(step: Operands) -> Conditioned:
    """The value whose count is above, or with `rarest` below, all others that are not zero.

    Each value's count is exact, and the counts are taken to be independent.
    """
    algebra = step.algebra
    tallies = counts(algebra, holders(step, step.window()))
    fewer = before(algebra.plus, algebra.zero, tallies)
    more = algebra.plus(tallies[:1], before(algebra.plus, algebra.zero, tallies, reverse=True))
    rivals_lose = others(algebra.times, algebra.one, jnp.where(step["rarest"][None] != 0, more, fewer))
    wins = algebra.dot(tallies[1:], rivals_lose[1:], 0)
    return conditioned(step, step.widened(wins), algebra.product(tallies[0]))
