"""A folder of images where a scene file would be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

import jax
import numpy as np

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.images import list_images
from symvqa.datasets.joining import named_image
from symvqa.datasets.questions import Questions
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.language.domain import Concept, Domain
from symvqa.models.image_batches import joined
from symvqa.models.perception.seeing import Perception
from symvqa.models.photographs.seeing import Photographs, concepts_of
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

    def for_questions(
        self, questions: Questions, index: np.ndarray
    ) -> tuple[ImageFolder | Searches, np.ndarray]:
        if not isinstance(self.perception, Photographs):
            return self, index
        keys = [(image, concepts_of(questions.program(at))) for at, image in enumerate(index.tolist())]
        places = {key: at for at, key in enumerate(sorted(dict.fromkeys(keys), key=itemgetter(0)))}
        searches = Searches(self, self.perception, questions.domain, list(places))
        return searches, np.array([places[key] for key in keys], index.dtype)


class Searches(NamedScenes):
    """Photographs, each with the concepts of one program, as a `SceneSource`. One image's are together."""

    numbered = False

    def __init__(
        self,
        folder: ImageFolder,
        perception: Photographs,
        domain: Domain,
        keys: list[tuple[int, tuple[Concept, ...]]],
    ) -> None:
        self.domain, self.images = domain, [folder.images[image] for image, _ in keys]
        self.slots, self._keys, self._read = [perception.slots] * len(keys), keys, perception.read
        self._look = lru_cache(1)(lambda image: perception.look(folder.paths[image]))

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        keys = (self._keys[position] for position in positions)
        return joined([self._read(self._look(image), self.domain, asked) for image, asked in keys])
