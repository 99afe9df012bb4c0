"""A `[[data]]` table's questions, with their programs, or with their answers and scenes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from symvqa.datasets.clevr.programs import program_from_nodes
from symvqa.datasets.documents import read_json
from symvqa.datasets.files import typed
from symvqa.datasets.gqa.forms import read_forms
from symvqa.datasets.gqa.steps import Steps
from symvqa.datasets.joining import check_joined
from symvqa.datasets.question_files import read_questions
from symvqa.datasets.scene_files import SceneFile
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.frontend.checker import parse
from symvqa.language.program import Program
from symvqa.language.text import decode
from symvqa.models.parser.grammar import Grammar
from symvqa.models.parser.operations import OperationGrammar
from symvqa.models.parser.steps import StepGrammar
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions
from symvqa.synthetic.questions.phrasebook import Phrasebook
from symvqa.synthetic.scenes import sample_scene
from symvqa.training.parser.config import TextSource
from symvqa.training.settings import Section

_BARREN_SCENES = 1000


class Record(NamedTuple):
    """A question, with what is known of it.

    Attributes:
        program: as the grammar has it, or False if it is to be refused.
        scene: in CLEVR's format.
    """

    question: str
    program: Program | Steps | Literal[False] | None
    answer: Any = None
    scene: dict[str, Any] | None = None


class Label(Section, frozen=True):
    """A line, from 1, with its program or else the reason that it has none."""

    line: int
    program: str | None = None
    reason: str | None = None


def records(source: TextSource, grammar: Grammar[Any], seed: int) -> list[Record]:
    """Those past `source.programs` have no program, unless they are held out."""
    if not isinstance(grammar, StepGrammar if source.forms else OperationGrammar) and (
        source.forms or source.templates or source.grammar
    ):
        raise InputError(
            "`forms` needs `open = true` in [network], and `templates` and `grammar` need it off"
        )
    if source.questions:
        found = _from_file(source.questions, source.scenes, grammar)
    elif source.lines and source.labels:
        found = labelled_lines(source.lines, source.labels, grammar)
    elif source.phrasebook:
        found = _phrased(source.phrasebook, grammar, seed)
    elif source.forms:
        found = (Record(text, steps) for text, steps in read_forms(source.forms))
    else:
        found = _generated(source, grammar.domain, seed)
    kept = list(islice(found, source.count))
    if len(kept) <= source.held_out:
        raise InputError(f"it has {len(kept)} questions, which leaves none to train on")
    hidden = range(len(kept) if source.programs is None else source.programs, len(kept) - source.held_out)
    return [record._replace(program=None) if at in hidden else record for at, record in enumerate(kept)]


def labelled_lines(lines: Path, labels: Path, grammar: Grammar[Any]) -> Iterator[Record]:
    """The lines of a text file that have a label in `{"labels": [{"line": 7, "program": "..."}, ...]}`."""
    with located(lines):
        texts = decode(lines.read_bytes()).splitlines()
    with located(labels):
        for label in typed(typed(read_json(labels), dict[str, Any]).get("labels"), list[Label]):
            with located(f"line {label.line}"):
                if not 1 <= label.line <= len(texts):
                    raise InputError(f"{lines} has lines 1 to {len(texts)}")
                program = label.program and grammar.written(label.program)
                yield Record(texts[label.line - 1], program or False)


def _phrased(path: Path, grammar: Grammar[Any], seed: int) -> Iterator[Record]:
    for question, text in Phrasebook(path, grammar.domain).draw(seed):
        with located(f"{path}: {question}"):
            program = text and grammar.written(text)
        yield Record(question, program or False)


def _from_file(path: Path, scenes: Path | None, grammar: Grammar[Any]) -> Iterator[Record]:
    questions = read_questions(path, grammar.domain)
    file = SceneFile(scenes, grammar.domain) if scenes else None
    index = questions.scene_index(file.images) if file else np.full(len(questions), -1)
    if file:
        check_joined(index, questions.image_keys(), file.images, file.name)
    for position, record in enumerate(questions.records):
        if record.question is None:
            raise InputError(f"{questions.place(position)}: it has no `question`")
        program = grammar.given(questions, position) if record.has_program else None
        scene = file.records[index[position]] if file and index[position] >= 0 else None
        yield Record(record.question, program, record.answer, scene)


def _generated(source: TextSource, domain: Domain, seed: int) -> Iterator[Record]:
    options = QuestionOptions(
        templates=source.templates, language=source.grammar or "clevr", length=source.length
    )
    ask, barren = QuestionGenerator(options, seed), 0
    for index in count():
        scene = sample_scene(f"parser {seed}", index).to_clevr()
        asked = [
            question for question in ask(scene) if question["question_family_index"] not in source.without
        ]
        if (barren := 0 if asked else barren + 1) > _BARREN_SCENES:
            raise InputError("`without` leaves no family of questions")
        for question in asked:
            nodes = question.get("program")
            program = program_from_nodes(nodes, domain) if nodes else parse(question["program_text"], domain)
            yield Record(question["question"], program, question["answer"], scene)
