"""A folder of images where a scene file would be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import jax
import numpy as np

from symvqa.datasets.files import PathLike
from symvqa.datasets.images import list_images
from symvqa.datasets.joining import named_image
from symvqa.executor.scenes import Scenes
from symvqa.models.perception.seeing import Perception


class ImageFolder:
    """A folder's images as a `SceneSource`. Each is looked at once, when a question first needs it."""

    numbered = False

    def __init__(self, folder: PathLike, perception: Perception) -> None:
        self.perception, self.domain, self.paths = perception, perception.domain, list_images(folder)
        self.images = [named_image(each.name) for each in self.paths]
        self.slots = [perception.network.architecture.slots] * len(self.paths)
        self._seen: dict[int, Scenes] = {}

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        if new := [each for each in positions if each not in self._seen]:
            batch = replace(self.perception.scenes([self.paths[each] for each in new]), images=None)
            for at, position in enumerate(new):
                self._seen[position] = jax.tree.map(itemgetter(at), batch)
        return jax.tree.map(lambda *each: np.stack(each), *(self._seen[each] for each in positions))
