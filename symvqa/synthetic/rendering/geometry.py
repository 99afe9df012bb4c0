"""Rays against bodies. Every shape is one family: a box, grown by a level disc and then by a ball."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.synthetic.rendering.vectors import Vec, inverse_root, root, smoothstep

_NEWTON_STEPS = 4
_TOUCHING = 2e-3
_FAR = 1e6


class Body(NamedTuple):
    """One row of the table of bodies, or one body for each ray.

    A cube is a box and a small ball, a cylinder a vertical segment, a disc and a small ball, and a
    sphere only a ball. `texture` is 0 for none.
    """

    x: Any
    y: Any
    z: Any
    cos: Any
    sin: Any
    box_x: Any
    box_y: Any
    box_z: Any
    disc: Any
    ball: Any
    metal: Any
    texture: Any
    red: Any
    green: Any
    blue: Any

    @property
    def centre(self) -> Vec:
        return Vec(self.x, self.y, self.z)

    @property
    def albedo(self) -> Vec:
        return Vec(self.red, self.green, self.blue)

    def local(self, direction: Vec) -> Vec:
        """A direction or offset along the body's own axes."""
        return direction.turned(self.cos, -self.sin)


class Hits(NamedTuple):
    """What each ray meets first (-1 for the floor), and how many rays cross each body, hidden or not."""

    body: Int[Array, " rays"]
    distance: Float[Array, " rays"]
    crossings: Int[Array, " bodies"]


def surface(body: Body, point: Vec) -> tuple[Float[Array, "..."], Vec]:
    """The distance from a point outside the body to its surface, and the normal there, in its own axes."""
    x = point.x - jnp.clip(point.x, -body.box_x, body.box_x)
    y = point.y - jnp.clip(point.y, -body.box_y, body.box_y)
    z = point.z - jnp.clip(point.z, -body.box_z, body.box_z)
    beyond_disc = jnp.maximum(1 - body.disc * inverse_root(x * x + y * y), 0.0)
    offset = Vec(x * beyond_disc, y * beyond_disc, z)
    square = offset.dot(offset)
    inverse = inverse_root(square)
    return square * inverse - body.ball, offset * inverse


def _march(body: Body, origin: Vec, ray: Vec, start: Float[Array, " rays"]) -> Float[Array, " rays"]:
    """How far each ray goes to the body, or `_FAR`.

    The distance to a convex body is convex along a ray, so Newton's steps never overshoot a hit.
    """

    def advance(_: int, along: Float[Array, " rays"]) -> Float[Array, " rays"]:
        gap, normal = surface(body, origin + ray * along)
        return along + gap / jnp.maximum(-normal.dot(ray), 0.02)

    along = jax.lax.fori_loop(0, _NEWTON_STEPS, advance, start)
    return jnp.where(surface(body, origin + ray * along)[0] < _TOUCHING, along, _FAR)


def trace(
    bodies: Float[Array, "bodies fields"], count: Any, eye: Vec, rays: Vec, counted: Bool[Array, " rays"]
) -> Hits:
    """Follow unit rays from the eye to the nearest of the first `count` bodies."""

    def visit(index: Any, hits: Hits) -> Hits:
        body = Body(*bodies[index])
        origin = eye - body.centre
        bound = root((root(body.box_x**2 + body.box_y**2) + body.disc) ** 2 + body.box_z**2) + body.ball
        closest = -origin.dot(rays)
        half_chord = closest**2 - origin.dot(origin) + bound**2

        def intersect() -> Hits:
            start = closest - root(jnp.maximum(half_chord, 0.0))
            distance = _march(body, body.local(origin), body.local(rays), start)
            return Hits(
                jnp.where(distance < hits.distance, index, hits.body),
                jnp.minimum(distance, hits.distance),
                hits.crossings.at[index].set(jnp.sum((distance < _FAR) & counted, dtype=jnp.int32)),
            )

        # Rays come in order of place, so most bodies are out of reach of all of them.
        return jax.lax.cond(jnp.max(half_chord) > 0, intersect, lambda: hits)

    shape = rays.x.shape
    start = Hits(jnp.full(shape, -1), jnp.full(shape, _FAR), jnp.zeros(len(bodies), jnp.int32))
    return jax.lax.fori_loop(0, count, visit, start)


def cone_cover(body: Body, apex: Vec, axis: Vec, spread: Any) -> Float[Array, "..."]:
    """The share of a cone that the body blocks, where `spread` is the tangent of the cone's half-angle.

    Seen along the axis, the gap between the axis and the body's outline is the largest gap along any
    direction. Four directions are tried, which include the exact ones for boxes and spheres.
    """
    offset, axis = body.local(body.centre - apex), body.local(axis)
    along = offset.dot(axis)

    def gap(direction: Vec) -> Float[Array, "..."]:
        x, y, z = direction.map(jnp.abs)
        level = x * x + y * y
        reach = body.box_x * x + body.box_y * y + body.box_z * z + body.disc * root(level)
        return (jnp.abs(offset.dot(direction)) - reach) * inverse_root(level + z * z)

    across_edges = jnp.maximum(gap(Vec(0.0, axis.z, -axis.y)), gap(Vec(axis.z, 0.0, -axis.x)))
    across_sides = jnp.maximum(gap(Vec(axis.y, -axis.x, 0.0)), gap(offset - axis * along))
    clearance = jnp.maximum(across_edges, across_sides) - body.ball
    sharpness = 1 / (spread * jnp.maximum(along, 0.0) + 0.01)
    # A body narrower than the cone blocks only part of it, even when it is dead ahead.
    most = jnp.minimum(body.z * (body.box_x + body.disc + body.ball) * sharpness**2, 1.0)
    return jnp.where(along > 0, most * smoothstep(-clearance * sharpness), 0.0)


def sky_cover(body: Body, point: Vec, normal: Vec) -> Float[Array, "..."]:
    """The share of a surface's diffuse light that comes from the body's direction.

    This is a sphere's form factor, with the distance measured to the true surface.
    """
    offset = body.centre - point
    gap = jnp.maximum(surface(body, body.local(offset))[0], 0.0)
    facing = jnp.maximum(normal.dot(offset), 0.0) * inverse_root(offset.dot(offset))
    fullness = 1.35 - 0.35 * body.ball / body.z
    return facing * fullness * (body.z / (body.z + gap)) ** 2
