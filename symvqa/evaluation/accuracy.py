"""Answers to whole question files, and how many are right."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

import jax
import numpy as np

from symvqa.datasets.bulk.packer import Packer
from symvqa.datasets.question_files import Questions
from symvqa.executor.execute import execute
from symvqa.executor.result import Status
from symvqa.executor.scenes import Image, Scenes
from symvqa.executor.semantics import Semantics, find_semantics
from symvqa.language.answers import answer_text
from symvqa.language.domain import Concept, Domain
from symvqa.language.ir import Program, Type

_QUESTIONS, _RELATION_FLOATS = 4096, 2**22
_SCENES = 512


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
) -> Report:
    """Run every question that has a program and a scene. `progress` is told how many more are done."""
    report = Report()
    for questions in files:
        index = questions.scene_index(scenes.images)
        programmed = np.array([record.has_program for record in questions.records], bool)
        absent = "no scene" if scenes.numbered else "no image"
        report.skipped += Counter(
            {"no program": int((~programmed).sum()), absent: int((programmed & (index < 0)).sum())}
        )
        runnable = np.flatnonzero(programmed & (index >= 0))
        progress(len(questions) - len(runnable))
        predictions = np.full(len(questions), None, object)
        if runnable.size:
            chosen = questions if len(runnable) == len(questions) else questions.only(runnable.tolist())
            predictions[runnable] = _run(
                chosen, index[runnable], scenes, find_semantics(semantics), report, progress
            )
        numbers = [record.question_index for record in questions.records]
        order = slice(None) if None in numbers else np.argsort(np.array(numbers), kind="stable")
        report.predictions += predictions[order].tolist()
    return report


def _run(
    questions: Questions,
    index: np.ndarray,
    file: SceneSource,
    semantics: Semantics,
    report: Report,
    progress: Callable[[int], object],
) -> np.ndarray:
    packer, slots = questions.packer(semantics), np.array(file.slots)[index]
    answers, statuses = np.empty(len(index), object), np.zeros(len(index), int)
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
            scenes = _padded(file.scenes(used[:room].tolist(), size), room)
            spare = _QUESTIONS * room // _SCENES - len(batch)
            programs = packer.pack(np.pad(batch, (0, spare), "edge"))
            places = np.pad(places.astype(np.int32), (0, spare), constant_values=-1)
            result = execute(programs, scenes, places, semantics=_simplest(semantics, scenes))
            answers[batch] = np.fromiter(result.answers(), object, len(batch))
            statuses[batch] = np.asarray(result.status)[: len(batch)]
            progress(len(batch))

    report.failures += {
        Status(each).name.lower(): n for each, n in Counter(statuses.tolist()).items() if each
    }
    truths = questions.answers
    if not file.numbered:
        for at in np.flatnonzero(packer.points_at_objects()).tolist():
            report.skipped += Counter({"object indices for an answer": int(truths[at] is not None)})
            truths[at] = None
    _mark(questions, packer, answers.tolist(), truths, report)
    return answers


def _mark(
    questions: Questions, packer: Packer, answers: list[Any], truths: list[Any], report: Report
) -> None:
    spell, sources = _spelling(questions.domain), packer.chosen.tolist()
    triples = list(zip(sources, map(spell, answers), map(spell, truths), strict=True))
    misfits = set()
    for (source, given, truth), number in Counter(triples).items():
        if truth is not None:
            kind = question_type(packer.sources[source])
            report.scored[kind] += number
            report.right[kind] += number * (given == truth)
            if given != truth and not _can_give(packer.sources[source], truth):
                misfits.add((source, given, truth))
    report.misfits += [
        questions.place(at) for at, each in enumerate(triples if misfits else ()) if each in misfits
    ]


def _can_give(program: Program, answer: Any) -> bool:
    if program.type is Type.SET or isinstance(answer, frozenset):
        return program.type is Type.SET and isinstance(answer, frozenset)
    if program.type is Type.VALUE:
        return answer in map(_spelling(program.domain), program.root.outcomes)
    return answer in ("yes", "no") if program.type is Type.BOOL else answer.removeprefix("-").isdecimal()


def _padded(scenes: Scenes, count: int) -> Scenes:
    return jax.tree.map(lambda each: each[np.minimum(np.arange(count), len(each) - 1)], scenes.anonymous())


def _simplest(semantics: Semantics, scenes: Scenes) -> Semantics:
    """Scenes with no uncertainty have one world, so there is nothing to sample."""
    numbers = scenes.existence, scenes.concepts, scenes.relations
    if semantics.worlds and all(((each == 0) | (each == 1)).all() for each in numbers):
        return find_semantics("probabilistic")
    return semantics


def _spelling(domain: Domain) -> Callable[[Any], Any]:
    """What gives equal answers one form, whichever synonym or JSON type spells them."""

    @cache
    def of_text(text: str) -> str:
        word = answer_text(text)
        names = {each.name for each in domain.meanings(word) if isinstance(each, Concept)}
        return names.pop() if len(names) == 1 else word

    def spell(answer: Any) -> Any:
        if isinstance(answer, str):
            return of_text(answer)
        if isinstance(answer, list):
            return frozenset(answer)
        return None if answer is None else of_text(answer_text(answer))

    return spell
