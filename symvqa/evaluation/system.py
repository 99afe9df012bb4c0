"""What was evaluated, in a form that diagnostics can ask again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from symvqa.datasets.gqa.questions import GqaQuestions
from symvqa.datasets.question_files import Question, Questions
from symvqa.evaluation.accuracy import Marks, Renumber, Report, renumber_answers
from symvqa.evaluation.running import Ran, Read, SceneSource, run_questions
from symvqa.executor.semantics import SEMANTICS, Semantics
from symvqa.language.answers import answer_spelling
from symvqa.language.ir import Program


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
        return self._run(_Programs(records, domain, range(len(records)), "diagnostics"), index, None)

    def ask(self, texts: Sequence[str], index: np.ndarray) -> Ran:
        records = [Question(each) for each in texts]
        return self._run(
            Questions(records, self.scenes.domain, range(len(texts)), "diagnostics"), index, self.read
        )

    def looking_at(self, questions: Questions, index: np.ndarray) -> tuple[SceneSource, np.ndarray]:
        """The scenes that some questions run on, and each one's place among them."""
        # A detector of photographs looks for what each program names.
        if hasattr(self.scenes, "for_questions"):
            return self.scenes.for_questions(questions, index)
        return self.scenes, index

    def programs(self, report: Report, marks: Marks) -> list[Program | None]:
        """The questions' own programs, or else the parser's likeliest."""
        if self.read is None or not marks.file.size:
            return [questions.program(at) for questions, at in report.places(marks)]
        readings = self.read([questions.records[at].question or "" for questions, at in report.places(marks)])
        return [each.candidates[0].program if each.candidates else None for each in readings]

    def is_right(self, report: Report, marks: Marks, index: np.ndarray) -> np.ndarray:
        """Whether it answers each of some marked questions rightly, on the scene at its `index`."""
        right, spell = np.zeros(len(index), bool), answer_spelling(self.scenes.domain)
        for file in np.unique(marks.file).tolist():
            rows = np.flatnonzero(marks.file == file)
            questions = report.files[file].only(marks.position[rows].tolist())
            if isinstance(questions, GqaQuestions):
                questions = questions.over(self.scenes.domain)
            answers = self.numbered(self._run(questions, index[rows], self.read), index[rows])
            right[rows] = [spell(a) == spell(b) for a, b in zip(answers, marks.truth[rows], strict=True)]
        return right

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
