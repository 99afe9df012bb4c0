"""How much of each object the camera sees, estimated from silhouettes without rendering."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from symvqa.synthetic.camera import FOCAL_LENGTH, HEIGHT, WIDTH, Camera

BEVELS = {"cube": 0.18, "cylinder": 0.055, "sphere": 1.0}
"""The radius of each shape's edges, as a share of its half-size."""

_GRID = 20  # An object is sampled at this many points along each side of its box.
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_NORMALS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_RIGHT, _DOWN, _LEFT, _UP = range(0, len(_ANGLES), len(_ANGLES) // 4)
_CELLS = (np.mgrid[:_GRID, :_GRID].reshape(2, -1) + 0.5) / _GRID
# Upper bounds on a silhouette's half-width and half-height, in projected half-sizes.
_REACH = {"cube": (1.6, 1.75), "cylinder": (1.25, 1.55), "sphere": (1.12, 1.08)}


def _core(shape: str) -> Float[np.ndarray, "3 points"]:
    """Points whose convex hull, grown by the bevel, is the shape with half-size 1."""
    ring = np.sign(_NORMALS[4::8]) if shape == "cube" else _NORMALS[::2]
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
    left, top = max(-outline[_LEFT], 0), max(-outline[_UP], 0)
    width, height = min(outline[_RIGHT], WIDTH) - left, min(outline[_DOWN], HEIGHT) - top
    if width <= 0 or height <= 0:
        return 0.0
    extents = (_NORMALS * (width, height)) @ _CELLS + (_NORMALS @ (left, top))[:, None]
    seen = (extents <= outline[:, None]).all(axis=0)
    for other in nearer:
        seen &= (extents > silhouette(camera, other)[:, None]).any(axis=0)
    return float(np.count_nonzero(seen) * width * height / _GRID**2)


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
