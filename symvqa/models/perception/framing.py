"""How an image goes into a model's frame: as it is, or with a squeeze or a border undone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float
from PIL import Image

from symvqa.datasets.inputs.images import (
    ImageLike,
    Picture,
    fitted,
    has_shape,
    inside_border,
    read_image,
    stretched,
)
from symvqa.models.perception.inspector import Inspector
from symvqa.models.perception.layers import Maps

_RELUCTANCE = 1.0
"""In log-odds: how much better a stretched frame has to look, so that a tie leaves the proportions alone."""


class Framer:
    """Tries the ways to frame an image, and keeps the one that the inspector finds least distorted."""

    def __init__(self, size: tuple[int, int], inspector: Inspector | None) -> None:
        self._size, self._inspector = size, inspector
        if inspector:
            graph, state = nnx.split(inspector)
            self._distortion = partial(jax.jit(partial(_distortion, graph)), state)
            self._least_size = np.asarray(inspector.least_size[...])

    def __call__(self, source: ImageLike) -> tuple[Picture, bool]:
        """The best frame, and whether it is fit to be read."""
        image = read_image(source)
        plain = fitted(image, self._size)
        if self._inspector is None:
            return plain, True
        distortion = self._score(plain)
        frames = [(distortion, 0.0, plain)]
        if distortion > 0 or not has_shape(image.size, self._size):
            frames += [(self._score(frame), _RELUCTANCE, frame) for frame in self._stretched(image)]
        passed = [(score + cost, frame) for score, cost, frame in frames if score <= 0]
        return (min(passed, key=lambda pair: pair[0])[1], True) if passed else (plain, False)

    def _stretched(self, image: Image.Image) -> Iterator[Picture]:
        whole = (0, 0, *image.size)
        if not has_shape(image.size, self._size):
            yield stretched(image, self._size, whole)
        if (box := inside_border(image)) != whole:
            yield stretched(image, self._size, box)

    def _score(self, picture: Picture) -> float:
        if (self._size / picture.scale < self._least_size).any():
            return np.inf
        return float(np.asarray(self._distortion(picture.pixels[None]))[0])


def _distortion(graph: Any, state: Any, frames: Maps) -> Float[Array, " batch"]:
    return nnx.merge(graph, state).distortion(frames)
