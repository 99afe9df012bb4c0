"""What each object of a scene would show if it stood alone."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.synthetic.camera import scene_camera
from symvqa.synthetic.rendering.film import BATCH, camera_rays
from symvqa.synthetic.rendering.geometry import Hits, trace
from symvqa.synthetic.rendering.stage import Stage, build_stage, pixels_near_bodies
from symvqa.synthetic.rendering.vectors import Vec


def silhouettes(
    scene: Mapping[str, Any], width: int, height: int
) -> list[tuple[Int[np.ndarray, " pixels"], Int[np.ndarray, " pixels"], Float[np.ndarray, " pixels"]]]:
    """For each object: the pixels that it would cover, which of its pieces is at each, and how far away."""
    camera, rng, found = scene_camera(scene), np.random.default_rng(0), []
    for item in scene["objects"]:
        stage = build_stage({"objects": [item]}, camera, rng)
        pixels = pixels_near_bodies(stage, width, height)
        rows, columns = np.divmod(np.resize(pixels, (len(pixels) // BATCH + 1, BATCH)), width)
        points = np.stack([columns + (1 - width) / 2, rows + (1 - height) / 2], 1).astype(np.float32) / width
        hits = [_first_hits(stage, batch)[:2] for batch in points]
        pieces, distances = (np.concatenate(parts)[: len(pixels)] for parts in zip(*hits, strict=True))
        found.append((pixels[pieces >= 0], pieces[pieces >= 0], distances[pieces >= 0]))
    return found


@jax.jit
def _first_hits(stage: Stage, points: Float[Array, "2 rays"]) -> Hits:
    rays = camera_rays(stage, *points)
    return trace(stage.bodies, stage.count, Vec(*stage.camera[0]), rays, jnp.zeros(BATCH, bool))
