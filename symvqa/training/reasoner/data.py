"""The images of a reasoner's run: their objects, read on demand, and the truth about them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import jax
import numpy as np

from symvqa.datasets.inputs.features import Things, ThingSource, open_features
from symvqa.datasets.inputs.located import PATCH, Patches, TrueFacts
from symvqa.datasets.joining import check_joined, join
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.arrays import objects_of
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.models.reasoner.network import Described, Inputs, Reasoner, gathered
from symvqa.scenes.scenes import Image, Scenes
from symvqa.training.devices import Devices, local_rows
from symvqa.training.reasoner.config import ObjectSource, ReasonerConfig
from symvqa.training.task import in_batches

_MARGIN = 2
"""Pixels by which a patch is shifted at random."""

_SIMPLEST = 0.25
"""The share of the images, and of each one's questions, that a curriculum begins with."""


class ReasonerData:
    """Attributes:
    files: as `QuestionBank` takes them.
    inputs: the length of an object's features, or 0 for patches.
    trained, held_out: places among the images. Those that are trained on have the fewest objects first.
    """

    def __init__(self, config: ReasonerConfig, domain: Domain) -> None:
        self.config, self.images, self.files = config, list[Image](), list[tuple[Path, range]]()
        self._origins: list[tuple[ThingSource, int]] = []
        self._truths: list[tuple[SceneFile, int] | None] = []
        trained, held_out, shapes = list[int](), list[int](), set()
        for source in config.data:
            things, file = _opened(source, domain)
            span = range(len(self.images), len(self.images) + len(things.images))
            self.images += things.images
            self.files.append((source.questions, span))
            self._origins += [(things, position) for position in range(len(span))]
            self._truths += _aligned(things, file) if file else [None] * len(span)
            kept = len(span) if source.held_out is True else min(source.held_out, len(span))
            trained += span[: len(span) - kept][: source.limit]
            held_out += span[len(span) - kept :]
            shapes.add(things.read(0).values.shape[1:])
        if len(shapes) > 1:
            raise InputError("the [[data]] tables give objects of different kinds or sizes")
        self.counts = np.array([things.counts[at] for things, at in self._origins])
        self.trained = np.array(sorted(trained, key=self.counts.__getitem__), np.intp)
        self.held_out, self.slots, shape = (
            np.array(held_out, np.intp),
            max(1, int(self.counts.max())),
            shapes.pop(),
        )
        self.inputs = shape[0] if len(shape) == 1 else 0
        self._like, self._devices = self._things(0), Devices(config).count
        size = max(1, self.counts.mean()) * np.prod(shape) * (4 if self.inputs else 1)
        self._read = lru_cache(int(min(config.cache_gb * 1e9 / size, len(self.images))))(self._things)

    def keep(self, asked: np.ndarray) -> None:
        """Leave out the images that have no question."""
        if self.held_out.size and not asked[self.held_out].any():
            raise InputError("no held-out image has a question; raise `held_out`")
        self.trained, self.held_out = (images[asked[images] > 0] for images in (self.trained, self.held_out))
        if not self.trained.size:
            raise InputError("no image with questions is left to train on; lower `held_out`")
        count = self.config.batch
        tops = self.trained[np.ceil(np.arange(1, count + 1) * len(self.trained) / count).astype(int) - 1]
        self._rows = max(1, int(self.counts[tops].sum()))

    def has_truth(self, images: np.ndarray) -> bool:
        return all(self._truths[image] for image in images)

    def extent(self) -> np.ndarray:
        """How far right and down a sample of the boxes reaches."""
        sample = self.trained[:: -(-len(self.trained) // 64)]
        return np.concatenate([np.ones((1, 2)), *(self._read(image).boxes[:, 2:] for image in sample)]).max(0)

    def reach(self, progress: float) -> float:
        """The share of the simplest images and questions that the curriculum allows."""
        done = progress / self.config.curriculum if self.config.curriculum else 1
        return _SIMPLEST ** max(0, 1 - done)

    def drawn(self, rng: np.random.Generator, reach: float) -> tuple[np.ndarray, Inputs]:
        """A batch's images. Their objects fill little more than the usual number of rows."""
        count, pool = self.config.batch, self.trained[: int(np.ceil(reach * len(self.trained)))]
        # One from each stratum of the object counts keeps their sum nearly constant.
        images = pool[((np.arange(count) + rng.random(count)) * len(pool) / count).astype(int)]
        shifts = rng.integers(0, 2 * _MARGIN + 1, (count, 2))
        rows = self._rows + -self._rows % self._devices
        # Objects lie end to end, so a process's rows need not be those of its own images.
        wanted, owners = local_rows(count), np.repeat(np.arange(count), self.counts[images])
        wanted[np.resize(owners, rows)[local_rows(rows)]] = True
        return images, self._inputs(images, wanted, shifts, rows)

    def described(self, model: Reasoner, drawn: Inputs) -> Described:
        """In training. The rows that only even out the devices' parts would change the batch statistics."""
        return model.describe(drawn._replace(values=drawn.values[: self._rows]), training=True)

    def kept(self) -> Iterator[tuple[np.ndarray, np.ndarray, Inputs]]:
        """Batches of held-out images, and which of them are not padding."""
        count = self.config.batch
        for images, real in in_batches(self.held_out, count):
            yield images, real, self._inputs(images, np.ones(count, bool), np.full((count, 2), _MARGIN), None)

    def truths(self, images: np.ndarray) -> Scenes:
        found = [
            truth[0].scenes([truth[1]], self.slots).anonymous()
            for image in images
            if (truth := self._truths[image])
        ]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *found)

    def _things(self, image: int) -> Things:
        source, position = self._origins[image]
        return source.read(position)

    def _empty(self, image: int) -> Things:
        values, count = self._like.values, self.counts[image]
        return Things(np.zeros((count, *values.shape[1:]), values.dtype), np.zeros((count, 4), np.float32))

    def _inputs(self, images: np.ndarray, wanted: np.ndarray, shifts: np.ndarray, rows: int | None) -> Inputs:
        things = [
            (self._read if read else self._empty)(image)
            for image, read in zip(images.tolist(), wanted, strict=True)
        ]
        if not self.inputs:
            things = [
                thing._replace(values=thing.values[:, y : y + PATCH, x : x + PATCH])
                for thing, (x, y) in zip(things, shifts.tolist(), strict=True)
            ]
        return gathered(things, self.slots, rows)


def _opened(source: ObjectSource, domain: Domain) -> tuple[ThingSource, SceneFile | None]:
    if source.scenes is None:
        return open_features(source.features or ""), None
    file = SceneFile(source.scenes, domain)
    if source.features:
        return open_features(source.features), file
    return Patches(source.images, file, _MARGIN) if source.images else TrueFacts(file), file


def _aligned(things: ThingSource, file: SceneFile) -> list[tuple[SceneFile, int] | None]:
    if things.images is file.images:
        return [(file, position) for position in range(len(file.images))]
    found = join(things.images, file.images, f"image {{}} of the features, in {file.name}".format).tolist()
    check_joined(np.array(found), things.images, file.images, file.name)
    for position, count in zip(found, things.counts.tolist(), strict=True):
        if position >= 0 and (listed := len(objects_of(file.records[position]))) != count:
            raise InputError(
                f"{file.name}: scenes[{position}]: it has {listed} objects, but its features have {count}"
            )
    return [(file, at) if at >= 0 else None for at in found]
