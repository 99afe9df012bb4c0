"""Reductions in the forms that XLA compiles well. They mean the same as NumPy's."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def total(values: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """A sum that fuses with the gathers and products that feed it.

    On a CPU, XLA hands a plain sum to a library, which needs its operand in memory first. For a short
    axis that takes five times as long.
    """
    return lax.reduce(values, jnp.float32(0), lambda a, b: a - (-b), [axis % values.ndim])


total.defjvp(lambda axis, values, tangents: (total(*values, axis), tangents[0].sum(axis)))


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def spread(values: Float[Array, "..."], shape: tuple[int, ...]) -> Float[Array, "..."]:
    """`broadcast_to`, with a gradient that sums by `total`."""
    return jnp.broadcast_to(values, shape)


def _spread_backward(shape: tuple[int, ...], original: Array, given: Array) -> tuple[Array]:
    for axis, size in enumerate((1,) * (len(shape) - original.ndim) + original.shape):
        if size != shape[axis]:
            given = jnp.expand_dims(total(given, axis), axis)
    return (given.reshape(original.shape),)


spread.defvjp(lambda values, shape: (jnp.broadcast_to(values, shape), values), _spread_backward)


def matched(values: Float[Array, "..."], other: ArrayLike) -> Float[Array, "..."]:
    """The values, `spread` to meet another array."""
    shape = jnp.broadcast_shapes(jnp.shape(values), jnp.shape(other))
    return values if shape == jnp.shape(values) else spread(values, shape)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def conjunction(yes: Float[Array, "..."], no: Float[Array, "..."], axis: int) -> tuple[Array, Array]:
    """The product of `yes`, and one less that product, made from `no` so that it is precise when small."""
    return yes.prod(axis), lax.reduce(no, jnp.float32(0), lambda a, b: a + b - a * b, [axis % no.ndim])


@conjunction.defjvp
def _conjunction_tangent(axis: int, values: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    # With this floor, a factor of zero can be divided out again, and the error is far below float32's.
    floored = jnp.maximum(values[0], 1e-18)
    others = floored.prod(axis, keepdims=True) / floored
    return conjunction(*values, axis), tuple((others * each).sum(axis) for each in tangents)


def greatest(values: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """A maximum that keeps its axis and has no gradient, and that fuses as `total` does."""
    found = lax.reduce(
        lax.stop_gradient(values),
        -jnp.float32(jnp.inf),
        lambda a, b: lax.select(a > b, a, b),
        [axis % values.ndim],
    )
    return jnp.expand_dims(found, axis)


def first_largest(values: Float[Array, "..."], axis: int = -1) -> Int[Array, "..."]:
    """`argmax`, as two plain reductions, which are several times quicker than its one over pairs."""
    places = lax.broadcasted_iota(jnp.int32, values.shape, axis % values.ndim)
    return jnp.where(values == greatest(values, axis), places, values.shape[axis] - 1).min(axis)


def largest(values: Float[Array, "..."], axis: int = -1) -> Bool[Array, "..."]:
    """True at one place of an axis: the first that holds its largest value."""
    places = lax.broadcasted_iota(jnp.int32, values.shape, axis % values.ndim)
    return places == jnp.expand_dims(first_largest(values, axis), axis)
