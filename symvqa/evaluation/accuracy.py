"""Answers to whole question files, and how many are right."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symvqa.datasets.joining import example_keys
from symvqa.datasets.predictions import Prediction, as_a_count, line_order
from symvqa.datasets.questions import Questions
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.evaluation.running import Outcomes, Read, question_type, run_questions
from symvqa.inference.joint import NOT_UNDERSTOOD
from symvqa.inference.semantics import find_semantics
from symvqa.language.answers import answer_spelling
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.vector.semantics import Semantics

Renumber = Callable[[int], np.ndarray | None]
"""For a scene's position, the index that true answers give each of its objects, if that is known."""

NO_PREDICTION = "no_prediction"


class Scored(NamedTuple):
    """The questions that were scored, as columns.

    Attributes:
        file, position: where each is.
        scene: its scene's position, or -1.
        answer, truth: what it got, and what its file says.
        confidence: the answer's probability, 0 if there is no answer, or NaN if it is not known.
        refers: whether the answer is objects.
    """

    file: np.ndarray
    position: np.ndarray
    scene: np.ndarray
    answer: np.ndarray
    truth: np.ndarray
    right: np.ndarray
    confidence: np.ndarray
    refers: np.ndarray

    def only(self, rows: np.ndarray) -> Scored:
        return Scored(*(column[rows] for column in self))


_NO_MARKS = Scored(*(np.zeros(0, dtype) for dtype in (int, int, int, object, object, bool, float, bool)))


@dataclass
class Report:
    """What `evaluate` found.

    Attributes:
        predictions: each question's answer or None, by file and then by `question_index`.
        scored, right: counts by `question_type`. A question that gets no answer is wrong.
        failures: of those that were run and got no answer, how many had each status.
        skipped: how many could not be run, by cause.
        methods: of those that were run, how many had each `Answer.method`.
        invalid: what is wrong with each program that could not be read. It counts as a wrong answer.
        misfits: the places of the true answers that their programs could never give.
        unjoined: if some file's questions all lack a scene, an example of the keys on each side.
    """

    files: Sequence[Questions] = ()
    marks: Scored = _NO_MARKS
    predictions: list[Any] = field(default_factory=list)
    scored: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    methods: Counter[str] = field(default_factory=Counter)
    invalid: list[str] = field(default_factory=list)
    misfits: list[str] = field(default_factory=list)
    unjoined: str | None = None

    @property
    def accuracy(self) -> float | None:
        return self.right.total() / self.scored.total() if self.scored else None

    def places(self, marks: Scored) -> Iterator[tuple[Questions, int]]:
        """The file and position of each of some marks."""
        return zip(map(self.files.__getitem__, marks.file.tolist()), marks.position.tolist(), strict=True)


def evaluate(
    files: Sequence[Questions],
    scenes: NamedScenes,
    semantics: Semantics | str = "probabilistic",
    progress: Callable[[int], object] = lambda done: None,
    read: Read | None = None,
    renumber: Renumber | None = None,
    run: Callable[..., Outcomes] = run_questions,
) -> Report:
    """Run every question that has a program and a scene. `progress` is told how many more are done.

    Args:
        read: a parser, which reads the questions' texts. Their own programs are then ignored.
        renumber: lets referring expressions be scored on scenes that are not `numbered`.
        run: another executor.
    """
    report, chosen_semantics = Report(files), find_semantics(semantics)
    for file, questions in enumerate(files):
        index = questions.scene_index(scenes.images)
        given = np.array(
            [record.question is not None if read else record.has_program for record in questions.records],
            bool,
        )
        lacking, absent = "no text" if read else "no program", "no scene" if scenes.numbered else "no image"
        report.skipped += Counter({lacking: int((~given).sum()), absent: int((given & (index < 0)).sum())})
        if given.any() and (index < 0).all():
            other = "a scene" if scenes.numbered else "an image"
            report.unjoined = example_keys("a question", questions.image_keys()[0], other, scenes.images[0])
        runnable = np.flatnonzero(given & (index >= 0))
        progress(len(questions) - len(runnable))
        predictions = np.full(len(questions), None, object)
        if runnable.size:
            chosen = questions if len(runnable) == len(questions) else questions.only(runnable.tolist())
            ran = run(chosen, scenes, index[runnable], chosen_semantics, progress, read)
            # A file with no valid program is of another domain or dialect, and no model's mistake.
            if len(ran.faults) == len(questions):
                raise InputError(ran.faults[0])
            ran.answers = questions.as_submitted(ran.answers)
            unusable = None if scenes.numbered else renumber_answers(ran, index[runnable], renumber)
            _mark(report, file, runnable, index[runnable], ran, unusable, parsed=bool(read))
            predictions[runnable] = ran.answers
        report.predictions += predictions[line_order(questions)].tolist()
    return report


def score_predictions(
    files: Sequence[Questions], predictions: Sequence[Sequence[Prediction | None]]
) -> Report:
    """Mark another system's answers, as `read_predictions` gives them. A question without one is wrong."""
    report = Report(files)
    for file, (questions, given) in enumerate(zip(files, predictions, strict=True)):
        pairs = zip(given, questions.records, strict=True)
        kept = np.flatnonzero(
            [prediction is not None or record.needs_a_prediction for prediction, record in pairs]
        )
        report.skipped += Counter({"no prediction, and not balanced": len(questions) - len(kept)})
        found, ran = [given[at] or Prediction(None) for at in kept.tolist()], Outcomes(len(kept))
        answers = [
            as_a_count(prediction.answer, questions.records[at].answer) if prediction.answer != "" else None
            for prediction, at in zip(found, kept.tolist(), strict=True)
        ]
        answered = np.array([answer is not None for answer in answers], bool)
        confidences = np.where(answered, np.array([prediction.confidence for prediction in found], float), 0)
        ran.keep(np.arange(len(kept)), answers, np.where(answered, "ok", NO_PREDICTION), confidences, None)
        # Programs serve only to give the questions' types.
        if (typed := np.flatnonzero([questions.records[at].has_program for at in kept.tolist()])).size:
            packer = (programmed := questions.only(kept[typed].tolist()).forgiving()).packer()
            ran.chosen[typed] = np.array(list(map(ran.kind_of, packer.sources)))[packer.chosen]
            ran.chosen[typed[list(programmed.faults or ())]] = 0
        _mark(report, file, kept, np.full(len(kept), -1), ran, None, parsed=False)
    # What a program could never give, another system may.
    report.misfits.clear()
    return report


def renumber_answers(ran: Outcomes, index: np.ndarray, renumber: Renumber | None) -> np.ndarray:
    """Give the answers that are objects their true indices. Returns which ones have to keep their own."""
    unusable = _refers(ran)
    for at in np.flatnonzero(unusable).tolist():
        if renumber and (numbers := renumber(int(index[at]))) is not None:
            answer, unusable[at] = ran.answers[at], False
            if isinstance(answer, list):
                ran.answers[at] = sorted(numbers[answer].tolist())
            elif answer is not None:
                ran.answers[at] = int(numbers[answer])
    return unusable


def _refers(ran: Outcomes) -> np.ndarray:
    return np.array([bool(program and program.type in (Type.SET, Type.OBJECT)) for program in ran.programs])[
        ran.chosen
    ]


def _mark(
    report: Report,
    file: int,
    positions: np.ndarray,
    index: np.ndarray,
    ran: Outcomes,
    unusable: np.ndarray | None,
    *,
    parsed: bool,
) -> None:
    questions, chosen = report.files[file], ran.chosen
    report.failures.update(ran.statuses[ran.statuses != "ok"].tolist())
    report.methods.update(filter(None, ran.methods.tolist()))
    report.invalid += ran.faults
    spell = answer_spelling(questions.domain)
    truths = np.fromiter(questions.answers, object, len(questions))[positions]
    given, wanted = (np.fromiter(map(spell, column.tolist()), object) for column in (ran.answers, truths))
    scored, right = np.not_equal(wanted, np.array(None)), given == wanted
    if unusable is not None:
        report.skipped += Counter({"object indices for an answer": int((scored & unusable).sum())})
        scored &= ~unusable
    counts = (np.bincount(chosen[rows], minlength=len(ran.programs)) for rows in (scored, scored & right))
    for program, count, hits in zip(ran.programs, *counts, strict=True):
        if count:
            kind = question_type(program) if program else NOT_UNDERSTOOD if parsed else "unknown"
            report.scored[kind] += int(count)
            report.right[kind] += int(hits)
    for at in () if parsed else np.flatnonzero(scored & ~right).tolist():
        if (program := ran.programs[chosen[at]]) and not _can_give(program, wanted[at]):
            report.misfits.append(questions.place(int(positions[at])))
    refers = _refers(ran) | np.array([type(truth) is list for truth in truths.tolist()], bool)
    files = np.full(len(positions), file)
    marks = Scored(files, positions, index, ran.answers, truths, right, ran.confidences, refers).only(scored)
    report.marks = Scored(*map(np.concatenate, zip(report.marks, marks, strict=True)))


def _can_give(program: Program, answer: Any) -> bool:
    if program.type is Type.SET or isinstance(answer, frozenset):
        return program.type is Type.SET and isinstance(answer, frozenset)
    if program.type is Type.VALUE:
        return answer in _spelt(program.domain, program.root.outcomes)
    return (
        answer in ("yes", "no")
        if program.type is Type.BOOL
        else bool(re.fullmatch(r"-?\d+([./]\d+)?", answer))
    )


@lru_cache(256)
def _spelt(domain: Domain, outcomes: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(answer_spelling(domain), outcomes))
