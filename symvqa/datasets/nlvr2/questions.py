"""NLVR2's files of sentences and of programs, how they join, and its format for predictions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

import msgspec
import numpy as np

from symvqa.datasets.files import PathLike, fields, typed
from symvqa.datasets.joining import join
from symvqa.datasets.nlvr2.entries import rows
from symvqa.datasets.nlvr2.narrowing import Narrowed
from symvqa.datasets.nlvr2.programs import Annotation, ModuleSteps, images_of
from symvqa.datasets.question_files import Question, Questions
from symvqa.datasets.scene_files import SceneFile
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.ir import Program
from symvqa.language.text import fold
from symvqa.scenes.scenes import Image, Scenes


class Sentence(Question, gc=False):
    """A record. `question` is its `sentence`, `answer` its `label` and `image_id` its `identifier`."""

    annotation: Annotation | None = None
    place: str = ""

    @property
    def identifier(self) -> str | None:
        return None if self.image_id is None else str(self.image_id)

    @property
    def problem(self) -> str | None:
        """Why it cannot be run."""
        return self.annotation.problem if self.annotation else "it has no program"

    @property
    def has_program(self) -> bool:
        return self.problem is None

    @property
    def may_have_new_words(self) -> bool:
        return True


class _Row(msgspec.Struct, gc=False):
    sentence: str
    identifier: str | None = None
    label: bool | None = None
    annotation: str | None = None
    tokens: str | list[str] | None = None


class Sentences(Questions):
    """An NLVR2 file's records. A phrase that the domain lacks stands for `unlisted`, and keeps its name."""

    @property
    def sentences(self) -> list[Sentence]:
        return cast("list[Sentence]", self.records)

    def place(self, position: int) -> str:
        return self.sentences[position].place

    def program(self, position: int) -> Program:
        with located(self.place(position)):
            return self._annotation(position).program(self.domain)

    def modules(self, position: int) -> list[ModuleSteps]:
        """Each line of a program, with the step that applies it to each image."""
        with located(self.place(position)):
            return self._annotation(position).modules(self.domain)

    def problems(self) -> dict[str, str]:
        """By their places, why the records that cannot be run cannot."""
        return {each.place: each.problem for each in self.sentences if each.problem}

    def advice(self) -> str | None:
        if not any(each.annotation for each in self.sentences):
            return (
                "give NLVR2's table of programs too, as in `--questions all_annotations_round4.tsv dev.json`"
            )
        faults = (
            f"{each.place}: {each.problem}" for each in self.sentences if each.annotation and each.problem
        )
        return next((f"the first with no translation is {each}" for each in faults), None)

    def translated(self) -> Questions:
        """Those that can be run."""
        return self.only([at for at, each in enumerate(self.records) if each.has_program])

    def scene_index(self, scenes: Scenes | Sequence[Image]) -> np.ndarray:
        """A scene goes by a sentence's identifier, or by all but its last part, which names the pair."""
        images = scenes.image_names() if isinstance(scenes, Scenes) else scenes
        images = [Image(None, None if each.id is None else fold(str(each.id))) for each in images]
        names = [each.identifier for each in self.sentences]
        own = join([(None, each) for each in names], images, self.place)
        pairs = join([(None, each and re.sub("-[0-9]+$", "", each)) for each in names], images, self.place)
        return np.where(own < 0, pairs, own)

    def narrowed(self, scenes: Any, index: np.ndarray) -> tuple[Questions, Any, np.ndarray]:
        if not isinstance(scenes, SceneFile) or not scenes.words:
            return self, scenes, index
        terms = [self._annotation(at).term for at in range(len(self))]
        source = Narrowed(terms, scenes, scenes.words, index.tolist())
        return _Numbered(self, source), source, np.arange(len(self))

    def _annotation(self, position: int) -> Annotation:
        if not (annotation := self.sentences[position].annotation):
            raise InputError("it has no program; give the table of programs too")
        return annotation


class _Numbered(Sentences):
    def __init__(self, questions: Sentences, source: Narrowed) -> None:
        super().__init__(questions.records, source.domain, questions._places, questions._name)
        self._source = source

    def program(self, position: int) -> Program:
        return self._source.programs[position]


def read_sentences(path: PathLike, domain: Domain) -> Sentences:
    records: list[Question] = []
    with located(path):
        images_of(domain)
        for place, given in rows(path):
            with located(place):
                row: _Row = typed(fields(given), _Row)
            records.append(
                Sentence(
                    question=row.sentence,
                    answer=row.label,
                    image_id=row.identifier and fold(row.identifier),
                    annotation=Annotation(row.annotation, row.tokens, domain) if row.annotation else None,
                    place=f"{path}: {place}",
                )
            )
    return Sentences(records, domain, range(len(records)), str(path))


def with_programs(files: Sequence[Questions]) -> list[Questions]:
    """The files, with each table of programs joined by its sentences into the files that lack programs."""
    own = [each for each in files if isinstance(each, Sentences)]
    tables = [each for each in own if not any(record.identifier for record in each.sentences)]
    lacking = [each for each in own if each not in tables and not all(r.annotation for r in each.sentences)]
    if not tables or not lacking:
        return list(files)
    annotations = {
        _key(each): each.annotation for table in tables for each in table.sentences if each.annotation
    }

    def joined(file: Sentences) -> Sentences:
        records: list[Question] = [
            msgspec.structs.replace(each, annotation=each.annotation or annotations.get(_key(each)))
            for each in file.sentences
        ]
        return Sentences(records, file.domain, file._places, file._name)

    filled: dict[Questions, Questions] = {each: joined(each) for each in lacking}
    return [filled.get(each, each) for each in files if each not in tables]


def submission(files: Sequence[Questions], answers: Iterable[Any]) -> str | None:
    """NLVR2's lines of `identifier,True`, or None unless all the questions have its identifiers."""
    records = [record for each in files for record in each.records]
    if not all(isinstance(each, Sentence) and each.identifier for each in records):
        return None
    truths = {"yes": "True", "no": "False", None: ""}
    return "".join(f"{each.image_id},{truths[said]}\n" for each, said in zip(records, answers, strict=True))


def _key(record: Question) -> str:
    """The table has its sentences in lower case."""
    return fold(record.question or "")
