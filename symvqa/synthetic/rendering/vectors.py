"""Points, directions and colours as three separate arrays, which XLA vectorises best on a CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Tree = TypeVar("Tree")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Vec:
    """Three components that broadcast together. Arithmetic is by component, with a Vec on the left."""

    x: Any
    y: Any
    z: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y, self.z))

    def map(self, function: Callable[..., Any], *others: Any) -> Vec:
        """Apply a function to each component, and to the same component of each of `others`."""
        triples = [other if isinstance(other, Vec) else (other,) * 3 for other in others]
        return Vec(*map(function, self, *triples))

    def __add__(self, other: Any) -> Vec:
        return self.map(lambda a, b: a + b, other)

    def __sub__(self, other: Any) -> Vec:
        return self.map(lambda a, b: a - b, other)

    def __mul__(self, other: Any) -> Vec:
        return self.map(lambda a, b: a * b, other)

    def dot(self, other: Vec) -> Float[Array, "..."]:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: Vec) -> Vec:
        (a, b, c), (x, y, z) = self, other
        return Vec(b * z - c * y, c * x - a * z, a * y - b * x)

    def unit(self) -> Vec:
        return self * inverse_root(self.dot(self))

    def turned(self, cos: Any, sin: Any) -> Vec:
        """Rotated anticlockwise about the vertical axis."""
        return Vec(self.x * cos - self.y * sin, self.x * sin + self.y * cos, self.z)

    def mix(self, other: Any, share: Any) -> Vec:
        return self.map(lambda a, b: a + (b - a) * share, other)

    def stacked(self) -> Float[Array, "3 ..."]:
        return jnp.stack(jnp.broadcast_arrays(*self))


def settled(compute: Callable[[], Tree], witness: Float[Array, " rays"]) -> Tree:
    """`compute()`, written to memory instead of being fused into whatever uses it.

    On a CPU, a gather stops the loop that it is fused into from being vectorised, and XLA repeats fused
    work for each colour channel. It fuses through optimisation barriers, but not through a branch, so
    this branches on whether `witness`, which is never NaN, is NaN.
    """
    shapes = jax.eval_shape(compute)
    return jax.lax.cond(jnp.isnan(witness[0]), lambda: jax.tree.map(jnp.zeros_like, shapes), compute)


def take(table: Float[Array, "fields rows"], index: Int[Array, " rays"]) -> list[Float[Array, " rays"]]:
    """Each field of a table at the rows `index`, which are in range."""
    return [field.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False) for field in table]


def inverse_root(square: Float[Array, "..."]) -> Float[Array, "..."]:
    """1 / sqrt, finite and differentiable at 0."""
    return jax.lax.rsqrt(square + 1e-9)


def root(square: Float[Array, "..."]) -> Float[Array, "..."]:
    """sqrt, differentiable at 0."""
    return jnp.sqrt(square + 1e-12)


def smoothstep(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """A smooth rise from 0 at x = -1 to 1 at x = 1."""
    x = jnp.clip(x, -1.0, 1.0)
    return 0.5 + x * (0.75 - 0.25 * x * x)
