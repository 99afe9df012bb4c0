"""Thumbnails of training images as a user's pipeline may have left them, which teach the inspector.

Each gets changes that leave answers alone, and over half also get one `Distortion`. Changes that lie between
the harmless and the harmful are never drawn, so the inspector is free to put its boundary there.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from numpy.random import Generator
from PIL import Image, ImageFilter

from symvqa.models.perception.inspector import THUMBNAIL, Distortion

BLUR, NOISE = (0.5, 22.0), (0.02, 1.5)
"""Standard deviations, in pixels of a frame 480 wide and in shares of white."""

_SHARES = {
    Distortion.NONE: 0.44,
    Distortion.STRETCHED: 0.05,
    Distortion.CROPPED: 0.21,
    Distortion.SHIFTED: 0.02,
    Distortion.DISTANT: 0.01,
    Distortion.REFLECTED: 0.01,
    Distortion.ROTATED: 0.08,
    Distortion.FLIPPED: 0.02,
    Distortion.COVERED: 0.015,
    Distortion.CHANNELS: 0.045,
    Distortion.HUE: 0.04,
    Distortion.GRAY: 0.02,
    Distortion.TINT: 0.01,
    Distortion.LEVELS: 0.03,
}
_STRETCH = (0.07, 0.17)
"""The logarithms of the greatest change of proportions that is harmless, and of the least that is not."""
_THIRDS = 2 * np.pi / 3 * np.arange(3)
_MIDDLE = 115
"""The level that a change of contrast leaves alone."""


class Thumbnails(NamedTuple):
    """Several copies of each image, and the `Distortion` of each."""

    pixels: UInt8[Any, "*batch copies height width 3"]
    distortions: Int[Any, "*batch copies"]


def thumbnails(frame: UInt8[np.ndarray, "height width 3"], copies: int, rng: Generator) -> Thumbnails:
    # With twice a thumbnail's pixels to draw on, a close-up does not give itself away by its blur.
    source = np.asarray(Image.fromarray(frame).reduce(THUMBNAIL // 2))
    kinds = rng.choice(list(_SHARES), copies, p=list(_SHARES.values())).astype(np.int32)
    return Thumbnails(np.stack([_thumbnail(rng, Distortion(kind), source) for kind in kinds]), kinds)


def blank_thumbnails(frame: UInt8[np.ndarray, "height width 3"], copies: int) -> Thumbnails:
    shape = frame[::THUMBNAIL, ::THUMBNAIL].shape
    return Thumbnails(np.zeros((copies, *shape), np.uint8), np.zeros(copies, np.int32))


def _thumbnail(rng: Generator, kind: Distortion, source: np.ndarray) -> np.ndarray:
    frame = np.zeros((source.shape[0] // 2, source.shape[1] // 2, 3), np.uint8)
    image = _reframed(rng, kind, source)
    if kind is Distortion.COVERED:
        centre, reach = rng.uniform(0.2, 0.8, 2), _ratio(rng, 0.09, 0.3, 2)
        box = np.concatenate([centre - reach, centre + reach]) * np.tile(image.size, 2)
        # White is left out, since a highlight on metal looks the same.
        image.paste(tuple(level // 2 for level in _paint(rng)), tuple(box.astype(int).tolist()))
    levels = _damaged(rng, kind, _recolored(rng, kind, image))
    top, left = (np.subtract(frame.shape, levels.shape) // 2)[:2]
    frame[top : top + image.height, left : left + image.width] = levels
    return frame


def _ratio(rng: Generator, low: float, high: float, count: int | None = None) -> Any:
    return np.exp(rng.uniform(math.log(low), math.log(high), count))


def _one_of(rng: Generator, *options: tuple[float, Any]) -> Any:
    """One of the values, each of which comes after its chance."""
    return options[np.cumsum([chance for chance, _ in options[:-1]]).searchsorted(rng.random())][1]


def _sign(rng: Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def _paint(rng: Generator) -> tuple[int, ...]:
    levels = rng.random(3) if rng.random() < 0.15 else np.full(3, rng.uniform(-0.7, 1.3))
    return tuple((255 * levels.clip(0, 1)).astype(int).tolist())


def _window(rng: Generator, kind: Distortion, aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """The sides and the centre of what a user saved, in shares of the source's sides."""
    one_axis, both = rng.permutation([1.0, 0.0]), np.ones(2)
    if kind is Distortion.CROPPED:
        # Most crops lie near the boundary, where they are hardest to tell.
        axes = _one_of(rng, (0.5, both), (0.25, one_axis), (0.25, np.maximum(one_axis, rng.random())))
        sides = (0.8 * 0.25 ** (rng.random() ** 2.5)) ** axes
        square = np.minimum([1 / aspect, aspect], 1) * _one_of(rng, (0.6, 1), (0.4, rng.uniform(0.7, 1)))
        sides = square if square.min() < 0.8 and rng.random() < 0.25 else sides
    elif kind is Distortion.DISTANT:
        sides = _ratio(rng, 1.8, 4) * both
    elif kind is Distortion.REFLECTED:
        sides = _ratio(rng, 1.3, 2) ** (one_axis if rng.random() < 0.7 else both)
    else:
        padded = _ratio(rng, 1, 1.55) ** one_axis
        trimmed = (0.15, _ratio(rng, 0.89, 1) ** one_axis), (0.05, _ratio(rng, 0.92, 1) * both)
        sides = _one_of(rng, (0.45, both), (0.2, _ratio(rng, 0.97, 1.03) * both), *trimmed, (0.15, padded))
        sides = padded if kind is Distortion.STRETCHED and rng.random() < 0.3 else sides
    slack = np.abs(sides - 1) / 2 * (rng.random() < 0.6) + 0.015 * (rng.random() < 0.4)
    shift = one_axis * _sign(rng) * _ratio(rng, 0.14, 0.5) * (kind is Distortion.SHIFTED)
    return sides, 0.5 + slack * rng.uniform(-1, 1, 2) + shift


def _stretch(rng: Generator, kind: Distortion, filling: float) -> float:
    """The logarithm of how much wider things look. With `filling`, the window covers the whole frame."""
    if kind is Distortion.STRETCHED:
        return filling if abs(filling) > _STRETCH[1] else _sign(rng) * _ratio(rng, _STRETCH[1], 0.9)
    if kind is not Distortion.NONE and rng.random() < 0.15:
        return rng.uniform(-0.6, 0.4)
    if rng.random() < 0.5 and (kind is not Distortion.NONE or abs(filling) < _STRETCH[0]):
        return filling
    return rng.uniform(-_STRETCH[0], _STRETCH[0]) * (rng.random() < 0.15)


def _turn(rng: Generator, kind: Distortion, aspect: float) -> Float[np.ndarray, "2 2"]:
    """A linear map of points that are given in shares of the sides."""
    if kind is Distortion.FLIPPED:
        flips = [np.diag(signs) for signs in ((-1, 1), (1, -1), (-1, -1), (1, 1))]
        return _one_of(
            rng, (0.45, flips[0]), (0.12, flips[1]), (0.13, flips[2]), (0.3, rng.choice(flips)[::-1])
        )
    degrees = (
        3 * 20 ** (rng.random() ** 2) if kind is Distortion.ROTATED else rng.random() * (rng.random() < 0.1)
    )
    cos, sin = math.cos(math.radians(degrees)), _sign(rng) * math.sin(math.radians(degrees))
    sheared = rng.random() < 0.1
    return np.array([[cos, -sin / aspect * (1 + sheared)], [sin * aspect * (not sheared), cos]])


def _reframed(rng: Generator, kind: Distortion, source: np.ndarray) -> Image.Image:
    """A window of the source, scaled to fit a thumbnail."""
    size, aspect = np.array(source.shape[1::-1]), source.shape[1] / source.shape[0]
    (sides, centre), turn = _window(rng, kind, aspect), _turn(rng, kind, aspect)
    if kind is Distortion.ROTATED:
        sides = _one_of(
            rng, (0.55, sides), (0.15, np.abs(turn).sum(1)), (0.3, sides * rng.uniform(0.85, 0.95))
        )
    extent = sides * [math.exp(_stretch(rng, kind, math.log(sides[1] / sides[0]))), 1]
    shown = np.maximum(np.rint(size / 2 * extent / extent.max()), 1).astype(int)
    linear = size[:, None] * turn * sides
    reflected = kind is Distortion.REFLECTED or (kind is Distortion.ROTATED and rng.random() < 0.25)
    painted = not reflected and rng.random() < (0.3 if kind is Distortion.NONE else 0.6)
    overhang = np.abs(linear).sum(1) / 2 + (np.abs(centre - 0.5) - 0.5) * size
    across, down = margin = np.ceil(overhang.clip(0) * (not painted)).astype(int)
    if margin.any():
        source = np.pad(
            source, ((down, down), (across, across), (0, 0)), "symmetric" if reflected else "edge"
        )
    affine = np.column_stack([linear / shown, centre * size + margin - linear.sum(1) / 2])
    return Image.fromarray(source).transform(
        tuple(shown.tolist()),
        Image.Transform.AFFINE,
        affine.ravel().tolist(),
        Image.Resampling.BILINEAR,
        fillcolor=_paint(rng),
    )


def _color_matrix(rng: Generator, kind: Distortion) -> Float[np.ndarray, "3 3"]:
    identity, tint = np.eye(3), np.cos(rng.uniform(0, 2 * np.pi) + _THIRDS)
    if kind is Distortion.CHANNELS:
        others = [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1]]
        return identity[_one_of(rng, (0.7, [2, 1, 0]), (0.3, rng.choice(others)))]
    if kind is Distortion.HUE:
        angle = _sign(rng) * math.radians(_ratio(rng, 16, 180))
        return 1 / 3 + 2 / 3 * np.cos(_THIRDS[:, None] - _THIRDS + angle)
    if kind is Distortion.GRAY:
        left, toned = rng.uniform(0, 0.25) * (rng.random() < 0.4), np.exp(0.15 * tint * (rng.random() < 0.2))
        return left * identity + (1 - left) * np.outer([0.299, 0.587, 0.114], toned)
    return np.diag(np.exp(_ratio(rng, 0.16, 1.5) * tint)) if kind is Distortion.TINT else identity


def _recolored(rng: Generator, kind: Distortion, image: Image.Image) -> Image.Image:
    strength = _one_of(rng, (0.5, 0), (0.3, 0.3), (0.2, 1))
    saturation, contrast = _ratio(rng, 0.65, 1.5, 2) ** strength
    gains = (_ratio(rng, 0.55, 1.6) * _ratio(rng, 0.96, 1.04, 3)) ** strength
    matrix = _color_matrix(rng, kind) @ (saturation * np.eye(3) + (1 - saturation) / 3) * contrast * gains
    affine = np.column_stack([matrix.T, _MIDDLE * (1 - contrast) * gains])
    image = image.convert("RGB", tuple(affine.ravel().tolist()))
    return _spoilt(rng, image) if kind is Distortion.LEVELS else image


def _spoilt(rng: Generator, image: Image.Image) -> Image.Image:
    """In another colour space, with too few colours, standardised and stored as bytes, or badly exposed."""
    choice, levels = rng.random(), np.arange(256)
    if choice < 0.2:
        first, *others = image.convert(_one_of(rng, (0.75, "YCbCr"), (0.25, "HSV"))).split()
        return Image.merge("RGB", [first, *others[:: _sign(rng)]])
    if choice < 0.45:
        return image.quantize(int(_ratio(rng, 6, 40))).convert("RGB")
    standard = (levels - _MIDDLE) * _ratio(rng, 2.5, 6)
    solarised = np.where(levels > rng.uniform(75, 140), 255 - levels, levels)
    exposed = levels * _one_of(rng, (0.4, _ratio(rng, 0.004, 0.2)), (0.6, _ratio(rng, 2.2, 4)))
    tables = (
        (0.3, standard + rng.uniform(0, 150)),
        (0.15, standard % 256),
        (0.1, 255 - levels),
        (0.1, solarised),
    )
    return image.point(_one_of(rng, *tables, (0.35, exposed)).clip(0, 255).astype(int).tolist() * 3)


def _damaged(rng: Generator, kind: Distortion, image: Image.Image) -> UInt8[np.ndarray, "height width 3"]:
    """Now and then with blur or noise, as a thumbnail shows it.

    The network's probabilities allow for both, so a ruined image is to be read: only `NONE` gets the worst.
    """
    choice, severity = rng.random(), rng.random() * (1 if kind is Distortion.NONE else 0.7)
    blur, noise = (low * (high / low) ** severity for low, high in (BLUR, NOISE))
    if choice < 0.9:
        return np.asarray(
            image.filter(ImageFilter.GaussianBlur(blur * image.width / 480)) if choice < 0.14 else image
        )
    # Clipping noisy pixels flattens their mean, and bounds their deviation.
    contrast, deviation = math.erf(0.5 / (math.sqrt(2) * noise)), 115 * math.tanh(noise / 0.45) / THUMBNAIL
    specks = rng.standard_normal((*image.size[::-1], 1 if rng.random() < 0.15 else 3), np.float32)
    return (
        (128 + contrast * (np.asarray(image, np.float32) - 127.5) + deviation * specks)
        .clip(0, 255)
        .astype(np.uint8)
    )
