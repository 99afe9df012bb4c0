"""Whether a frame shows its scene as the training images did: upright, whole, in proportion and in colour."""

from __future__ import annotations

import enum
import math

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.layers import Frames, Stack, patches, pooled
from symvqa.models.saving import Fitted

THUMBNAIL = 4
"""The side, in pixels of the frame, of a thumbnail's pixel."""


class Distortion(enum.IntEnum):
    """The inspector's classes. All but the first can change answers without the network noticing."""

    NONE = 0
    STRETCHED = enum.auto()
    CROPPED = enum.auto()
    SHIFTED = enum.auto()
    DISTANT = enum.auto()
    REFLECTED = enum.auto()
    ROTATED = enum.auto()
    FLIPPED = enum.auto()
    COVERED = enum.auto()
    CHANNELS = enum.auto()
    HUE = enum.auto()
    GRAY = enum.auto()
    TINT = enum.auto()
    LEVELS = enum.auto()


class Inspector(nnx.Module):
    """A small classifier of thumbnails. It learns without labels, from distorted training images.

    Attributes:
        thresholds: the highest `log_odds` of each distortion in a frame that is read.
        least_size: the fewest of an image's pixels, across and down, that a frame may be enlarged from.
    """

    def __init__(self, architecture: PerceptionArchitecture, *, rngs: nnx.Rngs) -> None:
        unit = architecture.channels
        sizes = ((12, unit, 0), (unit, 2 * unit, 1), (2 * unit, 2 * unit, 1))
        self.down = nnx.List([Stack(*size, rngs=rngs) for size in sizes])
        cells = math.prod(math.ceil(side / (16 * THUMBNAIL)) for side in architecture.size)
        self.hidden = nnx.Linear((cells + 1) * 2 * unit, 2 * unit, rngs=rngs)
        self.head = nnx.Linear(2 * unit, len(Distortion), kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.thresholds = Fitted(jnp.zeros(len(Distortion) - 1, jnp.float32))
        self.least_size = Fitted(jnp.zeros(2, jnp.float32))

    def __call__(self, thumbnails: Frames, training: bool = False) -> Float[Array, "batch distortions"]:
        """The logit of each `Distortion`, from levels between 0 and 255."""
        levels = thumbnails.astype(jnp.float32)
        gray = (levels[..., :1] + levels[..., 1:2] + levels[..., 2:]) / 3
        # Light and shade vary more than hue does, and would drown it without a gain.
        maps = patches(gray + 3 * (levels - gray), 2)
        for stack in self.down:
            maps = stack(maps, training)
        features = jnp.concatenate([maps.reshape(len(maps), -1) / 4, maps.mean((1, 2))], -1)
        return self.head(jax.nn.gelu(self.hidden(features)))

    def log_odds(self, frames: Frames) -> Float[Array, "batch harms"]:
        """Of each distortion against none."""
        logits = self(pooled(frames, THUMBNAIL))
        return logits[:, 1:] - logits[:, :1]

    def distortion(self, frames: Frames) -> Float[Array, " batch"]:
        """How far each frame's worst distortion is above its threshold. Above 0, it is not fit to read."""
        return (self.log_odds(frames) - self.thresholds[...][None]).max(-1)
