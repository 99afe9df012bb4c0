"""Positions far from zero, such as a map's, in single precision."""

from __future__ import annotations

import numpy as np

from symvqa.language.errors import InputError

_FAR = 256
"""A scene is moved if it lies this many times further from zero than its objects do from one another."""

_PIXELS = 2**14
"""Boxes within this are an image's, where float32 is far finer than a pixel."""

_BLUR = 1e-2
"""The most that rounding may shift an object, as a share of the distance to its neighbour."""


def far_origins(
    points: np.ndarray, mask: np.ndarray, of_boxes: np.ndarray | bool = False
) -> np.ndarray | None:
    """For `[*batch, objects, axes]` points, each scene's origin in float32, or None if all may keep zero.

    Args:
        of_boxes: the scenes whose points are the centres of boxes.

    >>> far_origins(np.array([[5400000.24], [5400000.3], [5400000.0]]), np.ones(3, bool)).tolist()
    [5400000.0]
    """
    with np.errstate(invalid="ignore", over="ignore"):
        points = np.where(mask[..., None] & np.isfinite(points), points, 0).astype(float)
        if points.shape[-2] < 3 or (points == points.astype(np.float32)).all():
            return None
    counts = mask.sum(-1)
    middles = _median(points, np.broadcast_to(mask[..., None], points.shape), -2)
    offsets = np.abs(points - middles[..., None, :]).max(-1)
    apart = mask & (offsets > 0)
    far = (counts > 2) & apart.any(-1) & (np.abs(middles).max(-1) > _FAR * _median(offsets, apart, -1))
    far &= ~np.asarray(of_boxes) | (np.abs(middles).max(-1) > _PIXELS)
    origins = np.where(far[..., None], middles, 0).astype(np.float32)
    _check_resolution(points - origins[..., None, :], mask)
    return origins if far.any() else None


def _median(values: np.ndarray, mask: np.ndarray, axis: int) -> np.ndarray:
    """The upper one, of the values that the mask keeps."""
    middle = mask.sum(axis, keepdims=True) // 2
    return np.take_along_axis(np.sort(np.where(mask, values, np.inf), axis), middle, axis).squeeze(axis)


def _check_resolution(points: np.ndarray, mask: np.ndarray) -> None:
    """One origin cannot serve tight groups that lie far apart."""
    errors = np.abs(points - points.astype(np.float32)).max(-1) * mask
    for scene in map(tuple, np.argwhere(np.atleast_1d(errors.max(-1) > 1e-3))):
        scene = scene[: mask.ndim - 1]
        kept = points[scene][mask[scene]]
        gaps = np.abs(kept[:, None] - kept).max(-1)
        if (errors[scene][mask[scene]] > _BLUR * np.where(gaps > 0, gaps, np.inf).min(-1)).any():
            raise InputError(
                f"positions that span {gaps.max():.3g} but lie within {gaps[gaps > 0].min():.3g} of one "
                "another need more than single precision; give groups so far apart a scene each"
            )
