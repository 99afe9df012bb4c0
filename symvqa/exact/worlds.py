"""Booleans as bit vectors, with one bit for each of many sampled worlds."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symvqa.exact.booleans import Boolean, Booleans
from symvqa.exact.table import Block
from symvqa.language.crisp_scene import members as bits
from symvqa.scenes.numbers import IMPOSSIBLE

MEMORY = 2**30
"""For the Booleans that are held at one time."""

_FACT = 40
"""Drawing a fact takes about as long as so many operations."""


def bytes_of(worlds: int) -> int:
    """What a Boolean takes, with its place in a dict."""
    return worlds // 7 + 150


class Worlds(Booleans):
    """A Boolean is a Python int, whose operators go through 30 worlds at a time."""

    false, sampled = 0, True

    def __init__(self, count: int, seed: Sequence[int], deadline: float) -> None:
        super().__init__(deadline, MEMORY // bytes_of(count), slow=False)
        self.count, self.true, self.log_total = count, (1 << count) - 1, math.log(count)
        self._random = np.random.default_rng(seed)
        self._drawn: list[tuple[int, Sequence[int], list[Boolean]]] = []

    def ite(self, condition: Boolean, then: Boolean, otherwise: Boolean) -> Boolean:
        return otherwise ^ (condition & (then ^ otherwise))

    def fact(self, home: int, block: Block, start: int, classes: Sequence[int]) -> list[Boolean]:
        """Only the worlds that lack the commonest class are drawn, so near certainty is cheap."""
        chances = np.exp(block.logs[start : start + max(classes).bit_length()]).tolist()
        weights = [sum(chances[position] for position in bits(mask)) for mask in self.metered(classes)]
        counts = self._random.multinomial(self.count, np.array(weights) / sum(weights)).tolist()
        cases, commonest = [0] * len(classes), counts.index(max(counts))
        cases[commonest], counts[commonest] = self.true, 0
        if rare := sum(counts):
            self.work += _FACT
            worlds = self._random.choice(self.count, rare, replace=False)
            for place, count in enumerate(counts):
                if count:
                    chosen = np.zeros(self.count, bool)
                    chosen[worlds[:count]], worlds = True, worlds[count:]
                    cases[place] = int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
                    cases[commonest] ^= cases[place]
        self._drawn.append((block.offset + start, classes, cases))
        self.hold(len(cases) - cases.count(0))
        return cases

    def log_masses(self, roots: Sequence[Boolean]) -> np.ndarray:
        return np.array([math.log(root.bit_count()) if root else IMPOSSIBLE for root in roots])

    def shifts(self, root: Boolean, table: np.ndarray) -> np.ndarray:
        shifts, worlds = np.zeros(len(table)), max(1, root.bit_count())
        for start, classes, cases in self._drawn:
            for mask, case in zip(classes, cases, strict=True):
                if case and case != self.true:
                    entries = [start + position for position in bits(mask)]
                    shift = (case & root).bit_count() / worlds - case.bit_count() / self.count
                    shifts[entries] += shift * np.exp(table[entries] - np.logaddexp.reduce(table[entries]))
        return shifts
