"""Images that belong to no domain, from which a model learns to refuse photographs without seeing one."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_REGIONS, _OCTAVES = 6, 6


def foreign_image(key: Array, own: Float[Array, "height width 3"]) -> Float[Array, "height width 3"]:
    """Mostly a collage of shaded and textured regions; sometimes a plain colour, or `own` spoilt."""
    height, width, _ = own.shape
    waves_key, colors_key, dice_key = jax.random.split(key, 3)
    dice = jax.random.uniform(dice_key, (10,), jnp.float32)
    fields = _fields(
        waves_key, height, width, jnp.repeat(dice[:2] * np.float32([1.8, 1.5]) + 0.3, np.array([_REGIONS, 3]))
    )
    normal = jax.random.normal(colors_key, (_REGIONS, 6), jnp.float32)
    colors = dice[2] * 0.8 + 0.1 + 0.3 * dice[3] * normal[:, :1] + 0.25 * dice[4] ** 2 * normal[:, 1:4]
    region = jax.nn.softmax(fields[..., :_REGIONS] * (3 + 200 * dice[5] ** 2))
    texture = fields[..., -1:] + 0.5 * dice[6] ** 2 * fields[..., -3:]
    collage = region @ colors + (region @ normal[:, 4:5]) * texture * 0.2 * dice[7]

    plain = colors[None, None, 0] + 0.1 * dice[7] ** 4 * fields[..., :1]
    turned = jax.image.resize(own.swapaxes(0, 1), own.shape, "nearest")
    others = [
        plain,
        own[::-1],
        jnp.where(dice[9] < 0.5, turned[::-1], turned[:, ::-1]),
        collage * 0.6 + own * 0.4,
    ]
    return jnp.clip(jnp.select([dice[8] < share for share in (0.08, 0.14, 0.2, 0.23)], others, collage), 0, 1)


def _fields(
    key: Array, height: int, width: int, slopes: Float[Array, " fields"]
) -> Float[Array, "height width fields"]:
    """Noise of unit variance whose amplitude falls as a power of its frequency, as in natural images."""
    total = jnp.zeros((1, 1, len(slopes)), jnp.float32)
    noise = jax.random.normal(key, (_OCTAVES, height // 2, width // 2, len(slopes)), jnp.float32)
    amplitudes = 2 ** (-np.arange(_OCTAVES, dtype=np.float32)[:, None] * slopes[None])
    amplitudes /= jnp.linalg.norm(amplitudes, axis=0, keepdims=True)
    for octave in range(_OCTAVES):
        rows, columns = (max(2, side >> (_OCTAVES - octave)) for side in (height, width))
        rows, columns = (rows // 2, columns // 2) if octave < _OCTAVES - 1 else (rows, columns)
        total = jax.image.resize(total, (rows, columns, len(slopes)), "linear")
        total += noise[octave, :rows, :columns] * amplitudes[None, None, octave]
    return jax.image.resize(total, (height, width, len(slopes)), "linear")
