"""Kernels that count, and that compare numbers."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from symvqa.vector.algebra import Algebra, Chance, Weight
from symvqa.vector.kernels.sets import as_bool, sharing
from symvqa.vector.reductions import largest
from symvqa.vector.step import Step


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


def number_onto(step: Step) -> Float[Array, "lanes width"]:
    """The number that a step adds to, which is zero if `onto` names none."""
    zero = step.algebra.certain(step.places(step.build.width) == 0).yes
    return jnp.where(step["onto"] == 0, zero, step.distribution("onto"))


def tally_pair(step: Step) -> Float[Array, "lanes width"]:
    """Each object adds 0, 1 or 2, with weights `x`, `y` and `z`, to the number `onto`."""
    return convolve(step.algebra, number_onto(step).T, [step.operand(field).yes for field in "xyz"]).T


def tally_same(step: Step) -> Float[Array, "lanes width"]:
    """Counts the members that share the referent's value, given its likeliest value and given any other.

    They all depend on that one value, so counting them as independent would understate the spread.
    `onto` is that the step applies.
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
    if step.build.weighted:
        given = algebra.either(~step.register("onto").map(lambda side: side[None]), given)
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
