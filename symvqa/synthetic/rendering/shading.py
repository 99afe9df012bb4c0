"""The light that leaves a body: lamps, highlights, light from the floor, and one reflection."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.synthetic.rendering.floor import Beams, beams, by_material, by_side, lamp_light, look_up, shadow
from symvqa.synthetic.rendering.geometry import Body, Hits, cone_cover, sky_cover, surface
from symvqa.synthetic.rendering.look import Look
from symvqa.synthetic.rendering.stage import Stage
from symvqa.synthetic.rendering.vectors import Vec, inverse_root, root, settled, smoothstep, take

_SAMPLE_SPACING = 0.004  # In scene units: a fifth of a pixel at the origin.


class _Neighbours(NamedTuple):
    """What the other bodies do to each point."""

    lit: Float[Array, "lamps rays"]  # The share of each lamp that arrives.
    covered: Float[Array, " rays"]  # The share of all directions that they fill...
    tint: Vec  # ...and their colour there.
    clear: Float[Array, " rays"]  # The share of the reflection that passes them all.
    weight: Float[Array, " rays"]  # The total weight of...
    image: Vec  # ...their weighted colours in the reflection.


def shade(look: Look, stage: Stage, floor: Float[Array, "2 3 cells"], rays: Vec, hits: Hits) -> Vec:
    """The radiance back along each ray. It is finite but meaningless for rays that hit no body."""
    struck = jnp.maximum(hits.body, 0)
    body = settled(lambda: Body(*take(stage.bodies.T, struck)), rays.x)
    point = Vec(*stage.camera[0]) + rays * jnp.where(hits.body < 0, 1.0, hits.distance)
    local = body.local(point - body.centre)
    own_normal = surface(body, local)[1]
    normal = own_normal.turned(body.cos, body.sin)
    facing = jnp.clip(-normal.dot(rays), 0.02, 1.0)
    reflected = rays + normal * (2 * facing)

    def material(values: Any) -> Any:
        return by_material(values, body.metal)

    light, hull = beams(look, stage, point), settled(lambda: jnp.asarray(stage.owners)[struck], rays.x)
    near = _neighbours(look, stage, hull, point, normal, reflected, light, material(look.mirror_spread))
    incidence = jnp.maximum(normal.dot(light.direction), 0.0)
    direct = lamp_light(look, near.lit * incidence)

    # One blurred look at the floor serves both materials: along the normal for rubber, else the reflection.
    outward = normal.mix(reflected, body.metal)
    below = _ground(floor[1], point, Vec(outward.x, outward.y, jnp.minimum(outward.z, 0.0) - 0.4))
    glow, blocking = material(look.bleed)
    unblocked = 1 / (1 + blocking * near.covered)
    around = below * (material(look.bounce) * 0.5 * (1 - normal.z)) + by_side(material(look.ambient), normal)
    diffuse = direct * material(look.diffuse) + around * unblocked + near.tint * glow

    sharp, blurred = material(look.mirror)
    beyond = _horizon(look, _ground(floor[0], point, reflected), reflected, 1.0)
    mirror = (near.image * (1 / near.weight)).mix(beyond, near.clear) * sharp
    haze = _horizon(look, below, reflected, 3.0) * (blurred * unblocked)
    blur = (look.lamp_glint[:, None] * light.closeness) ** 2 + _bend(body, own_normal) ** 2
    gloss = settled(
        lambda: _highlights(look, body, point, normal, (light.direction - rays).unit(), blur), facing
    )
    gloss *= incidence / (4 * (incidence + 0.1) * (facing + 0.1))
    specular = lamp_light(look, near.lit * gloss) + mirror + haze

    colored, white = material(look.sheen)
    rim = (direct + below * 0.5) * (1 - facing) ** 2
    albedo = body.albedo * _pattern(stage, body, local)
    tint = albedo.mix(1.0, material(look.whiteness))
    return albedo * (diffuse + rim * colored) + rim * white + specular * tint


def _neighbours(
    look: Look,
    stage: Stage,
    hull: Array,
    point: Vec,
    normal: Vec,
    reflected: Vec,
    light: Beams,
    spread: Array,
) -> _Neighbours:
    def visit(index: Any, so_far: _Neighbours) -> _Neighbours:
        body = Body(*stage.bodies[index])
        other = jnp.where(hull == index, 0.0, 1.0)  # A convex body cannot shade or reflect itself.
        covered = other * sky_cover(body, point, normal)
        seen = other * cone_cover(body, point, reflected, spread)
        offset = body.centre - point
        # Weighting by nearness stands in for sorting the bodies along the reflection.
        weight = seen / (offset.dot(offset) + 0.01) ** 2
        side = (reflected * (offset.dot(reflected) - body.z) - offset).unit()
        brightness = by_side(by_material(look.mirrored, body.metal), side)
        return _Neighbours(
            so_far.lit * (1 - other * shadow(look, body, point, light)),
            so_far.covered + covered,
            so_far.tint + body.albedo * covered,
            so_far.clear * (1 - seen),
            so_far.weight + weight,
            so_far.image + body.albedo * (weight * brightness),
        )

    zero = jnp.zeros_like(point.x)
    black = Vec(zero, zero, zero)
    start = _Neighbours(light.strength, zero, black, zero + 1, zero + 1e-7, black)
    return jax.lax.fori_loop(0, stage.hulls, visit, start)


def _highlights(
    look: Look, body: Body, point: Vec, normal: Vec, half: Vec, blur: Float[Array, "lamps rays"]
) -> Float[Array, "lamps rays"]:
    """Anisotropic GGX lobes, brushed round the body's vertical axis and widened by the variance `blur`."""
    tangent = Vec(body.y - point.y, point.x - body.x, 0.0)
    across = normal.cross(tangent).unit()
    sideways, upwards, outwards = half.dot(across.cross(normal)) ** 2, half.dot(across) ** 2, half.dot(normal)
    total = jnp.zeros_like(blur)
    weights, widths = by_material(look.lobe_weight, body.metal), by_material(look.lobe_width, body.metal)
    for weight, (side_width, up_width) in zip(weights, widths, strict=True):
        side, up = side_width**2 + blur, up_width**2 + blur
        density = inverse_root(side * up) / (sideways / side + upwards / up + outwards**2 + 1e-6) ** 2
        total += weight * density
    return total


def _bend(body: Body, normal: Vec) -> Float[Array, " rays"]:
    """How far the normal turns between neighbouring samples. Narrower highlights would sparkle on bevels."""
    on_bevel = jnp.abs(normal.z) * (1 - normal.z**2) + jnp.abs(normal.x * normal.y) * (body.disc == 0) > 0.01
    return jnp.where(on_bevel, _SAMPLE_SPACING / body.ball, 0.0)


def _ground(cells: Float[Array, "3 cells"], point: Vec, direction: Vec) -> Vec:
    """The floor where a ray lands. Rays that rise land far away, where the floor becomes the backdrop."""
    reach = jnp.maximum(point.z, 0.0) / jnp.maximum(-direction.z, 1e-3)
    return look_up(cells, point.x + direction.x * reach, point.y + direction.y * reach)


def _horizon(look: Look, ground: Vec, direction: Vec, blur: float) -> Vec:
    """The ground below the edge of the backdrop, and the dark above it."""
    x, y, mean, softness = look.horizon
    height = (direction.z - x * direction.x - y * direction.y - mean) / (softness * blur)
    return ground.mix(Vec(*look.sky), 0.5 + 0.5 * height / root(1 + height**2))


def _pattern(stage: Stage, body: Body, local: Vec) -> Float[Array, " rays"]:
    """A texture's brightness. It leaves the hue alone, so that the body keeps its colour's name."""

    def brightness() -> Float[Array, " rays"]:
        x, y, z = local * (1 / body.z)
        wave_x, wave_y, wave_z = (jnp.cos(2 * jnp.pi * value) for value in (x, y, z))
        patterns = [  # In the order of TEXTURES.
            3 * jnp.sin(7 * (z + 0.5 * x + 0.3 * y)),
            10 * wave_x * wave_y * wave_z,
            4 * (1.7 - wave_x - wave_y - wave_z),
            1.5 * jnp.sin(5 * (x + y + z) + 1.5 * wave_z + wave_x) + 0.5,
        ]
        chosen = jnp.select([body.texture == number + 1 for number in range(len(patterns))], patterns)
        return jnp.where(body.texture > 0, 0.45 + 0.7 * smoothstep(chosen), 1.0)

    textured = (Body(*stage.bodies.T).texture > 0) & (jnp.arange(len(stage.bodies)) < stage.count)
    return jax.lax.cond(jnp.any(textured), brightness, lambda: jnp.ones_like(local.x))
