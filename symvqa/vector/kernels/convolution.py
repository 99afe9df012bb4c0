"""The distribution of a number to which each object in turn adds a little."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from symvqa.vector.algebra import Algebra, Chance, Weight, safe_log
from symvqa.vector.xla import matched, stored

Numbers = Float[Array, "numbers *batch"]
Addends = Sequence[Float[Array, "objects ..."]]
Wide = tuple[Float[Array, "..."], Int[Array, "..."]]
"""A mantissa and a power of two. It has the range of a logarithm, and a sum of them needs no `exp`."""

_LOG_2, _LEAST_POWER = float(np.log(2)), -(2**21)

_DRIFTLESS = 32
"""The most objects over which mantissas stay in range by themselves."""


def zero(algebra: Algebra, numbers: int, batch: Sequence[int]) -> Numbers:
    return algebra.certain(lax.broadcasted_iota(jnp.int32, (numbers, *batch), 0) == 0).yes


def counts(algebra: Algebra, members: Chance) -> Numbers:
    """The Poisson-binomial distribution of how many members there are along the last axis."""
    *batch, objects = members.yes.shape
    addends = [jnp.moveaxis(side, -1, 0) for side in (members.no, members.yes)]
    return convolve(algebra, zero(algebra, objects + 1, batch), addends)


def convolve(algebra: Algebra, start: Numbers, addends: Addends) -> Numbers:
    """After each object has added `k` with weight `addends[k]`."""
    if algebra.sides == 2:
        wide = [_widened(addend) for addend in addends]
        add = jax.checkpoint(partial(_add_wide, len(addends[0]) > _DRIFTLESS), prevent_cse=False)
        mantissa, power = lax.scan(add, _widened(start), wide)[0]
        return safe_log(mantissa) + power.astype(jnp.float32) * _LOG_2

    def add_object(numbers: Numbers, weights: Sequence[Weight]) -> tuple[Numbers, None]:
        terms = zip(_shifts(numbers, len(weights), 0), weights, strict=True)
        return algebra.plus(*(algebra.times(shifted, weight[None]) for shifted, weight in terms)), None

    return lax.scan(add_object, start, addends)[0]


def _add_wide(drifts: bool, numbers: Wide, weights: Sequence[Wide]) -> tuple[Wide, None]:
    mantissas, powers = _shifts(numbers[0], len(weights), 0), _shifts(numbers[1], len(weights), _LEAST_POWER)
    powers = [shifted + power[None] for shifted, (_, power) in zip(powers, weights, strict=True)]
    highest = stored(reduce(jnp.maximum, powers))
    terms = (
        shifted * matched(stored(mantissa)[None], shifted) * stored(_two_to(power - highest))
        for shifted, (mantissa, _), power in zip(mantissas, weights, powers, strict=True)
    )
    total, highest = reduce(jnp.add, terms), jnp.maximum(highest, _LEAST_POWER)
    if not drifts:
        return (total, highest), None
    drift = jnp.frexp(lax.stop_gradient(total))[1]
    return (total * _two_to(-drift), highest + drift), None


def _widened(logarithms: Weight) -> Wide:
    power = jnp.round(jnp.maximum(lax.stop_gradient(logarithms) / _LOG_2, _LEAST_POWER))
    return jnp.exp(stored(logarithms) - power * _LOG_2), power.astype(jnp.int32)


def _two_to(powers: Int[Array, "..."]) -> Float[Array, "..."]:
    return lax.bitcast_convert_type(jnp.where(powers > -100, powers + 127 << 23, 0), jnp.float32)


def _shifts(numbers: Array, count: int, padding: int) -> list[Array]:
    """The numbers moved up by 0, by 1 and so on."""
    edges = [(count - 1, 0, 0)] + [(0, 0, 0)] * (numbers.ndim - 1)
    padded = stored(lax.pad(numbers, jnp.array(padding, numbers.dtype), edges))
    return [padded[count - 1 - by :][: len(numbers)] for by in range(count)]
