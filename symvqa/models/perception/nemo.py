"""NeMo (Wang et al., 2021): pose and occlusion by rendering a cuboid of features and comparing."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from symvqa.models.concepts import unit
from symvqa.models.perception.azimuths import AZIMUTHS, ELEVATION, Azimuths
from symvqa.models.perception.describer import MARGIN, crop_ticks

_HALF_SIDES = np.array([1.0, 0.45, 0.42], np.float32)  # Ahead, to the left and up.
_VERTICES = (6, 3, 2)
_FEATURES, _CLUTTER = 16, 4
_CONCENTRATION = 10.0
_BLUR = 0.13  # Of a vertex, in half-sides of the crop.


def _mesh() -> tuple[np.ndarray, np.ndarray]:
    """A grid of vertices on each face but the bottom, with normals as long as their shares of its area."""
    points, normals = [], []
    for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1), (2, 1)):
        ticks = [[sign] if other == axis else crop_ticks(count) for other, count in enumerate(_VERTICES)]
        face = np.stack(np.meshgrid(*ticks), -1).reshape(-1, 3) * _HALF_SIDES
        area = 4 * _HALF_SIDES.prod() / _HALF_SIDES[axis] / len(face)
        points.append(face)
        normals.append(np.tile(sign * area * np.eye(3)[axis], (len(face), 1)))
    return np.concatenate(points, dtype=np.float32), np.concatenate(normals, dtype=np.float32)


_POINTS, _NORMALS = _mesh()


def render_cuboid(
    azimuth: Float[Array, ""], side: int
) -> tuple[Float[Array, "cells vertices"], Float[Array, " cells"]]:
    """Each vertex's share of each cell of a crop, and how much of the cell the cuboid covers.

    The projection is orthographic, and fills the crop as an object's box does. Each vertex is a Gaussian
    spot, as heavy as the area that it turns to the camera, so the picture is differentiable in the azimuth.
    """
    sin, cos = jnp.sin(jnp.radians(azimuth)), jnp.cos(jnp.radians(azimuth))
    right, away, up = jnp.array([[sin, -cos, 0], [cos, sin, 0], [0, 0, 1]], jnp.float32)
    rise, level = jnp.sin(ELEVATION), jnp.cos(ELEVATION)
    axes = jnp.stack([right, -away * rise - up * level])
    scale = 1 / (MARGIN * (jnp.abs(axes) @ _HALF_SIDES).max())
    areas = jax.nn.relu(_NORMALS @ (up * rise - away * level)) * scale**2
    offsets = crop_ticks(side)[None, :, None] - (scale * axes @ _POINTS.T)[:, None]
    across, down = jnp.exp(-jnp.minimum((offsets / _BLUR) ** 2 / 2, 20))
    spots = (down[:, None] * across[None]).reshape(side**2, -1) * areas[None] / (2 * np.pi * _BLUR**2)
    total = spots.sum(1)
    return spots / total[:, None], jnp.minimum(total, 1)


class Comparison(NamedTuple):
    """Attributes:
    azimuths: the logit of each azimuth, as the crop shows it.
    occluders: the logit of having no occluder, and then of each object's being that.
    matches: for each cell, the log-likelihood of clutter, and then of each vertex.
    covered: at `[i, j]`, how much of each cell of i's crop j's cuboid covers.
    """

    azimuths: Azimuths
    occluders: Float[Array, "batch objects choices"]
    matches: Float[Array, "batch objects cells sources"]
    covered: Float[Array, "batch objects objects cells"]


class NeuralCuboids(nnx.Module):
    """For each shape, a cuboid with a unit feature vector at each vertex. Clutter has a few of its own."""

    def __init__(self, shapes: int, channels: int, side: int, *, rngs: nnx.Rngs) -> None:
        self.side = side
        self.embed = nnx.Linear(channels, _FEATURES, rngs=rngs)
        self.vertices = nnx.Param(jax.random.normal(rngs.params(), (shapes, len(_POINTS), _FEATURES)) / 4)
        self.clutter = nnx.Param(jax.random.normal(rngs.params(), (_CLUTTER, _FEATURES)) / 4)
        # Neighbouring cells are far from independent, so their log-likelihoods are summed with a weight.
        self.log_weight = nnx.Param(jnp.float32(-2))
        self.calibration = nnx.Linear(5, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def views(self) -> tuple[Float[Array, "azimuths cells vertices"], Float[Array, "azimuths cells"]]:
        with jax.ensure_compile_time_eval():
            return jax.vmap(lambda azimuth: render_cuboid(azimuth, self.side))(jnp.asarray(AZIMUTHS))

    def __call__(
        self,
        maps: Float[Array, "batch objects cells channels"],
        shapes: Float[Array, "batch objects shapes"],
        centres: Float[Array, "batch objects 2"],
        reach: Float[Array, "batch objects"],
    ) -> Comparison:
        """Compares each crop with every view of the cuboid of its likely shape."""
        features, (shares, silhouettes) = _CONCENTRATION * unit(self.embed(maps)), self.views()
        vertices = unit(jnp.einsum("bos,svf->bovf", shapes, self.vertices[...]))
        fits = jnp.einsum("bocf,bovf->bocv", features, vertices)
        clutter = jax.nn.logsumexp(features @ unit(self.clutter[...]).T, -1, keepdims=True)
        # Against clutter everywhere. A cell that clutter explains better costs nothing, however hidden.
        odds = jnp.einsum("bocv,acv->boac", fits - clutter, shares)
        azimuths = (jax.nn.softplus(odds) * silhouettes[None, None]).sum(-1) * jnp.exp(self.log_weight[...])

        chances = lax.stop_gradient(jax.nn.softmax(azimuths))
        outline = chances @ silhouettes
        hidden = jnp.einsum("boa,ac,boac->boc", chances, silhouettes, jax.nn.sigmoid(-odds))
        covered = self._in_each_crop(outline, centres, reach)
        theirs = self._in_each_crop(outline - hidden, centres, reach)
        overlaps = [(outline, covered), (hidden, covered), (outline, theirs), (hidden, theirs)]
        cues = [jnp.log(1e-4 + (ours[:, :, None] * other).mean(-1)) / 2 + 3 for ours, other in overlaps]
        # What is lower in the picture is nearer.
        nearer = 2 * jnp.tanh(4 * (centres[:, None, :, 1] - centres[:, :, None, 1]) / reach[..., None])
        occluders = 2 * self.calibration(jnp.stack([*cues, nearer], -1))[..., 0] - 4
        occluders = jnp.pad(occluders, ((0, 0), (0, 0), (1, 0)))
        return Comparison(azimuths, occluders, jnp.concatenate([clutter, fits], -1), covered)

    def _in_each_crop(
        self, maps: Float[Array, "batch objects cells"], centres: Array, reach: Array
    ) -> Float[Array, "batch objects objects cells"]:
        """At `[i, j]`, j's map resampled at the cells of i's crop."""
        places = centres[..., None] + reach[..., None, None] * crop_ticks(self.side)[None, None, None]
        gaps = places[:, :, None, :, :, None] - places[:, None, :, :, None]
        weights = jax.nn.relu(1 - jnp.abs(gaps) * self.side / (2 * reach[:, None, :, None, None, None]))
        grids = maps.reshape(*maps.shape[:2], self.side, self.side)
        moved = jnp.einsum("bijyr,bjrc,bijxc->bijyx", weights[:, :, :, 1], grids, weights[:, :, :, 0])
        return lax.collapse(moved, 3)
