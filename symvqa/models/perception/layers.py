"""The convolutions that the detector and the describer are made of."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Real

Maps = Float[Array, "batch _rows _columns _channels"]
Frames = Real[Array, "batch height width 3"]
"""With levels from 0 to 255."""


class Layer(nnx.Module):
    """Convolution, batch normalisation and ReLU, with a shortcut if the shape stays the same."""

    def __init__(self, given: int, made: int, *, side: int = 3, stride: int = 1, rngs: nnx.Rngs) -> None:
        self.convolution = nnx.Conv(given, made, (side, side), stride, use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(made, momentum=0.95, rngs=rngs)

    def __call__(self, maps: Maps, training: bool) -> Maps:
        made = jax.nn.relu(self.norm(self.convolution(maps), use_running_average=not training))
        return maps + made if made.shape == maps.shape else made


class Stack(nnx.Module):
    """A layer that halves the resolution, and some that keep it."""

    def __init__(self, given: int, made: int, more: int, *, rngs: nnx.Rngs) -> None:
        self.layers = nnx.List(
            [Layer(given, made, stride=2, rngs=rngs), *(Layer(made, made, rngs=rngs) for _ in range(more))]
        )

    def __call__(self, maps: Maps, training: bool) -> Maps:
        for layer in self.layers:
            maps = layer(maps, training)
        return maps


def patches(images: Frames, side: int) -> Maps:
    """Squares of pixels, from 0 to 255, as centred channels. A CPU convolves three channels poorly."""
    count, height, width, channels = images.shape
    squares = images.reshape(count, height // side, side, width // side, side * channels).swapaxes(2, 3)
    return squares.reshape(count, height // side, width // side, -1).astype(jnp.float32) / 64 - 1.75


def doubled(maps: Maps) -> Maps:
    return maps.repeat(2, 1).repeat(2, 2)


def pooled(images: Frames, side: int) -> Maps:
    """The mean of each square of pixels."""
    # Sums of slices, one axis at a time, are several times quicker on a CPU than one reduction.
    rows = sum((images[:, start::side].astype(jnp.float32) for start in range(side)), jnp.float32(0))
    return sum((rows[:, :, start::side] for start in range(side)), jnp.float32(0)) / side**2
