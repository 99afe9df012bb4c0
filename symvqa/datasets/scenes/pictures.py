"""Regions such as `left_half` need each object's place in the picture.

That is the first that it has of: `picture_position`, as shares of the picture, which `save_scenes` writes;
a `box`, in shares or with the scene's `width` and `height`; and `pixel_coords`, in a picture of 480x320
unless the scene gives its size. Without any, a region gives `missing_facts`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from symvqa.scenes.geometry import centres

_CLEVR_PICTURE = (480, 320)


def places_in_picture(
    scenes: Sequence[Mapping[str, Any]], shares: np.ndarray, boxes: np.ndarray, pixel_coords: tuple[Any, ...]
) -> np.ndarray | None:
    """`Scenes.places`, from whichever an object has first. `pixel_coords` is a `column` of the records."""
    sizes = np.array(list(map(_size, scenes)))[:, None]
    in_shares = (np.nan_to_num(boxes) <= 1).all((1, 2), keepdims=True) & np.isnan(sizes)
    found = [shares[..., :2], centres(boxes) / np.where(in_shares, 1, sizes)]
    # Few programs need these, so those that are not CLEVR's plain points are passed over.
    with suppress(TypeError, ValueError, OverflowError):
        (slots, points, _), pixels = pixel_coords, np.full(found[0].shape, np.nan)
        pixels.reshape(-1, 2)[slots] = [(x, y) for x, y, *_ in points]
        found.append(pixels / np.where(np.isnan(sizes), _CLEVR_PICTURE, sizes))
    places = reduce(lambda first, other: np.where(np.isnan(first), other, first), found)
    with np.errstate(over="ignore"):
        return None if np.isnan(places).all() else places.astype(np.float32)


def _size(scene: Mapping[str, Any]) -> Sequence[float]:
    """A scene's width and height, or NaNs."""
    size: Any = scene.get("image_size") or (scene.get("width"), scene.get("height"))
    fits = isinstance(size, list | tuple) and len(size) == 2
    return (
        size
        if fits and all(type(side) in (int, float) and 0 < side < 1e15 for side in size)
        else [math.nan] * 2
    )
