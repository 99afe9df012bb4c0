"""NLVR2's sentences and their programs come in two files, which `eval` joins by sentence, ignoring case.

Sentences are JSON Lines with `identifier`, `sentence` and, optionally, `label`. Programs are a table with the
columns `sentence`, `annotation` and `tokens`. Either may have the other's fields too, and then stands alone.

`eval` skips a sentence whose program is missing or has no translation, with a warning. In Python,
`questions.problems()` gives each such cause, `questions.translated()` leaves those out, and
`questions.modules(position)` gives each line's step for each image, on which faithfulness is measured.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

import msgspec
import numpy as np

from symvqa.datasets.documents import Document
from symvqa.datasets.entries import entries
from symvqa.datasets.files import fields, typed
from symvqa.datasets.joining import join
from symvqa.datasets.nlvr2.programs import Annotation, ModuleSteps, images_of
from symvqa.datasets.questions import Question, Questions
from symvqa.datasets.tables import filled, rows_of
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.program import Program
from symvqa.language.text import fold
from symvqa.scenes.scenes import Image, Scenes

HEADER = re.compile(
    r"^(?=.*\bsentence\b)(?=.*\b(annotation|identifier|tokens)\b).*", re.IGNORECASE | re.MULTILINE
)


class Sentence(Question, gc=False):
    """A record. `question` is its `sentence`, `answer` its `label` and `image_id` its `identifier`."""

    annotation: Annotation | None = None
    place: str = ""

    @property
    def identifier(self) -> str | None:
        return None if self.image_id is None else str(self.image_id)

    @property
    def own_id(self) -> str | None:
        return self.identifier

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

    def translate(self, record: Sentence) -> Program:
        return _annotation(record).program(self.domain)

    def modules(self, position: int) -> list[ModuleSteps]:
        """Each line of a program, with the step that applies it to each image."""
        with located(self.place(position)):
            return _annotation(self.sentences[position]).modules(self.domain)

    def problems(self) -> dict[str, str]:
        """By their places, why the records that cannot be run cannot."""
        return {sentence.place: sentence.problem for sentence in self.sentences if sentence.problem}

    def advice(self) -> str | None:
        if not any(sentence.annotation for sentence in self.sentences):
            return (
                "give NLVR2's table of programs too, as in `--questions all_annotations_round4.tsv dev.json`"
            )
        faults = (
            f"{sentence.place}: {sentence.problem}"
            for sentence in self.sentences
            if sentence.annotation and sentence.problem
        )
        return next((f"the first with no translation is {fault}" for fault in faults), None)

    def translated(self) -> Questions:
        """Those that can be run."""
        return self.only([at for at, record in enumerate(self.records) if record.has_program])

    def scene_index(self, scenes: Scenes | Sequence[Image]) -> np.ndarray:
        """A scene goes by a sentence's identifier, or by all but its last part, which names the pair."""
        images = scenes.image_names() if isinstance(scenes, Scenes) else scenes
        images = [Image(None, None if image.id is None else fold(str(image.id))) for image in images]
        names = [sentence.identifier for sentence in self.sentences]
        named = join([(None, name) for name in names], images, self.place)
        pairs = join([(None, name and re.sub("-[0-9]+$", "", name)) for name in names], images, self.place)
        return np.where(named < 0, pairs, named)


def _annotation(record: Sentence) -> Annotation:
    if not record.annotation:
        raise InputError("it has no program; give the table of programs too")
    return record.annotation


def read_sentences(document: Document, domain: Domain) -> Sentences:
    images_of(domain)
    records: list[Question] = []
    for place, given in _rows(document):
        with located(place):
            row: _Row = typed(fields(given), _Row)
        records.append(
            Sentence(
                question=row.sentence,
                answer=row.label,
                image_id=row.identifier and fold(row.identifier),
                annotation=Annotation(row.annotation, row.tokens, domain) if row.annotation else None,
                place=f"{document.name}: {place}",
            )
        )
    return Sentences(records, domain, document.name)


def _rows(document: Document) -> Iterator[tuple[str, Any]]:
    if document.is_json:
        yield from ((f"record {number}", record) for number, (_, record) in enumerate(entries(document), 1))
    else:
        with document.lines() as lines:
            yield from ((f"line {line}", filled(row)) for line, row in rows_of(lines, HEADER.match))


def with_programs(files: Sequence[Questions]) -> list[Questions]:
    """Join NLVR2's programs to its sentences, by their text and ignoring case.

    Args:
        files: tables of programs and files of sentences, from `read_questions`.

    Returns:
        The files without the tables, whose programs the sentences now have.
    """
    nlvr2 = [file for file in files if isinstance(file, Sentences)]
    tables = [
        sentences for sentences in nlvr2 if not any(record.identifier for record in sentences.sentences)
    ]
    lacking = [
        sentences
        for sentences in nlvr2
        if sentences not in tables and not all(r.annotation for r in sentences.sentences)
    ]
    if not tables or not lacking:
        return list(files)
    annotations = {
        _key(sentence): sentence.annotation
        for table in tables
        for sentence in table.sentences
        if sentence.annotation
    }

    def joined(file: Sentences) -> Sentences:
        records: list[Question] = [
            msgspec.structs.replace(
                sentence, annotation=sentence.annotation or annotations.get(_key(sentence))
            )
            for sentence in file.sentences
        ]
        return file.changed(records=records)

    completed: dict[Questions, Questions] = {sentences: joined(sentences) for sentences in lacking}
    return [completed.get(file, file) for file in files if file not in tables]


def _key(record: Question) -> str:
    """The table has its sentences in lower case."""
    return fold(record.question or "")
