"""Which programs share a batch. Each takes the time of its batch's whole layout, so outliers go apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from symvqa.language import limits
from symvqa.scenes.batch import bucket
from symvqa.vector.instructions import Kind, kinds_in
from symvqa.vector.layout import Layout

_COMPILATION = 2**23
"""Compiling for one more layout takes about as long as so many slots do, on scenes of ten objects."""

_COSTS = {Kind.NEAREST: 40} | dict.fromkeys((Kind.MOST, Kind.DISTINCT, Kind.REPEATED, Kind.FREQUENCY), 15)
"""Of the slots that take several times as long as most."""

_WORDS = 2**20
"""The most code in a batch."""

_PADDING = 2**19
"""The slots that a batch may spend on lanes that have no question."""


class Group(NamedTuple):
    """
    Attributes:
        lanes: the most members that a batch should have.
    """

    members: np.ndarray
    layout: Layout
    lanes: int


def grouped(needs: Sequence[Layout], chosen: np.ndarray, objects: int) -> list[Group]:
    """Questions with the layouts at `chosen`, together wherever that wastes less than a compilation takes."""
    counts: Counter[Layout] = Counter()
    for need, count in zip(needs, np.bincount(chosen, minlength=len(needs)).tolist(), strict=True):
        counts[need] += count
    groups: list[tuple[Layout, list[Layout], int]] = []
    work = cache(partial(_work, objects=objects))
    for need, count in sorted((+counts).items(), key=lambda item: work(item[0])):
        for at, (layout, kinds, size) in enumerate(groups):
            both = layout | need
            waste = size * (work(both) - work(layout)) + count * (work(both) - work(need))
            if (
                waste < _COMPILATION
                and both.loops == layout.loops == need.loops
                and both.bodies <= limits.BODIES
            ):
                groups[at] = both, [*kinds, need], size + count
                break
        else:
            groups.append((need, [need], count))
    number = {need: at for at, (_, kinds, _) in enumerate(groups) for need in kinds}
    belongs = np.array([number.get(need, -1) for need in needs])[chosen]
    return [
        Group(np.flatnonzero(belongs == at), layout, _lanes(layout.rounded_up(), size, objects))
        for at, (layout, _, size) in enumerate(groups)
    ]


def _lanes(layout: Layout, count: int, objects: int) -> int:
    """Lanes that only fill up a batch cost as much as any, so there are few if they are costly."""
    most = 1 << (_WORDS // layout.words).bit_length()
    affordable = 1 << int(_PADDING / _work(layout, objects)).bit_length()
    return min(most, max(affordable, bucket(-(-count // 8), 1)))


def _work(layout: Layout, objects: int) -> float:
    passes, slots = max(objects, layout.window) * objects / 100, 0.0
    for level in layout.levels:
        passes *= objects**level.picks
        slots += (
            passes * layout.steps * sum(kind.slots * _COSTS.get(kind, 1) for kind in kinds_in(level.kinds))
        )
        passes *= objects * level.bodies
    return slots
