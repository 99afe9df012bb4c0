"""Question files in the format of CLEVR and CLOSURE."""

from __future__ import annotations

import codecs
import contextlib
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
import msgspec
import numpy as np

from symvqa.datasets.clevr_calls import calls_of_records
from symvqa.datasets.clevr_programs import program_from_nodes, program_from_tokens
from symvqa.datasets.files import PathLike, shown
from symvqa.datasets.gqa.entries import has_questions
from symvqa.datasets.joining import Key, join
from symvqa.datasets.nlvr2.entries import has_sentences
from symvqa.datasets.superclevr.dialect import check_question_domain
from symvqa.datasets.versions import checked_info
from symvqa.inference.packing import pack
from symvqa.inference.semantics import find_semantics
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, located
from symvqa.language.frontend.checker import parse
from symvqa.language.frontend.forms import OnDemand
from symvqa.language.program import Program
from symvqa.scenes.scenes import Image, Scenes
from symvqa.vector.layout import Layout
from symvqa.vector.packing.packer import Packer
from symvqa.vector.programs import Programs
from symvqa.vector.semantics import Semantics

_CAPITAL_KEY = re.compile(rb'"[a-z_]*[A-Z]\w*"(?=\s*:)')
_ABSENT = msgspec.Raw(b"null")
Q = TypeVar("Q")


class Question(msgspec.Struct, gc=False):
    """A record. Its `program` is CLEVR's nodes or IEP's tokens, and `program_text` is in our language."""

    question: str | None = None
    answer: bool | int | float | str | list[int] | None = None
    program: msgspec.Raw = _ABSENT
    program_text: str | None = None
    image_filename: str | None = None
    image_index: int | None = None
    image_id: int | str | None = None
    question_index: int | None = None
    split: str | int | None = None

    @property
    def has_program(self) -> bool:
        return self.program != _ABSENT or self.program_text is not None

    @property
    def may_have_new_words(self) -> bool:
        return self.program_text is not None


class _OtherwiseNamed(Question, gc=False):
    """With the other keys under which files name a question's image."""

    file_name: str | None = None
    filename: str | None = None
    scene_id: int | str | None = None
    image: Any = None


class _File(msgspec.Struct, Generic[Q]):
    questions: list[Q]
    info: Any = None


class _Header(msgspec.Struct):
    info: Any = None


class Questions:
    """A file's questions, from `read_questions`. Programs are checked when they are first used."""

    def __init__(self, records: list[Question], domain: Domain, places: Sequence[int], name: str) -> None:
        self.records, self.domain, self._places, self._name = records, domain, places, name

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return f"Questions({self._name!r}, {len(self)} questions)"

    @property
    def answers(self) -> list[Any]:
        return [record.answer for record in self.records]

    @cached_property
    def programs(self) -> list[Program]:
        return [self.program(position) for position in range(len(self))]

    def place(self, position: int) -> str:
        return f"{self._name}: questions[{self._places[position]}]"

    def advice(self) -> str | None:
        """What to tell a user about the questions that have no program, if there are any."""
        return (
            None if all(record.has_program for record in self.records) else "--from-text parses the questions"
        )

    def only(self, positions: Sequence[int]) -> Questions:
        records, places = (
            [self.records[position] for position in positions],
            [self._places[position] for position in positions],
        )
        return type(self)(records, self.domain, places, self._name)

    def program(self, position: int) -> Program:
        record = self.records[position]
        with located(self.place(position)):
            if record.program == _ABSENT:
                if record.program_text is None:
                    raise InputError("it has no `program`")
                return parse(record.program_text, self.domain, name="program_text").over(self.domain)
            given = _decode(record.program, Any)
            if isinstance(given, str) or (
                isinstance(given, list) and given and all(type(e) is str for e in given)
            ):
                return program_from_tokens(given, self.domain)
            if not isinstance(given, list):
                raise InputError(f"program: expected a list of steps, not {shown(given)}")
            return program_from_nodes(given, self.domain)

    def packer(
        self,
        semantics: Semantics | str = "probabilistic",
        layout: Layout | None = None,
        *,
        weighted: bool = False,
    ) -> Packer:
        """What packs any of these questions on demand, for files too large to pack whole."""
        programs, chosen = OnDemand(len(self), self.program), find_semantics(semantics, weighted)
        return Packer(
            programs,
            self.domain,
            chosen,
            layout,
            self.place,
            calls=lambda: calls_of_records(self.records, self.domain),
            like=self._like(),
        )

    def _like(self) -> np.ndarray | None:
        """As a `Packer` takes it, for a format whose programs are too many to read beforehand."""
        return None

    def pack(
        self,
        semantics: Semantics | str = "probabilistic",
        layout: Layout | None = None,
        *,
        weighted: bool = False,
    ) -> Programs:
        """The same as `pack(questions.programs)`, without reading each program by itself."""
        if self.domain.open and any(record.may_have_new_words for record in self.records):
            return pack(self.programs, self.domain, semantics=semantics, layout=layout, weighted=weighted)
        return jax.device_put(self.packer(semantics, layout, weighted=weighted).pack(np.arange(len(self))))

    def scene_index(self, scenes: Scenes | Sequence[Image]) -> np.ndarray:
        """Each question's scene, or -1. They are joined on the file name, or else the id or the index."""
        images = scenes.image_names() if isinstance(scenes, Scenes) else scenes
        return join(self.image_keys(), images, self.place)

    def image_keys(self) -> list[Key]:
        """What each question says of its image."""
        return [
            (
                record.image_filename,
                record.image_index if record.image_id is None else record.image_id,
                None if record.split is None else str(record.split),
                record.image_index,
            )
            for record in self.records
        ]

    @property
    def images(self) -> list[Image]:
        """The images that the questions are about, each once."""
        return [Image(*key) for key in dict.fromkeys(self.image_keys())]

    def as_submitted(self, answers: np.ndarray) -> np.ndarray:
        """The executor's answers, as the data set takes them."""
        return answers

    def narrowed(self, scenes: Any, index: np.ndarray) -> tuple[Questions, Any, np.ndarray]:
        """Questions, a source of scenes and each question's place in it, that give these answers sooner."""
        return self, scenes, index


def read_questions(path: PathLike, domain: DomainLike = "clevr") -> Questions:
    """The questions of a file in either of CLEVR's dialects, or in GQA's or NLVR2's format."""
    if has_sentences(path):
        from symvqa.datasets.nlvr2.questions import read_sentences

        return read_sentences(path, load_domain(domain))
    if has_questions(path):
        # GQA's questions build on this module's.
        from symvqa.datasets.gqa.questions import read_gqa_questions

        return read_gqa_questions(path, load_domain(domain))
    data = Path(path).read_bytes()
    # A file spells its keys one way throughout, so its start tells whether they need a pass.
    if _CAPITAL_KEY.search(data[: 2**16]):
        data = _CAPITAL_KEY.sub(lambda key: key[0].lower(), data)
    with located(path):
        if re.match(r"[^{\[\n]*\w[^{\[\n]*[,;\t]", data[:1000].decode("utf-8-sig", "replace")):
            raise InputError(
                "this is not JSON; a table needs GQA's column `semantic_str`, "
                "or NLVR2's `sentence` and `annotation`"
            )
        records = _records(memoryview(data)[3 * data.startswith(codecs.BOM_UTF8) :])
        check_question_domain(records[0].image_filename if records else None, load_domain(domain))
    return Questions(records, load_domain(domain), range(len(records)), str(path))


def _records(data: memoryview) -> list[Question]:
    records = _listed(data, Question)
    if any(record.image_filename is record.image_id is record.image_index is None for record in records):
        for record, other in zip(records, _listed(data, _OtherwiseNamed), strict=True):
            name, number = (other.image if type(other.image) is kind else None for kind in (str, int))
            record.image_filename = record.image_filename or other.file_name or other.filename or name
            if record.image_id is None:
                record.image_id = number if other.scene_id is None else other.scene_id
    return records


def _listed(data: memoryview, kind: Any) -> list[Any]:
    """A file's records. Those that give no `split` have the file's."""
    try:
        content = _decode(data, _File[kind] | list[kind])
    except InputError:
        # A later format may be laid out otherwise, and its version is then the cause.
        with contextlib.suppress(msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            checked_info(msgspec.json.decode(data, type=_Header).info)
        raise
    if isinstance(content, list):
        return content
    if isinstance(split := checked_info(content.info).get("split"), str):
        for record in content.questions:
            if record.split is None:
                record.split = split
    return content.questions


def _decode(data: Any, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not valid UTF-8 JSON, or cut off: {error}") from None
