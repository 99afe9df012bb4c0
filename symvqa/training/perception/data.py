"""Batches of images with their labels and questions. Only labels stay in memory; images stream from disk."""

from __future__ import annotations

import glob
import io
import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

from symvqa.datasets.inputs.images import Picture, list_images, read_picture
from symvqa.datasets.joining import named_image
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.training.devices import local_rows
from symvqa.training.perception.config import PerceptionConfig
from symvqa.training.perception.distortions import Thumbnails, blank_thumbnails, thumbnails
from symvqa.training.perception.labels import Labels, joined, no_labels, read_labels
from symvqa.training.questions import Asked, QuestionBank
from symvqa.training.task import in_batches

_SAMPLES = 256
_THUMBNAILS, _COPIES = 64, 8
"""How many thumbnails a step wants, and the most that one image gives."""


class ImageBatch(NamedTuple):
    """Attributes:
    labels: in pixels of the frame.
    counted: false for padding, and for an image that was replaced.
    whole: whether an image has questions, whose answers would change if it lost an object.
    thumbnails: what the inspector learns from.
    """

    images: UInt8[Any, "batch height width 3"]
    labels: Labels
    asked: Asked | None
    counted: Bool[Any, " batch"]
    whole: Bool[Any, " batch"]
    thumbnails: Thumbnails | None = None


class PerceptionData:
    """All of a config's `[[data]]` tables.

    Attributes:
        labels: of every image, in its own pixels.
        trained, held_out: places among the images.
    """

    def __init__(
        self, config: PerceptionConfig, architecture: PerceptionArchitecture, domain: Domain
    ) -> None:
        self.config, self.paths = config, list[Path]()
        labels, files, trained, held_out = [], [], [], []
        for source in config.data:
            first, asks = len(self.paths), bool(config.objectives.answers and source.questions)
            if not (asks or (config.objectives.labels and source.scenes) or config.inspector_only):
                raise InputError(
                    f"{source.folder}: the objectives use nothing of it; name its `scenes` or `questions`"
                )
            for folder in _folders(source.folder):
                images, described = list_images(folder / source.images), list[Path]()
                # Without the labels' objective, scenes still serve for validation and calibration.
                wanted = config.objectives.labels or (source.held_out and (folder / source.scenes).is_file())
                if source.scenes and wanted and not config.inspector_only:
                    described, found = read_labels(folder / source.scenes, images, domain, architecture.slots)
                bare = sorted(set(images) - set(described)) if asks or config.inspector_only else []
                labels += [no_labels(len(bare), domain, architecture.slots), *([found] if described else [])]
                images = bare + described
                if asks:
                    span = range(len(self.paths), len(self.paths) + len(images))
                    files.append((folder / source.questions, span))
                self.paths += images
            if source.held_out >= len(self.paths) - first:
                count = len(self.paths) - first
                raise InputError(f"{source.folder}: `held_out` leaves none of its {count} images to train on")
            trained.append(np.arange(first, len(self.paths) - source.held_out)[: source.limit])
            held_out.append(np.arange(len(self.paths) - source.held_out, len(self.paths)))
        if config.objectives.answers and not files:
            raise InputError("the `answers` objective needs a [[data]] table with `questions`")
        self.labels, self.trained, self.held_out = joined(labels), *map(np.concatenate, (trained, held_out))
        self.questions = (
            QuestionBank(files, [named_image(path) for path in self.paths], domain) if files else None
        )
        shares = [
            len(part) if source.share is None else source.share
            for source, part in zip(config.data, trained, strict=True)
        ]
        chances = np.concatenate(
            [np.full(len(part), share / len(part)) for share, part in zip(shares, trained, strict=True)]
        )
        self._ladder = np.cumsum(chances) / chances.sum()
        self._empty = Picture(np.zeros((*architecture.size[::-1], 3), np.uint8), *np.ones((3, 2)))
        room = int(config.cache_gb * 1e9 / (3 * architecture.width * architecture.height))
        self._read = lru_cache(min(room, len(self.paths)))(
            lambda at: read_picture(self.paths[at], architecture.size)
        )

    def drawn(self, step: int) -> ImageBatch:
        """A step's training images, drawn with replacement. Those of other processes are left blank."""
        rng = np.random.default_rng([self.config.seed, step])
        chosen = self.trained[self._ladder[:-1].searchsorted(rng.random(self.config.batch))]
        wanted = local_rows(len(chosen))
        batch = self._batch(chosen, wanted, rng, self.config.augmentation.compress)
        if not self.config.augmentation.foreign:
            return batch
        copies = min(math.ceil(_THUMBNAILS / len(chosen)), _COPIES)
        made = [
            thumbnails(image, copies, stream) if ours else blank_thumbnails(image, copies)
            for image, stream, ours in zip(batch.images, rng.spawn(len(chosen)), wanted, strict=True)
        ]
        return batch._replace(thumbnails=Thumbnails(*map(np.stack, zip(*made, strict=True))))

    def kept(self) -> Iterator[ImageBatch]:
        """The held-out images."""
        for number, (images, real) in enumerate(in_batches(self.held_out, self.config.batch)):
            rng = np.random.default_rng(number * len(images))
            yield self._batch(images, np.ones_like(real), rng, 0)._replace(counted=real)

    def samples(self) -> Iterator[Picture]:
        """Images as they are: those held out, or else some that are trained on."""
        chosen = self.held_out if len(self.held_out) else self.trained[:: 1 + len(self.trained) // _SAMPLES]
        return map(self._read, chosen.tolist())

    def _batch(
        self, chosen: np.ndarray, wanted: np.ndarray, rng: np.random.Generator, compress: float
    ) -> ImageBatch:
        pictures, images = (
            [self._empty] * len(chosen),
            np.zeros((len(chosen), *self._empty.pixels.shape), np.uint8),
        )
        # Every process draws for every image, so that a batch is the same however it is shared.
        changes = [_compression(rng) if rng.random() < compress else np.asarray for _ in chosen]
        for at in np.flatnonzero(wanted).tolist():
            pictures[at] = self._read(int(chosen[at]))
            images[at] = changes[at](pictures[at].pixels)
        scale, offset = np.array([picture[1:3] for picture in pictures], np.float32).swapaxes(0, 1)
        labels = jax.tree.map(lambda array: array[chosen], self.labels).moved(scale, offset)
        middle = np.array([picture.size / 2 for picture in pictures])[:, None]
        outside = (np.abs(self.labels.centres[chosen] - middle) > 1.2 * middle).any(-1)
        if (astray := labels.mask & outside & wanted[:, None]).any():
            raise InputError(
                f"{self.paths[chosen[astray.any(1).argmax()]]}: its scene puts an object outside it; "
                "were the images resized without their scenes?"
            )
        counted = np.ones(len(chosen), bool)
        if self.questions is None:
            return ImageBatch(images, labels, None, counted, ~counted)
        by_image = self.questions.by_image
        asked = self.questions.asked(*by_image.drawn(chosen, self.config.objectives.questions, rng))
        return ImageBatch(images, labels, asked, counted, by_image.counts[chosen] > 0)


def _folders(pattern: Path) -> list[Path]:
    # Only `*` is special, so that brackets in a folder's name stay brackets.
    matches = glob.glob(glob.escape(str(pattern)).replace("[*]", "*"))  # noqa: PTH207
    if not (found := sorted(path for path in map(Path, matches) if path.is_dir())):
        raise InputError(f"{pattern}: there is no such folder")
    return found


def _compression(rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """What gives a picture as JPEG, WebP or a palette would leave it."""
    choice = rng.random()
    level = (
        0
        if choice < 0.12
        else int(rng.choice([128, 256, 256, 256]) if choice < 0.62 else rng.integers(30, 96))
    )

    def compressed(pixels: np.ndarray) -> np.ndarray:
        image, buffer = Image.fromarray(pixels), io.BytesIO()
        if choice < 0.12:
            image = image.convert(
                "P", dither=Image.Dither.FLOYDSTEINBERG if choice < 0.1 else Image.Dither.NONE
            )
        elif choice < 0.62:
            # Median cut spends its colours on the background, and changes small objects the most.
            image = image.quantize(
                level, Image.Quantize.MEDIANCUT if choice < 0.54 else Image.Quantize.FASTOCTREE
            )
        else:
            image.save(buffer, "WEBP" if choice < 0.69 else "JPEG", quality=level, method=0)
            image = Image.open(buffer)
        return np.asarray(image.convert("RGB"))

    return compressed
