"""Perceived objects are matched one to one with true ones whose boxes they overlap at an IoU above 0.5.

A true object's gold box is its `box`. CLEVR's scenes have none, so `drawn_boxes` finds them with no model.
Objects in `--scenes` need no boxes if each stands exactly where a true one does.

With `--true-scenes`, referring expressions are thus scored from images too, though not from photographs.
`--predictions` then has the true objects' indices, and a negative one for an object with no match.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from symvqa.datasets.inputs.images import read_picture
from symvqa.datasets.joining import example_keys, is_anonymous, join
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.evaluation.grounding import ALIGNED, box_iou
from symvqa.language import limits
from symvqa.language.errors import InputError
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.plans import from_above
from symvqa.scenes.scenes import Scenes
from symvqa.synthetic.camera import HEIGHT, WIDTH


class TrueScenes:
    """A scene file beside a source of seen scenes. Its methods take a position in that source.

    Attributes:
        index: each seen scene's position in the file, or -1.
    """

    def __init__(self, file: SceneFile, seen: NamedScenes) -> None:
        self.file, self.seen, self._paths = file, seen, seen.paths
        keys = seen.images
        if all(map(is_anonymous, keys)):
            keys = [image._replace(id=at, image_index=at) for at, image in enumerate(keys)]
        self.index = join(keys, file.images, lambda _: file.name)
        if (self.index < 0).all():
            raise InputError(
                f"{file.name}: no scene has the `image_filename` or the id of one that is scored: "
                + example_keys("a true scene", file.images[0], "one that is scored", keys[0])
            )
        if file.add_undetected(keys):
            self.index = join(keys, file.images, lambda _: file.name)
        self.gold, self.proposals, self.numbers = map(cache, (self._gold, self._proposals, self._numbers))

    def beside(self, seen: NamedScenes) -> TrueScenes:
        """The same file beside another source, such as the scenes that a detector finds for some programs."""
        return self if seen is self.seen else TrueScenes(self.file, seen)

    def partners(self, position: int) -> Int[np.ndarray, " objects"]:
        """As `numbers`, but objects without boxes are paired off by their places and attributes.

        That serves to explain a mistake. It would flatter a score of the attributes.
        """
        if (numbers := self.numbers(position)) is not None:
            return numbers
        pair = self.seen.scenes([position]), self.file.scenes([int(self.index[position])])
        return _paired(_likeness(*(as_probabilities(scene.reshape(())) for scene in pair)))

    def _gold(self, position: int) -> Float[np.ndarray, "objects 4"] | None:
        """The true objects' own boxes, or for a CLEVR scene those round what its geometry shows of them."""
        if (at := int(self.index[position])) < 0:
            return None
        if (boxes := _own_boxes(self.file.scenes([at]))) is not None:
            return boxes
        if self._twins(position) is not None:
            # All that counts is which object is which, so any boxes serve that lie apart.
            return 2.0 * np.arange(_count(self.file.scenes([at])))[:, None] + np.array([1, 1, 2, 2])
        if (boxes := drawn_boxes(self.file.records[at])) is None or self._paths is None:
            return boxes
        picture = read_picture(self._paths[position], (WIDTH, HEIGHT))
        return (boxes - np.tile(picture.offset, 2)) / np.tile(picture.scale, 2)

    def _proposals(self, position: int) -> Float[np.ndarray, "objects 4"] | None:
        if (twins := self._twins(position)) is not None and (gold := self.gold(position)) is not None:
            return gold[twins]
        return _own_boxes(self.seen.scenes([position]))

    def _twins(self, position: int) -> Int[np.ndarray, " objects"] | None:
        """Each seen object's true index, if none has a box and each stands just where a true one does."""
        if self._paths is not None or (at := int(self.index[position])) < 0:
            return None
        pair = self.seen.scenes([position]), self.file.scenes([at])
        if _own_boxes(pair[0]) is not None or not all(scenes.knows.positions[0] for scenes in pair):
            return None
        ours, theirs = (_positions(scene) for scene in pair)
        if np.array_equal(ours, theirs):
            return np.arange(len(ours))
        same = (ours[:, None] == theirs).all(-1)
        return same.argmax(1) if (same.sum(1) == 1).all() else None

    def _numbers(self, position: int) -> Int[np.ndarray, " objects"] | None:
        """Each seen object's true index, paired off by overlap. One with no partner gets its own below 0."""
        if (proposals := self.proposals(position)) is None or (gold := self.gold(position)) is None:
            return None
        overlap = box_iou(proposals, gold) * present(self.seen.scenes([position]))[: len(proposals), None]
        return _paired(overlap * (overlap > ALIGNED))


def _paired(likeness: Float[np.ndarray, "seen true"]) -> Int[np.ndarray, " seen"]:
    """The pairing with the most likeness in all. Objects that have none are not paired."""
    from scipy.optimize import linear_sum_assignment  # type: ignore[import-untyped]

    rows, columns = linear_sum_assignment(likeness, maximize=True)
    numbers = -1 - np.arange(len(likeness))
    numbers[rows] = np.where(likeness[rows, columns] > 0, columns, numbers[rows])
    return numbers


def _likeness(seen: Any, true: Any) -> Float[np.ndarray, "seen true"]:
    """It falls with the share of attributes that differ, and with distance in true neighbours' spacings."""
    agreements = [
        seen.facts(attribute.name) @ true.facts(attribute.name).T
        for attribute, other in zip(seen.domain.attributes[:-1], true.domain.attributes, strict=False)
        if attribute.exclusive
        and attribute.outcomes == other.outcomes
        and seen.knows.attributes[attribute.index]
        and true.knows.attributes[other.index]
    ]
    likeness = np.mean(agreements or [np.ones((seen.objects, true.objects))], 0)
    if seen.knows.positions and true.knows.positions and true.mask.sum() > 1:
        ours, theirs = (from_above(scene, list(range(scene.objects))) for scene in (seen, true))
        gaps = np.linalg.norm(theirs[true.mask, None] - theirs[true.mask], axis=-1)
        spacing = np.median(np.sort(gaps)[:, 1]) or 1
        likeness = likeness + 0.5 - np.linalg.norm(ours[:, None] - theirs, axis=-1) / spacing
    return likeness.clip(0) * (seen.mask[:, None] & true.mask)


def present(scene: Scenes) -> Bool[np.ndarray, " objects"]:
    """Which objects of a batch of one scene are more likely there than not."""
    return np.asarray(scene.existence)[0] > (0 if scene.logits else 0.5)


def drawn_boxes(record: Mapping[str, Any]) -> Float[np.ndarray, "objects 4"] | None:
    """Boxes round the visible part of each object in CLEVR's 480x320 frame, for scenes that have none.

    It fits the camera to the objects' `pixel_coords`, and ray-traces their shapes.
    """
    from symvqa.synthetic.rendering import render

    if "camera" not in record and not all("pixel_coords" in entity for entity in record["objects"]):
        return None
    try:
        return render(record, seed=0).boxes.astype(float)
    except InputError:
        return None


def _count(scene: Scenes) -> int:
    """The slots up to the last object."""
    return int(np.flatnonzero(np.asarray(scene.mask)[0]).max(initial=-1)) + 1


def _positions(scene: Scenes) -> Float[np.ndarray, "objects 3"]:
    positions = np.asarray(scene.positions, float)[0, : _count(scene)]
    return positions if scene.origin is None else positions + np.asarray(scene.origin)[0]


def _own_boxes(scene: Scenes) -> Float[np.ndarray, "objects 4"] | None:
    """A box for each slot up to the last object. Entities with none, such as whole images, get empty ones."""
    count = _count(scene)
    boxes = np.full((count, 4), np.nan) if scene.boxes is None else np.asarray(scene.boxes, float)[0, :count]
    if images := scene.domain.images:
        # Each image has its own coordinates, and no box of one overlaps a box of another.
        boxes = (
            boxes + limits.PIXELS * np.asarray(scene.concepts)[0, :count, images.columns].argmax(1)[:, None]
        )
    return None if count and np.isnan(boxes).all() else np.nan_to_num(boxes)
