"""Answers to whole question files, and how many are right."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from symvqa.datasets.question_files import Questions
from symvqa.evaluation.running import Ran, Read, SceneSource, question_type, run_questions
from symvqa.executor.joint import NOT_UNDERSTOOD
from symvqa.executor.semantics import Semantics, find_semantics
from symvqa.language.answers import answer_spelling
from symvqa.language.domain import Domain
from symvqa.language.ir import Program, Type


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
            ran = run_questions(chosen, scenes, index[runnable], chosen_semantics, progress, read)
            _mark(chosen, ran, report, numbered=scenes.numbered, parsed=bool(read))
            predictions[runnable] = ran.answers
        numbers = [record.question_index for record in questions.records]
        order = slice(None) if None in numbers else np.argsort(np.array(numbers), kind="stable")
        report.predictions += predictions[order].tolist()
    return report


def _mark(questions: Questions, ran: Ran, report: Report, *, numbered: bool, parsed: bool) -> None:
    report.failures.update(ran.statuses[ran.statuses != "ok"].tolist())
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
