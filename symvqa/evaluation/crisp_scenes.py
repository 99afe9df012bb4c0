"""Scenes with no uncertainty, from arrays to the reference interpreter's form."""

from __future__ import annotations

from typing import Any

import numpy as np

from symvqa.language.crisp_scene import CrispScene
from symvqa.scenes.scenes import Scenes


def crisp_scenes(scenes: Scenes) -> list[CrispScene]:
    """For a flat batch with all of its domain's relations. It is much quicker than `enumeration.worlds`."""

    def bit_sets(chances: Any) -> Any:
        octets = np.packbits(np.asarray(chances) > 0.5, -1, "little")
        return (
            octets.astype(object) @ np.array([256**at for at in range(octets.shape[-1])], object)
        ).tolist()

    facts = map(bit_sets, (scenes.existence, scenes.concepts.mT, scenes.relations))
    positions = np.asarray(scenes.positions).tolist()
    return [CrispScene.from_facts(scenes.domain, *arrays) for arrays in zip(*facts, positions, strict=True)]
