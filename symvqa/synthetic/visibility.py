"""How much of each object the camera sees, estimated from silhouettes without rendering."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from symvqa.synthetic.camera import FOCAL_LENGTH, HEIGHT, WIDTH, Camera

BEVELS = {"cube": 0.18, "cylinder": 0.055, "sphere": 1.0}
"""The radius of each shape's edges, as a share of its half-size."""

_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)
_NORMALS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_DOWN, _UP = len(_ANGLES) // 4, 3 * len(_ANGLES) // 4
_ACROSS = np.where(abs(_NORMALS[:, :1]) < 1e-9, 1e-9, _NORMALS[:, :1])  # Never 0, since it divides.
_RIGHTWARD = _ACROSS[:, 0] > 0
_LINES = (np.arange(64) + 0.5) / 64  # An object is measured along these level lines, from its top down.
# Upper bounds on a silhouette's half-width and half-height, in projected half-sizes.
_REACH = {"cube": (1.6, 1.75), "cylinder": (1.25, 1.55), "sphere": (1.12, 1.08)}


def _core(shape: str) -> Float[np.ndarray, "3 points"]:
    """Points whose convex hull, grown by the bevel, is the shape with half-size 1."""
    ring = _NORMALS[::4] if shape == "cylinder" else ((1, 1), (1, -1), (-1, 1), (-1, -1))
    return (1 - BEVELS[shape]) * np.array([(x, y, z) for x, y in ring for z in (-1, 1)]).T


_CORES = {"cube": _core("cube"), "cylinder": _core("cylinder")}


class Solid(NamedTuple):
    """The geometry of an object that stands on the floor; `angle` is in radians."""

    shape: str
    x: float
    y: float
    half_size: float
    angle: float


def silhouette(camera: Camera, solid: Solid) -> Float[np.ndarray, " normals"]:
    """A convex polygon round the solid's image: how far it extends along each of `_NORMALS`."""
    shape, x, y, half, angle = solid
    column, row, depth = camera.project(x, y, half)
    bevel = BEVELS[shape] * half * FOCAL_LENGTH / depth
    if shape == "sphere":
        # Off the optical axis, a sphere's image is stretched away from the centre.
        outward = _NORMALS @ ((column - WIDTH / 2) / FOCAL_LENGTH, (row - HEIGHT / 2) / FOCAL_LENGTH)
        return _NORMALS @ (column, row) + bevel * np.sqrt(1 + outward**2)
    cos, sin = half * math.cos(angle), half * math.sin(angle)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, half]])
    along_x, along_y, along_z = turn @ _CORES[shape]
    columns, rows, _ = camera.project(along_x + x, along_y + y, along_z + half)
    return (_NORMALS @ (columns, rows)).max(axis=1) + bevel


def visible_pixels(camera: Camera, solid: Solid, nearer: Sequence[Solid]) -> float:
    """The area of `solid` that is inside the 480x320 frame and behind none of `nearer`."""
    outline = silhouette(camera, solid)
    top, bottom = max(-outline[_UP], 0), min(outline[_DOWN], HEIGHT)
    rows = top + (bottom - top) * _LINES
    left, right = _span(outline, rows, 0, WIDTH)
    hidden = [_span(silhouette(camera, other), rows, left, right) for other in nearer]
    # With the starts and the ends of the hidden stretches sorted apart, a gap runs from an end to a start.
    starts = np.sort([*(start for start, _ in hidden), right], axis=0)
    ends = np.sort([left, *(end for _, end in hidden)], axis=0)
    return float(np.maximum(starts - ends, 0).sum() * max(bottom - top, 0) / len(rows))


def _span(
    outline: Float[np.ndarray, " normals"], rows: Float[np.ndarray, " rows"], low: Any, high: Any
) -> tuple[Float[np.ndarray, " rows"], Float[np.ndarray, " rows"]]:
    """Where each row enters and leaves a silhouette, within `low` to `high`; equal if it misses."""
    limits = (outline[:, None] - _NORMALS[:, 1:] * rows) / _ACROSS
    start = limits[~_RIGHTWARD].max(axis=0).clip(low, high)
    return start, limits[_RIGHTWARD].min(axis=0).clip(start, high)


def all_visible(camera: Camera, solids: Sequence[Solid], min_pixels: int) -> bool:
    """Whether every solid shows at least `min_pixels` pixels.

    Most objects pass on a lower bound: their inscribed disc, less whatever the frame and the boxes of
    nearer objects cut from the square round it. Only the others are measured.
    """
    if min_pixels == 0:
        return True
    eye_x, eye_y, _ = camera.position
    boxes: list[tuple[float, float, float, float, Solid]] = []
    for solid in sorted(solids, key=lambda solid: math.hypot(solid.x - eye_x, solid.y - eye_y)):
        column, row, depth = camera.project(solid.x, solid.y, solid.half_size)
        radius = solid.half_size * FOCAL_LENGTH / depth
        reach_x, reach_y = _REACH[solid.shape]
        box = left, top, right, bottom = (
            column - reach_x * radius,
            row - reach_y * radius,
            column + reach_x * radius,
            row + reach_y * radius,
        )
        outside = max(radius - column, column + radius - WIDTH, 0) + max(row + radius - HEIGHT, 0)
        surely_seen = radius * (math.pi * radius - 2 * outside)
        nearer = []
        for x0, y0, x1, y1, other in boxes:
            if x0 < right and left < x1 and y0 < bottom and top < y1:
                nearer.append(other)
                width = min(x1, column + radius) - max(x0, column - radius)
                height = min(y1, row + radius) - max(y0, row - radius)
                surely_seen -= max(width, 0) * max(height, 0)
        if surely_seen < min_pixels and visible_pixels(camera, solid, nearer) < min_pixels:
            return False
        boxes.append((*box, solid))
    return True
