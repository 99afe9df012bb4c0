"""Scenes are sampled by CLEVR's rules.

Centres lie on a 6x6 floor, with 0.25 between any two objects and 0.4 between centres along both relation
axes. The camera is jittered by up to 0.5. Visibility is estimated from silhouettes, so that scenes need no
rendering, and a rendered object can fall a little short of `min_visible_pixels`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from symvqa.language.errors import InputError
from symvqa.synthetic.camera import DIRECTIONS, HOME, JITTER, Camera, Point
from symvqa.synthetic.options import MOSTLY_HIDDEN, SceneOptions
from symvqa.synthetic.placement import Stick, place_objects, scatter_sticks
from symvqa.synthetic.shifts import HALF_SIZES, TEXTURES, kind_table
from symvqa.synthetic.visibility import Solid, all_visible

RELATIONS = ("right", "behind", "front", "left")
RELATION_THRESHOLD = 0.2

_ATTEMPTS = 500
_CLEVR = SceneOptions()


class SceneObject(NamedTuple):
    """One countable object.

    `rotation` runs from 0 to 360, and yet the object is turned by that many radians, as in CLEVR. A vehicle
    is turned by that many degrees.
    """

    shape: str
    color: str
    material: str
    size: str
    position: Point
    rotation: float
    texture: str | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """A sampled scene. `render_seed` fixes what only pictures show: lamp positions, stains and grain."""

    index: int
    objects: tuple[SceneObject, ...]
    camera: Camera
    render_seed: int
    clutter: tuple[Stick, ...] = ()

    def relationships(self) -> dict[str, list[list[int]]]:
        """For each relation r, row i lists the objects that are r of object i."""
        table = {}
        for relation in RELATIONS:
            x, y, _ = DIRECTIONS[relation]
            offsets = [item.position[0] * x + item.position[1] * y for item in self.objects]
            table[relation] = [
                [j for j, other in enumerate(offsets) if other - offset > RELATION_THRESHOLD]
                for offset in offsets
            ]
        return table

    def to_clevr(self, split: str = "train") -> dict[str, Any]:
        """The scene in CLEVR's release format, with the extra keys that the renderer reads."""
        scene = {
            "image_index": self.index,
            "image_filename": image_filename(split, self.index),
            "split": split,
            "objects": [self._describe(item) for item in self.objects],
            "relationships": self.relationships(),
            "directions": {name: list(axis) for name, axis in DIRECTIONS.items()},
            "camera": list(self.camera.position),
            "render_seed": self.render_seed,
        }
        if self.clutter:
            scene["clutter"] = [stick._asdict() | {"rgb": list(stick.rgb)} for stick in self.clutter]
        return scene

    def _describe(self, item: SceneObject) -> dict[str, Any]:
        column, row, depth = self.camera.project(*item.position)
        entry = {
            "color": item.color,
            "size": item.size,
            "shape": item.shape,
            "material": item.material,
            "rotation": item.rotation,
            "3d_coords": list(item.position),
            "pixel_coords": [round(column), round(row), depth],
        }
        if item.texture:
            entry["texture"] = item.texture
        return entry


def image_filename(split: str, index: int, *, vehicles: bool = False) -> str:
    return f"{'super' * vehicles}CLEVR_{split}_{index:06d}.png"


def sample_scene(seed: int | str, index: int, options: SceneOptions = _CLEVR) -> Scene:
    """Scene number `index` of the data set with this seed. It depends on nothing but the arguments.

    >>> scene = sample_scene(0, 7, SceneOptions(min_objects=4, max_objects=4))
    >>> len(scene.objects), scene.to_clevr("val")["image_filename"]
    (4, 'CLEVR_val_000007.png')
    """
    if index < 0:
        raise InputError(f"the scene index is {index}; scenes are numbered from 0")
    rng = Random(f"scene {seed} {index}")
    # Drawn once, outside the retries, which would otherwise favour what is easy to place.
    count = rng.randint(options.min_objects, options.max_objects)
    camera = Camera.at([value + rng.uniform(-JITTER, JITTER) for value in HOME])
    kinds, cumulative = kind_table(options)
    chosen = rng.choices(kinds, cum_weights=cumulative, k=count)
    render_seed = rng.getrandbits(31)

    for _ in range(_ATTEMPTS):
        spots = place_objects(rng, count, options.crowding)
        if spots is None:
            continue
        solids = [
            Solid(kind[0], x, y, HALF_SIZES[size], 360 * rng.random())
            for kind, (x, y, size) in zip(chosen, spots, strict=True)
        ]
        if options.occluded and all_visible(camera, solids, MOSTLY_HIDDEN):
            continue
        if all_visible(camera, solids, options.min_visible_pixels):
            break
    else:
        raise InputError(
            f"found no room for {count} objects that each show {options.min_visible_pixels} pixels "
            f"in {_ATTEMPTS} attempts; lower max_objects, min_visible_pixels or crowding"
        )

    # Drawn last, so that the three levels of complexity share their layouts.
    textured = options.complexity != "easy"
    objects = tuple(
        SceneObject(*kind, spot.size, (x, y, half), angle, rng.choice(TEXTURES) if textured else None)
        for kind, spot, (_, x, y, half, angle) in zip(chosen, spots, solids, strict=True)
    )
    clutter = scatter_sticks(rng, spots) if options.complexity == "hard" else []
    return Scene(index, objects, camera, render_seed, tuple(clutter))


def sample_scenes(
    seed: int | str, count: int, options: SceneOptions = _CLEVR, *, start: int = 0
) -> Iterator[Scene]:
    """Scenes `start` to `start + count - 1`, made one at a time."""
    if count < 0:
        raise InputError(f"cannot sample {count} scenes; ask for 0 or more")
    return (sample_scene(seed, index, options) for index in range(start, start + count))
