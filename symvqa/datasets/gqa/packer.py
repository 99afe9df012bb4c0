"""Packs GQA's programs when they are asked for.

Nearly all of a file's programs differ, and each takes a mask over every name, so a million cannot be kept.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symvqa.datasets.bulk.packer import Packer
from symvqa.datasets.gqa.steps import Steps
from symvqa.datasets.gqa.terms import SCENE
from symvqa.language.domain import Domain
from symvqa.language.errors import located
from symvqa.language.ir import Program
from symvqa.vector.layout import Layout, needed_layout
from symvqa.vector.lowering.lower import lower
from symvqa.vector.lowering.lowered import Lowered
from symvqa.vector.semantics import Semantics

_REMEMBERED = 2**15


class GqaPacker(Packer):
    """Its `sources` are one program of each kind, so others of the kind may name other concepts.

    Args:
        layout: by default one that holds `sources`, and grows if a program should need more.
    """

    def __init__(
        self,
        programs: Sequence[Steps],
        read: Callable[[int], Program],
        domain: Domain,
        semantics: Semantics,
        layout: Layout | None,
        place: Callable[[int], str],
    ) -> None:
        super().__init__(len(programs), read, domain, semantics, layout)
        firsts: dict[Steps, int] = {}
        self._first = np.fromiter(map(firsts.setdefault, programs, range(len(programs))), np.intp)
        kinds: dict[Any, int] = {}
        examples = np.zeros(len(programs), np.intp)
        examples[list(firsts.values())] = [kinds.setdefault(_kind(each), at) for each, at in firsts.items()]
        self.chosen = np.unique(examples[self._first], return_inverse=True)[1]
        self.sources = [read(position) for position in kinds.values()]
        self._read, self._place, self._examples = read, place, list(kinds.values())
        self._code = lru_cache(_REMEMBERED)(self._lower)

    def _lower(self, position: int) -> Lowered:
        program = self._read(position)
        with located(self._place(position)):
            return lower(program, self.semantics)

    def _needed(self) -> Layout:
        return needed_layout(map(self._code, self._examples), self.domain)

    def _distinct(self, positions: np.ndarray) -> tuple[Sequence[Lowered], np.ndarray]:
        distinct, places = np.unique(self._first[positions], return_inverse=True)
        lowered = [self._code(position) for position in distinct.tolist()]
        if not self._given:
            self.layout |= needed_layout(lowered, self.domain).rounded_up()
        return lowered, places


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
