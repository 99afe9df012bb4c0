"""The scenes for a file of questions about photographs, where each question needs one of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

import numpy as np

from symvqa.datasets.joining import named_image
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.language.opening import names_in
from symvqa.language.program import Program, over_one_domain
from symvqa.models.image_batches import joined
from symvqa.models.photographs.lexicon import spoken
from symvqa.models.photographs.seeing import Photographs
from symvqa.scenes.scenes import Scenes


class Searches(NamedScenes):
    """Photographs, each with the programs of one question, as a `SceneSource`."""

    numbered = False

    def __init__(
        self,
        detector: Photographs,
        keys: Sequence[tuple[Path, Sequence[Program]]],
        well_posed: bool,
        whole: bool,
    ) -> None:
        programs = over_one_domain([program for _, given in keys for program in given], detector.domain)
        self.domain, over = programs[0].domain if programs else detector.domain, iter(programs)
        self._keys = [(path, [next(over) for _ in given]) for path, given in keys]
        self.images, self.slots = [named_image(path) for path, _ in keys], [detector.slots] * len(keys)
        self._detector, self._well_posed, self._whole = detector, well_posed, whole
        self._look = lru_cache(1)(detector.look)
        # Words are far quicker to embed together than one by one.
        detector.texts([*{spoken(word.name) for program in programs for word in names_in(program.root)}])

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        found = [self._scene(*self._keys[position]) for position in positions]
        most = max(scene.relations.shape[1] for scene in found)
        return joined(
            [replace(s, relations=s.relations.take(np.arange(most), 1, mode="clip")) for s in found]
        )

    def _scene(self, path: Path, programs: Sequence[Program]) -> Scenes:
        request = self._detector.request(programs, self.domain, whole=self._whole)
        return self._detector.read(self._look(path), request, well_posed=self._well_posed)


def searches(
    detector: Photographs,
    paths: Sequence[Path],
    programs: Sequence[Sequence[Program]],
    index: np.ndarray,
    *,
    well_posed: bool,
    whole: bool,
) -> tuple[Searches, np.ndarray]:
    """As `NamedScenes.for_programs`. One image's scenes are together."""
    keys = list(zip(index.tolist(), map(tuple, programs), strict=True))
    places = {key: at for at, key in enumerate(sorted(dict.fromkeys(keys), key=itemgetter(0)))}
    found = Searches(detector, [(paths[image], given) for image, given in places], well_posed, whole)
    return found, np.array([places[key] for key in keys], index.dtype)
