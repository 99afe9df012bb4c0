"""Questions about photographs, with the evidence for each. Images are encoded once, before training."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from symvqa.datasets.inputs.images import list_images
from symvqa.datasets.joining import named_image
from symvqa.inference.targets import answer_code
from symvqa.language.answers import answer_text
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Type
from symvqa.language.program import Program, over_one_domain
from symvqa.models.parser.parser import load_parser
from symvqa.models.photographs.assembly import knowledge
from symvqa.models.photographs.evidence import Evidence
from symvqa.models.photographs.seeing import Photographs
from symvqa.training.photographs.config import PhotoSource
from symvqa.training.photographs.shortlists import shortened, shortlisted
from symvqa.training.questions import about_images
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import Semantics

_CROWD = 24
"""The boxes that are tried for something that is counted."""


class Example(NamedTuple):
    """Attributes:
    answer: as the executor spells it.
    """

    image: Path
    program: Program
    answer: str
    held_out: bool = False
    repeats: int = 1


class PhotoBatch(NamedTuple):
    """Each question has a scene of its own."""

    programs: Programs
    evidence: Evidence
    known: Any
    relation_slots: Any
    answers: Any


class _Row(NamedTuple):
    program: Program
    evidence: Evidence
    code: int
    known: np.ndarray
    relation_slots: np.ndarray


def read_examples(sources: Sequence[PhotoSource], domain: Domain) -> list[Example]:
    """The sources' questions that have an answer and an image, over one domain that has their words."""
    examples = []
    for source in sources:
        paths = list_images(source.images)
        files, images = [(source.questions, range(len(paths)))], list(map(named_image, paths))
        (questions,), owners = about_images(
            files,
            images,
            domain,
            lambda record: record.has_program or bool(record.question),
            "a program or a text",
        )
        written = [at for at, record in enumerate(questions.records) if record.has_program]
        programs = dict(zip(written, questions.only(written).with_new_words().programs, strict=True))
        if unwritten := sorted({*range(len(questions))} - programs.keys()):
            readings = load_parser(None, domain).parse(
                [questions.records[at].question or "" for at in unwritten]
            )
            pairs = zip(unwritten, readings, strict=True)
            programs |= {at: reading.candidates[0].program for at, reading in pairs if reading.candidates}
        asked = np.unique(owners)
        held = asked if source.held_out is True else asked[max(0, len(asked) - source.held_out) :]
        examples += [
            Example(
                paths[owners[at]],
                program,
                answer_text(questions.answers[at]),
                owners[at] in held,
                source.repeats,
            )
            for at, program in sorted(programs.items())
        ]
    programs_over = over_one_domain([example.program for example in examples], domain)
    return [example._replace(program=over) for example, over in zip(examples, programs_over, strict=True)]


class PhotoData:
    """Attributes:
    examples: those that can teach: the semantics runs the program, which can give the answer.
    left_out: how many others there were.
    """

    def __init__(self, examples: Sequence[Example], detector: Photographs, semantics: Semantics) -> None:
        codes = [_code(example, semantics) for example in examples]
        self.examples = [example for example, code in zip(examples, codes, strict=True) if code is not None]
        self.left_out = len(examples) - len(self.examples)
        if not self.examples:
            raise InputError("no answer is a count, a truth or a value that its program can give")
        domain, kept = self.examples[0].program.domain, [code for code in codes if code is not None]
        self._short, self._rows = shortened(domain), dict[int, _Row]()
        by_image: dict[Path, list[int]] = {}
        for at, example in enumerate(self.examples):
            by_image.setdefault(example.image, []).append(at)
        for image, places in tqdm(
            by_image.items(), "reading photographs", leave=False, delay=2, disable=None
        ):
            photo = detector.look(image)
            for at in places:
                request = detector.request([program := self.examples[at].program], domain)
                evidence = detector.evidence(photo, request, _CROWD)
                self._rows[at] = _Row(
                    *shortlisted(program, evidence, kept[at], self._short), *knowledge(request)
                )
        self._sizes = np.max([row.evidence.sizes for row in self._rows.values()], 0).clip(1).tolist()
        self.pack_for(semantics)

    def pack_for(self, semantics: Semantics) -> None:
        """Sets the semantics of the batches that follow."""
        lowered = {
            program: semantics.lower(program) for program in {row.program for row in self._rows.values()}
        }
        places = {program: at for at, program in enumerate(lowered)}
        self._packed = pack_lowered(list(lowered.values()), self._short, semantics, None)
        self._places = np.array([places[self._rows[at].program] for at in range(len(self._rows))])

    def batch(self, chosen: np.ndarray) -> PhotoBatch:
        rows = [self._rows[at] for at in chosen.tolist()]
        arrays = [
            (row.evidence.padded(*self._sizes), row.known, row.relation_slots, np.int32(row.code))
            for row in rows
        ]
        stacked = jax.tree.map(lambda *parts: np.stack(parts), *arrays)
        return PhotoBatch(self._packed.map(itemgetter(self._places[chosen])), *stacked)


def _code(example: Example, semantics: Semantics) -> int | None:
    if example.program.type not in (Type.SET, Type.OBJECT) and semantics.can_run(example.program):
        with suppress(InputError):
            return answer_code(example.program, example.answer)
    return None
