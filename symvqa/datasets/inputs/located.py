"""Objects that a scene file supplies: as patches of their image, or as the file's own facts."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from PIL import Image

from symvqa.datasets.inputs.features import Things
from symvqa.datasets.inputs.images import ImageLike, list_images, read_picture
from symvqa.datasets.joining import scenes_with_images
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.arrays import objects_of, pixel_centres
from symvqa.language.errors import InputError
from symvqa.scenes.geometry import centres
from symvqa.scenes.scenes import Scenes

PATCH = 32
"""The side of the patches that stand for an object."""

_FRAME, _WINDOWS = (480, 320), (48, 128)
"""Images are fitted into this frame, and each object is seen through squares of these sides."""


def patches_at(image: ImageLike, points: ArrayLike, margin: int = 0) -> Things:
    """A close and a wide patch round each of an image's objects.

    Args:
        image: a path, a Pillow image or an array.
        points: each object's (x, y), in pixels.
        margin: further pixels on each side of a patch.
    """
    pixels, scale, offset, _ = read_picture(image, _FRAME)
    reach, whole = max(_WINDOWS), PATCH + 2 * margin
    padded = Image.fromarray(np.pad(pixels, ((reach, reach), (reach, reach), (0, 0)), "edge"))
    placed = np.clip(np.reshape(np.asarray(points, float), (-1, 2)) * scale + offset, 0, _FRAME)
    found = np.zeros((len(placed), whole, whole, 6), np.uint8)
    for index, (x, y) in enumerate((placed + reach).tolist()):
        for at, window in enumerate(_WINDOWS):
            half = window * whole / PATCH / 2
            square = x - half, y - half, x + half, y + half
            patch = padded.resize((whole, whole), Image.Resampling.BILINEAR, square)
            found[index, ..., 3 * at : 3 * at + 3] = np.asarray(patch)
    return Things(found, np.tile(placed, 2).astype(np.float32))


def object_boxes(
    file: SceneFile, position: int, scene: Scenes | None = None
) -> Float[np.ndarray, "objects 4"]:
    """Each object's box, or else its `pixel_coords` as a box of no size. `scene` spares building it again."""
    count = len(objects_of(file.records[position]))
    boxes = (file.scenes([position]) if scene is None else scene).boxes
    points = np.tile(pixel_centres(file.placed([position]), max(1, count))[0, :count], 2)
    found = points if boxes is None else np.where(np.isnan(boxes[0, :count]), points, boxes[0, :count])
    if np.isnan(found).any():
        raise InputError(f"{file.name}: scenes[{position}]: each object needs `pixel_coords` or a `box`")
    return found


class Patches:
    """The images of a folder that a scene file describes. Of each object, only its place is read."""

    def __init__(self, folder: Path, file: SceneFile, margin: int) -> None:
        self._file, self._margin = file, margin
        self._scenes, self._paths = scenes_with_images(file.name, file.images, list_images(folder))
        self.images = [file.images[scene] for scene in self._scenes]
        self.counts = np.array([len(objects_of(file.records[scene])) for scene in self._scenes])

    def read(self, position: int) -> Things:
        scene, count = self._scenes[position], self.counts[position]
        points = pixel_centres(self._file.placed([scene]), max(1, count))[0, :count]
        if np.isnan(points).any():
            points = np.where(np.isnan(points), centres(object_boxes(self._file, scene)), points)
        return patches_at(self._paths[position], points, self._margin)


class TrueFacts:
    """A scene file's probabilities of concepts as features, so that true and perceived scenes are alike."""

    def __init__(self, file: SceneFile) -> None:
        self._file, self.images = file, file.images
        self.counts = np.array([len(objects_of(record)) for record in file.records])

    def read(self, position: int) -> Things:
        scene, count = self._file.scenes([position]), self.counts[position]
        there = np.clip(np.asarray(scene.existence)[0, :count], 1e-7, 1 - 1e-7)
        boxes = object_boxes(self._file, position, scene)
        # Only the centres, since true scenes often lack the boxes that perceived ones have.
        return Things(
            np.asarray(scene.concepts)[0, :count], np.tile(centres(boxes), 2), np.log(there / (1 - there))
        )
