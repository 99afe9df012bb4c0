"""A file's questions, whatever its format."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from symvqa.datasets.format import PLAIN, Format
from symvqa.datasets.joining import Key, join
from symvqa.inference.semantics import find_semantics
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.frontend.checker import parse
from symvqa.language.frontend.forms import OnDemand
from symvqa.language.opening import holding
from symvqa.language.program import Program
from symvqa.scenes.scenes import Image, Scenes
from symvqa.vector.semantics import Semantics

if TYPE_CHECKING:
    from symvqa.vector.layout import Layout
    from symvqa.vector.packing.calls import Calls
    from symvqa.vector.packing.packer import Packer
    from symvqa.vector.programs import Programs

ABSENT = msgspec.Raw(b"null")


class Question(msgspec.Struct, gc=False):
    """A record. Its `program` is as its format writes it, and `program_text` is in our language."""

    question: str | None = None
    answer: bool | int | float | str | list[int] | None = None
    program: msgspec.Raw = ABSENT
    program_text: str | None = None
    image_filename: str | None = None
    image_index: int | None = None
    image_id: int | str | None = None
    question_index: int | None = None
    split: str | int | None = None

    @property
    def has_program(self) -> bool:
        return self.program != ABSENT or self.program_text is not None

    @property
    def may_have_new_words(self) -> bool:
        return self.program_text is not None

    @property
    def own_id(self) -> str | None:
        """What its data set calls it in any file, as opposed to an index."""
        return None

    @property
    def needs_a_prediction(self) -> bool:
        return True


class Questions:
    """A file's questions, from `read_questions`. Programs are checked when they are first used.

    Attributes:
        faults: if they are `forgiving`, what is wrong with each program that has been found invalid.
    """

    format: Format = PLAIN
    faults: dict[int, str] | None = None

    def __init__(self, records: list[Question], domain: Domain, name: str) -> None:
        self.records, self.domain, self.name = records, domain, name
        self._places: Sequence[int] = range(len(records))

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return f"Questions({self.name!r}, {len(self)} questions)"

    @property
    def answers(self) -> list[Any]:
        return [record.answer for record in self.records]

    @property
    def ids(self) -> list[str]:
        """Each question's own id, or else its `question_index`, or else its position."""
        return [
            record.own_id or str(at if record.question_index is None else record.question_index)
            for at, record in enumerate(self.records)
        ]

    @cached_property
    def programs(self) -> list[Program]:
        return [self.program(position) for position in range(len(self))]

    def place(self, position: int) -> str:
        return f"{self.name}: questions[{self._places[position]}]"

    def advice(self) -> str | None:
        """What to tell a user about the questions that have no program, if there are any."""
        return (
            None if all(record.has_program for record in self.records) else "--from-text parses the questions"
        )

    def only(self, positions: Sequence[int]) -> Self:
        records, places = ([column[at] for at in positions] for column in (self.records, self._places))
        return self.changed(records=records, _places=places)

    def over(self, domain: Domain) -> Self:
        """The same questions over another domain."""
        return self.changed(domain=domain)

    def with_new_words(self) -> Self:
        """The same questions, over a domain that has every word of their valid programs if it is open."""
        lenient = self.forgiving()
        return self.over(holding([program.root for program in lenient.programs], self.domain))

    def forgiving(self) -> Self:
        """The same questions, where an invalid program is noted in `faults` and another stands in for it."""
        return self.changed(faults={})

    def changed(self, **fields: Any) -> Self:
        other = copy(self)
        vars(other).update(fields)
        vars(other).pop("programs", None)
        return other

    def program(self, position: int) -> Program:
        try:
            return self.translate(self.records[position])
        except (InputError, UnicodeEncodeError) as error:
            if self.faults is None:
                with located(self.place(position)):
                    raise
            self.faults[position] = f"{self.place(position)}: {error}"
            return parse("exist(scene)", self.domain)

    def translate(self, record: Any) -> Program:
        if record.program_text is None:
            raise InputError("it has no `program`")
        return parse(record.program_text, self.domain, name="program_text").over(self.domain)

    def packer(
        self,
        semantics: Semantics | str = "probabilistic",
        layout: Layout | None = None,
        *,
        weighted: bool = False,
    ) -> Packer:
        """What packs any of these questions on demand, for files too large to pack whole."""
        from symvqa.vector.packing.packer import Packer

        programs, chosen = OnDemand(len(self), self.program), find_semantics(semantics, weighted)
        return Packer(programs, self.domain, chosen, layout, self.place, calls=self.calls, like=self._like())

    def calls(self) -> Calls:
        """The programs as rows of numbers."""
        from symvqa.vector.packing.calls import calls_of

        return calls_of(self.programs, self.domain)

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
        from symvqa.inference.packing import pack

        if self.domain.open and any(record.may_have_new_words for record in self.records):
            return pack(self.programs, self.domain, semantics=semantics, layout=layout, weighted=weighted)
        return self.packer(semantics, layout, weighted=weighted).pack(np.arange(len(self))).on_device()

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
