"""Distributions over which way an object faces, and the facts of pose that follow from them."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from symvqa.datasets.superclevr.poses import gap_kinds, pose_of
from symvqa.language.domain import NONE, Attribute

BIN = 10
AZIMUTHS = np.arange(BIN / 2, 360, BIN, dtype=np.float32)
"""The middle of each bin of `pose_degree`. The four poses begin and end at the bins' edges."""

ELEVATION = float(np.radians(28))
FOCAL_LENGTH = 35 / 32
"""In widths of the picture. Super-CLEVR keeps CLEVR's camera."""

Azimuths = Float[Array, "batch objects azimuths"]


def turning(
    centres: Float[Array, "batch objects 2"], size: tuple[int, int]
) -> Float[Array, "batch objects azimuths azimuths"]:
    """Interpolates to each azimuth from those that a crop shows, which differ off the camera's axis."""
    across, down = ((centres[..., axis] - size[axis] / 2) / (FOCAL_LENGTH * size[0]) for axis in range(2))
    yaw = jnp.degrees(jnp.arctan2(across, jnp.cos(ELEVATION) - down * jnp.sin(ELEVATION)))
    gaps = np.subtract.outer(AZIMUTHS, AZIMUTHS)[None, None] - yaw[..., None, None]
    return jnp.maximum(1 - jnp.abs((gaps + 180) % 360 - 180) / BIN, 0)


def pose_facts(
    chances: Azimuths, pose: Attribute
) -> tuple[Float[Array, "batch objects poses"], Float[Array, "batch 3 objects objects"]]:
    """The probability of each outcome of `pose`, and of each relation that compares poses."""
    names = np.array([pose_of(azimuth) for azimuth in AZIMUTHS.tolist()])
    kinds = gap_kinds(AZIMUTHS.tolist()) * (names != NONE)[:, None]
    outcomes = (names[:, None] == np.array(pose.outcomes)).astype(np.float32)
    return chances @ outcomes, jnp.einsum("bia,rac,bjc->brij", chances, kinds, chances)
