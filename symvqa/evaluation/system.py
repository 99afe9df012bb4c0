"""What was evaluated, in a form that diagnostics can ask again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from symvqa.datasets.gqa.questions import GqaQuestions
from symvqa.datasets.question_files import Question, Questions
from symvqa.evaluation.accuracy import Marks, Renumber, Report, renumber_answers
from symvqa.evaluation.running import Ran, Read, SceneSource, run_questions
from symvqa.language.answers import answer_spelling
from symvqa.language.ir import Program
from symvqa.vector.semantics import SEMANTICS, Semantics

_NAME = "diagnostics"


class Focus(NamedTuple):
    """Questions with their programs. Each mark's `scene` is a position in this system's scenes."""

    system: System
    marks: Marks
    programs: list[Program]


class _Checked(Question, gc=False):
    checked: Program | None = None


class _Programs(Questions):
    """Programs that are checked already, where a question file would be."""

    def program(self, position: int) -> Program:
        return cast("Program", cast("_Checked", self.records[position]).checked)


@dataclass(frozen=True)
class System:
    """Scenes, a semantics and perhaps a parser, as `evaluate` takes them."""

    scenes: SceneSource
    semantics: Semantics = SEMANTICS["probabilistic"]
    read: Read | None = None
    renumber: Renumber | None = None

    def run(self, programs: Sequence[Program], index: Sequence[int] | np.ndarray) -> Ran:
        """Each program on the scene at its `index`. Objects keep the indices that they have there."""
        domain = self.scenes.domain
        records: list[Question] = [_Checked(checked=each.over(domain)) for each in programs]
        return self._run(_Programs(records, domain, range(len(records)), _NAME), index, None)

    def ask(self, texts: Sequence[str], index: np.ndarray) -> Ran:
        records = [Question(each) for each in texts]
        return self._run(Questions(records, self.scenes.domain, range(len(texts)), _NAME), index, self.read)

    def focus(self, report: Report, marks: Marks, *, narrow: bool = True) -> Focus:
        """Some questions' own programs, or the parser's likeliest, with the scenes that they run on.

        Args:
            narrow: whether NLVR2's words may give way to numbers, which is many times quicker.
        """
        records = [questions.records[at] for questions, at in report.places(marks)]
        if self.read:
            readings = self.read([each.question or "" for each in records])
            understood = marks.only(np.flatnonzero([bool(each.candidates) for each in readings]))
            return Focus(
                self, understood, [each.candidates[0].program for each in readings if each.candidates]
            )
        if len(set(map(type, report.files))) > 1:
            return Focus(self, marks, [questions.program(at) for questions, at in report.places(marks)])
        together = type(report.files[0])(records, report.files[0].domain, range(len(records)), _NAME)
        scenes, index = self.scenes, marks.scene
        # A detector of photographs looks for what each program names.
        if hasattr(scenes, "for_questions"):
            scenes, index = scenes.for_questions(together, index)
        if narrow:
            together, scenes, index = together.narrowed(scenes, index)
        return Focus(replace(self, scenes=scenes), marks._replace(scene=index), together.programs)

    def retry(self, report: Report, marks: Marks, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether it is right on each marked question, on the scene at its `index`, and each status."""
        right, spell = np.zeros(len(index), bool), answer_spelling(self.scenes.domain)
        statuses = np.zeros(len(index), object)
        for file in np.unique(marks.file).tolist():
            rows = np.flatnonzero(marks.file == file)
            questions = report.files[file].only(marks.position[rows].tolist())
            if isinstance(questions, GqaQuestions):
                questions = questions.over(self.scenes.domain)
            ran = self._run(questions, index[rows], self.read)
            answers, statuses[rows] = questions.as_submitted(self.numbered(ran, index[rows])), ran.statuses
            right[rows] = [spell(a) == spell(b) for a, b in zip(answers, marks.truth[rows], strict=True)]
        return right, statuses

    def numbered(self, ran: Ran, index: np.ndarray) -> np.ndarray:
        """The answers, with objects numbered as true answers number them."""
        if ran.answers.size and not self.scenes.numbered:
            renumber_answers(ran, index, self.renumber)
        return ran.answers

    def _run(self, questions: Questions, index: Sequence[int] | np.ndarray, read: Read | None) -> Ran:
        if not len(questions):
            return Ran(np.zeros(0, object), np.zeros(0, object), np.zeros(0), [], [])
        return run_questions(questions, self.scenes, np.asarray(index), self.semantics, read=read)


def sample(marks: Marks, size: int) -> Marks:
    """At most `size` questions: those of scenes drawn at random, so that few scenes need a second look."""
    scenes, places = np.unique(marks.scene, return_inverse=True)
    turns = np.random.default_rng(0).permutation(len(scenes))[places]
    return marks.only(np.sort(np.argsort(turns, kind="stable")[:size]))
