"""An image array is gray, RGB or RGBA, with its channels last or first.

Integers have 8 or 16 bits. Floats, in an array or a TIFF, run from 0 to 1 or from 0 to 255. Any other range,
such as ImageNet's normalisation leaves, is an error.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import Image

from symvqa.language.errors import InputError

_OVERSHOOT = 0.15
"""The share of white by which a bicubic or Lanczos filter may leave the range."""
_DARKEST = 16
"""Floats that pass 1 but not this are standardised or of a high dynamic range, and not a black picture."""
_CHANNELS = (1, 3, 4)


def from_array(array: np.ndarray) -> Image.Image:
    """Gray, RGB or RGBA, with the channels last or, as PyTorch has them, first."""
    given = array.shape
    if array.ndim == 3 and given[0] in _CHANNELS and given[2] not in _CHANNELS:
        array = np.moveaxis(array, 0, -1)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)
    if not shaped or array.dtype.kind not in "uif" or not array.size:
        raise InputError(
            "an image is a path, a Pillow image or an array of numbers of shape (height, width, 3) or "
            f"(3, height, width), not {array.dtype} of shape {given}"
        )
    return Image.fromarray(_bytes(array))


def _bytes(levels: Shaped[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    if levels.dtype == np.uint8:
        return levels
    least, most = levels.min(), levels.max()
    if levels.dtype.kind == "f":
        white = 1 if most < _DARKEST else 255
        if -_OVERSHOOT * white <= least and most <= (1 + _OVERSHOOT) * white:
            return np.rint(levels.clip(0, white) * np.float32(255 / white)).astype(np.uint8)
    elif least >= 0 and most < 2**16:
        return (levels >> 8 if most > 255 else levels).astype(np.uint8)
    raise InputError(
        f"the image's levels run from {least:.4g} to {most:.4g}, so black and white are unknown; "
        "undo any normalisation, to leave them between 0 and 1 or between 0 and 255"
    )
