"""The questions about the training images, kept compact and packed a batch at a time."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from symvqa.datasets.bulk.packer import Packer
from symvqa.datasets.joining import named_image
from symvqa.datasets.question_files import read_questions
from symvqa.executor.programs import Programs
from symvqa.executor.semantics import find_semantics
from symvqa.executor.targets import encode
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.ir import Program

_CHUNK = 8192


class Asked(NamedTuple):
    """Attributes:
    answers: `Targets.code`s.
    image: each question's place in the batch, or -1 for padding.
    """

    programs: Programs
    answers: Int[Any, " questions"]
    image: Int[Any, " questions"]


class QuestionBank:
    """Questions with a program and an answer, by image.

    Args:
        files: each question file with the range of `images` that it may ask about.

    Attributes:
        counts: the questions about each image.
        named: by `named_slot`, what any of them needs.
    """

    def __init__(self, files: Sequence[tuple[Path, range]], images: Sequence[Path], domain: Domain) -> None:
        parts, owners = [], []
        for path, span in files:
            questions = read_questions(path, domain)
            index = questions.scene_index([named_image(images[each].name) for each in span])
            whole = np.array(
                [each.has_program and each.answer is not None for each in questions.records], bool
            )
            if not (kept := np.flatnonzero(whole & (index >= 0))).size:
                raise InputError(f"{path}: no question has a program, an answer and one of the images")
            parts.append(questions.only(kept.tolist()))
            owners.append(index[kept] + span.start)
        starts = np.cumsum([0, *map(len, parts)])

        def origin(position: int) -> tuple[Any, int]:
            part = int(starts.searchsorted(position, "right")) - 1
            return parts[part], position - int(starts[part])

        def read(position: int) -> Program:
            part, within = origin(position)
            return part.program(within)

        nodes = [record.program for part in parts for record in part.records]
        self._packer = Packer(nodes, read, domain, find_semantics("probabilistic"))
        answers = [answer for part in parts for answer in part.answers]
        usable = np.flatnonzero(~self._packer.points_at_objects())
        if not usable.size:
            raise InputError(
                f"{files[0][0]}: every answer is an object's index, which an image does not show"
            )
        self._codes = np.zeros(len(answers), np.int32)
        self.named = np.zeros(self._packer.packed.named.shape[1], bool)
        for chunk in np.split(usable, range(_CHUNK, len(usable), _CHUNK)):
            programs = self._packer.pack(chunk)
            self.named |= np.asarray(programs.named).any(0)
            try:
                self._codes[chunk] = encode(programs, [answers[each] for each in chunk]).code
            except InputError:
                for at, position in enumerate(chunk.tolist()):
                    part, within = origin(position)
                    with located(part.place(within)):
                        encode(programs[at], answers[position])
                raise
        owner = np.concatenate(owners)[usable]
        self._order = usable[np.argsort(owner, kind="stable")]
        self.counts = np.bincount(owner, minlength=len(images))
        self._starts = np.cumsum(self.counts) - self.counts

    def draw(self, images: np.ndarray, each: int, rng: np.random.Generator) -> Asked:
        """Up to `each` different questions about every image, in shapes that never change."""
        chosen, owners = (
            np.full((len(images), each), self._order[0]),
            np.full((len(images), each), -1, np.int32),
        )
        for place, image in enumerate(images.tolist()):
            some = rng.permutation(self.counts[image])[:each]
            chosen[place, : len(some)], owners[place, : len(some)] = (
                self._order[self._starts[image] + some],
                place,
            )
        return Asked(self._packer.pack(chosen.ravel()), self._codes[chosen.ravel()], owners.ravel())
