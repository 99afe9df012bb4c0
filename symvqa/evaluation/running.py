"""A question file, run on its scenes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symvqa.datasets.garbage import uncollected
from symvqa.datasets.questions import Questions
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.evaluation.crisp_scenes import interpret
from symvqa.evaluation.searching import searched
from symvqa.inference.joint import Candidate, Reading, Reply, reply
from symvqa.inference.result import Method, Status
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.vector.semantics import Semantics

Read = Callable[[list[str]], Sequence[Reading]]
Progress = Callable[[int], object]

INVALID_PROGRAM = "invalid_program"
_STATUSES, _METHODS = (
    np.array([member.name.lower() for member in kind], object) for kind in (Status, Method)
)


class Outcomes:
    """What each of some questions got.

    Attributes:
        answers: as in `Result.answers`.
        statuses, methods: as in `Answer`. There is no method where nothing was run.
        confidences: each answer's probability given the presuppositions, or 0 if there is none.
        programs: None, and then one for each kind that was run, so that memory does not grow with the file.
        chosen: each question's place in `programs`.
        faults: what is wrong with each invalid program.
    """

    def __init__(self, count: int) -> None:
        self.answers, self.statuses, self.methods = np.empty((3, count), object)
        self.confidences, self.chosen = np.zeros(count), np.zeros(count, int)
        self.programs: list[Program | None] = [None]
        self.faults: list[str] = []
        self._kinds: dict[Any, int] = {}

    def kind_of(self, program: Program | None) -> int:
        """The place in `programs` of one that has its `question_type` and can give the same answers."""
        if program is None:
            return 0
        kind = question_type(program), program.type, program.root.detail
        if kind not in self._kinds:
            self._kinds[kind] = len(self.programs)
            self.programs.append(program)
        return self._kinds[kind]

    def keep(self, positions: Any, *columns: Any) -> None:
        """From answers, statuses, confidences and methods."""
        self.answers[positions] = np.fromiter(columns[0], object, len(positions))
        self.statuses[positions], self.confidences[positions], self.methods[positions] = columns[1:]

    def keep_replies(self, positions: np.ndarray, replies: Sequence[Reply]) -> None:
        rows = ((got.answer, got.status, got.probability or 0, got.method) for got in replies)
        self.keep(positions, *zip(*rows, strict=True))
        self.chosen[positions] = [self.kind_of(got.program) for got in replies]

    def refuse(self, positions: np.ndarray, faults: dict[int, str] | None) -> None:
        """From the `faults` of the questions at some positions."""
        if faults:
            rows = positions[sorted(faults)]
            self.keep(rows, [None] * len(rows), INVALID_PROGRAM, 0, None)
            self.chosen[rows] = 0
            self.faults += map(faults.__getitem__, sorted(faults))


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
    scenes: NamedScenes,
    index: np.ndarray,
    semantics: Semantics,
    progress: Progress = lambda done: None,
    read: Read | None = None,
) -> Outcomes:
    """Run each question on the scene at its `index`. A parser, `read`, replaces their programs.

    Certain scenes over an open vocabulary go to the reference interpreter, which is quicker on so many words.
    """
    ran = Outcomes(len(index))
    if scenes.searches and len(index):
        _search(ran, questions.forgiving(), scenes, index, semantics, progress, read)
        return ran
    if read and len(index):
        _ask(ran, questions, scenes, index, semantics, progress, read)
    if read or not len(index):
        return ran
    # Without uncertainty, these semantics all give the true answer.
    if scenes.domain.open and semantics.folded and not semantics.conjunction:
        _interpret(ran, questions.forgiving(), scenes, index, progress)
    if (pending := np.flatnonzero(~ran.statuses.astype(bool))).size:
        rest = questions if len(pending) == len(index) else questions.only(pending.tolist())
        _execute(ran, pending, rest.forgiving(), scenes, index[pending], semantics, progress)
    return ran


@uncollected()
def _interpret(
    ran: Outcomes, questions: Questions, scenes: NamedScenes, index: np.ndarray, progress: Progress
) -> None:
    for found in filter(None, interpret(questions.program, scenes, index)):
        positions, programs, answers, statuses, confidences = map(list, zip(*found, strict=True))
        ran.keep(positions, answers, _STATUSES[statuses], confidences, _METHODS[Method.EXACT])
        ran.chosen[positions] = list(map(ran.kind_of, programs))
        progress(len(found))
    ran.refuse(np.arange(len(index)), questions.faults)


def _execute(
    ran: Outcomes,
    positions: np.ndarray,
    questions: Questions,
    scenes: NamedScenes,
    index: np.ndarray,
    semantics: Semantics,
    progress: Progress,
) -> None:
    from symvqa.inference.batches import execute_batches
    from symvqa.scenes.sharding import on_all_devices

    packer = questions.packer(semantics)
    ran.chosen[positions] = np.array(list(map(ran.kind_of, packer.sources)))[packer.chosen]
    with on_all_devices():
        for batch, result in execute_batches(packer, np.arange(len(index)), scenes, index):
            how = _STATUSES[result.status], result.probability, _METHODS[result.method]
            ran.keep(positions[batch], result.answers(), *how)
            progress(len(batch))
    ran.refuse(positions, questions.faults)


def _ask(
    ran: Outcomes,
    questions: Questions,
    scenes: NamedScenes,
    index: np.ndarray,
    semantics: Semantics,
    progress: Progress,
    read: Read,
) -> None:
    from symvqa.inference.batches import question_batches
    from symvqa.scenes.sharding import on_all_devices

    for batch, arrays, places, _ in question_batches(np.arange(len(index)), index, scenes):
        readings = read([questions.records[at].question or "" for at in batch])
        with on_all_devices():
            replies = reply(readings, arrays, places, semantics)
        ran.keep_replies(batch, replies)
        progress(len(batch))


def _search(
    ran: Outcomes,
    questions: Questions,
    scenes: NamedScenes,
    index: np.ndarray,
    semantics: Semantics,
    progress: Progress,
    read: Read | None,
) -> None:
    if read:
        readings = read([record.question or "" for record in questions.records])
    else:
        questions = questions.with_new_words()
        readings = [Reading([Candidate(program, 1.0)]) for program in questions.programs]
    for batch, replies in searched(
        readings, scenes, index, semantics, well_posed=questions.format.well_posed
    ):
        ran.keep_replies(batch, replies)
        progress(len(batch))
    ran.refuse(np.arange(len(index)), questions.faults)
