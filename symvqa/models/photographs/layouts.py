"""How two boxes lie. These are the features that a relation's scorer weighs."""

from __future__ import annotations

from typing import get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.language.domain import BoxRule
from symvqa.models.photographs.lexicon import LEXICON, listed
from symvqa.scenes.geometry import box_logits, centres, overlaps

Edges = Float[Array, "objects objects"]
"""At `[i, j]`, of j as a relation's subject and i as its object."""

RULES: tuple[BoxRule, ...] = get_args(BoxRule)
LAYOUTS = tuple(dict.fromkeys([*RULES, *LEXICON.layouts, "touching"]))
"""The box rules come first."""

PAIR_FEATURES = 13

_LAYOUT_OF = {phrase: name for name, phrases in LEXICON.layouts.items() for phrase in listed(phrases)}
_CONVERSES = {"worn": "wearing", "held": "holding", "ridden": "riding", "shorter": "taller"}


def layout_of(phrase: str) -> str:
    """
    >>> layout_of("sitting on top of"), layout_of("parked in front of"), layout_of("licking")
    ('atop', 'front', 'touching')
    """
    words = phrase.split()
    keys = [*(" ".join(words[start:]) for start in range(len(words))), *words[:1]]
    return next((_LAYOUT_OF[key] for key in keys if key in _LAYOUT_OF), "touching")


def geometry(
    boxes: Float[Array, "objects 4"],
) -> tuple[Float[Array, "layouts objects objects"], Float[Array, "features objects objects"]]:
    """The logit that each pair lies in each of `LAYOUTS` and then of `RULES`, and plainer measures of it."""
    sides = jnp.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3)
    area, spans = sides.prod(1), overlaps(boxes)
    narrower = jnp.minimum(sides[:, None], sides[None])
    within = jnp.maximum(spans, 0).prod(-1) / area[None]
    gap = -spans.min(-1) / narrower.mean(-1)
    # Where the subject's foot is, from the other's top (0) to its bottom (1).
    foot = (boxes[None, :, 3] - boxes[:, 1, None]) / sides[:, 1, None]
    larger, longest = jnp.log(area[None] / area[:, None]), sides.max(1)
    rules = {name: box_logits(name, boxes) for name in RULES}
    above, near = jax.nn.sigmoid(rules["above"]), jax.nn.sigmoid(rules["near"])

    def step(amount: Edges, even: float, blur: float) -> Edges:
        return jax.nn.sigmoid((amount - even) / blur)

    touching, aligned = step(-gap, -0.1, 0.07), step(spans[..., 0] / narrower[..., 0], 0.4, 0.15)
    inside = step(within, 0.6, 0.1) * step(-larger, 0.2, 0.15)
    standing = aligned * touching * above * step(foot, -0.15, 0.05) * step(-foot, -1.15, 0.08)
    separate = 1 - step(jnp.maximum(within, within.T), 0.8, 0.08)
    over = aligned * above * step(-gap, -2, 0.5)
    found = {
        "on": jnp.maximum(inside, standing),
        "atop": jnp.maximum(0.6 * inside, standing),
        "riding": standing,
        "hanging": jnp.maximum(inside, 0.6 * touching),
        "in": jnp.maximum(inside, jnp.maximum(0.4 * inside.T, 0.5 * standing)),
        "has": jnp.maximum(inside.T, 0.5 * touching * step(larger, 0, 0.3)),
        "wearing": step(within.T, 0.5, 0.1) * step(larger, -0.2, 0.2),
        "holding": touching * step(larger, -0.3, 0.3),
        "under": jnp.maximum(over.T, 0.6 * inside.T * above.T),
        "over": over,
        "beside": near * (0.15 + 0.85 * separate),
        "facing": (0.4 + 0.5 * near) * separate,
        "touching": touching * (0.5 + 0.5 * separate),
        "taller": step(jnp.log(sides[None, :, 1] / sides[:, None, 1]), 0, 0.05),
        "longer": step(jnp.log(longest[None] / longest[:, None]), 0, 0.05),
        "smaller": jax.nn.sigmoid(-rules["larger"]),
    }
    found |= {name: found[converse].T for name, converse in _CONVERSES.items()}
    # People say these of things that are near one another, where the rules hold at any distance.
    before = jax.nn.sigmoid(rules["front"] / 4) * (0.05 + 0.35 * near + 0.6 * aligned * touching)
    found |= {"front": before, "behind": before.T, "above": 0.1 * above + 0.9 * over, "near": found["beside"]}
    found |= {"below": found["above"].T, "inside": found["in"]}
    logits = rules | {name: jax.scipy.special.logit(0.01 + 0.98 * fit) for name, fit in found.items()}
    offsets = (centres(boxes)[None] - centres(boxes)[:, None]) / (sides[None] + sides[:, None])
    across, down = jnp.tanh(offsets[..., 0]), jnp.tanh(offsets[..., 1])
    level = step(spans[..., 1] / narrower[..., 1], 0.4, 0.15)
    ratio = jnp.tanh(larger / 3)
    measures = touching, near, aligned, level, within, within.T, separate, ratio, abs(ratio)
    plain = [*measures, abs(across), down, abs(down), jnp.tanh(foot - 1)]
    return jnp.stack([*(logits[name] for name in LAYOUTS), *rules.values()]), jnp.stack(plain) - 0.5
