"""A scene in CLEVR's format as the fixed-size arrays that the compiled functions take."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from symvqa.language.errors import InputError
from symvqa.synthetic.camera import Camera
from symvqa.synthetic.placement import Stick
from symvqa.synthetic.rendering.geometry import Body
from symvqa.synthetic.rendering.look import LOOK
from symvqa.synthetic.shifts import COLORS, HALF_SIZES, MATERIALS, SHAPES, TEXTURES
from symvqa.synthetic.visibility import BEVELS

CAPACITY = 64
"""The most bodies, objects and clutter together. Time is spent only on the rows that a scene fills."""

LAMP_JITTER = 1.0
STAIN_WAVES = 6

_CONCEPTS = {"shape": SHAPES, "color": COLORS, "material": MATERIALS, "size": tuple(HALF_SIZES)}


class Stage(NamedTuple):
    """Everything that differs between pictures. The objects come first among the bodies."""

    bodies: Any  # (CAPACITY, fields of Body)
    count: Any
    camera: Any  # (4, 3), as Camera.
    lamp_offsets: Any  # (lamps, 3)
    stains: Any  # (STAIN_WAVES, 4): frequency along x and y, phase and amplitude.


def check_scene(scene: Mapping[str, Any]) -> None:
    """Raise InputError unless the scene says what to draw and where."""
    if "objects" not in scene:
        raise InputError("the scene has no `objects`; pass one entry of a scene file's `scenes` list")
    if (count := len(scene["objects"]) + len(scene.get("clutter", ()))) > CAPACITY:
        raise InputError(f"the scene has {count} objects and pieces of clutter; keep at most {CAPACITY}")
    for index, item in enumerate(scene["objects"]):
        for key, choices in (_CONCEPTS | ({"texture": TEXTURES} if item.get("texture") else {})).items():
            if item.get(key) not in choices:
                raise InputError(
                    f"cannot draw object {index}, whose {key} is {item.get(key)!r}; "
                    f"use one of {', '.join(choices)}"
                )
        position = item.get("3d_coords", ())
        if len(position) != 3 or not all(map(math.isfinite, (*position, item.get("rotation", 0)))):
            raise InputError(
                f"cannot place object {index}; give it three finite `3d_coords` and a finite `rotation`"
            )


def build_stage(scene: Mapping[str, Any], camera: Camera, rng: np.random.Generator) -> Stage:
    """Pack a checked scene, and draw the positions of its lamps."""
    rows = [_object_body(item) for item in scene["objects"]]
    rows += [_stick_body(Stick(**stick)) for stick in scene.get("clutter", ())]
    bodies = np.ones((CAPACITY, len(Body._fields)), np.float32)
    bodies[: len(rows)] = np.reshape(rows, (-1, len(Body._fields)))
    offsets = rng.uniform(-LAMP_JITTER, LAMP_JITTER, LOOK.lamp_position.shape).astype(np.float32)
    stains = _stains(rng) * bool(scene.get("clutter"))
    return Stage(bodies, np.int32(len(rows)), np.array(camera, np.float32), offsets, stains)


def corners(body: Body) -> Float[np.ndarray, "3 8"]:
    """The corners of a box that encloses the body."""
    signs = np.mgrid[-1:2:2, -1:2:2, -1:2:2].reshape(3, -1)
    x = signs[0] * (body.box_x + body.disc + body.ball)
    y = signs[1] * (body.box_y + body.disc + body.ball)
    level = (body.x + x * body.cos - y * body.sin, body.y + x * body.sin + y * body.cos)
    return np.stack([*level, body.z * (1 + signs[2])])


def _object_body(item: Mapping[str, Any]) -> Body:
    x, y, _ = item["3d_coords"]
    half = HALF_SIZES[item["size"]]
    ball = BEVELS[item["shape"]] * half
    core = half - ball
    # CLEVR hands its rotation in degrees to Blender, which reads radians.
    angle = item.get("rotation", 0.0)
    box, disc = (core, 0.0) if item["shape"] == "cube" else (0.0, core)
    metal = MATERIALS.index(item["material"])
    texture = TEXTURES.index(item["texture"]) + 1 if item.get("texture") else 0
    albedo = LOOK.palette[COLORS.index(item["color"])]
    return Body(
        x, y, half, math.cos(angle), math.sin(angle), box, box, core, disc, ball, metal, texture, *albedo
    )


def _stick_body(stick: Stick) -> Body:
    x, y, angle, half_length, radius, rgb = stick
    return Body(x, y, radius, math.cos(angle), math.sin(angle), half_length, 0, 0, 0, radius, 0, 0, *rgb)


def _stains(rng: np.random.Generator) -> Float[np.ndarray, "waves 4"]:
    waves = rng.uniform((-3, -3, 0, 0.04), (3, 3, 2 * np.pi, 0.12), (STAIN_WAVES, 4))
    return waves.astype(np.float32)
