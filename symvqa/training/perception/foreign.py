"""Images that belong to no domain, from which a model learns to refuse photographs without seeing one."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_REGIONS, _PIECES, _OCTAVES = 5, 12, 6


def foreign_image(key: Array, original: Float[Array, "height width 3"]) -> Float[Array, "height width 3"]:
    """Mostly a collage of textured regions and pieces; else a plain colour, or `own` spoilt."""
    height, width, _ = original.shape
    waves_key, numbers_key, shreds_key = jax.random.split(key, 3)
    numbers = jax.random.uniform(numbers_key, (1 + _REGIONS + _PIECES, 12), jnp.float32)
    dice, paints, pieces = numbers[0], 2 * numbers[1:, :5] - 1, numbers[-_PIECES:, 5:]
    slopes = 0.3 + jnp.repeat(jnp.stack([1.8 * dice[0], 1.5 * dice[1]]), np.array([_REGIONS, 3]))
    fields = _fields(waves_key, height, width, slopes)

    colors = 0.1 + 0.8 * dice[2] + 0.6 * dice[3] * paints[:, :1] + 0.5 * dice[4] ** 2 * paints[:, 1:4]
    depths = jnp.concatenate([fields[..., :_REGIONS], _pieces(pieces, 1.5 * dice[10], height, width)], -1)
    region = jax.nn.softmax(depths * (3 + 100 * dice[5] ** 2))
    texture = fields[..., -1:] + 0.5 * dice[6] ** 2 * fields[..., -3:]
    collage = region @ colors + (region @ paints[:, 4:]) * texture * 0.4 * dice[7]

    plain = colors[None, None, 0] + 0.1 * dice[7] ** 4 * fields[..., :1]
    turned = jax.image.resize(original.swapaxes(0, 1), original.shape, "nearest")
    turned = jnp.where(dice[9] < 0.5, turned[::-1], turned[:, ::-1])
    others = [plain, original[::-1], turned, _shredded(shreds_key, original, dice[9:])]
    return jnp.clip(jnp.select([dice[8] < share for share in (0.06, 0.1, 0.16, 0.45)], others, collage), 0, 1)


def _shredded(
    key: Array, original: Float[Array, "height width 3"], dice: Float[Array, " 3"]
) -> Float[Array, "height width 3"]:
    """The usual background with unknown things on it: the objects, torn out of shape and stained."""
    height, width, _ = original.shape
    coarse, fine = jax.random.normal(key, (2, height // 8, width // 8, 3), jnp.float32)
    coarse = jax.image.resize(coarse[: height // 24, : width // 24], fine.shape, "linear")
    waves = jax.image.resize(coarse + dice[0] * fine, original.shape, "linear")
    shift = waves[..., :2] * (0.018 + 0.025 * dice[1]) * width
    rows = jnp.clip(np.arange(height, dtype=np.float32)[:, None] + shift[..., 0], 0, height - 1)
    columns = jnp.clip(np.arange(width, dtype=np.float32)[None] + shift[..., 1], 0, width - 1)
    torn = original[rows.astype(jnp.int32), columns.astype(jnp.int32)]
    stained = (jnp.abs(torn - original).max(-1, keepdims=True) > 0.12) & (
        jnp.abs(waves[..., 2:]) > 1.2 * dice[2]
    )
    return jnp.where(stained, jnp.where(waves[..., 2:] < 0.6, 0.3 * torn, 0.3 + 0.5 * torn), torn)


def _pieces(
    dice: Float[Array, "pieces 7"], share: Array, height: int, width: int
) -> Float[Array, "height width pieces"]:
    """Rectangles and ellipses: high inside each, and higher for each later one."""
    x, y, length, breadth, turn, square, shown = (throw[None, None] for throw in dice.T)
    across = np.arange(width, dtype=np.float32)[None, :, None] / width - x
    down = np.arange(height, dtype=np.float32)[:, None, None] / width - y * height / width
    angle = jnp.maximum(6 * turn - 3, 0)
    along = jnp.abs(across * jnp.cos(angle) + down * jnp.sin(angle)) / (0.4 * 0.04**length)
    beside = jnp.abs(down * jnp.cos(angle) - across * jnp.sin(angle)) / (0.3 * 0.02**breadth)
    inside = jnp.where(square < 0.6, jnp.maximum(along, beside), jnp.hypot(along, beside)) < 1
    return jnp.where(inside & (shown < share), 5 + 2 * np.arange(len(dice), dtype=np.float32)[None, None], -9)


def _fields(
    key: Array, height: int, width: int, slopes: Float[Array, " fields"]
) -> Float[Array, "height width fields"]:
    """Noise whose amplitude falls as a power of its frequency, as in natural images."""
    total = jnp.zeros((1, 1, len(slopes)), jnp.float32)
    noise = jax.random.normal(key, (height // 2, width, len(slopes)), jnp.float32)
    amplitudes = 2 ** (-np.arange(_OCTAVES, dtype=np.float32)[:, None] * slopes[None])
    amplitudes /= jnp.linalg.norm(amplitudes, axis=0, keepdims=True)
    start = 0
    for octave in range(_OCTAVES):
        rows, columns = (max(1, side >> (_OCTAVES - octave)) for side in (height, width))
        total = jax.image.resize(total, (rows, columns, len(slopes)), "linear")
        total += noise[:rows, start : start + columns] * amplitudes[None, None, octave]
        start += columns
    return jax.image.resize(total, (height, width, len(slopes)), "linear")
