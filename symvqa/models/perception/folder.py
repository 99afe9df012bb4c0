"""A folder of images where a scene file would be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import jax
import numpy as np

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.images import list_images
from symvqa.datasets.joining import named_image
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.language.program import Program
from symvqa.models.perception.seeing import Perception
from symvqa.models.photographs.searches import searches
from symvqa.models.photographs.seeing import Photographs
from symvqa.scenes.scenes import Scenes


class ImageFolder(NamedScenes):
    """A folder's images as a `SceneSource`. Each is looked at once, when a question first needs it."""

    numbered = False
    paths: list[Path]

    def __init__(self, folder: PathLike, perception: Perception | Photographs) -> None:
        self.perception, self.domain, self.paths = perception, perception.domain, list_images(folder)
        self.images = [named_image(path) for path in self.paths]
        self.slots = [perception.slots] * len(self.paths)
        self.searches = isinstance(perception, Photographs)
        self._seen: dict[int, Scenes] = {}

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        # A photograph's scene is large, and quick to make again from the encoding that `Photographs` keeps.
        if isinstance(self.perception, Photographs):
            return replace(
                self.perception.scenes([self.paths[position] for position in positions]), images=None
            )
        if new := [position for position in positions if position not in self._seen]:
            batch = replace(self.perception.scenes([self.paths[position] for position in new]), images=None)
            for at, position in enumerate(new):
                self._seen[position] = jax.tree.map(itemgetter(at), batch)
        return jax.tree.map(
            lambda *arrays: np.stack(arrays), *(self._seen[position] for position in positions)
        )

    def for_programs(
        self, programs: Sequence[Sequence[Program]], index: np.ndarray, *, well_posed: bool, whole: bool
    ) -> tuple[NamedScenes, np.ndarray]:
        if not isinstance(self.perception, Photographs):
            return self, index
        return searches(self.perception, self.paths, programs, index, well_posed=well_posed, whole=whole)
