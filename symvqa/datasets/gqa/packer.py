"""Packs GQA's programs when they are asked for.

Nearly all of a file's programs differ, and each takes a mask over every name, so a million cannot be kept.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np

from symvqa.datasets.bulk.packer import Packer
from symvqa.datasets.gqa.steps import Steps
from symvqa.datasets.gqa.terms import SCENE
from symvqa.executor.layout import Layout, needed_layout
from symvqa.executor.lowering.lower import lower
from symvqa.executor.programs import Programs, pack_lowered
from symvqa.executor.semantics import Semantics
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Program

_REMEMBERED = 2**15


class GqaPacker(Packer):
    """Gives what `pack` would, for any of a file's programs.

    Args:
        layout: by default one that holds `sources`, and grows if a program should need more.

    Attributes:
        sources: one program for each shape and choice of answers. The others may name other concepts.
        chosen: each program's source.
    """

    def __init__(
        self,
        programs: Sequence[Steps],
        read: Callable[[int], Program],
        domain: Domain,
        semantics: Semantics,
        layout: Layout | None = None,
    ) -> None:
        if not programs:
            raise InputError("there are no programs")
        self.domain, self.semantics, self._pinned = domain, semantics, layout is not None
        firsts: dict[Steps, int] = {}
        self._first = np.fromiter(map(firsts.setdefault, programs, range(len(programs))), np.intp)
        kinds: dict[Any, int] = {}
        examples = np.zeros(len(programs), np.intp)
        examples[list(firsts.values())] = [kinds.setdefault(_kind(each), at) for each, at in firsts.items()]
        self.chosen = np.unique(examples[self._first], return_inverse=True)[1]
        self.sources = [read(position) for position in kinds.values()]
        self._code = lru_cache(_REMEMBERED)(lambda position: lower(read(position), semantics))
        self.packed = None
        if layout:
            self.layout = layout

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return needed_layout((lower(each, self.semantics) for each in self.sources), self.domain).rounded_up()

    def pack(self, positions: np.ndarray) -> Programs:
        """Some of the programs, as NumPy arrays."""
        distinct, places = np.unique(self._first[positions], return_inverse=True)
        lowered = [self._code(position) for position in distinct.tolist()]
        if not self._pinned:
            self.layout |= needed_layout(lowered, self.domain).rounded_up()
        packed = pack_lowered(lowered, self.domain, self.semantics, self.layout)
        return jax.tree.map(lambda each: each[places], packed)


def _kind(steps: Steps) -> Any:
    """What programs share if they differ only in the names and concepts that lead up to their answers."""
    shape = tuple(
        (verb, subject == "rel", argument == SCENE, inputs) for verb, subject, argument, inputs in steps
    )
    if not steps or steps[-1].verb in ("verify", "exist", "and", "or"):
        return shape
    last = steps[-1]
    if last.verb == "choose" and len(last.inputs) > 1:
        return steps
    return shape, last.subject, last.argument.partition(",")[2] if last.subject == "rel" else last.argument
