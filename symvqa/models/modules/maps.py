"""The feature maps of a data set's images, read one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from symvqa.datasets.inputs.images import list_images, read_image
from symvqa.datasets.joining import named_image
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.models.modules.backbones import NO_BACKBONE, Backbone
from symvqa.scenes.scenes import Image, Scenes


class FeatureMaps(NamedScenes):
    """A folder of images with a backbone, or else IEP's HDF5 file, whose row i is of `image_index` i."""

    numbered = False

    def __init__(self, path: Path, domain: Domain, backbone: Backbone | None) -> None:
        self._path, self.domain, self._backbone = path, domain, backbone
        if path.is_dir():
            if backbone is None:
                raise InputError(f"{path}: {NO_BACKBONE}")
            self.paths = list_images(path)
            self.images = list(map(named_image, self.paths))
            return
        import h5py

        with located(path):
            try:
                self._table = h5py.File(path, "r")["features"]
            except (OSError, KeyError) as error:
                raise InputError(
                    f"expected a folder of images, or an HDF5 file with `features` ({error})"
                ) from None
            shape: Any = getattr(self._table, "shape", None) or ()
            if len(shape) != 4 or not all(shape) or self._table.dtype.kind != "f":
                raise InputError("it needs `features` of floats, of shape (images, channels, rows, columns)")
        self.images = [Image(None, row, image_index=row) for row in range(shape[0])]

    def read(self, position: int) -> tuple[Float[np.ndarray, "rows columns channels"], bool]:
        """As a `Backbone` gives it."""
        if self._backbone and self.paths:
            return self._backbone(self.paths[position])
        if not np.isfinite(maps := self._table[position]).all():
            raise InputError(f"{self._path}: image {position}: it has numbers that are not finite")
        return np.moveaxis(maps, 0, -1).astype(np.float32), True

    def size(self, position: int) -> tuple[int, int]:
        assert self.paths
        return read_image(self.paths[position]).size

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        raise InputError("neural modules see no objects")
