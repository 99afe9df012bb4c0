"""Kernels that count, and that compare numbers."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from symvqa.executor.algebra import Algebra, Chance, Weight, before
from symvqa.executor.kernels.sets import as_bool, holders, sharing
from symvqa.executor.reductions import largest
from symvqa.executor.step import Step


def convolve(
    algebra: Algebra, start: Float[Array, "numbers *batch"], addends: Sequence[Float[Array, "*batch objects"]]
) -> Float[Array, "numbers *batch"]:
    """The distribution of a number after each object has added `k` to it with weight `addends[k]`."""

    def add_object(numbers: Weight, weights: Sequence[Weight]) -> tuple[Weight, None]:
        total = algebra.times(numbers, weights[0][None])
        for shift, weight in enumerate(weights[1:], 1):
            padding = [(shift, -shift, 0)] + [(0, 0, 0)] * (numbers.ndim - 1)
            shifted = lax.pad(numbers, jnp.float32(algebra.zero), padding)
            total = algebra.plus(total, algebra.times(shifted, weight[None]))
        return total, None

    return lax.scan(add_object, start, [jnp.moveaxis(each, -1, 0) for each in addends])[0]


def counts(algebra: Algebra, members: Chance) -> Float[Array, "numbers *batch"]:
    """The Poisson-binomial distribution of how many members there are."""
    *batch, objects = members.yes.shape
    start = algebra.certain(lax.broadcasted_iota(jnp.int32, (objects + 1, *batch), 0) == 0).yes
    return convolve(algebra, start, [members.no, members.yes])


def tally(step: Step) -> Float[Array, "lanes width"]:
    return step.widened(counts(step.algebra, step.members()).T)


def tally_pair(step: Step) -> Float[Array, "lanes width"]:
    """Each object adds 0, 1 or 2, with weights `x`, `y` and `z`, to the number `onto` or to zero."""
    nothing = step.algebra.certain(step.places(step.build.width) == 0).yes
    start = jnp.where(step["onto"] == 0, nothing, step.distribution("onto"))
    return convolve(step.algebra, start.T, [step.operand(field).yes for field in "xyz"]).T


def tally_same(step: Step) -> Float[Array, "lanes width"]:
    """Counts the members that share the referent's value, given its likeliest value and given any other.

    They all depend on that one value, so counting them as independent would understate the spread.
    """
    algebra, members, (own, shares) = step.algebra, step.members(), sharing(step)
    values = algebra.sum(own)
    top = largest(values)
    cases = jnp.stack([top, ~top])
    weights = algebra.sum(algebra.only(cases, values[None]))
    given = shares.map(
        lambda side: algebra.over(
            algebra.sum(algebra.only(cases[..., None], side[None]), 2), weights[..., None]
        )
    )
    in_each = counts(algebra, algebra.both(given, members.map(lambda side: side[None])))
    return step.widened(algebra.dot(in_each, weights[None], 1).T)


def in_range(step: Step) -> Chance:
    """That the outcome of `onto`, less `size` times the object slots, is from `a` to `b`."""
    algebra, weights = step.algebra, step.distribution("onto")
    outcomes = step.places(step.build.width) - step["size"] * step.build.objects
    inside = (step["a"] <= outcomes) & (outcomes <= step["b"])
    return as_bool(
        Chance(algebra.sum(algebra.only(inside, weights)), algebra.sum(algebra.only(~inside, weights)))
    )


def first(step: Step) -> Chance:
    """The members that are the first to have their value, so that counting them counts distinct values.

    The surest go first, which leaves the least dependence between them.
    """
    algebra, window, members = step.algebra, step.window(), step.members()
    held = holders(step, window)
    # The tilt orders equally sure objects by their values rather than by their slots.
    tilt = 1 + 1e-2 * jnp.sqrt(step.places(step.build.window).astype(jnp.float32) + 2)[..., None]
    order = jnp.argsort(-(algebra.plain(held.yes) ** 2 * tilt).sum(1), -1)[:, None]
    in_order = held.map(lambda side: jnp.moveaxis(jnp.take_along_axis(side, order, -1), -1, 0))
    places = jnp.argsort(order, -1)
    seen = before(algebra.either, algebra.certain(False), in_order).map(
        lambda side: jnp.take_along_axis(jnp.moveaxis(side, 0, -1), places, -1)
    )
    fresh = (~seen).where(step.mask(), algebra.certain(False))
    return algebra.both(members, fresh.map(lambda side: algebra.dot(window.yes, side, 1)))
