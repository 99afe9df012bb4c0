"""Lists of images, and their scenes as one batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import jax
import msgspec
import numpy as np
import PIL.Image

from symvqa.datasets.inputs.images import ImageLike
from symvqa.datasets.joining import named_image
from symvqa.datasets.scenes.arrays import padded_texts
from symvqa.language.errors import InputError
from symvqa.scenes.scenes import Image, Scenes


def given_images(images: Iterable[ImageLike]) -> list[ImageLike]:
    if isinstance(images, str | Path | PIL.Image.Image):
        raise InputError("`scenes` takes a list of images; use `scene` for one")
    if not (given := list(images)):
        raise InputError("there are no images")
    return given


def joined(batches: Sequence[Scenes]) -> Scenes:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *batches)


def named_batch(batches: Sequence[Scenes], images: Sequence[ImageLike]) -> Scenes:
    """The images' scenes, with their files' names. Any further scenes are padding."""
    scenes = jax.tree.map(lambda array: array[: len(images)], joined(batches))
    names = [
        named_image(Path(image).name) if isinstance(image, str | Path) else Image(None, None)
        for image in images
    ]
    return replace(scenes, images=padded_texts([msgspec.json.encode(name) for name in names]))
