"""The questions about the training images, kept compact and packed a batch at a time."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from symvqa.datasets.joining import example_keys
from symvqa.datasets.question_files import read_questions
from symvqa.datasets.questions import Question, Questions
from symvqa.inference.semantics import MEANFIELD
from symvqa.inference.targets import answer_code
from symvqa.language.answers import answer_text
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, ProgramError
from symvqa.language.program import Program
from symvqa.scenes.scenes import Image
from symvqa.vector.packing.packer import Packer
from symvqa.vector.programs import Programs
from symvqa.vector.semantics import Semantics

Files = Sequence[tuple[Path, range]]
"""Question files, each with the range of the images that it may ask about."""

_CHUNK, _REMEMBERED = 2048, 2**16
_MISFIT = -(2**31) + 1


class Asked(NamedTuple):
    """Attributes:
    answers: `Targets.code`s.
    image: each question's place in the batch, or -1 for padding.
    """

    programs: Programs
    answers: Int[Any, " questions"]
    image: Int[Any, " questions"]


def about_images(
    files: Files, images: Sequence[Image], domain: Domain, has: Callable[[Question], bool], what: str
) -> tuple[list[Questions], np.ndarray]:
    """Each file's questions that have an answer, one of the images and `what` else, and their images."""
    parts, owners = [], []
    for path, span in files:
        questions = read_questions(path, domain)
        index = questions.scene_index(images[span.start : span.stop])
        whole = np.array([has(record) and record.answer is not None for record in questions.records], bool)
        if not (kept := np.flatnonzero(whole & (index >= 0))).size:
            sides = zip(questions.image_keys()[:1], images[span.start : span.stop], strict=False)
            keys = [example_keys("a question", key, "an image", image) for key, image in sides if whole.any()]
            raise InputError(
                ": ".join([f"{path}: no question has {what}, an answer and one of the images", *keys])
            )
        if strays := np.count_nonzero(whole & (index < 0)):
            print(f"warning: {path}: {strays:,} questions are about none of the images", file=sys.stderr)
        parts.append(questions.only(kept.tolist()))
        owners.append(index[kept] + span.start)
    return parts, np.concatenate(owners)


class ByImage:
    """Questions grouped by their image, the shortest first.

    Attributes:
        counts: the questions about each image.
    """

    def __init__(self, questions: np.ndarray, owners: np.ndarray, lengths: np.ndarray, images: int) -> None:
        self._order = questions[np.lexsort((lengths, owners))]
        self.counts = np.bincount(owners, minlength=images)
        self._starts = np.cumsum(self.counts) - self.counts

    def drawn(
        self, images: np.ndarray, per_image: int, rng: np.random.Generator, reach: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `listed`, for different questions from the shortest share `reach` of each image's."""
        counts = np.ceil(reach * self.counts[images]).astype(int)
        keys = rng.random((len(images), max(per_image, counts.max())))
        return self._chosen(
            images, np.argsort(keys + (np.arange(keys.shape[1]) >= counts[:, None]))[:, :per_image], counts
        )

    def listed(self, images: np.ndarray, per_image: int, first: int) -> tuple[np.ndarray, np.ndarray]:
        """`each` questions about every image from its `first` on, and their places in `images` or -1."""
        return self._chosen(images, first + np.arange(per_image)[None], self.counts[images])

    def _chosen(
        self, images: np.ndarray, ranks: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        real = ranks < counts[:, None]
        places = np.where(real, np.arange(len(images))[:, None], -1).astype(np.int32)
        positions = (self._starts[images, None] + ranks).ravel()
        # Padding repeats a question of the batch, if it has any.
        spare = positions[real.argmax()] if real.any() else 0
        return self._order[np.where(real.ravel(), positions, spare)], places.ravel()


class QuestionBank:
    """Questions with a program and an answer that is not object indices.

    Attributes:
        left_out: how many questions have an operation that the semantics lacks.
        misfits: how many have an answer that their program cannot give. They teach nothing, and are wrong.
    """

    def __init__(
        self,
        files: Files,
        images: Sequence[Image],
        domain: Domain,
        semantics: Semantics = MEANFIELD,
    ) -> None:
        parts, owners = about_images(
            files, images, domain, lambda question: question.has_program, "a program"
        )
        packers, runs = zip(
            *(_runnable(*pair, semantics) for pair in zip(parts, files, strict=True)), strict=True
        )
        parts = [part.only(np.flatnonzero(run).tolist()) for part, run in zip(parts, runs, strict=True)]
        owners, self.left_out = owners[np.concatenate(runs)], np.count_nonzero(~np.concatenate(runs))
        self._parts, self._starts = parts, np.cumsum([0, *map(len, parts)])
        # With one layout, a batch can mix files.
        self._packers, self._layout = packers, reduce(or_, (packer.layout for packer in packers))
        self._codes = np.concatenate([_codes(*pair) for pair in zip(parts, self._packers, strict=True)])
        self._usable = np.flatnonzero(
            ~np.concatenate([packer.points_at_objects() for packer in self._packers])
        )
        self.misfits = np.count_nonzero(self._codes[self._usable] == _MISFIT)
        if self.misfits == len(self._usable):
            raise InputError(
                f"{files[0][0]}: no answer is a number, a truth or a value that its program can give"
            )
        lengths = np.concatenate(
            [np.array([len(e.steps) for e in packer.sources])[packer.chosen] for packer in self._packers]
        )
        self.by_image = ByImage(self._usable, owners[self._usable], lengths[self._usable], len(images))
        self.program = lru_cache(_REMEMBERED)(self._program)

    @property
    def named(self) -> np.ndarray:
        """By `named_slot`, what any of the questions needs."""
        chunks = np.split(self._usable, range(_CHUNK, len(self._usable), _CHUNK))
        return np.any([np.asarray(self._packed(chunk).named).any(0) for chunk in chunks], 0)

    def summary(self, images: np.ndarray) -> str:
        return (
            f"{self.by_image.counts[images].sum():,} questions"
            + f", leaving out {self.left_out:,} that the semantics cannot run" * bool(self.left_out)
            + f" ({self.misfits:,} in all have an answer that their program cannot give)" * bool(self.misfits)
        )

    def asked(self, questions: np.ndarray, places: np.ndarray) -> Asked:
        return Asked(self._packed(questions), self._codes[questions], places)

    def _packed(self, questions: np.ndarray) -> Programs:
        parts = self._starts.searchsorted(questions, "right") - 1
        packed = [
            self._packers[part].pack(questions[parts == part] - self._starts[part], self._layout)
            for part in np.unique(parts)
        ]
        if (grown := reduce(or_, (programs.layout for programs in packed))) != self._layout:
            self._layout = grown
            return self._packed(questions)
        order = np.argsort(np.argsort(parts, kind="stable"))
        return (
            packed[0]
            if len(packed) == 1
            else jax.tree.map(lambda *arrays: np.concatenate(arrays)[order], *packed)
        )

    def _program(self, question: int) -> Program:
        part = int(self._starts.searchsorted(question, "right")) - 1
        return self._parts[part].program(question - int(self._starts[part]))


def _runnable(
    questions: Questions, file: tuple[Path, range], semantics: Semantics
) -> tuple[Packer, np.ndarray]:
    """The packer of the questions whose operations the semantics has, and which those are."""
    try:
        packer = questions.packer(semantics)
        # Finding the layout lowers the programs, which fails if one has an operation that is lacking.
        return packer, np.full(len(questions), bool(packer.layout))
    except ProgramError:
        packer = questions.packer()
    if not (runs := np.array(list(map(semantics.can_run, packer.sources)))[packer.chosen]).any():
        raise InputError(f"{file[0]}: `{semantics.name}` can run none of its programs")
    return questions.only(np.flatnonzero(runs).tolist()).packer(semantics), runs


def _codes(questions: Questions, packer: Packer) -> np.ndarray:
    @cache
    def code(source: int, answer: Any) -> int:
        with suppress(InputError):
            return answer_code(packer.sources[source], answer)
        return _MISFIT

    given = zip(packer.chosen.tolist(), questions.answers, packer.points_at_objects().tolist(), strict=True)
    return np.array(
        [_MISFIT if indices else code(source, answer_text(answer)) for source, answer, indices in given],
        np.int32,
    )
