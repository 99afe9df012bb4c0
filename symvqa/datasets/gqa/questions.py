"""GQA's question files, tables of its program strings, and its submission format."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, cast

import msgspec
import numpy as np

from symvqa.datasets.files import PathLike, fields, typed
from symvqa.datasets.gqa.entries import entries
from symvqa.datasets.gqa.kinds import first_of_each_kind
from symvqa.datasets.gqa.programs import translate
from symvqa.datasets.gqa.steps import Steps, plain, read_steps
from symvqa.datasets.gqa.terms import Terms
from symvqa.datasets.gqa.vocabulary import UNLISTED, mixture_parts
from symvqa.datasets.question_files import Question, Questions
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError, located
from symvqa.language.program import Program


class GqaQuestion(Question, gc=False):
    """A record. `image_id` is its `imageId`.

    Attributes:
        structural_type, semantic_type, detailed_type: its `types`.
        global_group, local_group: its `groups`.
        entailed: the ids of the questions that follow from it, with spaces between them.
        balanced: its `isBalanced`.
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

    @property
    def has_program(self) -> bool:
        return self.steps is not None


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

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.domain)

    @property
    def gqa_records(self) -> list[GqaQuestion]:
        return cast("list[GqaQuestion]", self.records)

    def place(self, position: int) -> str:
        return f"{self._name}: question {self.gqa_records[position].question_id}"

    def program(self, position: int) -> Program:
        steps = self.gqa_records[position].steps
        with located(self.place(position)):
            if steps is None:
                raise InputError("it has no `semantic` or `semanticStr`")
            return translate(steps, self._terms)

    def _like(self) -> np.ndarray:
        return first_of_each_kind([record.steps or () for record in self.gqa_records])

    def as_submitted(self, answers: np.ndarray) -> np.ndarray:
        """GQA's answer is one value, so the first of a mixture such as `black/white` stands for it."""

        def single(answer: Any) -> Any:
            parts = mixture_parts(answer) if isinstance(answer, str) else []
            return parts[0] if len(parts) > 1 and all(map(self.domain.meanings, parts)) else answer

        return np.fromiter(map(single, answers.tolist()), object, len(answers))

    def over(self, domain: Domain) -> GqaQuestions:
        """The same questions over another domain."""
        return GqaQuestions(self.records, domain, self._places, self._name)

    def with_own_words(self) -> GqaQuestions:
        """The same questions, over a domain that has every word of their programs and answers."""
        fresh, seen = self.over(self.domain), set[Any]()
        terms = fresh._terms
        for position, record in enumerate(self.gqa_records):
            if not record.steps:
                continue
            answer = record.answer if record.steps[-1].verb == "query" else None
            # Most programs bring no step that is new, and need not be translated.
            if seen.issuperset(news := (*record.steps, (record.steps[-1], answer))):
                continue
            seen.update(news)
            asked = fresh.program(position).root.detail
            if (
                isinstance(asked, Attribute)
                and asked.name != UNLISTED
                and isinstance(answer, str)
                and answer.strip()
            ):
                terms.lacking.add(asked.name, plain(answer))
        return self.over(terms.words.extended(terms.lacking))


def submission(files: Sequence[Questions], answers: Iterable[Any]) -> str | None:
    """The text of a file for GQA's evaluation server, or None unless all the questions are GQA's."""
    if not all(isinstance(file, GqaQuestions) for file in files):
        return None
    records = (record for file in files for record in cast("GqaQuestions", file).gqa_records)
    lines = (
        json.dumps({"questionId": record.question_id, "prediction": "" if answer is None else str(answer)})
        for record, answer in zip(records, answers, strict=True)
    )
    return "[\n" + ",\n".join(lines) + "\n]\n"


def read_gqa_questions(path: PathLike, domain: Domain) -> GqaQuestions:
    records: list[Question] = []
    programs: dict[Steps, Steps] = {}
    with located(path):
        Terms(domain)
        for key, given in entries(path):
            try:
                records.append(_question(key, given, programs))
            except InputError as error:
                raise InputError(f"question {key or f'number {len(records) + 1}'}: {error}") from None
    return GqaQuestions(records, domain, range(len(records)), str(path))


def _question(key: str | None, given: Any, programs: dict[Steps, Steps]) -> GqaQuestion:
    given = given if isinstance(given, dict) else fields(given)
    record: _Record = typed(dict(zip(map(_key, given), given.values(), strict=True)), _Record)
    name = next((name for name in (key, record.questionid, record.id) if name is not None), None)
    if name is None:
        raise InputError("it has no `questionId`")
    written = record.semantic or record.semanticstr
    steps = read_steps(written) if written else None
    types, groups = (fields(table or {}) for table in (record.types, record.groups))
    labels = (*map(types.get, ("structural", "semantic", "detailed")), *map(groups.get, ("global", "local")))
    structural, semantic, detailed, wide, local = (label and sys.intern(label) for label in labels)
    return GqaQuestion(
        question=record.question,
        answer=sys.intern(record.answer) if isinstance(record.answer, str) else record.answer,
        image_id=None if record.imageid is None else sys.intern(_id(record.imageid)),
        question_id=_id(name),
        steps=steps and programs.setdefault(steps, steps),
        structural_type=structural,
        semantic_type=semantic,
        detailed_type=detailed,
        global_group=wide,
        local_group=local,
        entailed=" ".join(map(str, record.entailed or ())),
        balanced=record.isbalanced is not False,
    )


def _id(given: str | int) -> str:
    """A table that has passed through pandas may spell 17 as 17.0."""
    return str(given).strip().removesuffix(".0")


@lru_cache(1024)
def _key(key: str) -> str:
    """One spelling of `imageId` and `image_id`."""
    return re.sub(r"[\s_]", "", key.lower())
