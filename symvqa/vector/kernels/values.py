"""Kernels that give a distribution over values, and that compare two."""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.vector.algebra import LINEAR, Chance, Weight
from symvqa.vector.instructions import Readout
from symvqa.vector.kernels.hops import pooled
from symvqa.vector.kernels.numbers import in_range
from symvqa.vector.kernels.referents import presupposed, referent
from symvqa.vector.kernels.sets import as_bool
from symvqa.vector.step import Condition, Operands
from symvqa.vector.xla import matched, stored, transposed

Conditioned = tuple[Float[Array, "lanes width"], Condition]


def value(step: Operands) -> Conditioned:
    """Adds to `onto` the weight that the referent has each of the mask's values.

    If its description tests for one value, that is `known`, counted from 1, as far as that `step` applies.
    """
    algebra, (weights, scale, condition) = step.algebra, referent(step)
    known, told = (
        step.places(step.build.window) + 1 == step["known"],
        jnp.where(step["known"][:, 0] > 0, weights, 0),
    )
    if step.tables.weights is not None:
        applies = matched(step.weight(step["step"][:, 0]), weights.T)
        passes = (
            applies * step.plain_fact(step["row"][:, 0] + jnp.maximum(step["known"][:, 0] - 1, 0) << 2).yes
        )
        told *= transposed(jnp.where(applies < 1, LINEAR.over(passes, 1 - applies + passes), 1))
    plain = pooled(step, weights - told) + LINEAR.only(known, LINEAR.sum(told, 0)[:, None])
    found = algebra.times(algebra.of_plain(plain), scale[:, None])
    if step.build.general:
        found = algebra.only(step.mask()[..., 0], found)
        found = algebra.plus(step.distribution("onto")[:, : step.build.window], found)
    return found, condition


def equal(step: Operands) -> Chance:
    """That the values `onto` and `against` are the same one of the first `values`."""
    algebra, window = step.algebra, step.build.window
    left, right = (step.distribution(field)[:, :window] for field in ("onto", "against"))
    left, right = (stored(algebra.plain(transposed(side))) for side in (left, right))
    matchable = step.values_below("values")[..., 0].T
    differs = jnp.where(matchable, LINEAR.sum_of_others(right, 0), matched(LINEAR.sum(right, 0), right))
    agrees = Chance(LINEAR.dot(left, LINEAR.only(matchable, right), 0), LINEAR.dot(left, differs, 0))
    return as_bool(agrees.map(algebra.of_plain))


def answer(step: Operands) -> Float[Array, "lanes width"]:
    """By its `reading`: the distribution `onto`, a Bool's no and yes, or the row `x` and any other side."""
    algebra, reading, found = step.algebra, step["reading"], step.distribution("onto")
    truth = equal(step).where(reading == Readout.EQUAL, in_range(step))
    truth = truth.where(step["negated"] == 0, ~truth)
    if step.build.general:
        row = step.register("x")
        truth = truth.where(reading != Readout.BOOL, row.map(lambda side: side[:, :1]))
        found = jnp.where(
            reading < Readout.NUMBER, step.widened(jnp.concatenate(row[: algebra.sides], 1)), found
        )
    of_bool = stored(step.widened(stored(jnp.concatenate(~truth.map(stored), 1))))
    return jnp.where((reading == Readout.BOOL) | (reading >= Readout.EQUAL), of_bool, found)


def put(step: Operands) -> Float[Array, "lanes width"]:
    """Adds to the outcome at `place` of `onto` the weight of a Bool."""
    added = step.algebra.only(step.places(step.build.width) == step["place"], step.membership()[:, :1])
    return step.algebra.plus(step.distribution("onto"), added)


def conditioned(step: Operands, weights: Float[Array, "lanes width"], none: Weight) -> Conditioned:
    total = step.algebra.sum(weights)
    return step.algebra.over(weights, total[:, None]), presupposed(step, step.algebra.log(total), none)


def normalise(step: Operands) -> Conditioned:
    """The distribution `onto`, given that it has an outcome. The Bool is that no option holds."""
    return conditioned(step, step.distribution("onto"), step.membership()[:, 0])
