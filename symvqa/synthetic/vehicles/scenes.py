"""The sampler of vehicle scenes: where they stand and face, what hides what, and which parts are painted."""

import math
from random import Random
from typing import Any

import numpy as np
from jaxtyping import Int

from symvqa.datasets.superclevr.occlusion import WHOLE
from symvqa.datasets.superclevr.poses import pose_of
from symvqa.language.domain import NONE
from symvqa.language.errors import InputError
from symvqa.synthetic.camera import DIRECTIONS, HEIGHT, HOME, JITTER, WIDTH, Camera
from symvqa.synthetic.options import VehicleOptions
from symvqa.synthetic.placement import EXTENT, MARGIN, TRIES
from symvqa.synthetic.rendering.silhouettes import silhouettes
from symvqa.synthetic.scenes import Scene, SceneObject, image_filename
from symvqa.synthetic.shifts import COLORS, MATERIALS
from symvqa.synthetic.vehicle_shapes import BODY, CENTRE_HEIGHT, GLASS, HALF_LENGTHS, VEHICLES

PAINTED_PARTS = 2

_ATTEMPTS = 500
_GIRTH = 0.66  # The radius of three circles that cover a footprint, in half-lengths.
_AXES = np.array([DIRECTIONS["right"][:2], DIRECTIONS["behind"][:2]])
# In pixels at 480x320. The first two are Super-CLEVR-3D's.
_LEAST_HIDDEN, _LEAST_PART, _LEAST_PAINTED = 15, 20, 80


def sample_vehicles(seed: str, index: int, options: VehicleOptions, split: str) -> dict[str, Any]:
    """A scene's record. It depends on nothing but the arguments."""
    rng = Random(f"vehicles {seed} {index}")
    count = rng.randint(options.min_objects, options.max_objects)
    camera = Camera.at([value + rng.uniform(-JITTER, JITTER) for value in HOME])
    for _ in range(_ATTEMPTS):
        if (vehicles := _parked(rng, count, options.crowding)) is None:
            continue
        scene = Scene(index, vehicles, camera, rng.getrandbits(31)).to_clevr(split)
        alone = silhouettes(scene, WIDTH, HEIGHT)
        nearest, front = np.full(WIDTH * HEIGHT, np.inf, np.float32), np.full(WIDTH * HEIGHT, -1)
        for at, (pixels, _, distances) in enumerate(alone):
            closer = distances < nearest[pixels]
            nearest[pixels[closer]], front[pixels[closer]] = distances[closer], at
        if (np.bincount(front + 1, minlength=count + 1)[1:] >= max(1, options.min_visible_pixels)).all():
            break
    else:
        raise InputError(f"found no room for {count} vehicles; lower max_objects or min_visible_pixels")

    scene |= {"image_filename": image_filename(split, index, vehicles=True), "occlusion": {}}
    for at, (item, (pixels, pieces, _)) in enumerate(zip(scene["objects"], alone, strict=True)):
        seen = front[pixels]
        parts = {
            piece.name: seen[pieces == number]
            for number, piece in enumerate(VEHICLES[item["shape"]])
            if piece.name not in (BODY, GLASS)
        }
        entries = {name: _entry(at, shown) for name, shown in parts.items() if len(shown) >= _LEAST_PART}
        hidden = {name: entry for name, entry in entries.items() if entry[0]}
        scene["occlusion"][str(at)] = {WHOLE: _entry(at, seen)} | hidden
        plain = [name for name, shown in parts.items() if (shown == at).sum() >= _LEAST_PAINTED]
        paints = [color for color in COLORS if color != item["color"]]
        item["parts"] = {
            name: {"size": item["size"], "color": rng.choice(paints), "material": rng.choice(MATERIALS)}
            for name in rng.sample(plain, min(PAINTED_PARTS, len(plain)))
        }
        item["pose_degree"] = (50 - item["rotation"]) % 360
        item["pose"] = "None" if (pose := pose_of(item["pose_degree"])) == NONE else f"{pose}_pose"
        item["hidden_share"] = round(float((seen != at).mean()), 4)
    return scene


def _entry(owner: int, seen: Int[np.ndarray, " pixels"]) -> list[Any]:
    """The occlusion entry of something, from the object that is in front at each of its pixels."""
    others = seen[seen != owner]
    shown = len(seen) - len(others)
    if not (level := 2 if not shown else int(min(shown, len(others)) > _LEAST_HIDDEN)):
        return [0, "", "True"]
    return [level, "", "True", str(np.bincount(others).argmax())]


def _parked(rng: Random, count: int, crowding: float) -> tuple[SceneObject, ...] | None:
    """Vehicles that do not touch, with CLEVR's margin along both axes; None if one finds no room."""
    vehicles: list[SceneObject] = []
    places, circles = np.zeros((0, 2)), np.zeros((0, 3))
    for _ in range(count):
        (size, half), rotation = rng.choice(list(HALF_LENGTHS.items())), rng.uniform(0, 360)
        spine = np.outer([-0.5, 0, 0.5], [-math.sin(turn := math.radians(rotation)), math.cos(turn)]) * half
        crowded = vehicles and rng.random() < crowding
        for attempt in range(2 * TRIES):
            place = np.array([rng.uniform(-EXTENT, EXTENT), rng.uniform(-EXTENT, EXTENT)])
            if crowded and attempt < TRIES:
                # Nearly in line with another, and farther off at each try.
                offset = place * [0.3, 0.4 + 0.5 * attempt / TRIES]
                place = places[rng.randrange(len(places))] + offset @ _AXES
            gaps = np.linalg.norm(place + spine[:, None] - circles[:, :2], axis=-1) - circles[:, 2]
            apart = (abs((places - place) @ _AXES.T) > MARGIN).all()
            if apart and abs(place).max() <= EXTENT and (gaps > _GIRTH * half).all():
                break
        else:
            return None
        places = np.vstack([places, place])
        circles = np.vstack([circles, np.column_stack([place + spine, [_GIRTH * half] * 3])])
        kind = rng.choice(list(VEHICLES)), rng.choice(COLORS), rng.choice(MATERIALS)
        x, y = place.tolist()
        vehicles.append(SceneObject(*kind, size, (x, y, CENTRE_HEIGHT * half), rotation))
    return tuple(vehicles)
