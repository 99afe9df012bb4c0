"""Answers to whole question files, and how many are right."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from symvqa.datasets.question_files import Questions
from symvqa.executor.execute import execute
from symvqa.executor.joint import NOT_UNDERSTOOD, Reading, reply
from symvqa.executor.result import Status
from symvqa.executor.scenes import Image, Scenes
from symvqa.executor.semantics import Semantics, find_semantics
from symvqa.language.answers import answer_spelling
from symvqa.language.domain import Domain
from symvqa.language.ir import Program, Type

_QUESTIONS, _RELATION_FLOATS = 4096, 2**22
_SCENES = 512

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


@dataclass
class Report:
    """What `evaluate` found.

    Attributes:
        predictions: each question's answer or None, by file and then by `question_index`.
        scored, right: counts by `question_type`. A question that gets no answer is wrong.
        failures: of those that were run and got no answer, how many had each status.
        skipped: how many could not be run, by cause.
        misfits: the places of the true answers that their programs could never give.
    """

    predictions: list[Any] = field(default_factory=list)
    scored: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    misfits: list[str] = field(default_factory=list)

    @property
    def accuracy(self) -> float | None:
        return self.right.total() / self.scored.total() if self.scored else None


class _Batch(NamedTuple):
    """Some questions' positions, and each one's place among the scenes."""

    positions: np.ndarray
    scenes: Scenes
    places: np.ndarray


class _Ran(NamedTuple):
    """Answers, and for each the place in `programs` of one like the program that gave it."""

    answers: np.ndarray
    failures: Counter[str]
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


def evaluate(
    files: Sequence[Questions],
    scenes: SceneSource,
    semantics: Semantics | str = "probabilistic",
    progress: Callable[[int], object] = lambda done: None,
    read: Read | None = None,
) -> Report:
    """Run every question that has a program and a scene. `progress` is told how many more are done.

    Args:
        read: a parser, which reads the questions' texts. Their own programs are then ignored.
    """
    report, chosen_semantics = Report(), find_semantics(semantics)
    for questions in files:
        index = questions.scene_index(scenes.images)
        given = np.array(
            [each.question is not None if read else each.has_program for each in questions.records], bool
        )
        lacking, absent = "no text" if read else "no program", "no scene" if scenes.numbered else "no image"
        report.skipped += Counter({lacking: int((~given).sum()), absent: int((given & (index < 0)).sum())})
        runnable = np.flatnonzero(given & (index >= 0))
        progress(len(questions) - len(runnable))
        predictions = np.full(len(questions), None, object)
        if runnable.size:
            chosen = questions if len(runnable) == len(questions) else questions.only(runnable.tolist())
            batches = _batches(index[runnable], scenes, progress)
            ran = (
                _ask(chosen, batches, chosen_semantics, read)
                if read
                else _run(chosen, batches, chosen_semantics)
            )
            _mark(chosen, ran, report, numbered=scenes.numbered, parsed=bool(read))
            predictions[runnable] = ran.answers
        numbers = [record.question_index for record in questions.records]
        order = slice(None) if None in numbers else np.argsort(np.array(numbers), kind="stable")
        report.predictions += predictions[order].tolist()
    return report


def _batches(index: np.ndarray, file: SceneSource, progress: Callable[[int], object]) -> Iterator[_Batch]:
    slots = np.array(file.slots)[index]
    for size in np.unique(slots).tolist():
        pending = np.flatnonzero(slots == size)
        pending = pending[np.argsort(index[pending], kind="stable")]
        # Every batch has the same shapes, whatever the files, so that one cached compilation serves them all.
        room = max(1, min(_SCENES, _RELATION_FLOATS // (size**2 * max(1, len(file.domain.relations)))))
        while pending.size:
            batch = pending[: _QUESTIONS * room // _SCENES]
            used, places = np.unique(index[batch], return_inverse=True)
            batch, places, pending = (
                batch[places < room],
                places[places < room],
                pending[(places < room).sum() :],
            )
            yield _Batch(batch, _padded(file.scenes(used[:room].tolist(), size), room), places)
            progress(len(batch))


def _run(questions: Questions, batches: Iterator[_Batch], semantics: Semantics) -> _Ran:
    packer = questions.packer(semantics)
    answers, statuses = np.empty(len(questions), object), np.zeros(len(questions), int)
    for batch, scenes, places in batches:
        spare = _QUESTIONS * len(scenes) // _SCENES - len(batch)
        programs = packer.pack(np.pad(batch, (0, spare), "edge"))
        index = np.pad(places.astype(np.int32), (0, spare), constant_values=-1)
        result = execute(programs, scenes, index, semantics=_simplest(semantics, scenes))
        answers[batch] = np.fromiter(result.answers(), object, len(batch))
        statuses[batch] = np.asarray(result.status)[: len(batch)]
    failures = Counter(
        {Status(each).name.lower(): n for each, n in Counter(statuses.tolist()).items() if each}
    )
    return _Ran(answers, failures, packer.sources, packer.chosen.tolist())


def _ask(questions: Questions, batches: Iterator[_Batch], semantics: Semantics, read: Read) -> _Ran:
    answers, failures = np.empty(len(questions), object), Counter[str]()
    kinds: dict[Any, tuple[int, Program | None]] = {}
    chosen = [0] * len(questions)
    for batch, scenes, places in batches:
        readings = read([questions.records[each].question or "" for each in batch])
        for at, got in zip(batch, reply(readings, scenes, places, _simplest(semantics, scenes)), strict=True):
            answers[at] = got.answer
            failures.update([got.status] if got.status != "ok" else [])
            # One program stands for all of its kind, so that memory does not grow with the file.
            kind = got.program and (got.program.type, question_type(got.program))
            chosen[at] = kinds.setdefault(kind, (len(kinds), got.program))[0]
    return _Ran(answers, failures, [program for _, program in kinds.values()], chosen)


def _mark(questions: Questions, ran: _Ran, report: Report, *, numbered: bool, parsed: bool) -> None:
    report.failures += ran.failures
    spell = answer_spelling(questions.domain)
    triples = list(
        zip(ran.chosen, map(spell, ran.answers.tolist()), map(spell, questions.answers), strict=True)
    )
    misfits = set()
    for (source, given, truth), number in Counter(triples).items():
        program = ran.programs[source]
        if truth is None:
            continue
        if not numbered and program and program.type in (Type.SET, Type.OBJECT):
            report.skipped["object indices for an answer"] += number
            continue
        kind = question_type(program) if program else NOT_UNDERSTOOD
        report.scored[kind] += number
        report.right[kind] += number * (given == truth)
        if given != truth and program and not parsed and not _can_give(program, truth):
            misfits.add((source, given, truth))
    report.misfits += [
        questions.place(at) for at, each in enumerate(triples if misfits else ()) if each in misfits
    ]


def _can_give(program: Program, answer: Any) -> bool:
    if program.type is Type.SET or isinstance(answer, frozenset):
        return program.type is Type.SET and isinstance(answer, frozenset)
    if program.type is Type.VALUE:
        return answer in _spelt(program.domain, program.root.outcomes)
    return answer in ("yes", "no") if program.type is Type.BOOL else answer.removeprefix("-").isdecimal()


@lru_cache(256)
def _spelt(domain: Domain, outcomes: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(answer_spelling(domain), outcomes))


def _padded(scenes: Scenes, count: int) -> Scenes:
    return jax.tree.map(lambda each: each[np.minimum(np.arange(count), len(each) - 1)], scenes.anonymous())


def _simplest(semantics: Semantics, scenes: Scenes) -> Semantics:
    """Scenes with no uncertainty have one world, so there is nothing to sample."""
    numbers = scenes.existence, scenes.concepts, scenes.relations
    if semantics.worlds and all(((each == 0) | (each == 1)).all() for each in numbers):
        return find_semantics("probabilistic")
    return semantics
