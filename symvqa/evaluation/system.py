"""What was evaluated, in a form that diagnostics can ask again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from symvqa.datasets.gqa.questions import GqaQuestions
from symvqa.datasets.question_files import Question, Questions
from symvqa.evaluation.accuracy import Renumber, Report, Scored, renumber_answers
from symvqa.evaluation.running import NamedScenes, Outcomes, Read, run_questions
from symvqa.inference.semantics import SEMANTICS
from symvqa.language.answers import answer_spelling
from symvqa.language.program import Program
from symvqa.vector.semantics import Semantics

_NAME = "diagnostics"


class Focus(NamedTuple):
    """Questions with their programs. Each mark's `scene` is a position in this system's scenes."""

    system: System
    marks: Scored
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

    scenes: NamedScenes
    semantics: Semantics = SEMANTICS["probabilistic"]
    read: Read | None = None
    renumber: Renumber | None = None

    def run(self, programs: Sequence[Program], index: Sequence[int] | np.ndarray) -> Outcomes:
        """Each program on the scene at its `index`. Objects keep the indices that they have there."""
        domain = self.scenes.domain
        records: list[Question] = [_Checked(checked=program.over(domain)) for program in programs]
        return self._run(_Programs(records, domain, range(len(records)), _NAME), index, None)

    def ask(self, texts: Sequence[str], index: np.ndarray) -> Outcomes:
        records = [Question(text) for text in texts]
        return self._run(Questions(records, self.scenes.domain, range(len(texts)), _NAME), index, self.read)

    def focus(self, report: Report, marks: Scored, *, narrow: bool = True) -> Focus:
        """Some questions' own programs, or the parser's likeliest, with the scenes that they run on.

        Args:
            narrow: whether NLVR2's words may give way to numbers, which is many times quicker.
        """
        records = [questions.records[at] for questions, at in report.places(marks)]
        if self.read:
            readings = self.read([record.question or "" for record in records])
            understood = marks.only(np.flatnonzero([bool(reading.candidates) for reading in readings]))
            return Focus(
                self,
                understood,
                [reading.candidates[0].program for reading in readings if reading.candidates],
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

    def retry(self, report: Report, marks: Scored, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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

    def numbered(self, ran: Outcomes, index: np.ndarray) -> np.ndarray:
        """The answers, with objects numbered as true answers number them."""
        if ran.answers.size and not self.scenes.numbered:
            renumber_answers(ran, index, self.renumber)
        return ran.answers

    def _run(self, questions: Questions, index: Sequence[int] | np.ndarray, read: Read | None) -> Outcomes:
        if not len(questions):
            return Outcomes(np.zeros(0, object), np.zeros(0, object), np.zeros(0), [], [])
        return run_questions(questions, self.scenes, np.asarray(index), self.semantics, read=read)


def sample(marks: Scored, size: int) -> Scored:
    """At most `size` questions: those of scenes drawn at random, so that few scenes need a second look."""
    scenes, places = np.unique(marks.scene, return_inverse=True)
    turns = np.random.default_rng(0).permutation(len(scenes))[places]
    return marks.only(np.sort(np.argsort(turns, kind="stable")[:size]))
