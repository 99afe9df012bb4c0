"""Scene files as what perception should see in their images."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from symvqa.datasets.clevr.superclevr_dialect import is_superclevr
from symvqa.datasets.joining import scenes_with_images
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.arrays import objects_of, pixel_centres
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.training.perception.vehicle_labels import VehicleLabels, read_vehicles

_CHUNK = 512


class Labels(NamedTuple):
    """As `Scenes`, with NaN for what is not given. An image without a scene has nothing `known`.

    Attributes:
        centres, boxes: in pixels.
    """

    mask: Bool[Any, "images slots"]
    existence: Float[Any, "images slots"]
    concepts: Float[Any, "images slots columns"]
    relations: Float[Any, "images relations slots slots"]
    known: Bool[Any, "images facts"]
    positions: Float[Any, "images slots 3"]
    centres: Float[Any, "images slots 2"]
    boxes: Float[Any, "images slots 4"]
    vehicles: VehicleLabels | None = None

    def knows(self, domain: Domain) -> Known:
        return Known.of(self.known, domain)

    def moved(self, scale: Float[Any, "images 2"], offset: Float[Any, "images 2"]) -> Labels:
        """The labels of images that were scaled and then shifted."""
        scale, offset = scale[:, None], offset[:, None]
        corners = [0, 1, 0, 1]
        boxes = self.boxes * scale[..., corners] + offset[..., corners]
        return self._replace(centres=self.centres * scale + offset, boxes=boxes)


def read_labels(path: Path, images: list[Path], domain: Domain, slots: int) -> tuple[list[Path], Labels]:
    """The images that a scene file describes, in its order, and their labels."""
    file = SceneFile(path, domain)
    chosen, described = scenes_with_images(file.name, file.images, images)
    for position in chosen:
        if (count := len(objects_of(file.records[position]))) >= slots:
            raise InputError(
                f"{path}: scenes[{position}]: it has {count} objects; set `slots` in [network] above that"
            )
    parts = [_labels(file, chosen[at : at + _CHUNK], slots) for at in range(0, len(chosen), _CHUNK)]
    labels = joined(parts)
    if (
        labels.mask.any()
        and not labels.knows(domain).attributes[labels.mask.any(1), : domain.sort.index].any()
    ):
        raise InputError(f"{path}: its objects have no attribute of the domain `{domain.name}`; set `domain`")
    if labels.mask.any() and labels.centres[labels.mask].max() <= 1:
        raise InputError(f"{path}: its objects lie within one pixel; give places in pixels, not in shares")
    return described, labels


def _labels(file: SceneFile, positions: list[int], slots: int) -> Labels:
    scenes: Any
    if is_superclevr(file.domain):
        scenes, vehicles = read_vehicles(file, positions, slots)
    else:
        scenes, vehicles = file.scenes(positions, slots), None
    boxes = np.full((*scenes.mask.shape, 4), np.nan, np.float32) if scenes.boxes is None else scenes.boxes
    # An object that is wholly hidden has an empty box.
    boxes = np.where((boxes[..., 2:] > boxes[..., :2]).all(-1, keepdims=True), boxes, np.nan)
    given = pixel_centres(file.placed(positions), slots)
    middles = np.where(np.isnan(given), centres(boxes), given)
    if (lost := scenes.mask & np.isnan(middles[..., 0])).any():
        scene, index = np.argwhere(lost)[0]
        raise InputError(
            f"{file.name}: scenes[{positions[scene]}]: objects[{index}]: training needs to know where it is; "
            "give it `pixel_coords` or a `box`"
        )
    numbers = scenes.existence, scenes.concepts, scenes.relations
    return Labels(scenes.mask, *numbers, scenes.known, scenes.positions, middles, boxes, vehicles)


def no_labels(count: int, domain: Domain, slots: int) -> Labels:
    empty = _labels(SceneFile([{"objects": []}], domain), [0], slots)
    return jax.tree.map(lambda array: np.zeros((count, *array.shape[1:]), array.dtype), empty)


def joined(parts: list[Labels]) -> Labels:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
