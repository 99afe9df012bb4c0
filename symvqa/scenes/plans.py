"""A scene as seen from above, whichever frame its positions are in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

_AXES = {"left": (0, -1), "right": (0, 1), "behind": (1, -1), "front": (1, 1)}


def from_above(scene: Any, indices: Sequence[int]) -> Float[np.ndarray, "objects 2"]:
    """How far some objects are to the right and to the front, in a single scene `as_probabilities`."""
    points = scene.positions[indices].astype(float)
    centres = points[:, :2].copy()
    for relation, geometry in zip(scene.domain.relations, scene.domain.geometry, strict=True):
        directions = [axis for axis in (geometry.position, geometry.world) if axis]
        if geometry.box in _AXES and directions and scene.relation_slots is None:
            # A scene does not say which of the two frames its positions are in, but its edges tell.
            edges = scene.relations[relation.index][np.ix_(indices, indices)]
            alongs = [points[:, : len(direction)] @ direction for direction in directions]
            fits = [(edges * np.sign(along - along[:, None])).sum() for along in alongs]
            axis, sign = _AXES[geometry.box]
            centres[:, axis] = sign * alongs[int(np.argmax(fits))]
    return centres
