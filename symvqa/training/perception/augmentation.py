"""Random changes to a batch, made on the device: framing, light, blur and noise."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from symvqa.training.perception.config import Augmentation
from symvqa.training.perception.data import Batch
from symvqa.training.perception.foreign import foreign_image

Image = Float[Array, "height width 3"]

_BLUR, _NOISE = (0.5, 22.0), (0.02, 1.5)
"""Standard deviations, in pixels of a frame 480 wide and in shares of white."""


class _Dice:
    """Random numbers from one draw, since each draw of JAX's is much code to compile."""

    def __init__(self, key: Array) -> None:
        self._numbers, self._used = jax.random.uniform(key, (48,), jnp.float32), 0

    def between(self, low: float, high: float, count: int = 0) -> Array:
        start, self._used = self._used, self._used + max(count, 1)
        return low + (high - low) * (self._numbers[start : self._used] if count else self._numbers[start])

    def ratio(self, low: float, high: float, count: int = 0) -> Array:
        return jnp.exp(self.between(math.log(low), math.log(high), count))

    def chance(self, share: float) -> Array:
        return self.between(0, 1) < share


def augmented(shares: Augmentation, seed: int, batch: Batch, step: int) -> Batch:
    """The changed batch. Images that are foreign now are no longer `counted`."""
    key = jax.random.fold_in(jax.random.key(seed), step)
    count, keys = len(batch.images), jax.random.split(key, (2, len(batch.images)))
    images = batch.images.astype(jnp.float32) / 255
    own = count - min(math.ceil(shares.foreign * count), count - 1)
    if own < count:
        images = images.at[own:].set(jax.vmap(foreign_image)(keys[0, own:], images[own:]))
    images, scale, offset, shown = jax.vmap(partial(_changed, shares))(keys[1], images, batch.whole)
    labels, foreign = batch.labels.moved(scale, offset), jnp.arange(count) >= own
    # An object whose centre has left the picture is no longer asked for.
    inside = (labels.centres > shown[:, None, 0] - 4) & (labels.centres < shown[:, None, 1] + 4)
    labels = labels._replace(mask=labels.mask & inside.all(-1))
    changed = batch._replace(images=(255 * images + 0.5).astype(jnp.uint8), labels=labels)
    return changed._replace(counted=batch.counted & ~foreign)


def _changed(
    shares: Augmentation, key: Array, image: Image, whole: Array
) -> tuple[Image, Array, Array, Array]:
    """An image, the scale and offset of its points, and the corners of what is not the frame's black."""
    dice_key, noise_key = jax.random.split(key)
    dice, size = _Dice(dice_key), np.array(image.shape[1::-1], np.float32)
    jitter, reframe = dice.chance(shares.jitter), dice.chance(shares.reframe) & ~whole
    corrupt, kind = dice.chance(shares.corrupt), dice.between(0, 1)

    # The window is the part of the image, and of padding round it, that a user would have saved.
    sides = dice.ratio(0.72, 1.6, 2)
    sides = jnp.where(
        dice.chance(0.7), jnp.where(dice.chance(0.5) == np.array([True, False]), sides, 1), sides
    )
    window = size * jnp.where(reframe, sides, jnp.where(jitter, dice.ratio(0.97, 1.03), 1))
    slack = jnp.where(reframe, jnp.abs(window - size) * dice.chance(0.4) / 2, 0) + jitter * size[0] / 120
    scale = jnp.min(size / window)
    offset = size / 2 - scale * (size / 2 + slack * dice.between(-1, 1, 2))
    shown: Any = (size[None] + scale * window[None] * np.array([[-1], [1]], np.float32)) / 2

    blur = dice.ratio(*_BLUR) * size[0] / 480 * jnp.where(dice.chance(0.15), dice.ratio(0.2, 1, 2), 1)
    blur = jnp.hypot(blur * (corrupt & (kind < 0.55)), jnp.where(jitter | reframe, 0.36 / scale, 0.1))
    ticks = [np.arange(length, dtype=np.float32) + 0.5 for length in image.shape[1::-1]]
    sources = [(ticks[axis] - offset[axis]) / scale for axis in range(2)]
    across, down = (_weights(sources[axis], ticks[axis], blur[axis]) for axis in range(2))
    image = jnp.einsum("xw,hwc->hxc", across, jnp.einsum("yh,hwc->ywc", down, image))

    def outside(test: Callable[[int], Array]) -> Array:
        return (test(0)[None] | test(1)[:, None])[..., None]

    padding = jnp.where(dice.chance(0.25), dice.between(0, 1, 3), jnp.clip(dice.between(-0.7, 1.5), 0, 1))
    padded = outside(lambda axis: jnp.abs(sources[axis] - size[axis] / 2) > size[axis] / 2)
    image = jnp.where(padded & reframe & dice.chance(0.5), padding[None, None], image)
    image = jnp.where(jitter, _relit(dice, image), image)
    image = jnp.where(corrupt & (kind > 0.45), _noisy(dice, noise_key, image), image)
    beyond = outside(lambda axis: (ticks[axis] < shown[0, axis]) | (ticks[axis] > shown[1, axis]))
    return jnp.where(beyond, 0, jnp.clip(image, 0, 1)), jnp.stack([scale, scale]), offset, shown


def _weights(
    sources: Float[Array, " pixels"], ticks: np.ndarray, blur: Array
) -> Float[Array, "pixels pixels"]:
    """Resampling and blurring along one axis, as one matrix. Past the edge, the edge is repeated."""
    distances = (jnp.clip(sources, ticks[0], ticks[-1])[:, None] - ticks[None]) / blur
    # The floor keeps the product clear of denormal numbers, which are slow on a CPU.
    return jax.nn.softmax(jnp.maximum(-(distances**2) / 2, -40), 1)


def _relit(dice: _Dice, image: Image) -> Image:
    strength = jnp.where(dice.chance(0.25), 1, 0.3)
    grey = image.mean(-1, keepdims=True)
    image = grey + (image - grey) * dice.ratio(0.75, 1.3) ** strength
    image = 0.45 + (image - 0.45) * dice.ratio(0.7, 1.4) ** strength
    return image * ((dice.ratio(0.55, 1.6) * dice.ratio(0.96, 1.04, 3)) ** strength)[None, None]


def _noisy(dice: _Dice, key: Array, image: Image) -> Image:
    """Gaussian noise, in colour or in grey, or else salt and pepper."""
    noise, level = jax.random.normal(key, image.shape, jnp.float32), dice.ratio(*_NOISE)
    noise = jnp.where(dice.chance(0.15), noise[..., :1], noise)
    specks = jnp.where(jnp.abs(noise) > 3 - 2.2 * jnp.sqrt(level), noise > 0, image)
    return jnp.where(dice.chance(0.1), specks, image + level * noise)
