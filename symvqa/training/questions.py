"""The questions about the training images, kept compact and packed a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from symvqa.datasets.bulk.packer import Packer
from symvqa.datasets.question_files import Question, Questions, read_questions
from symvqa.executor.programs import Programs
from symvqa.executor.scenes import Image
from symvqa.executor.semantics import SEMANTICS, Semantics
from symvqa.executor.targets import answer_code
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.ir import Program

Files = Sequence[tuple[Path, range]]
"""Question files, each with the range of the images that it may ask about."""

_CHUNK = 2048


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
        whole = np.array([has(each) and each.answer is not None for each in questions.records], bool)
        if not (kept := np.flatnonzero(whole & (index >= 0))).size:
            raise InputError(f"{path}: no question has {what}, an answer and one of the images")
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
        self, images: np.ndarray, each: int, rng: np.random.Generator, reach: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `listed`, for different questions from the shortest share `reach` of each image's."""
        counts = np.ceil(reach * self.counts[images]).astype(int)
        keys = rng.random((len(images), max(each, counts.max())))
        return self._chosen(
            images, np.argsort(keys + (np.arange(keys.shape[1]) >= counts[:, None]))[:, :each], counts
        )

    def listed(self, images: np.ndarray, each: int, first: int) -> tuple[np.ndarray, np.ndarray]:
        """`each` questions about every image from its `first` on, and their places in `images` or -1."""
        return self._chosen(images, first + np.arange(each)[None], self.counts[images])

    def _chosen(
        self, images: np.ndarray, ranks: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        real = ranks < counts[:, None]
        places = np.where(real, np.arange(len(images))[:, None], -1).astype(np.int32)
        return self._order[np.where(real, self._starts[images, None] + ranks, 0)].ravel(), places.ravel()


class QuestionBank:
    """Questions with a program and an answer that is not object indices."""

    def __init__(
        self,
        files: Files,
        images: Sequence[Image],
        domain: Domain,
        semantics: Semantics = SEMANTICS["probabilistic"],
        *,
        templated: bool = True,
    ) -> None:
        parts, owners = about_images(files, images, domain, lambda each: each.has_program, "a program")
        starts = np.cumsum([0, *map(len, parts)])

        def origin(position: int) -> tuple[Questions, int]:
            part = int(starts.searchsorted(position, "right")) - 1
            return parts[part], position - int(starts[part])

        def read(position: int) -> Program:
            part, within = origin(position)
            return part.program(within)

        nodes = [record.program for part in parts for record in part.records]
        self.packer = Packer(nodes, read, domain, semantics, templated=templated)
        answers = [answer for part in parts for answer in part.answers]
        usable = np.flatnonzero(~self.packer.points_at_objects())
        if not usable.size:
            raise InputError(
                f"{files[0][0]}: every answer is an object's index, which an image does not show"
            )
        self._codes = np.zeros(len(answers), np.int32)
        known: dict[tuple[int, Any], int] = {}
        for position, source in zip(usable.tolist(), self.packer.chosen[usable].tolist(), strict=True):
            if (key := (source, str(answers[position]))) not in known:
                part, within = origin(position)
                with located(f"{part.place(within)}: answer"):
                    known[key] = answer_code(self.packer.sources[source], answers[position])
            self._codes[position] = known[key]
        lengths = np.array([len(each.steps) for each in self.packer.sources])[self.packer.chosen[usable]]
        self.by_image, self._usable = ByImage(usable, owners[usable], lengths, len(images)), usable

    @property
    def named(self) -> np.ndarray:
        """By `named_slot`, what any of the questions needs."""
        chunks = np.split(self._usable, range(_CHUNK, len(self._usable), _CHUNK))
        return np.any([np.asarray(self.packer.pack(each).named).any(0) for each in chunks], 0)

    def asked(self, questions: np.ndarray, places: np.ndarray) -> Asked:
        return Asked(self.packer.pack(questions), self._codes[questions], places)
