"""The images of a run of neural modules: their feature maps, questions and true scenes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from symvqa.datasets.inputs.images import list_images, read_image
from symvqa.datasets.joining import join, named_image
from symvqa.datasets.questions import Question
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.crisp_scenes import crisp_scenes
from symvqa.language.answers import answer_spelling
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Node
from symvqa.language.program import Program
from symvqa.language.reference import Reference
from symvqa.models.modules.backbones import Backbone
from symvqa.models.modules.maps import FeatureMaps
from symvqa.scenes.scenes import Image
from symvqa.training.modules.config import MapSource, ModulesConfig
from symvqa.training.questions import ByImage, about_images

_SPREAD = 0.62
"""Of the spot that marks an object, in cells. At least one cell is above a half, wherever its centre is."""


class ModulesData:
    """Attributes:
    trained, held_out: places among the images that have questions.
    questions: each one's file, and its position there.
    shape: of a feature map.
    """

    def __init__(self, config: ModulesConfig, domain: Domain, backbone: Backbone | None) -> None:
        images, files, held = list[Image](), list[tuple[Path, range]](), list[bool]()
        self._origins: list[tuple[FeatureMaps, int, Any]] = []
        shapes = set()
        for source in config.data:
            maps = FeatureMaps(source.images or source.features or Path(), domain, backbone)
            count, truth = (
                len(maps.images),
                _truth(source, maps, domain) if config.objectives.need_truth else None,
            )
            files.append((source.questions, range(len(images), len(images) + count)))
            images += maps.images
            self._origins += [(maps, position, truth) for position in range(count)]
            held += [source.held_out is True or at >= count - source.held_out for at in range(count)]
            shapes.add((first := maps.read(0)[0]).shape)
        if len(shapes) > 1:
            raise InputError("the [[data]] tables have features of different shapes")
        needed = "a text" if config.parser else "a program"
        parts, owners = about_images(
            files, images, domain, lambda q: bool(q.question) if config.parser else q.has_program, needed
        )
        self.questions = [(part, at) for part in parts for at in range(len(part))]
        self.by_image = ByImage(np.arange(len(owners)), owners, np.zeros(len(owners)), len(images))
        self.trained, self.held_out = (
            np.flatnonzero((np.array(held) == kept) & (self.by_image.counts > 0)) for kept in (False, True)
        )
        if not self.trained.size:
            raise InputError("no image with questions is left to train on; lower `held_out`")
        self.shape, self.spell, self.has_truth = (
            first.shape,
            answer_spelling(domain),
            config.objectives.need_truth,
        )
        self.read = lru_cache(int(min(config.cache_gb * 1e9 / first.nbytes, len(images))))(self._read)
        self._truth = cache(lambda image: self._origins[image][2](self._origins[image][1]))
        self._reference = lru_cache(2**12)(lambda step: Reference(Program(step, domain)))
        self.program, self.value = lru_cache(2**17)(self._program), lru_cache(2**20)(self._value)

    def _read(self, image: int) -> tuple[np.ndarray, bool]:
        maps, position, _ = self._origins[image]
        return maps.read(position)

    def record(self, question: int) -> Question:
        part, position = self.questions[question]
        return part.records[position]

    def answer(self, question: int) -> Any:
        return self.spell(self.record(question).answer)

    def _program(self, question: int) -> Program:
        part, position = self.questions[question]
        return part.program(position)

    def _value(self, image: int, step: Node) -> Any:
        """As `Reference` gives it, on the true scene."""
        return self._reference(step)(self._truth(image)[0]).answer

    def concepts(self, image: int) -> Float[np.ndarray, "cells concepts"]:
        """Each cell has those of the object whose spot it is in."""
        scene, spots = self._truth(image)[0], self.spots(image)
        has = [[members >> at & 1 for members in scene.columns] for at in range(len(spots))]
        return (spots.T @ np.reshape(has, (len(spots), len(scene.columns)))).astype(np.float32)

    def spots(self, image: int) -> Float[np.ndarray, "objects cells"]:
        """For each object, a spot at its mask's centre of mass. Whole masks would touch, and count as one."""
        cells = np.indices(self.shape[:2]).reshape(2, -1).T + 0.5
        offsets = cells - self._truth(image)[1][:, None] * self.shape[:2]
        return np.nan_to_num(np.exp(-(offsets**2).sum(-1) / (2 * _SPREAD**2))).astype(np.float32)


def _truth(source: MapSource, maps: FeatureMaps, domain: Domain) -> Callable[[int], tuple[CrispScene, Any]]:
    """What gives an image's scene, and its objects' centres as shares of its height and width."""
    assert source.scenes and source.masks
    file, masks = SceneFile(source.scenes, domain), list_images(source.masks)
    scenes, drawn = (
        join(maps.images, keys, str) for keys in (file.images, [named_image(mask.name) for mask in masks])
    )
    for found, path in ((scenes, source.scenes), (drawn, source.masks)):
        if lacking := np.count_nonzero(found < 0):
            raise InputError(f"{path}: the objectives need every image, and {lacking:,} are not here")

    def read(position: int) -> tuple[CrispScene, Any]:
        if (scene := crisp_scenes(file.scenes([int(scenes[position])]))[0]) is None:
            raise InputError(
                f"{file.name}: scenes[{scenes[position]}]: the objectives need facts that are certain"
            )
        labels = np.asarray(read_image(masks[drawn[position]]))[..., 0]
        if labels.max() > (count := scene.exists.bit_length()):
            raise InputError(
                f"{masks[drawn[position]]}: expected 0 for the background, and i + 1 for object i"
            )
        pixels = np.nonzero(labels)
        area, *sums = (np.bincount(labels[pixels], weights, count + 1)[1:] for weights in (None, *pixels))
        return scene, (np.transpose(sums) / np.where(area, area, np.nan)[:, None] + 0.5) / labels.shape

    return read
