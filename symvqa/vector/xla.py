"""Every workaround for how XLA compiles for a CPU. None changes what is computed.

XLA hands a plain sum to a library, which needs its operand in memory first. For a short axis that is several
times slower than a loop that is fused with the gathers and products that feed it. Autodiff writes such sums
wherever an array was broadcast, so the sum and the broadcast here are primitives, each the other's transpose.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Num

_TOTAL, _SPREAD, _STORED = Primitive("total"), Primitive("spread"), Primitive("stored")


def total(values: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    axis %= values.ndim
    return _TOTAL.bind(values, axis=axis, size=values.shape[axis])


def matched(values: Float[Array, "..."], other: ArrayLike) -> Float[Array, "..."]:
    """The values, broadcast to meet another array, with a gradient that sums by `total`."""
    shape = np.broadcast_shapes(np.shape(values), np.shape(other))
    if not isinstance(values, jax.core.Tracer) or shape == values.shape:
        return values
    padded = (1,) * (len(shape) - values.ndim) + values.shape
    values = values.reshape([size for size, wanted in zip(padded, shape, strict=True) if size == wanted])
    for axis, size in enumerate(shape):
        if padded[axis] != size:
            values = _SPREAD.bind(values, axis=axis, size=size)
    return values


def _sum(values: Array, *, axis: int, size: int) -> Array:
    return lax.reduce(values, np.zeros((), values.dtype), lambda a, b: a - (-b), [axis])


def _broadcast(values: Array, *, axis: int, size: int) -> Array:
    shape = (*values.shape[:axis], size, *values.shape[axis:])
    return lax.broadcast_in_dim(values, shape, [kept for kept in range(len(shape)) if kept != axis])


def _define(primitive: Primitive, function: Any, transpose: Primitive) -> None:
    def shaped(values: Any, *, axis: int, size: int) -> Any:
        shape = list(values.shape)
        shape[axis : axis + (primitive is _TOTAL)] = [size] * (primitive is _SPREAD)
        return jax.core.ShapedArray(shape, values.dtype)

    def batched(arguments: Any, axes: Any, *, axis: int, size: int) -> Any:
        return primitive.bind(jnp.moveaxis(arguments[0], axes[0], 0), axis=axis + 1, size=size), 0

    primitive.def_impl(function)
    primitive.def_abstract_eval(shaped)
    ad.deflinear2(primitive, lambda given, _, **where: [transpose.bind(given, **where)])
    batching.primitive_batchers[primitive] = batched
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))


_define(_TOTAL, _sum, _SPREAD)
_define(_SPREAD, _broadcast, _TOTAL)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def product(values: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """Of probabilities. JAX's own derivative, by halves, is much longer code."""
    return values.prod(axis)


@product.defjvp
def _product_tangent(axis: int, values: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # With this floor, a factor of zero can be divided out again, and the error is far below float32's.
    floored = jnp.where(values[0] > 1e-18, values[0], 1e-18)
    others = jnp.expand_dims(product(floored, axis), axis) / floored
    return product(*values, axis), total(others * tangents[0], axis)


def stored(values: Num[Array, "*shape"]) -> Num[Array, "*shape"]:
    """The same array. On a CPU it is written to memory here, as is its gradient, in the order of its axes.

    Otherwise XLA fuses exponentials into the transposes and broadcasts that follow them, which computes them
    one at a time and several times over. It removes an `optimization_barrier` before it fuses.
    """
    return _STORED.bind(values)


def _opaque(values: Array) -> Array:
    return set_xla_metadata(jax.jit(lambda same: same + 0)(values), inlineable="false")


_STORED.def_impl(lambda values: values)
_STORED.def_abstract_eval(lambda values: values)
ad.deflinear2(_STORED, lambda given, _: [stored(given)])
batching.defvectorized(_STORED)
mlir.register_lowering(_STORED, lambda _, values: [values])
mlir.register_lowering(_STORED, mlir.lower_fun(_opaque, multiple_results=False), platform="cpu")


def transposed(values: Float[Array, "rows columns"]) -> Float[Array, "columns rows"]:
    return stored(stored(values).T)


def greatest(values: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """A maximum that keeps its axis and has no gradient, and that fuses as `total` does."""
    found = lax.reduce(
        lax.stop_gradient(values),
        -np.float32(np.inf),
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


@jax.custom_jvp
def written(bank: Float[Array, "rows columns"], rows: Float[Array, "some leading"], start: Array) -> Array:
    """With rows in place of some that are constants. Its gradient does not clear those, to save a copy."""
    return lax.dynamic_update_slice(bank, rows, (start, jnp.int32(0)), allow_negative_indices=False)


@written.defjvp
def _written_tangent(values: Any, tangents: Any) -> tuple[Array, Array]:
    axes = lax.ScatterDimensionNumbers((0, 1), (), (0,))
    return written(*values), lax.scatter_add(
        tangents[0], values[2][None], tangents[1], axes, mode="promise_in_bounds"
    )
