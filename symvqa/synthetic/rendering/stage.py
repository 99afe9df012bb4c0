"""A scene in CLEVR's format as the fixed-size arrays that the compiled functions take."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from symvqa.language.errors import InputError
from symvqa.synthetic.camera import Camera, rescale
from symvqa.synthetic.placement import Stick
from symvqa.synthetic.rendering.geometry import Body
from symvqa.synthetic.rendering.look import LOOK
from symvqa.synthetic.shifts import COLORS, HALF_SIZES, MATERIALS, SHAPES, TEXTURES
from symvqa.synthetic.vehicle_shapes import GLASS, HALF_LENGTHS, VEHICLES
from symvqa.synthetic.visibility import BEVELS

CAPACITY = 127
"""The most bodies: objects, their pieces and clutter. Time is spent only on the rows that a scene fills."""

LAMP_JITTER = 1.0
STAIN_WAVES = 6

_GLASS = (0.01, 0.01, 0.015)
_CONCEPTS = {"shape": (*SHAPES, *VEHICLES), "color": COLORS, "material": MATERIALS, "size": tuple(HALF_SIZES)}


class Stage(NamedTuple):
    """Everything that differs between pictures. The objects come first among the bodies."""

    bodies: Any  # (CAPACITY, fields of Body)
    count: Any
    hulls: Any  # How many of the first bodies cast shadows. The rest are vehicles' further pieces.
    owners: Any  # (CAPACITY,): the hull that each body belongs to.
    camera: Any  # (4, 3), as Camera.
    lamp_offsets: Any  # (lamps, 3)
    stains: Any  # (STAIN_WAVES, 4): frequency along x and y, phase and amplitude.


def check_scene(scene: Mapping[str, Any]) -> None:
    """Raise InputError unless the scene says what to draw and where."""
    if "objects" not in scene:
        raise InputError("the scene has no `objects`; pass one entry of a scene file's `scenes` list")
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
    things = [
        _pieces(item) if item["shape"] in VEHICLES else [_object_body(item)] for item in scene["objects"]
    ]
    things += [[_stick_body(Stick(**stick))] for stick in scene.get("clutter", ())]
    rows = [thing[0] for thing in things] + [piece for thing in things for piece in thing[1:]]
    if len(rows) > CAPACITY:
        raise InputError(
            f"the scene has {len(rows)} objects, pieces of them and clutter; keep at most {CAPACITY}"
        )
    owners = np.arange(CAPACITY, dtype=np.int32)
    owners[len(things) : len(rows)] = [at for at, thing in enumerate(things) for _ in thing[1:]]
    bodies = np.ones((CAPACITY, len(Body._fields)), np.float32)
    bodies[: len(rows)] = np.reshape(rows, (-1, len(Body._fields)))
    offsets = rng.uniform(-LAMP_JITTER, LAMP_JITTER, LOOK.lamp_position.shape).astype(np.float32)
    stains = _stains(rng) * bool(scene.get("clutter"))
    return Stage(
        bodies,
        np.int32(len(rows)),
        np.int32(len(things)),
        owners,
        np.array(camera, np.float32),
        offsets,
        stains,
    )


def corners(body: Body) -> Float[np.ndarray, "3 8"]:
    """The corners of a box that encloses the body."""
    signs = np.mgrid[-1:2:2, -1:2:2, -1:2:2].reshape(3, -1)
    x = signs[0] * (body.box_x + body.disc + body.ball)
    y = signs[1] * (body.box_y + body.disc + body.ball)
    level = (body.x + x * body.cos - y * body.sin, body.y + x * body.sin + y * body.cos)
    return np.stack([*level, body.z + signs[2] * (body.box_z + body.ball)])


def pixels_near_bodies(stage: Stage, width: int, height: int) -> Int[np.ndarray, " pixels"]:
    """Each pixel that a body may touch, once, grouped by body."""
    camera = Camera(*stage.camera.tolist())
    free = np.ones((height, width), bool)
    groups = [np.zeros(0, int)]
    for body in map(Body._make, stage.bodies[: stage.count].tolist()):
        columns, rows, depths = camera.project(*corners(body))
        if depths.min() <= 0:
            continue
        columns, rows = rescale(columns, rows, width, height)
        left, right = (int(min(max(x, 0), width)) for x in (columns.min() - 1, columns.max() + 2))
        top, bottom = (int(min(max(y, 0), height)) for y in (rows.min() - 1, rows.max() + 2))
        down, across = np.nonzero(free[top:bottom, left:right])
        groups.append((down + top) * width + across + left)
        free[top:bottom, left:right] = False
    return np.concatenate(groups)


def _pieces(item: Mapping[str, Any]) -> list[Body]:
    """A vehicle. At a `rotation` of 0 degrees it faces along y, as in Super-CLEVR."""
    scale, turn = HALF_LENGTHS[item["size"]], math.radians(item.get("rotation", 0.0) + 90)
    cos, sin, bodies = math.cos(turn), math.sin(turn), []
    for piece in VEHICLES[item["shape"]]:
        name, (x, y, z, *halves, ball) = piece.name, (scale * measure for measure in piece[1:])
        paint = item.get("parts", {}).get(name, item)
        albedo = _GLASS if name == GLASS else LOOK.palette[COLORS.index(paint["color"])]
        place = item["3d_coords"][0] + x * cos - y * sin, item["3d_coords"][1] + x * sin + y * cos, z
        box = [half - ball for half in halves]
        bodies.append(
            Body._make([*place, cos, sin, *box, 0, ball, MATERIALS.index(paint["material"]), 0, *albedo])
        )
    return bodies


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
