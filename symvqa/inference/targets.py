"""True answers as arrays, for the loss."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from symvqa.inference.result import labels_of
from symvqa.language import limits
from symvqa.language.answers import answer_text
from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.program import Program
from symvqa.language.text import fold
from symvqa.scenes.batch import Batch
from symvqa.vector.programs import Programs


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Targets(Batch):
    """Answers, made by `encode`.

    Attributes:
        code: the number, 0 for no and 1 for yes, a Value's place among its outcomes, or an Object's index.
        members: a Set, with one bit for each object.
    """

    code: Int[Array, "*batch"]
    members: UInt32[Array, "*batch words"]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.code.shape

    def for_lanes(self, shape: tuple[int, ...]) -> Targets:
        """A flat batch, with an answer for each question of some shape."""
        if self.shape not in ((), shape):
            raise InputError(f"questions of shape {shape} do not pair with answers of shape {self.shape}")
        return self.map(
            lambda array: jnp.broadcast_to(array, (*shape, *array.shape[len(self.shape) :]))
        ).flat()

    def memberships(self, objects: int) -> tuple[Bool[Array, "lanes objects"], Bool[Array, " lanes"]]:
        """For a flat batch, each Set's members among some slots, and whether it has no others."""
        slots = jnp.arange(objects, dtype=jnp.uint32)
        members = self.members.at[:, slots // 32].get(mode="fill", fill_value=0) >> slots % 32 & 1 == 1
        return members, members.sum(1) == jnp.bitwise_count(self.members).astype(jnp.int32).sum(1)


def encode(programs: Programs, answers: Any) -> Targets:
    """The answer to each program, in any mix of types.

    A Bool may be `True` or `"yes"`, a Number `3` or `"3"`, a Value any of its names, an Object its
    index, and a Set a collection of indices. One program may be given many answers, one for each scene.

    >>> from symvqa import pack
    >>> programs = pack(["count(scene)", "exist(scene)", "the(cube) | query(color)"])
    >>> encode(programs, [3, "yes", "red"]).code.tolist()
    [3, 1, 1]
    """
    reading, labels = np.asarray(programs.reading), np.asarray(programs.labels)
    answers = answers.tolist() if hasattr(answers, "tolist") else answers
    if programs.shape:
        listed = _is_collection(answers)
    else:
        nested = _is_collection(answers) and any(map(_is_collection, answers))
        listed = nested if RUNNABLE[reading[0]] is Type.SET else _is_collection(answers)
    given = list(answers) if listed else [answers]
    if programs.shape and (programs.shape != (len(given),) or not listed):
        raise InputError(
            f"programs of shape {programs.shape} need a list of as many answers, not {len(given)}"
        )
    reading, labels = (np.broadcast_to(array, (len(given), array.shape[-1])) for array in (reading, labels))
    codes, members = np.zeros(len(given), np.int32), np.zeros((len(given), limits.OBJECTS // 32), np.uint32)
    for lane, (answer, (code, first, _)) in enumerate(zip(given, reading.tolist(), strict=True)):
        with located(f"answers[{lane}]"):
            if RUNNABLE[code] is not Type.SET:
                codes[lane] = _code(
                    answer, RUNNABLE[code], first, partial(labels_of, labels[lane]), programs.domain
                )
            elif not _is_collection(answer):
                raise InputError(f"a Set's answer is a collection of indices, not {answer!r}")
            else:
                for index in map(_index, answer):
                    members[lane, index // 32] |= 1 << index % 32
    arrays: Any = codes, members
    with jax.ensure_compile_time_eval():
        return jax.device_put(Targets(*arrays).reshape((len(given),) if listed else ()))


def answer_code(program: Program, answer: Any) -> int:
    """The `Targets.code` of one answer, to a program that is not a Set."""
    root = program.root
    first = root.detail.column if isinstance(root.detail, Attribute) else -1
    return _code(answer, root.type, first, lambda: root.outcomes, program.domain)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def _index(answer: Any) -> int:
    if isinstance(answer, bool) or not hasattr(answer, "__index__") or not 0 <= answer < limits.OBJECTS:
        raise InputError(f"an object is given by its index, below {limits.OBJECTS}, not {answer!r}")
    return operator.index(answer)


def _code(answer: Any, type: Type, first: int, labels: Callable[[], Sequence[str]], domain: Domain) -> int:
    if type is Type.OBJECT:
        return _index(answer)
    text = answer_text(answer)
    if type is Type.BOOL:
        if text not in ("no", "yes", "0", "1"):
            raise InputError(f"the program gives yes or no, not {answer!r}")
        return int(text in ("yes", "1"))
    if type is Type.NUMBER:
        if not text.removeprefix("-").isdecimal() or len(text) > 11 or abs(int(text)) > 2 * limits.NUMBER:
            raise InputError(f"the program gives a whole number, not {answer!r}")
        return int(text)
    word = fold(str(answer))
    if first >= 0:
        return domain.outcome(
            next(attribute for attribute in domain.attributes if attribute.column == first), word
        )
    known = labels()
    for name in (
        word,
        text,
        *(meaning.name for meaning in domain.meanings(word) if isinstance(meaning, Concept)),
    ):
        if name in known:
            return known.index(name)
    raise unknown("answer", word, known)
