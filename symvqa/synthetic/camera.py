"""CLEVR's camera: a pinhole that is jittered about one position and always looks at the origin."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symvqa.language.errors import InputError

Point = tuple[float, float, float]

WIDTH, HEIGHT = 480, 320
FOCAL_LENGTH = 525.0  # In pixels at WIDTH: a 35 mm lens on a 32 mm sensor.
HOME: Point = (7.48113, -6.50764, 5.34367)
JITTER = 0.5
MAX_SIDE = 4096


class Camera(NamedTuple):
    """A position and three unit axes, in scene coordinates."""

    position: Point
    right: Point
    up: Point
    forward: Point

    @classmethod
    def at(cls, position: Sequence[float]) -> Camera:
        """The upright camera at `position` that looks at the origin."""
        x, y, z = position
        flat, full = math.hypot(x, y), math.hypot(x, y, z)
        if not (flat > 0 and z > 0 and math.isfinite(full)):
            raise InputError(
                f"a camera at {list(position)} has no upright view of the floor; "
                f"put it above the floor and off the vertical axis, such as at {list(HOME)}"
            )
        rise = z / (full * flat)
        up = (-x * rise, -y * rise, flat / full)
        return cls((x, y, z), (-y / flat, x / flat, 0.0), up, (-x / full, -y / full, -z / full))

    def project(self, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
        """Column, row and depth in the 480x320 frame, for numbers or arrays.

        >>> [round(value) for value in Camera.at(HOME).project(0.0, 0.0, 0.0)]
        [240, 160, 11]
        """
        position, right, up, forward = self
        x, y, z = x - position[0], y - position[1], z - position[2]
        depth = x * forward[0] + y * forward[1] + z * forward[2]
        scale = FOCAL_LENGTH / depth
        column = WIDTH / 2 + (x * right[0] + y * right[1]) * scale
        row = HEIGHT / 2 - (x * up[0] + y * up[1] + z * up[2]) * scale
        return column, row, depth


def rescale(column: Any, row: Any, width: int, height: int) -> tuple[Any, Any]:
    """Where a point of the 480x320 frame lies in a picture of another size, with the same horizontal view.

    >>> rescale(480, 160, 240, 240)
    (240.0, 120.0)
    """
    scale = width / WIDTH
    return column * scale, (row - HEIGHT / 2) * scale + height / 2


def check_size(width: int, height: int) -> None:
    """Raise InputError unless a picture of this size can be drawn."""
    if not all(isinstance(side, int) and 1 <= side <= MAX_SIDE for side in (width, height)):
        raise InputError(f"cannot draw {width}x{height} pixels; give whole numbers from 1 to {MAX_SIDE}")


def _directions() -> dict[str, Point]:
    x, y, _ = Camera.at(HOME).right
    return {
        "right": (x, y, 0.0),
        "behind": (-y, x, 0.0),
        "left": (-x, -y, 0.0),
        "front": (y, -x, 0.0),
        "above": (0.0, 0.0, 1.0),
        "below": (0.0, 0.0, -1.0),
    }


DIRECTIONS = _directions()
"""The axes of the spatial relations. They are those of the camera before it is jittered."""


def scene_camera(scene: Mapping[str, Any]) -> Camera:
    """The camera of a scene in CLEVR's format.

    It is the scene's `camera` if it has one, else the camera that best explains the objects'
    `pixel_coords` (taken to be in the 480x320 frame), else the unjittered one.
    """
    if "camera" in scene:
        return Camera.at(scene["camera"])
    seen = [item for item in scene["objects"] if "pixel_coords" in item]
    if not seen:
        return Camera.at(HOME)
    points = np.array([item["3d_coords"] for item in seen], float).T
    target = np.array([item["pixel_coords"] for item in seen], float).T
    # Columns and rows are rounded to whole pixels, but depths are exact.
    weights = np.array([[1.0], [1.0], [1000.0]])

    def misfit(position: np.ndarray) -> np.ndarray:
        return (weights * (np.array(Camera.at(position.tolist()).project(*points)) - target)).ravel()

    position, step = np.array(HOME), 1e-4
    for _ in range(4):
        residual = misfit(position)
        slopes = np.stack([misfit(position + step * axis) - residual for axis in np.eye(3)], axis=1) / step
        # The damping settles what a lone object leaves undetermined.
        position -= np.linalg.solve(slopes.T @ slopes + np.eye(3), slopes.T @ residual)
        position = np.clip(position, np.array(HOME) - 4 * JITTER, np.array(HOME) + 4 * JITTER)
    return Camera.at(position.tolist())
