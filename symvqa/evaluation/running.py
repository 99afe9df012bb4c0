"""A question file, run in batches of a few fixed shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from symvqa.datasets.gqa.narrowing import narrower_for
from symvqa.datasets.question_files import Questions
from symvqa.inference import batches
from symvqa.inference.execute import execute
from symvqa.inference.joint import Reading, reply
from symvqa.inference.result import Result, Status
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.scenes import Image
from symvqa.scenes.sharding import on_all_devices
from symvqa.vector.semantics import Semantics

_PAIRS_IN_CACHE = 2**18
"""The pairs of objects in a batch that has a scene for each question."""

Read = Callable[[list[str]], Sequence[Reading]]


class NamedScenes(batches.SceneSource, Protocol):
    """A scene file, or a folder of images.

    Attributes:
        numbered: whether its objects have the indices that answers use.
    """

    images: list[Image]
    numbered: bool


class Outcomes(NamedTuple):
    """What each question got.

    Attributes:
        answers: as in `Result.answers`.
        statuses: as in `Answer.status`.
        confidences: each answer's probability given the presuppositions, or 0 if there is none.
        chosen: for each question, the place in `programs` of one like the program that was run.
    """

    answers: np.ndarray
    statuses: np.ndarray
    confidences: np.ndarray
    programs: Sequence[Program | None]
    chosen: list[int]


def question_type(program: Program) -> str:
    """CLEVR's five types, by the last operation, and otherwise that operation's name."""
    root = program.root
    if root.type is Type.BOOL and root.arguments[0].type in (Type.NUMBER, Type.VALUE):
        return "compare_number" if root.arguments[0].type is Type.NUMBER else "compare_attribute"
    if root.operation == "query":
        return "query_attribute"
    return root.operation if root.operation.isalpha() and root.arguments else root.type.value.lower()


def run_questions(
    questions: Questions,
    scenes: NamedScenes,
    index: np.ndarray,
    semantics: Semantics,
    progress: Callable[[int], object] = lambda done: None,
    read: Read | None = None,
) -> Outcomes:
    """Run each question on the scene at its `index`. A parser, `read`, replaces their programs."""
    if read:
        return _ask(
            questions,
            batches.question_batches(np.arange(len(index)), index, scenes),
            semantics,
            read,
            progress,
        )
    questions, scenes, index = questions.narrowed(scenes, index)
    # A detector of photographs looks for what each program names.
    if hasattr(scenes, "for_questions"):
        scenes, index = scenes.for_questions(questions, index)
    packer, pending = questions.packer(semantics), np.arange(len(index))
    answers, statuses = np.empty(len(index), object), np.zeros(len(index), int)
    confidences = np.zeros(len(index), np.float32)

    def keep(batch: np.ndarray, result: Result, given: Iterable[Any]) -> None:
        answers[batch] = np.fromiter(given, object, len(batch))
        statuses[batch] = np.asarray(result.status)[: len(batch)]
        confidences[batch] = np.asarray(result.probability)[: len(batch)]
        progress(len(batch))

    if narrower := narrower_for(questions, getattr(scenes, "records", None), semantics):
        for size, sized in batches.by_size(pending[narrower.narrow], index, scenes):
            count = max(jax.local_device_count(), _PAIRS_IN_CACHE // size**2)
            for batch in np.split(sized, range(count, len(sized), count)):
                filled = np.pad(batch, (0, count - len(batch)), "edge")
                programs, narrow, ranked = narrower.batch(filled, index[filled], size)
                with on_all_devices():
                    result = execute(programs, narrow, semantics=MEANFIELD if semantics.worlds else None)
                keep(batch, result, map(narrower.answer, result.answers(), batch.tolist(), ranked))
        pending = pending[~narrower.narrow]
    with on_all_devices():
        for batch, result in batches.execute_batches(packer, pending, scenes, index[pending]):
            keep(pending[batch], result, result.answers())
    names = np.array([status.name.lower() for status in Status], object)
    return Outcomes(answers, names[statuses], confidences, packer.sources, packer.chosen.tolist())


def _ask(
    questions: Questions,
    batched: Iterator[batches.QuestionBatch],
    semantics: Semantics,
    read: Read,
    progress: Callable[[int], object],
) -> Outcomes:
    answers, statuses = np.empty((2, len(questions)), object)
    confidences = np.zeros(len(questions), np.float32)
    kinds: dict[Any, tuple[int, Program | None]] = {}
    chosen = [0] * len(questions)
    for batch, scenes, places, _ in batched:
        readings = read([questions.records[at].question or "" for at in batch])
        with on_all_devices():
            replies = reply(readings, scenes, places, semantics)
        progress(len(batch))
        for at, got in zip(batch, replies, strict=True):
            answers[at], statuses[at], confidences[at] = got.answer, got.status, got.probability or 0
            # One program stands for all of its kind, so that memory does not grow with the file.
            kind = got.program and (got.program.type, question_type(got.program))
            chosen[at] = kinds.setdefault(kind, (len(kinds), got.program))[0]
    return Outcomes(answers, statuses, confidences, [program for _, program in kinds.values()], chosen)
