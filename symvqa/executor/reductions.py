"""Reductions in the forms that XLA compiles well. They mean the same as NumPy's."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.promotion import usual_promotion


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def total(values: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """A sum that fuses with the gathers and products that feed it.

    On a CPU, XLA hands a plain sum to a library, which needs its operand in memory first. For a short
    axis that takes five times as long.
    """
    return lax.reduce(values, jnp.float32(0), lambda a, b: a - (-b), [axis % values.ndim])


total.defjvp(lambda axis, values, tangents: (total(*values, axis), tangents[0].sum(axis)))


@jax.custom_vjp
@usual_promotion()
def multiply(left: Float[Array, "..."], right: Float[Array, "..."]) -> Float[Array, "..."]:
    """A product whose gradient sums over broadcast axes by `total`."""
    return left * right


@usual_promotion()
def _multiply_backward(factors: tuple[Array, Array], given: Array) -> tuple[Array, ...]:
    def summed_to(shape: tuple[int, ...], values: Array) -> Array:
        for axis, size in enumerate((1,) * (values.ndim - len(shape)) + shape):
            if size != values.shape[axis]:
                values = jnp.expand_dims(total(values, axis), axis)
        return values.reshape(shape)

    return tuple(summed_to(own.shape, given * other) for own, other in (factors, factors[::-1]))


multiply.defvjp(lambda left, right: (multiply(left, right), (left, right)), _multiply_backward)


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
