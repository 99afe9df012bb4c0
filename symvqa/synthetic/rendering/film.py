"""The compiled steps of a picture: the floor, batches of rays at the bodies, and the tone curve."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt8

from symvqa.synthetic.camera import FOCAL_LENGTH, WIDTH
from symvqa.synthetic.rendering.floor import floor_map, floor_radiance
from symvqa.synthetic.rendering.geometry import trace
from symvqa.synthetic.rendering.look import LOOK, Look
from symvqa.synthetic.rendering.shading import shade
from symvqa.synthetic.rendering.stage import Stage
from symvqa.synthetic.rendering.vectors import Vec

BATCH = 2048
"""Rays in a batch: few enough that its intermediate arrays stay in the processor's cache."""

_SOFTNESS = 0.08


def camera_rays(stage: Stage, across: Float[Array, " rays"], down: Float[Array, " rays"]) -> Vec:
    """Unit rays through points given by their offset from the picture's centre, in picture widths."""
    _, right, up, forward = (Vec(*row) for row in stage.camera)
    return (right * across - up * down + forward * (FOCAL_LENGTH / WIDTH)).unit()


def floor_seen(look: Look, stage: Stage, rays: Vec) -> Vec:
    """The radiance of the floor along rays from the camera."""
    eye = Vec(*stage.camera[0])
    point = eye + rays * (eye.z / jnp.maximum(-rays.z, 1e-3))
    return floor_radiance(look, stage, point.x, point.y)


def tone(radiance: Float[Array, "..."]) -> Float[Array, "..."]:
    """The sRGB curve, onto 0 to 255. Three square roots match its power to within half a level."""
    radiance = jnp.clip(radiance, 1e-6, 1.0)
    half = jnp.sqrt(radiance)
    quarter = jnp.sqrt(half)
    curve = 0.662003 * half + 0.684122 * quarter - 0.323584 * jnp.sqrt(quarter) - 0.022541 * radiance
    return 255 * jnp.where(radiance < 0.0031308, 12.92 * radiance, curve)


@partial(jax.jit, static_argnames=("width", "height"))
def expose_floor(
    stage: Stage, width: int, height: int
) -> tuple[Float[Array, "3 height width"], Float[Array, "2 3 cells"]]:
    """The radiance of the bare floor at each pixel, and the floor map.

    Shadows are soft, so the floor is lit at every other pixel and interpolated.
    """
    columns, rows = width // 2 + 1, height // 2 + 1
    cell = jnp.arange(-(-columns * rows // BATCH) * BATCH).reshape(-1, BATCH)

    def expose(cell: Int[Array, " rays"]) -> Float[Array, "3 rays"]:
        column, row = (2 * value.astype(jnp.float32) + 0.5 for value in (cell % columns, cell // columns))
        rays = camera_rays(stage, (column - width / 2) / width, (row - height / 2) / width)
        return floor_seen(LOOK, stage, rays).stacked()

    coarse = jax.lax.map(expose, cell).swapaxes(0, 1).reshape(3, -1)[:, : columns * rows]
    fine = _double(_double(coarse.reshape(3, rows, columns), 2), 1)
    return fine[:, :height, :width], floor_map(LOOK, stage)


def _double(values: Float[Array, "3 rows columns"], axis: int) -> Float[Array, "3 _ _"]:
    """Follow each value along an axis with the mean of it and the next."""
    first, last = (jax.lax.slice_in_dim(values, *ends, axis=axis) for ends in ((1, None), (-1, None)))
    between = (values + jnp.concatenate([first, last], axis)) / 2
    return jax.lax.collapse(jnp.stack([values, between], axis + 1), axis, axis + 2)


@jax.jit
def expose_bodies(
    stage: Stage, floor: Float[Array, "2 3 cells"], points: Float[Array, "2 rays"]
) -> tuple[Vec, Int[Array, " rays"], Int[Array, " bodies"]]:
    """Radiance, first body and crossings per body for a batch of points, which is padded with NaN."""
    counted = ~jnp.isnan(points[0])
    rays = camera_rays(stage, *jnp.where(counted, points, points[:, :1]))
    hits = trace(stage.bodies, stage.count, Vec(*stage.camera[0]), rays, counted)
    return shade(LOOK, stage, floor, rays, hits), hits.body, hits.crossings


@jax.jit
def develop(radiance: Float[Array, "3 height width"]) -> UInt8[Array, "3 height width"]:
    """Radiance as 8-bit sRGB, after the part of the pixel filter that reaches into neighbouring pixels."""
    edged = jnp.pad(radiance, ((0, 0), (1, 1), (1, 1)), mode="edge")

    def soften(before: Array, middle: Array, after: Array) -> Array:
        return middle + _SOFTNESS * (before + after - 2 * middle)

    rows = soften(edged[:, :-2], edged[:, 1:-1], edged[:, 2:])
    radiance = soften(rows[:, :, :-2], rows[:, :, 1:-1], rows[:, :, 2:])
    return (tone(radiance) + 0.5).astype(jnp.uint8)
