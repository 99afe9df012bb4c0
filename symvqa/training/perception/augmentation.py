"""Random changes to a batch, made on the device: colour, framing, light, blur and noise."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from symvqa.language.domain import Attribute, Domain, Relation, named_slot
from symvqa.language.errors import InputError, unknown
from symvqa.language.text import fold
from symvqa.training.perception.config import Augmentation
from symvqa.training.perception.data import ImageBatch
from symvqa.training.perception.distortions import BLUR, NOISE
from symvqa.training.perception.foreign import foreign_image

Image = Float[Array, "height width 3"]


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


def augmenter(shares: Augmentation, seed: int, domain: Domain) -> Callable[[ImageBatch, int], ImageBatch]:
    """What changes the batch of a step. Images that it makes foreign are no longer `counted`."""
    if not shares.recolor:
        return partial(augmented, shares, seed)
    colored, colorblind = (_facts(domain, key, getattr(shares, key)) for key in ("colored", "colorblind"))
    if (colored & colorblind).any():
        raise InputError("[augmentation]: no image would teach what is both `colored` and `colorblind`")
    return lambda batch, step: augmented(
        shares, seed, _recolored(shares, seed, batch, step, colored, colorblind), step
    )


def _facts(domain: Domain, key: str, names: tuple[str, ...]) -> Bool[np.ndarray, " facts"]:
    """Which of `Labels.known` the names stand for."""
    facts = np.zeros(named_slot(domain, None) + 1, bool)
    for name in names:
        found = [
            meaning for meaning in domain.meanings(fold(name)) if isinstance(meaning, Attribute | Relation)
        ]
        if not found:
            error = unknown("attribute or relation", name, domain.spellings(Attribute, Relation))
            raise InputError(f"`{key}` in [augmentation]: {error}")
        facts[[named_slot(domain, meaning) for meaning in found]] = True
    return facts


def _recolored(
    shares: Augmentation, seed: int, batch: ImageBatch, step: int, colored: np.ndarray, colorblind: np.ndarray
) -> ImageBatch:
    """With some images in other colours, and without the labels and questions that must not be learned."""
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), step), 2**31)
    known = batch.labels.known

    def repaint(key: Array, image: Array, labelled: Array) -> tuple[Array, Array]:
        dice = _Dice(key)
        # An image that has only questions would have nothing left to teach.
        chosen = dice.chance(shares.recolor) & labelled
        return jnp.where(chosen, _repainted(dice, image), image), chosen

    images, chosen = jax.vmap(repaint)(jax.random.split(key, len(known)), batch.images, known.any(1))
    known &= ~jnp.where(chosen[:, None], colored[None], colorblind[None])
    asked = batch.asked and batch.asked._replace(
        image=jnp.where(chosen[batch.asked.image], -1, batch.asked.image)
    )
    return batch._replace(images=images, labels=batch.labels._replace(known=known), asked=asked)


def _repainted(dice: _Dice, image: UInt8[Array, "height width 3"]) -> UInt8[Array, "height width 3"]:
    """Turns the colour wheel, makes some hues lighter and others darker, and fades bands of it to gray.

    What is gray stays gray under any turn. The bands put other things beside it that are just as gray.
    """
    thirds = 2 * np.pi / 3 * np.arange(3, dtype=np.float32)
    mirror = jnp.where(dice.chance(0.5), thirds, -thirds)
    wheel = (
        2 / 3 * jnp.cos(thirds[:, None] - mirror[None] + dice.between(0, 2 * np.pi)) * dice.ratio(0.6, 1.3)
    )
    lightness = jax.nn.softmax(dice.between(-1.5, 1.5, 3))
    down, across = (np.arange(side, dtype=np.float32) / image.shape[1] for side in image.shape[:2])
    slope, phase = dice.between(-9, 9, 2), dice.between(0, 2 * np.pi)
    # The sine of a sum, expanded, takes a sine for each row and column and not for each pixel.
    rows, columns = slope[0] * down[:, None] + phase, slope[1] * across[None]
    wave = jnp.sin(rows) * jnp.cos(columns) + jnp.cos(rows) * jnp.sin(columns)
    vivid = jnp.clip(3 + 4 * wave, 0, 1)
    channels = [image[..., position].astype(jnp.float32) for position in range(3)]

    def mixed(weights: Array) -> Array:
        return sum((weights[at] * channel for at, channel in enumerate(channels)), jnp.float32(0))

    painted = jnp.stack([mixed(lightness) + vivid * mixed(row) for row in wheel], -1)
    return jnp.clip(painted + 0.5, 0, 255).astype(jnp.uint8)


def augmented(shares: Augmentation, seed: int, batch: ImageBatch, step: int) -> ImageBatch:
    if not (shares.jitter or shares.reframe or shares.corrupt or shares.foreign):
        return batch
    key = jax.random.fold_in(jax.random.key(seed), step)
    count, keys = len(batch.images), jax.random.split(key, (2, len(batch.images)))
    images = batch.images.astype(jnp.float32) / 255
    native = count - min(math.ceil(shares.foreign * count), count - 1)
    if native < count:
        images = images.at[native:].set(jax.vmap(foreign_image)(keys[0, native:], images[native:]))
    images, scale, offset, shown = jax.vmap(partial(_changed, shares))(keys[1], images, batch.whole)
    labels, foreign = batch.labels.moved(scale, offset), jnp.arange(count) >= native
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

    blur = dice.ratio(*BLUR) * size[0] / 480 * jnp.where(dice.chance(0.15), dice.ratio(0.2, 1, 2), 1)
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
    if shares.corrupt:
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
    noise, level = jax.random.normal(key, image.shape, jnp.float32), dice.ratio(*NOISE)
    noise = jnp.where(dice.chance(0.15), noise[..., :1], noise)
    specks = jnp.where(jnp.abs(noise) > 3 - 2.2 * jnp.sqrt(level), noise > 0, image)
    return jnp.where(dice.chance(0.1), specks, image + level * noise)
