"""Any number of questions, run in batches of a few shapes so that few compilations serve them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.inference.execute import execute
from symvqa.inference.packing import packer_of
from symvqa.inference.result import Result, on_host, widened
from symvqa.inference.semantics import MEANFIELD, MIN_VALIDITY
from symvqa.language.domain import Domain
from symvqa.language.program import Program
from symvqa.scenes.numbers import are_crisp
from symvqa.scenes.scenes import Scenes
from symvqa.vector.packing.groups import Group
from symvqa.vector.packing.packer import Packer
from symvqa.vector.semantics import Semantics

_FEW, _SCENES, _QUESTIONS = 4, 512, 4096
"""The sizes of batch. One has at most `_SCENES` scenes."""

_RELATION_FLOATS = 2**22

_PAIRS_IN_A_TRACE = 2**24
"""So many pairs of objects take about as long as tracing the executor for one more size of scene."""


class SceneSource(Protocol):
    """Gives scenes on demand.

    Attributes:
        slots: the size that each scene is padded to.
    """

    domain: Domain
    slots: list[int]

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes: ...


class _InMemory:
    def __init__(self, scenes: Scenes) -> None:
        self._scenes = scenes.anonymous().map(np.asarray).flat()
        self.domain, self.slots = scenes.domain, [scenes.objects] * len(self._scenes)

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        return self._scenes.map(itemgetter(np.array(positions)))


class QuestionBatch(NamedTuple):
    """Some questions' positions, each one's place among the scenes, and how many there is room for."""

    positions: np.ndarray
    scenes: Scenes
    places: np.ndarray
    lanes: int


def execute_all(
    programs: Sequence[Program],
    scenes: Scenes,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics,
    **options: Any,
) -> Result:
    """The results of `execute_batches`, in one batch of NumPy arrays."""
    packer, chosen = packer_of(programs, scenes.domain, semantics)
    order, parts = zip(*execute_batches(packer, chosen, _InMemory(scenes), index, **options), strict=True)
    back = np.argsort(np.concatenate(order))
    joined = jax.tree.map(lambda *arrays: _joined(arrays)[back], *parts)
    return replace(joined, scene=index.astype(np.int32))


def execute_batches(
    packer: Packer,
    chosen: Int[np.ndarray, " questions"],
    source: SceneSource,
    index: Int[np.ndarray, " questions"],
    *,
    weights: Float[np.ndarray, "questions steps"] | None = None,
    min_validity: Any = MIN_VALIDITY,
    key: Array | None = None,
) -> Iterator[tuple[np.ndarray, Result]]:
    """Batches of questions' positions, with their results in NumPy arrays.

    Args:
        chosen: each question's place among the packer's programs.
        index: its place among the source's scenes.
    """
    within = index.clip(0, len(source.slots) - 1)
    for group in packer.groups(chosen, np.array(source.slots)[within]):
        # The exact engine skips lanes that have no question, and budgets by those that do.
        if len(group.members) <= _FEW**3 and not packer.semantics.exact:
            group = group._replace(lanes=min(group.lanes, _FEW))
        for positions, scenes, places, lanes in question_batches(group.members, within, source, group):
            filled = np.pad(positions, (0, lanes - len(positions)), "edge")
            programs, scene = packer.pack(chosen[filled], group.layout), np.full(lanes, -1, np.int32)
            scene[: len(places)] = np.where(index[positions] == within[positions], places, -1)
            # A file's scenes that have no uncertainty have one world, so there is little to sample.
            certain = (
                packer.semantics.worlds and not isinstance(source, _InMemory) and are_crisp(scenes).all()
            )
            result = execute(
                programs,
                scenes,
                scene,
                weights=None if weights is None else weights[filled, : programs.layout.weights],
                semantics=MEANFIELD if certain and programs.weights is None else None,
                min_validity=min_validity[filled] if np.ndim(min_validity) else min_validity,
                key=key,
            )
            yield positions, on_host(result).map(itemgetter(slice(len(positions))))


def by_size(
    positions: np.ndarray, index: np.ndarray, source: SceneSource, loops: int = 0
) -> Iterator[tuple[int, np.ndarray]]:
    """Some questions, by the size that their scenes are padded to and then by scene."""
    slots = np.array(source.slots)[index[positions]]
    for size, larger in pairwise([*np.unique(slots).tolist(), 0]):
        sized = slots == size
        if larger and not loops and sized.sum() * larger**2 < _PAIRS_IN_A_TRACE:
            slots[sized] = larger
        else:
            yield size, positions[sized][np.argsort(index[positions[sized]], kind="stable")]


def question_batches(
    positions: np.ndarray, index: np.ndarray, source: SceneSource, group: Group | None = None
) -> Iterator[QuestionBatch]:
    """Of the questions at some positions. A `group` that they belong to may ask for smaller ones."""
    for size, pending in by_size(positions, index, source, group.layout.loops if group else 0):
        room = _RELATION_FLOATS // (max(1, size) ** 2 * max(1, len(source.domain.relations)))
        room, count = min(max(1, room), _SCENES), len(np.unique(index[pending]))
        lanes = room * (_QUESTIONS // _SCENES if len(pending) > 2 * max(count, room) else 1)
        if group:
            lanes = min(lanes, group.lanes)
        room = 1 if count == 1 else min(room, lanes)
        while pending.size:
            used, places = np.unique(index[pending[:lanes]], return_inverse=True)
            batch, pending = np.split(pending, [np.count_nonzero(places < room)])
            scenes = source.scenes(used[:room].tolist(), size).anonymous().map(np.asarray)
            repeated = scenes.map(itemgetter(np.arange(room).clip(max=len(scenes) - 1)))
            yield QuestionBatch(batch, repeated, places[: len(batch)], lanes)


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """End to end. Rows are as wide as their layouts make them, so the narrower ones get zeros."""
    if arrays[0].ndim == 1:
        return np.concatenate(arrays)
    width = max(array.shape[1] for array in arrays)
    return np.concatenate([widened(array, width) for array in arrays])
