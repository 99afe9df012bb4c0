"""What was evaluated, in a form that diagnostics can ask again."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symvqa.datasets.format import format_of
from symvqa.datasets.questions import Question, Questions
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.evaluation.accuracy import Renumber, Report, Scored, renumber_answers
from symvqa.evaluation.running import Outcomes, Read, run_questions
from symvqa.inference.semantics import SEMANTICS
from symvqa.language.answers import answer_spelling
from symvqa.language.errors import InputError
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

    def translate(self, record: Any) -> Program:
        return record.checked


@dataclass(frozen=True)
class System:
    """Scenes, a semantics and perhaps a parser, as `evaluate` takes them."""

    scenes: NamedScenes
    semantics: Semantics = SEMANTICS["probabilistic"]
    read: Read | None = None
    renumber: Renumber | None = None

    def run(self, programs: Sequence[Program], index: Sequence[int] | np.ndarray) -> Outcomes:
        """Each program on the scene at its `index`. Objects keep the indices that they have there."""
        return self._run(self._questions(programs), index, None)

    def ask(self, texts: Sequence[str], index: np.ndarray) -> Outcomes:
        records = [Question(text) for text in texts]
        return self._run(Questions(records, self.scenes.domain, _NAME), index, self.read)

    def focus(self, report: Report, marks: Scored) -> Focus:
        """Some questions' own valid programs, or the parser's likeliest, with the scenes that they run on."""
        programs = {}
        if self.read:
            readings = self.read([file.records[at].question or "" for file, at in report.places(marks)])
            programs = {row: got.candidates[0].program for row, got in enumerate(readings) if got.candidates}
        else:
            files = {file: file.with_new_words() if self.scenes.searches else file for file in report.files}
            for row, (file, at) in enumerate(report.places(marks)):
                with suppress(InputError):
                    programs[row] = files[file].program(at)
        marks, listed = marks.only(np.array(list(programs), int)), list(programs.values())
        posed, each = format_of(report.files).well_posed, [[program] for program in listed]
        scenes, index = self.scenes.for_programs(each, marks.scene, well_posed=posed, whole=True)
        listed = [program.over(scenes.domain) for program in listed]
        return Focus(replace(self, scenes=scenes), marks._replace(scene=index), listed)

    def retry(self, report: Report, marks: Scored, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether it is right on each marked question, on the scene at its `index`, and each status."""
        right, spell = np.zeros(len(index), bool), answer_spelling(self.scenes.domain)
        statuses = np.zeros(len(index), object)
        for file in np.unique(marks.file).tolist():
            rows = np.flatnonzero(marks.file == file)
            questions = report.files[file].only(marks.position[rows].tolist()).over(self.scenes.domain)
            ran = self._run(questions, index[rows], self.read)
            answers, statuses[rows] = questions.as_submitted(self.numbered(ran, index[rows])), ran.statuses
            right[rows] = [spell(a) == spell(b) for a, b in zip(answers, marks.truth[rows], strict=True)]
        return right, statuses

    def numbered(self, ran: Outcomes, index: np.ndarray) -> np.ndarray:
        """The answers, with objects numbered as true answers number them."""
        if ran.answers.size and not self.scenes.numbered:
            renumber_answers(ran, index, self.renumber)
        return ran.answers

    def _questions(self, programs: Sequence[Program]) -> Questions:
        domain = self.scenes.domain
        return _Programs([_Checked(checked=program.over(domain)) for program in programs], domain, _NAME)

    def _run(self, questions: Questions, index: Sequence[int] | np.ndarray, read: Read | None) -> Outcomes:
        return run_questions(questions, self.scenes, np.asarray(index, int), self.semantics, read=read)


def sample(marks: Scored, size: int) -> Scored:
    """At most `size` questions: those of scenes drawn at random, so that few scenes need a second look."""
    scenes, places = np.unique(marks.scene, return_inverse=True)
    turns = np.random.default_rng(0).permutation(len(scenes))[places]
    return marks.only(np.sort(np.argsort(turns, kind="stable")[:size]))
