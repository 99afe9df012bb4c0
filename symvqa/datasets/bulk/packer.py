"""What packs any of a file's programs on demand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import jax
import numpy as np

from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.forms import OnDemand
from symvqa.language.ir import Program, Type
from symvqa.vector.layout import Layout
from symvqa.vector.lowering.lowered import Lowered
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import Semantics


class Packer(ABC):
    """Gives what `pack` would, for any of a file's programs. Nothing is lowered until it is needed.

    Attributes:
        sources: programs that stand for all of the file's, in their shapes and their choices of answers.
        chosen: each program's source.
        packed: the sources, if batches are made from those. Otherwise `layout` may be changed.
    """

    def __init__(
        self,
        count: int,
        read: Callable[[int], Program],
        domain: Domain,
        semantics: Semantics,
        layout: Layout | None,
    ) -> None:
        if not count:
            raise InputError("there are no programs")
        self.domain, self.semantics, self._given = domain, semantics, layout
        self._programs = OnDemand(count, read)
        self.sources: list[Program] = []
        self.chosen = np.zeros(count, np.intp)

    @cached_property
    def packed(self) -> Programs | None:
        return None

    @cached_property
    def layout(self) -> Layout:
        return self._given or self._needed().rounded_up()

    def pack(self, positions: np.ndarray) -> Programs:
        """Some of the programs, as NumPy arrays."""
        return self._pack(positions).with_sources(self._programs, positions)

    def _pack(self, positions: np.ndarray) -> Programs:
        lowered, places = self._distinct(positions)
        packed = pack_lowered(lowered, self.domain, self.semantics, self.layout)
        return jax.tree.map(lambda each: each[places], packed)

    def points_at_objects(self) -> np.ndarray:
        """Whether each program's answer is indices, which mean something only in its own scene."""
        return np.array([each.type in (Type.SET, Type.OBJECT) for each in self.sources])[self.chosen]

    @abstractmethod
    def _needed(self) -> Layout:
        """The least layout that holds the sources."""

    @abstractmethod
    def _distinct(self, positions: np.ndarray) -> tuple[Sequence[Lowered], np.ndarray]:
        """The different ones of some programs, and each program's place among them."""
