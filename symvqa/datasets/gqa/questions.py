"""GQA's questions are `{id: record}`, or a list or lines of records with a `questionId`.

The program is `semantic`, or else `semanticStr`. A CSV table with the columns `question_id`, `semantic_str`,
`image_id` and, optionally, `answer` is read too. In Python a record also has `structural_type`,
`semantic_type`, `detailed_type`, `global_group`, `local_group`, `entailed` and `balanced`.

Read questions over the scenes' domain, as the commands do. A word that only a question has becomes
`unlisted`, which nothing in a graph has, though on photographs `eval` looks for it. To learn such words,
`questions.with_own_words()` gives the questions over a domain with every word of their programs and answers.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, cast

import msgspec
import numpy as np

from symvqa.datasets.documents import Document
from symvqa.datasets.entries import entries
from symvqa.datasets.files import fields, typed
from symvqa.datasets.gqa.kinds import first_of_each_kind
from symvqa.datasets.gqa.programs import translate
from symvqa.datasets.gqa.steps import Steps, plain, read_steps
from symvqa.datasets.gqa.terms import Terms, terms_of
from symvqa.datasets.gqa.vocabulary import UNLISTED, mixture_parts
from symvqa.datasets.predictions import record_id
from symvqa.datasets.questions import Question, Questions
from symvqa.datasets.tables import filled, rows_of
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError, located
from symvqa.language.program import Program

PROGRAM_COLUMN = re.compile(r"semantic[ _]?str", re.IGNORECASE)


class GqaQuestion(Question, gc=False):
    """A record. `image_id` is its `imageId`.

    Attributes:
        structural_type, semantic_type, detailed_type: its `types`.
        global_group, local_group: its `groups`.
        entailed: the ids of the questions that follow from it, with spaces between them.
        balanced: its `isBalanced`.
        fault: why its program could not be read as steps.
    """

    question_id: str = ""
    steps: Steps | None = None
    structural_type: str | None = None
    semantic_type: str | None = None
    detailed_type: str | None = None
    global_group: str | None = None
    local_group: str | None = None
    entailed: str = ""
    balanced: bool = True
    fault: str | None = None

    @property
    def has_program(self) -> bool:
        return self.steps is not None or self.fault is not None

    @property
    def own_id(self) -> str:
        return self.question_id

    @property
    def needs_a_prediction(self) -> bool:
        return self.balanced


class _Record(msgspec.Struct, gc=False):
    """With keys that `_key` has folded."""

    questionid: str | int | None = None
    id: str | int | None = None
    imageid: str | int | None = None
    question: str | None = None
    answer: bool | int | str | None = None
    semantic: list[Any] | None = None
    semanticstr: str | None = None
    types: dict[str, str | None] | None = None
    groups: dict[str, str | None] | None = None
    entailed: list[str | int] | None = None
    isbalanced: bool | None = None


class GqaQuestions(Questions):
    """The questions of a GQA file. Its words that the domain lacks are all one concept, `unlisted`."""

    @property
    def gqa_records(self) -> list[GqaQuestion]:
        return cast("list[GqaQuestion]", self.records)

    def place(self, position: int) -> str:
        return f"{self.name}: question {self.gqa_records[position].question_id}"

    def translate(self, record: GqaQuestion) -> Program:
        if record.steps is None:
            raise InputError(record.fault or "it has no `semantic` or `semanticStr`")
        return _translated(record.steps, self.domain)

    def _like(self) -> np.ndarray:
        like = first_of_each_kind([record.steps or () for record in self.gqa_records])
        if self.faults is None:
            return like
        for position in np.unique(like).tolist():
            self.program(position)
        # An invalid program is like no other.
        return np.where(np.isin(like, list(self.faults)), np.arange(len(like)), like)

    def as_submitted(self, answers: np.ndarray) -> np.ndarray:
        """GQA's answer is one value, so the first of a mixture such as `black/white` stands for it."""

        def single(answer: Any) -> Any:
            parts = mixture_parts(answer) if isinstance(answer, str) else []
            return parts[0] if len(parts) > 1 and all(map(self.domain.meanings, parts)) else answer

        return np.fromiter(map(single, answers.tolist()), object, len(answers))

    def with_new_words(self) -> GqaQuestions:
        terms = Terms(self.domain)
        for steps in {record.steps or () for record in self.gqa_records}:
            with suppress(InputError):
                translate(steps, terms)
        return self.over(terms.words.extended(terms.lacking))

    def with_own_words(self) -> GqaQuestions:
        """The same questions, over a domain that has every word of their programs and answers."""
        terms, seen = Terms(self.domain), set[Any]()
        for position, record in enumerate(self.gqa_records):
            if not record.steps:
                continue
            answer = record.answer if record.steps[-1].verb == "query" else None
            # Most programs bring no step that is new, and need not be translated.
            if seen.issuperset(news := (*record.steps, (record.steps[-1], answer))):
                continue
            seen.update(news)
            with located(self.place(position)):
                asked = translate(record.steps, terms).root.detail
            if (
                isinstance(asked, Attribute)
                and asked.name != UNLISTED
                and isinstance(answer, str)
                and answer.strip()
            ):
                terms.lacking.add(asked.name, plain(answer))
        return self.over(terms.words.extended(terms.lacking))


def read_gqa_questions(document: Document, domain: Domain) -> GqaQuestions:
    records: list[Question] = []
    programs: dict[Steps, Steps] = {}
    terms_of(domain)
    for key, given in entries(document) if document.is_json else _rows(document):
        try:
            records.append(_question(key, given, programs))
        except InputError as error:
            raise InputError(f"question {key or f'number {len(records) + 1}'}: {error}") from None
    return GqaQuestions(records, domain, document.name)


def _rows(document: Document) -> Iterator[tuple[None, dict[str, str]]]:
    with document.lines() as lines:
        yield from ((None, filled(row)) for _, row in rows_of(lines, PROGRAM_COLUMN.search))


def _question(key: str | None, given: Any, programs: dict[Steps, Steps]) -> GqaQuestion:
    given = given if isinstance(given, dict) else fields(given)
    record: _Record = typed(dict(zip(map(_key, given), given.values(), strict=True)), _Record)
    name = next((name for name in (key, record.questionid, record.id) if name is not None), None)
    if name is None:
        raise InputError("it has no `questionId`")
    written = record.semantic or record.semanticstr
    try:
        steps, fault = read_steps(written) if written else None, None
    except InputError as error:
        steps, fault = None, str(error)
    types, groups = (fields(table or {}) for table in (record.types, record.groups))
    labels = (*map(types.get, ("structural", "semantic", "detailed")), *map(groups.get, ("global", "local")))
    structural, semantic, detailed, wide, local = (label and sys.intern(label) for label in labels)
    return GqaQuestion(
        question=record.question,
        answer=sys.intern(record.answer) if isinstance(record.answer, str) else record.answer,
        image_id=None if record.imageid is None else sys.intern(record_id(record.imageid)),
        question_id=record_id(name),
        steps=steps and programs.setdefault(steps, steps),
        structural_type=structural,
        semantic_type=semantic,
        detailed_type=detailed,
        global_group=wide,
        local_group=local,
        entailed=" ".join(map(str, record.entailed or ())),
        balanced=record.isbalanced is not False,
        fault=fault,
    )


@lru_cache(2**14)
def _translated(steps: Steps, domain: Domain) -> Program:
    return translate(steps, terms_of(domain))


@lru_cache(1024)
def _key(key: str) -> str:
    """One spelling of `imageId` and `image_id`."""
    return re.sub(r"[\s_]", "", key.lower())
