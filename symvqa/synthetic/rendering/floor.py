"""The lamps, and the light that they, the backdrop and the bodies give the floor."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.synthetic.rendering.geometry import Body, cone_cover, sky_cover
from symvqa.synthetic.rendering.look import Look
from symvqa.synthetic.rendering.stage import Stage
from symvqa.synthetic.rendering.vectors import Vec, inverse_root, settled, take

MAP_SIDE = 64
_MAP_SCALE = 5.0  # The map's cells are finest within about this distance of the origin.
_UP = Vec(0.0, 0.0, 1.0)


class Beams(NamedTuple):
    """Each lamp as seen from each point, with shape (lamps, points)."""

    direction: Vec
    strength: Float[Array, "lamps points"]
    closeness: Float[Array, "lamps points"]  # How much larger it looks than from the origin.


def beams(look: Look, stage: Stage, point: Vec) -> Beams:
    """The unshadowed light of the lamps."""
    home = Vec(*look.lamp_position.T[..., None])
    offset = home + Vec(*stage.lamp_offsets.T[..., None]) - point
    inverse = inverse_root(offset.dot(offset))
    direction = offset * inverse
    closeness = jnp.sqrt(home.dot(home)) * inverse
    emitted = jnp.maximum(-direction.dot(Vec(*look.lamp_facing.T[..., None]).unit()), 0.0)
    return Beams(direction, emitted * closeness**2, closeness)


def lamp_light(look: Look, amount: Float[Array, "lamps points"]) -> Vec:
    """The colour of so much light from each lamp."""
    colors = [Vec(*color) * amount[lamp] for lamp, color in enumerate(look.lamp_color)]
    return sum(colors[1:], colors[0])


def shadow(look: Look, body: Body, point: Vec, light: Beams) -> Float[Array, "lamps points"]:
    """The share of each lamp that the body hides."""
    return cone_cover(body, point, light.direction, look.lamp_spread[:, None] * light.closeness)


def by_side(coefficients: Any, direction: Vec) -> Float[Array, "..."]:
    """A brightness that varies linearly with direction."""
    x, y, z, mean = coefficients
    return jnp.maximum(direction.dot(Vec(x, y, z)) + mean, 0.0)


def by_material(values: Any, metal: Any) -> Any:
    """Rubber's or metal's entry of a field of the look, as nested lists of arrays shaped like `metal`."""
    if values.ndim == 1:
        return jnp.where(metal > 0, values[1], values[0])
    return [by_material(values[:, index], metal) for index in range(values.shape[1])]


def floor_radiance(look: Look, stage: Stage, x: Float[Array, " points"], y: Float[Array, " points"]) -> Vec:
    """The light that leaves points of the floor, with the bodies' shadows and tints."""
    point = Vec(x, y, 0.0)
    light = beams(look, stage, point)

    def visit(index: Any, state: tuple[Array, Vec]) -> tuple[Array, Vec]:
        lit, tint = state
        body = Body(*stage.bodies[index])
        glow = by_side(by_material(look.floor_bleed, body.metal), (point - body.centre).unit())
        change = (body.albedo * glow - Vec(*look.floor_shade)) * sky_cover(body, point, _UP)
        return lit * (1 - shadow(look, body, point, light)), tint + change

    start = (light.strength * light.direction.z, _backdrop_light(look, x, y))
    lit, tint = jax.lax.fori_loop(0, stage.hulls, visit, start)
    return (lamp_light(look, lit) + tint).map(jnp.maximum, 1e-4) * _stain(stage, x, y)


def _backdrop_light(look: Look, x: Float[Array, " points"], y: Float[Array, " points"]) -> Vec:
    squeeze = inverse_root(x * x + y * y + 4 * _MAP_SCALE**2)
    u, v = x * squeeze, y * squeeze
    terms = [u**i * v**j for i in range(4) for j in range(4 - i)]
    colors = [Vec(*color) * term for color, term in zip(look.floor_ambient, terms, strict=True)]
    return sum(colors[1:], colors[0])


def _stain(stage: Stage, x: Float[Array, " points"], y: Float[Array, " points"]) -> Float[Array, " points"]:
    def waves() -> Float[Array, " points"]:
        terms = (size * jnp.sin(a * x + b * y + phase) for a, b, phase, size in stage.stains)
        return sum(terms, jnp.ones_like(x))

    return jax.lax.cond(jnp.any(stage.stains != 0), waves, lambda: jnp.ones_like(x))


def floor_map(look: Look, stage: Stage) -> Float[Array, "2 3 cells"]:
    """The whole floor on a grid that coarsens outwards, sharp and blurred, for reflections to look up."""
    squeezed = (jnp.arange(MAP_SIDE, dtype=jnp.float32) + 0.5) * (2 / MAP_SIDE) - 1
    ticks = _MAP_SCALE * squeezed / jnp.sqrt(1 - squeezed**2)
    sharp = floor_radiance(look, stage, jnp.repeat(ticks, MAP_SIDE), jnp.tile(ticks, MAP_SIDE)).stacked()
    blur = jnp.exp(-0.5 * ((squeezed[:, None] - squeezed) / 0.1) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    blurred = jnp.einsum("ai,cij,bj->cab", blur, sharp.reshape(3, MAP_SIDE, MAP_SIDE), blur)
    return jnp.stack([sharp, blurred.reshape(3, -1)])


def look_up(cells: Float[Array, "3 cells"], x: Float[Array, " points"], y: Float[Array, " points"]) -> Vec:
    """Interpolate one layer of the floor map."""

    def locate(value: Array) -> tuple[Array, Array]:
        place = (value * inverse_root(value**2 + _MAP_SCALE**2) + 1) * (MAP_SIDE / 2) - 0.5
        place = jnp.clip(place, 0.0, MAP_SIDE - 1.001)
        return place.astype(jnp.int32), place - jnp.floor(place)

    (row, down), (column, across) = locate(x), locate(y)
    index = row * MAP_SIDE + column

    def interpolate() -> Vec:
        a, b, c, d = (Vec(*take(cells, index + step)) for step in (0, 1, MAP_SIDE, MAP_SIDE + 1))
        return a.mix(b, across).mix(c.mix(d, across), down)

    return settled(interpolate, x)
