"""An object's pose, and how two poses compare, when either may be uncertain."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symvqa.datasets.files import probability, shown, typed
from symvqa.language.domain import NONE
from symvqa.language.errors import InputError
from symvqa.language.limits import TOLERANCE

if TYPE_CHECKING:
    from jaxtyping import Float

RELATIONS = ("same_pose", "perpendicular_pose", "opposite_pose")

Angles = dict[float, float]
"""Degrees from 0 to 360, with their probabilities."""

_MOST_ANGLES = 4096


def pose_of(angle: float) -> str:
    """The pose at a `pose_degree`. Between the four poses there is none.

    >>> pose_of(270), pose_of(45)
    ('left', 'none')
    """
    for name, middle in (("right", 90), ("front", 180), ("left", 270)):
        if middle - 30 < angle <= middle + 30:
            return name
    return "back" if angle < 30 or angle > 330 else NONE


# Odd degrees, so that no angle and no gap between two falls on a boundary.
_GRID = {angle: pose_of(angle) for angle in range(1, 360, 2)}
_SPANS = {name: [angle for angle in _GRID if _GRID[angle] == name] for name in set(_GRID.values())}


def read_angles(value: Any) -> Angles:
    """A `pose_degree`: a number, or numbers with their probabilities."""
    angles: Angles = {}
    for text, weight in value.items() if isinstance(value, dict) else [(value, 1.0)]:
        if not math.isfinite(angle := text if type(text) is float else typed(text, float)):
            raise InputError(f"an angle is a finite number, not {shown(text)}")
        angles[angle % 360] = angles.get(angle % 360, 0) + probability(weight)
    if abs((total := sum(angles.values())) - 1) > TOLERANCE + 1e-9:
        raise InputError(f"the probabilities sum to {total:.4g}, not 1")
    return {angle: weight / total for angle, weight in angles.items()}


def poses_at(angles: Angles) -> dict[str, float]:
    poses: dict[str, float] = {}
    for angle, weight in angles.items():
        poses[pose_of(angle)] = poses.get(pose_of(angle), 0) + weight
    return poses


def angles_within(poses: dict[str, float]) -> Angles:
    """For an object with no `pose_degree`: every angle that its pose allows is as likely as another."""
    return {angle: weight / len(_SPANS[name]) for name, weight in poses.items() for angle in _SPANS[name]}


def pose_relations(objects: Sequence[Angles], posed: np.ndarray) -> Float[np.ndarray, "3 objects objects"]:
    """At `[r, i, j]`, that j is `RELATIONS[r]` of i, which takes i to have a pose, but not j.

    Args:
        posed: that each object has a pose.
    """
    places = {angle: at for at, angle in enumerate({angle for entity in objects for angle in entity})}
    if len(places) > _MOST_ANGLES:
        raise InputError(f"`pose_degree` has {len(places):,} different angles; the limit is {_MOST_ANGLES:,}")
    weights = np.zeros((2, len(objects), len(places)), np.float32)
    for index, angles in enumerate(objects):
        # An object that has a pose is at one of the angles that give it one, if there are such.
        fitting = {angle: p for angle, p in angles.items() if p and pose_of(angle) != NONE} or angles
        scale = posed[index] / sum(fitting.values())
        for angle, weight in angles.items():
            weights[:, index, places[angle]] = scale * fitting.get(angle, 0), weight
    return np.minimum(weights[0] @ gap_kinds(list(places)) @ weights[1].T, 1 - np.eye(len(objects)))


def gap_kinds(degrees: Sequence[float]) -> Float[np.ndarray, "3 angles angles"]:
    """For each of `RELATIONS`, 1 where the gap between two angles is of that kind."""
    gaps = np.abs(np.subtract.outer(degrees, degrees))
    gaps = np.minimum(gaps, 360 - gaps)
    return np.array([gaps < 45, (gaps >= 45) & (gaps <= 135), gaps > 135], np.float32)
