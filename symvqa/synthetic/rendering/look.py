"""The constants of the lamps, the studio and the materials."""

import json
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np


class Look(NamedTuple):
    """Arrays fitted to real CLEVR images by `benchmarks/data/fit_look.py`. Colours are linear RGB.

    The lamps are key, fill, back and sun, in that order. The materials are rubber, then metal.
    """

    lamp_position: Any  # (lamps, 3), before jitter.
    lamp_facing: Any  # (lamps, 3): a lamp is a flat panel.
    lamp_color: Any  # (lamps, 3): what it gives a white surface, head on, at the origin's distance.
    lamp_spread: Any  # (lamps,): its radius over that distance, for shadows.
    lamp_glint: Any  # (lamps,): the same for highlights.
    floor_ambient: Any  # (terms, 3): a polynomial for the light that the backdrop throws on the floor.
    floor_bleed: Any  # (materials, 4): the light that a body throws on the floor, by side.
    floor_shade: Any  # (3,): the light that a body keeps from the floor.
    sky: Any  # (3,)
    horizon: Any  # (4,): the height of the backdrop's edge by x and y, its mean and its softness.
    palette: Any  # (colours, 3)
    diffuse: Any  # (materials,)
    sheen: Any  # (materials, 2): extra light at grazing angles, coloured and white.
    ambient: Any  # (materials, 4): diffuse light from all round, by x, y and z of the normal and overall.
    bounce: Any  # (materials,): diffuse light from the floor.
    bleed: Any  # (materials, 2): diffuse light from other bodies, and how much they block.
    whiteness: Any  # (materials,): how far reflections lose the body's colour.
    lobe_weight: Any  # (materials, lobes)
    lobe_width: Any  # (materials, lobes, 2): roughness round the vertical axis, and across that.
    mirror: Any  # (materials, 2): the strength of sharp and of blurred reflections.
    mirror_spread: Any  # (materials,)
    mirrored: Any  # (materials, 4): the brightness of a body in a reflection, by side.


def load_look() -> Look:
    """The look that ships with the package."""
    values = json.loads(files(__package__).joinpath("look.json").read_text())
    return Look(**{name: np.array(value, np.float32) for name, value in values.items()})


LOOK = load_look()
