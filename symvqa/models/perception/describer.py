"""What each candidate is like: a feature vector from a close look at it, and at the others."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Real

from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.detector import Candidates
from symvqa.models.perception.layers import Frames, Layer, Stack, patches

PAIR_FEATURES = 64
SWATCHES = 8
"""How many there are along each side of a patch."""

MARGIN = 1.25
"""How much farther a patch reaches than its candidate's box."""

_GEOMETRY = 8


class ObjectFeatures(NamedTuple):
    """Attributes:
    existence: the logit that a candidate is an object, and no other candidate's double.
    positions: with the mean and spread of the training data taken out.
    pairs: at `[i, j]`, features of j as seen from i.
    swatches: the mean colour of each part of the candidate's patch.
    maps: of all the patches: squares of 4 pixels, then features at a 4th, an 8th and a 16th of the size.
    """

    existence: Float[Array, "batch objects"]
    positions: Float[Array, "batch objects 3"]
    features: Float[Array, "batch objects features"]
    pairs: Float[Array, "batch objects objects pair_features"]
    swatches: Float[Array, "batch objects swatches 3"] | None = None
    maps: tuple[Array, ...] = ()


class Describer(nnx.Module):
    """Resamples a patch round each candidate at full resolution, then lets the candidates compare notes."""

    def __init__(self, architecture: PerceptionArchitecture, *, rngs: nnx.Rngs) -> None:
        self.architecture, unit, size = architecture, architecture.channels, architecture.features
        self.stem = Layer(12, unit, rngs=rngs)
        sizes = ((1, 2, 1), (2, 4, 1), (4, 4, 0))
        self.down = nnx.List([Stack(a * unit, b * unit, more, rngs=rngs) for a, b, more in sizes])
        self.look = nnx.Linear((architecture.crop // 16) ** 2 * 4 * unit, size, rngs=rngs)
        self.place = nnx.Linear(6 * unit + _GEOMETRY, size, rngs=rngs)
        self.rounds = nnx.List([_Round(size, rngs=rngs) for _ in range(2)])
        self.norm = nnx.LayerNorm(size, rngs=rngs)
        self.head = nnx.Linear(size + _GEOMETRY, 4, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.ends = nnx.Linear(size + _GEOMETRY, 2 * (PAIR_FEATURES - 5), rngs=rngs)

    def __call__(
        self,
        images: Frames,
        candidates: Candidates,
        summary: Float[Array, "batch channels"],
        training: bool = False,
    ) -> ObjectFeatures:
        shape, usual = candidates.heat.shape, self.architecture.object_size
        centres, boxes = lax.stop_gradient((candidates.centres, candidates.boxes))
        corners = boxes - jnp.tile(centres, 2)
        reach = crop_reach(centres, boxes, usual)
        crops = jax.vmap(resample, (0, 0, 0, None))(images, centres, reach, self.architecture.crop)
        maps = self.stem(patches(lax.collapse(crops, 0, 2), 2), training)
        levels = [patches(lax.collapse(crops, 0, 2), 4)]
        for stack in self.down:
            maps = stack(maps, training)
            levels.append(maps)

        places = (
            4 * (centres - np.array([[self.architecture.size]], np.float32) / 2) / self.architecture.height
        )
        sizes = jnp.stack([jnp.log(reach / usual), candidates.heat / 4], -1)
        geometry = jnp.concatenate([places, corners / usual, sizes], -1)
        whole = jnp.broadcast_to(summary[:, None], (*shape, summary.shape[-1]))
        # The geometry is a few numbers among hundreds, and would drown without a gain.
        state = self.look(maps.reshape(*shape, -1)) + self.place(
            jnp.concatenate([candidates.context, whole, 4 * geometry], -1)
        )
        for layer in self.rounds:
            state = layer(state)
        features = self.norm(state)

        located = jnp.concatenate([features, geometry], -1)
        existence, positions = jnp.split(self.head(located), [1], -1)
        near, far = jnp.split(self.ends(located), 2, -1)
        points = 8 * jnp.concatenate([lax.stop_gradient(positions), places], -1)
        pairs = [jax.nn.relu(near[:, :, None] + far[:, None]), points[:, None] - points[:, :, None]]
        side = self.architecture.crop // SWATCHES
        swatches = (
            crops.reshape(*shape, SWATCHES, side, SWATCHES, side, 3).mean((3, 5)).reshape(*shape, -1, 3)
        )
        existence = existence[..., 0] + candidates.heat
        return ObjectFeatures(
            existence, positions, features, jnp.concatenate(pairs, -1), swatches, tuple(levels)
        )


class _Round(nnx.Module):
    """A transformer block over an image's candidates."""

    def __init__(self, size: int, *, rngs: nnx.Rngs) -> None:
        self.before, self.between = nnx.LayerNorm(size, rngs=rngs), nnx.LayerNorm(size, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(4, size, size // 2, decode=False, keep_rngs=False, rngs=rngs)
        self.widen, self.narrow = nnx.Linear(size, 2 * size, rngs=rngs), nnx.Linear(2 * size, size, rngs=rngs)

    def __call__(self, state: Float[Array, "batch objects size"]) -> Float[Array, "batch objects size"]:
        state += self.attention(self.before(state))
        return state + self.narrow(jax.nn.gelu(self.widen(self.between(state))))


def crop_reach(
    centres: Float[Array, "batch objects 2"], boxes: Float[Array, "batch objects 4"], usual: float
) -> Float[Array, "batch objects"]:
    """Half the side of each candidate's patch, in pixels of the frame."""
    return jnp.clip(MARGIN * jnp.abs(boxes - jnp.tile(centres, 2)).max(-1), usual / 4, 4 * usual)


def crop_ticks(side: int) -> Float[np.ndarray, " side"]:
    """The middles of so many equal steps from -1 to 1."""
    return (np.arange(side, dtype=np.float32) + 0.5) * (2 / side) - 1


def resample(
    image: Real[Array, "height width 3"],
    centres: Float[Array, "objects 2"],
    reach: Float[Array, " objects"],
    side: int,
) -> Float[Array, "objects side side 3"]:
    """Bilinear squares that extend `reach` pixels from each centre. The image's edge is repeated."""
    height, width, _ = image.shape
    ticks = reach[:, None] * crop_ticks(side)[None]

    def locate(middle: Array, length: int) -> tuple[Array, Array]:
        place = jnp.clip(middle[:, None] + ticks - 0.5, 0, length - 1.001)
        return place.astype(jnp.int32), place - jnp.floor(place)

    (columns, across), (rows, down) = locate(centres[:, 0], width), locate(centres[:, 1], height)
    index, flat = rows[:, :, None] * width + columns[:, None], image.reshape(-1, 3)
    a, b, c, d = (
        flat.at[index + step].get(mode="clip").astype(jnp.float32) for step in (0, 1, width, width + 1)
    )
    upper, lower = a + (b - a) * across[:, None, :, None], c + (d - c) * across[:, None, :, None]
    return upper + (lower - upper) * down[:, :, None, None]
