"""Encoded images. The latest are kept in memory, and all of them in a folder if one is given."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import PIL.Image
import safetensors.numpy

from symvqa.datasets.writing import write_bytes
from symvqa.models.photographs.checkpoint import Checkpoint
from symvqa.models.photographs.network import ImageEncoder, PatchFeatures

_REMEMBERED = 512
"""Encoded images, of 1.2 MB each."""


class Encodings:
    def __init__(self, checkpoint: Checkpoint, folder: Path | None = None) -> None:
        self.checkpoint, self.folder, self._recent = checkpoint, folder, dict[str, PatchFeatures]()

    @cached_property
    def network(self) -> ImageEncoder:
        return ImageEncoder(self.checkpoint.take, self.checkpoint.config)

    def __call__(self, picture: PIL.Image.Image) -> PatchFeatures:
        key = self.key(picture)
        self._recent[key] = patches = self._recent.pop(key, None) or self._encoded(picture, key)
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return patches

    def key(self, picture: PIL.Image.Image) -> str:
        """The same for the same pixels and weights."""
        return hashlib.sha256(
            f"{self.checkpoint.identity} {picture.size}".encode() + picture.tobytes()
        ).hexdigest()[:32]

    def _encoded(self, picture: PIL.Image.Image, key: str) -> PatchFeatures:
        if path := self.folder and self.folder / f"{key}.safetensors":
            with suppress(OSError, TypeError, safetensors.SafetensorError):
                return PatchFeatures(**safetensors.numpy.load(path.read_bytes()))
        side = self.checkpoint.config.vision_config.image_size
        patches = self.network(np.asarray(picture.resize((side, side), PIL.Image.Resampling.BICUBIC)))
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(path, safetensors.numpy.save(patches._asdict()))
        return patches
