"""Relations that a domain has no box rule for.

A relation needs its two boxes to lie in some way, and its objects to be of some kinds. How well its phrase
fits the two boxes' embeddings then weighs it. The layouts are ours, and are not fitted to data.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from symvqa.models.photographs.features import Boxes, PhotoFeatures
from symvqa.models.photographs.priors import FITTED, PRIORS, listed, sigmoid
from symvqa.scenes.geometry import box_logits, overlaps

Edges = Float[np.ndarray, "objects objects"]
"""At `[i, j]`, that j is the relation of i: j is its subject."""

_LAYOUT_OF = {phrase: name for name, phrases in PRIORS.layouts.items() for phrase in listed(phrases)}
_CONVERSES = {"worn": "wearing", "held": "holding", "ridden": "riding", "smaller": "larger"}
_DOUBT = 0.01
"""Any relation may hold however its boxes lie, since a box may be wrong."""


def layout_of(phrase: str) -> str:
    """
    >>> layout_of("sitting on top of"), layout_of("parked in front of"), layout_of("licking")
    ('on', 'front', 'touching')
    """
    words = phrase.split()
    keys = [*(" ".join(words[start:]) for start in range(len(words))), *words[:1]]
    return next((_LAYOUT_OF[key] for key in keys if key in _LAYOUT_OF), "touching")


def is_action(phrase: str) -> bool:
    return phrase.split()[0].endswith(("ing", "ed"))


def relate(
    photo: PhotoFeatures, at: Boxes, phrases: Sequence[str], kinds: Mapping[str, np.ndarray]
) -> Float[np.ndarray, "phrases objects objects"]:
    found = layouts(photo.boxes[at] * np.tile(photo.size, 2), kinds)
    edges = np.array([found[layout_of(phrase)] for phrase in phrases], np.float32)
    actions = [position for position, phrase in enumerate(phrases) if is_action(phrase)]
    edges[actions] *= sigmoid(photo.action([phrases[action] for action in actions], at) @ FITTED.action)
    return _DOUBT + (1 - 2 * _DOUBT) * edges


def layouts(boxes: Float[np.ndarray, "objects 4"], kinds: Mapping[str, np.ndarray]) -> dict[str, Edges]:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-6)
    area, spans = sides.prod(1), overlaps(boxes)
    narrower = np.minimum(sides[:, None], sides)
    within = np.maximum(spans, 0).prod(-1) / area
    gap = -spans.min(-1) / narrower.mean(-1)
    # Where the subject's foot is, from the other's top (0) to its bottom (1).
    foot = (boxes[:, 3] - boxes[:, 1, None]) / sides[:, 1, None]
    larger = np.log(area / area[:, None])
    rule = {name: sigmoid(box_logits(name, boxes)) for name in ("above", "front", "left", "near", "larger")}

    def step(amount: np.ndarray, even: float, blur: float) -> Edges:
        return sigmoid((amount - even) / blur)

    def taller(lengths: np.ndarray) -> Edges:
        return step(np.log(lengths / lengths[:, None]), 0, 0.05)

    being, worn, part, backdrop = (
        np.minimum(1, 1.5 * kinds[kind]) for kind in ("being", "worn", "part", "backdrop")
    )
    agent, loose = 0.1 + 0.9 * being, (1 - 0.9 * np.maximum(worn, part))[:, None]
    touching, aligned = step(-gap, -0.1, 0.05), step(spans[..., 0] / narrower[..., 0], 0.4, 0.1)
    inside = step(within, 0.6, 0.1) * step(-larger, 0.2, 0.15)
    standing = aligned * touching * rule["above"] * step(foot, -0.15, 0.05) * step(-foot, -1.05, 0.05)
    separate = 1 - step(np.maximum(within, within.T), 0.8, 0.08)
    over = aligned * rule["above"] * step(-gap, -2, 0.5)
    solid = (1 - 0.9 * backdrop)[:, None]
    found = {
        "on": np.maximum(inside * (1 - 0.7 * backdrop), standing * loose * (1 - 0.8 * backdrop)),
        "riding": standing * agent * solid * loose,
        "in": np.maximum(inside, 0.9 * inside.T * being * worn[:, None]),
        "has": np.maximum(inside.T, 0.5 * touching * step(larger, 0, 0.3)),
        "wearing": step(within.T, 0.4, 0.1) * step(larger, -0.2, 0.2) * agent * (0.15 + 0.85 * worn)[:, None],
        "holding": touching * step(larger, -0.3, 0.3) * np.maximum(agent, 0.7 * part) * solid * loose,
        "under": np.maximum(over.T, 0.6 * inside.T * rule["above"].T),
        "over": over,
        "beside": rule["near"] * (0.3 + 0.7 * separate),
        "facing": (0.4 + 0.5 * rule["near"]) * separate * solid,
        "touching": touching * (0.5 + 0.5 * separate) * solid,
        "front": rule["front"] * rule["near"],
        "behind": rule["front"].T * rule["near"],
        "left": rule["left"],
        "right": rule["left"].T,
        "taller": taller(sides[:, 1]),
        "shorter": taller(sides[:, 1]).T,
        "longer": taller(sides.max(1)),
        "larger": rule["larger"],
    }
    return found | {name: found[converse].T for name, converse in _CONVERSES.items()}
