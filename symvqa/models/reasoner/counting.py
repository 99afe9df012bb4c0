"""Three ways from a set's memberships to its size, for boxes that may show one object several times."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.scenes.geometry import areas, overlaps

Members = Float[Array, "sets objects"]
Boxes = Float[Array, "sets objects 4"]

_PIECES = 16


class SumCount(nnx.Module):
    """The sum of a set's memberships.

    Like the other counts, it maps `members` (sets, objects) and `boxes` (sets, objects, 4) to a number for
    each set.

    Args:
        objects: unused, so that all the counts are built alike.
        rngs: likewise.
    """

    def __init__(self, objects: int, *, rngs: nnx.Rngs) -> None:
        pass

    def __call__(self, members: Members, boxes: Boxes) -> Float[Array, " sets"]:
        return members.sum(-1)


class LayerCount(nnx.Module):
    """The sum, corrected by a perceptron over the sorted memberships. Its sets need not be faithful.

    Args:
        objects: the number of slots in every set.
        rngs: for the initial weights.
    """

    def __init__(self, objects: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = nnx.Linear(objects, 32, rngs=rngs)
        self.out = nnx.Linear(32, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, members: Members, boxes: Boxes) -> Float[Array, " sets"]:
        return members.sum(-1) + self.out(jax.nn.relu(self.hidden(jnp.sort(members, -1))))[:, 0]


class GraphCount(nnx.Module):
    """Zhang et al.'s (2018) count: n distinct objects make a graph of n * n edges, once doubles are merged.

    Edges between overlapping boxes are dropped, and boxes with the same neighbours share one object's weight.
    It is built and called as `SumCount` is, and ignores `objects` and `rngs`.

    >>> boxes = jnp.array([[[0.0, 0, 1, 1], [0, 0, 1, 1], [2, 0, 3, 1]]])
    >>> round(float(GraphCount(3, rngs=nnx.Rngs(0))(jnp.ones((1, 3)), boxes)[0]), 2)
    2.0
    """

    def __init__(self, objects: int, *, rngs: nnx.Rngs) -> None:
        self.slopes = nnx.Param(jnp.zeros(5 * _PIECES, jnp.float32))

    def __call__(self, members: Members, boxes: Boxes) -> Float[Array, " sets"]:
        edges = members[:, :, None] * members[:, None]
        shared, sizes = jnp.maximum(overlaps(boxes), 0).prod(-1), areas(boxes)
        overlap = shared / jnp.maximum(sizes[:, :, None] + sizes[:, None] - shared, 1e-9)
        apart = (1 - overlap) * ~np.eye(members.shape[1], dtype=bool)[None] * jnp.float32(1)
        between = self._curve(0, edges) * self._curve(1, apart)

        def alike(rows: tuple[Array, Array]) -> Array:
            attention, neighbours = rows
            same_edges = self._curve(2, 1 - jnp.abs(neighbours[:, None] - neighbours[None])).prod(-1)
            return (self._curve(2, 1 - jnp.abs(attention[:, None] - attention[None])) * same_edges).sum(-1)

        # Comparing neighbours takes the cube of the objects, so few sets are held at once.
        given = members, self._curve(3, edges) * self._curve(4, apart)
        together = max(1, min(len(members), 2**20 // members.shape[1] ** 3))
        shares = 1 / jax.lax.map(jax.checkpoint(alike), given, batch_size=together)
        loops = shares * self._curve(0, members**2)
        return jnp.sqrt((between * shares[:, :, None] * shares[:, None]).sum((1, 2)) + loops.sum(1) + 1e-6)

    def _curve(self, number: int, values: Float[Array, "..."]) -> Float[Array, "..."]:
        """A learned, rising, piecewise linear map of 0 to 1 onto itself. It starts as the identity."""
        rises = jax.nn.softmax(8 * self.slopes[...].reshape(-1, _PIECES)[number])
        return jnp.interp(
            values, jnp.linspace(0, 1, _PIECES + 1), jnp.cumulative_sum(rises, include_initial=True)
        )


COUNTS = {"sum": SumCount, "layer": LayerCount, "graph": GraphCount}
