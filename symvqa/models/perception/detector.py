"""Where objects are: a map of centres, and its highest peaks."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.layers import Frames, Layer, Stack, doubled, patches

CELL = 8
"""The side, in pixels, of a cell of the detector's maps."""

_SLOPE = 20.0


class Candidates(NamedTuple):
    """Places where an object may have its centre, in pixels of the frame.

    Attributes:
        heat: a logit that ranks them. It is not a probability.
        context: what the detector sees there.
    """

    heat: Float[Array, "batch places"]
    centres: Float[Array, "batch places 2"]
    boxes: Float[Array, "batch places 4"]
    context: Float[Array, "batch places channels"]


class DetectorOutput(NamedTuple):
    """Attributes:
    cells: a candidate for each cell, row by row.
    peaks: the best candidate of each neighbourhood, hottest first.
    summary: features of the whole image.
    foreign: the logit that the image is not of the domain.
    """

    cells: Candidates
    peaks: Candidates
    summary: Float[Array, "batch channels"]
    foreign: Float[Array, " batch"]


class Detector(nnx.Module):
    """A small U-shaped network that marks centres, so that it needs neither masks nor boxes to learn."""

    def __init__(self, architecture: PerceptionArchitecture, *, rngs: nnx.Rngs) -> None:
        self.architecture, unit = architecture, architecture.channels
        self.stem = Layer(48, unit, side=1, rngs=rngs)
        sizes = ((1, 2, 1), (2, 3, 1), (3, 4, 2))
        self.down = nnx.List([Stack(a * unit, b * unit, more, rngs=rngs) for a, b, more in sizes])
        self.whole = nnx.Linear(8 * unit, 4 * unit, rngs=rngs)
        self.across = nnx.List([nnx.Linear((size + 1) * unit, size * unit, rngs=rngs) for size in (3, 2)])
        self.up = nnx.List([Layer(size * unit, size * unit, rngs=rngs) for size in (3, 2)])
        self.head = nnx.Linear(2 * unit, 7, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.foreign = nnx.Linear(4 * unit, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, images: Frames, training: bool = False) -> DetectorOutput:
        maps, levels = self.stem(patches(images, 4), training), []
        for stack in self.down:
            maps = stack(maps, training)
            levels.append(maps)
        summary = jax.nn.relu(self.whole(jnp.concatenate([maps.mean((1, 2)), maps.max((1, 2)) / 4], -1)))
        for across, layer, level in zip(self.across, self.up, levels[-2::-1], strict=True):
            maps = layer(level + doubled(across(maps)), training)

        count, rows, columns, channels = maps.shape
        context = maps.reshape(count, -1, channels)
        heat, offsets, reach = jnp.split(self.head(context), [1, 3], -1)
        centres = cell_centres(self.architecture)[None] + CELL * offsets
        corners = (np.array([[[-1, -1, 1, 1]]], np.float32) + reach / 2) * (self.architecture.object_size / 2)
        cells = Candidates(
            heat[..., 0] - 4, centres, jnp.tile(lax.stop_gradient(centres), 2) + corners, context
        )

        grid = lax.stop_gradient(cells.heat).reshape(count, rows, columns)
        around = lax.reduce_window(grid, -jnp.inf, lax.max, (1, 3, 3), (1, 1, 1), "SAME")
        # A small frame may have fewer peaks than slots. The slopes that fill them must not pass for objects.
        ranked = cells._replace(heat=jnp.where((grid < around).reshape(count, -1), -_SLOPE, 0) + cells.heat)
        best = lax.top_k(lax.stop_gradient(ranked.heat), self.architecture.slots)[1]
        peaks = jax.tree.map(lambda array: array[jnp.arange(count)[:, None], best], ranked)
        return DetectorOutput(cells, peaks, summary, self.foreign(summary)[:, 0] - 3)


def cell_centres(architecture: PerceptionArchitecture) -> Float[np.ndarray, "cells 2"]:
    rows, columns = np.mgrid[: architecture.height // CELL, : architecture.width // CELL].reshape(2, -1)
    return ((np.column_stack([columns, rows]) + 0.5) * CELL).astype(np.float32)
