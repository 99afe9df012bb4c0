"""A question file, run in batches of a few fixed shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from symvqa.datasets.gqa.narrowing import narrower_for
from symvqa.datasets.question_files import Questions
from symvqa.inference.execute import execute
from symvqa.inference.joint import Reading, reply
from symvqa.inference.result import Result, Status
from symvqa.language.domain import Domain
from symvqa.language.ir import Program, Type
from symvqa.scenes.scenes import Image, Scenes
from symvqa.scenes.sharding import on_all_devices
from symvqa.vector.packing.groups import Group
from symvqa.vector.programs import Programs
from symvqa.vector.semantics import Semantics, find_semantics

_QUESTIONS, _RELATION_FLOATS = 4096, 2**22
_SCENES = 512

_PAIRS_IN_CACHE = 2**18
"""The pairs of objects in a batch that has a scene for each question."""

_PAIRS_IN_A_TRACE = 2**24
"""So many pairs of objects take about as long as tracing the executor for one more size of scene."""

Read = Callable[[list[str]], Sequence[Reading]]


class SceneSource(Protocol):
    """A scene file, or a folder of images.

    Attributes:
        slots: the size that each scene is padded to.
        numbered: whether its objects have the indices that answers use.
    """

    domain: Domain
    images: list[Image]
    slots: list[int]
    numbered: bool

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes: ...


class _Batch(NamedTuple):
    """Some questions' positions, and each one's place among the scenes, and how many there is room for."""

    positions: np.ndarray
    scenes: Scenes
    places: np.ndarray
    lanes: int


class Ran(NamedTuple):
    """What each question got.

    Attributes:
        answers: as in `Result.answers`.
        statuses: as in `Answer.status`.
        confidences: each answer's probability given the presuppositions, or 0 if there is none.
        chosen: for each question, the place in `programs` of one like the program that was run.
    """

    answers: np.ndarray
    statuses: np.ndarray
    confidences: np.ndarray
    programs: Sequence[Program | None]
    chosen: list[int]


def question_type(program: Program) -> str:
    """CLEVR's five types, by the last operation, and otherwise that operation's name."""
    root = program.root
    if root.type is Type.BOOL and root.arguments[0].type in (Type.NUMBER, Type.VALUE):
        return "compare_number" if root.arguments[0].type is Type.NUMBER else "compare_attribute"
    if root.operation == "query":
        return "query_attribute"
    return root.operation if root.operation.isalpha() and root.arguments else root.type.value.lower()


def run_questions(
    questions: Questions,
    scenes: SceneSource,
    index: np.ndarray,
    semantics: Semantics,
    progress: Callable[[int], object] = lambda done: None,
    read: Read | None = None,
) -> Ran:
    """Run each question on the scene at its `index`. A parser, `read`, replaces their programs."""
    if read:
        return _ask(questions, _batches(np.arange(len(index)), index, scenes), semantics, read, progress)
    questions, scenes, index = questions.narrowed(scenes, index)
    # A detector of photographs looks for what each program names.
    if hasattr(scenes, "for_questions"):
        scenes, index = scenes.for_questions(questions, index)
    packer, pending = questions.packer(semantics), np.arange(len(index))
    answers, statuses = np.empty(len(index), object), np.zeros(len(index), int)
    confidences = np.zeros(len(index), np.float32)

    def keep(batch: np.ndarray, result: Result, given: Iterable[Any]) -> None:
        answers[batch] = np.fromiter(given, object, len(batch))
        statuses[batch] = np.asarray(result.status)[: len(batch)]
        confidences[batch] = np.asarray(result.probability)[: len(batch)]
        progress(len(batch))

    if narrower := narrower_for(questions, getattr(scenes, "records", None), semantics):
        for size, own in _by_size(pending[narrower.narrow], index, scenes):
            count = max(jax.local_device_count(), _PAIRS_IN_CACHE // size**2)
            for batch in np.split(own, range(count, len(own), count)):
                filled = np.pad(batch, (0, count - len(batch)), "edge")
                programs, narrow, ranked = narrower.batch(filled, index[filled], size)
                result = _execute(programs, narrow, None, semantics)
                keep(batch, result, map(narrower.answer, result.answers(), batch.tolist(), ranked))
        pending = pending[~narrower.narrow]
    slots = np.array(scenes.slots)[index]
    for group in packer.groups(pending, slots):
        for batch, some, places, lanes in _batches(group.members, index, scenes, group):
            programs = packer.pack(np.pad(batch, (0, lanes - len(batch)), "edge"), group.layout)
            places = np.pad(places.astype(np.int32), (0, lanes - len(batch)), constant_values=-1)
            result = _execute(programs, some, places, semantics)
            keep(batch, result, result.answers())
    names = np.array([each.name.lower() for each in Status], object)
    return Ran(answers, names[statuses], confidences, packer.sources, packer.chosen.tolist())


def _by_size(
    positions: np.ndarray, index: np.ndarray, file: SceneSource, loops: int = 0
) -> Iterator[tuple[int, np.ndarray]]:
    """Some questions, by the size that their scenes are padded to and then by scene."""
    slots = np.array(file.slots)[index[positions]]
    sizes = np.unique(slots).tolist()
    for size, larger in pairwise([*sizes, 0]):
        own = slots == size
        if larger and not loops and own.sum() * larger**2 < _PAIRS_IN_A_TRACE:
            slots[own] = larger
        else:
            yield size, positions[own][np.argsort(index[positions[own]], kind="stable")]


def _batches(
    positions: np.ndarray, index: np.ndarray, file: SceneSource, group: Group | None = None
) -> Iterator[_Batch]:
    for size, pending in _by_size(positions, index, file, group.layout.loops if group else 0):
        # Every batch has the same shapes, whatever the files, so that one cached compilation serves them all.
        room = max(1, min(_SCENES, _RELATION_FLOATS // (size**2 * max(1, len(file.domain.relations)))))
        lanes = min(_QUESTIONS * room // _SCENES, group.lanes if group else _QUESTIONS)
        room = min(room, lanes)
        while pending.size:
            batch = pending[:lanes]
            used, places = np.unique(index[batch], return_inverse=True)
            batch, places, pending = (
                batch[places < room],
                places[places < room],
                pending[(places < room).sum() :],
            )
            yield _Batch(batch, _padded(file.scenes(used[:room].tolist(), size), room), places, lanes)


def _execute(programs: Programs, scenes: Scenes, index: np.ndarray | None, semantics: Semantics) -> Result:
    with on_all_devices():
        return execute(programs, scenes, index, semantics=_simplest(semantics, scenes))


def _ask(
    questions: Questions,
    batches: Iterator[_Batch],
    semantics: Semantics,
    read: Read,
    progress: Callable[[int], object],
) -> Ran:
    answers, statuses = np.empty((2, len(questions)), object)
    confidences = np.zeros(len(questions), np.float32)
    kinds: dict[Any, tuple[int, Program | None]] = {}
    chosen = [0] * len(questions)
    for batch, scenes, places, _ in batches:
        readings = read([questions.records[each].question or "" for each in batch])
        with on_all_devices():
            replies = reply(readings, scenes, places, _simplest(semantics, scenes))
        progress(len(batch))
        for at, got in zip(batch, replies, strict=True):
            answers[at], statuses[at], confidences[at] = got.answer, got.status, got.probability or 0
            # One program stands for all of its kind, so that memory does not grow with the file.
            kind = got.program and (got.program.type, question_type(got.program))
            chosen[at] = kinds.setdefault(kind, (len(kinds), got.program))[0]
    return Ran(answers, statuses, confidences, [program for _, program in kinds.values()], chosen)


def _padded(scenes: Scenes, count: int) -> Scenes:
    return jax.tree.map(lambda each: each[np.minimum(np.arange(count), len(each) - 1)], scenes.anonymous())


def _simplest(semantics: Semantics, scenes: Scenes) -> Semantics:
    """Scenes with no uncertainty have one world, so there is nothing to sample."""
    numbers = scenes.existence, scenes.concepts, scenes.relations
    if semantics.worlds and all(((each == 0) | (each == 1)).all() for each in numbers):
        return find_semantics("meanfield")
    return semantics
