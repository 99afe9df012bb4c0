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

from symvqa.exact.numerals import NO_CODE, code_of, numerals_of, whole_numerals
from symvqa.exact.questions import Evidence
from symvqa.inference.result import labels_of
from symvqa.language import limits
from symvqa.language.answers import DOUBLE, SINGLE, answer_number, answer_text, meant_by
from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.program import Program
from symvqa.language.text import Rational, fold
from symvqa.scenes.batch import Batch
from symvqa.scenes.indexing import is_traced
from symvqa.scenes.lanes import without_gradient
from symvqa.scenes.numbers import namespace
from symvqa.vector.programs import Programs


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Targets(Batch):
    """Answers, made by `encode`.

    Attributes:
        code: the number, 0 for no and 1 for yes, a Value's place among its outcomes, or an Object's index.
        members: a Set, with one bit for each object.
        numeral: every answer as digits, if some program's numbers may not fit a `code`.
    """

    code: Int[Array, "*batch"]
    members: UInt32[Array, "*batch words"]
    numeral: Int[Array, "*batch 2 digits"] | None = None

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

    def numerals(self) -> Int[Array, "*batch 2 digits"]:
        return whole_numerals(self.code) if self.numeral is None else self.numeral

    def memberships(self, objects: int) -> tuple[Bool[Array, "lanes objects"], Bool[Array, " lanes"]]:
        """For a flat batch, each Set's members among some slots, and whether it has no others."""
        slots = jnp.arange(objects, dtype=jnp.uint32)
        members = self.members.at[:, slots // 32].get(mode="fill", fill_value=0) >> slots % 32 & 1 == 1
        return members, members.sum(1) == jnp.bitwise_count(self.members).astype(jnp.int32).sum(1)


def encode(programs: Programs, answers: Any) -> Targets:
    """The answer to each program, in any mix of types.

    A Bool may be `True` or `"yes"`, a Number `3`, `2.5`, `"1/3"` or a `Fraction`, a Value any of its
    names, an Object its index, and a Set a collection of indices. One program may be given many answers, one
    for each scene. A float stands for the short decimal or simple fraction that it is within rounding of.

    Call it outside `jit`, and pass slices in. Only Bools and whole numbers under 2^31 can do without it.

    >>> from symvqa import pack
    >>> programs = pack(["count(scene)", "exist(scene)", "the(cube) | query(color)"])
    >>> encode(programs, [3, "yes", "red"]).code.tolist()
    [3, 1, 1]
    """
    if not isinstance(programs, Programs):
        raise InputError("expected packed programs and then their answers; call `pack` first")
    if is_traced((programs.reading, answers if isinstance(answers, jax.Array | list | tuple) else ())):
        raise InputError(
            "`encode` reads its programs and answers, but here `jit` or another transformation hides them\n"
            "help: call it outside and pass its `Targets` in, or give `loss` plain integers or Bools"
        )
    reading, labels = np.asarray(programs.reading), np.asarray(programs.labels)
    answers = _in_python(answers)
    listed = _is_collection(answers) if programs.shape else _are_several(RUNNABLE[reading[0]], answers)
    given = list(answers) if listed else [answers]
    if programs.shape and (programs.shape != (len(given),) or not listed):
        raise InputError(
            f"programs of shape {programs.shape} need a list of as many answers, not {len(given)}"
        )
    reading, labels = (np.broadcast_to(array, (len(given), array.shape[-1])) for array in (reading, labels))
    codes: list[Rational] = [0] * len(given)
    members = np.zeros((len(given), limits.OBJECTS // 32), np.uint32)
    for lane, (answer, (code, first, _)) in enumerate(zip(given, reading.tolist(), strict=True)):
        with located(f"answers[{lane}]"):
            if RUNNABLE[code] is not Type.SET:
                codes[lane] = _code(
                    answer, RUNNABLE[code], first, partial(labels_of, labels[lane]), programs.domain
                )
                codes[lane] = codes[lane] if programs.exact_only is not None else _fitting(codes[lane])
            else:
                for index in _indices(answer):
                    members[lane, index // 32] |= 1 << index % 32
    numerals = None if programs.exact_only is None else numerals_of(codes)
    arrays: Any = np.array([code_of(code) for code in codes], np.int32), members, numerals
    with jax.ensure_compile_time_eval():
        return jax.device_put(Targets(*arrays).reshape((len(given),) if listed else ()))


def as_targets(programs: Programs, answers: Any) -> Targets:
    """From `Targets`, or from an array of their codes or of numbers."""
    if isinstance(answers, Targets):
        return answers
    if any(isinstance(leaf, str) for leaf in jax.tree.leaves(answers)):
        raise InputError("answers in words need `encode(programs, answers)` first")
    traced, answers = is_traced(answers), without_gradient("answers", answers)
    given: Any = answers if isinstance(answers, jax.Array) else (jnp if traced else np).asarray(answers)
    numeral = None
    if given.dtype == np.uint32 and not traced:
        given = np.asarray(given, np.int64)
    if given.dtype.kind in "iu" and given.dtype.itemsize == 8 and (traced or (abs(given) >= 2**31).any()):
        numeral, given = whole_numerals(given), namespace(given).where(abs(given) < 2**31, given, NO_CODE)
    elif given.dtype.kind not in "biu" and not traced:
        digits = SINGLE if given.dtype == np.float32 else DOUBLE
        flat = np.ravel(given)
        numbers = [
            answer_number(meant_by(float(str(number)), digits) if flat.dtype != object else number)
            for number in flat
        ]
        numbers = numbers if programs.exact_only is not None else [*map(_fitting, numbers)]
        numeral = numerals_of(numbers).reshape(*given.shape, 2, -1)
        given = np.reshape([code_of(number) for number in numbers], given.shape)
    elif given.dtype.kind not in "biu" and programs.exact_only is not None:
        raise InputError(
            "under `jit`, a float cannot say exactly which number the answer is\n"
            "help: call `encode(programs, answers)` outside, and pass its `Targets` in"
        )
    members: Any = np.zeros((*given.shape, 1), np.uint32)
    return Targets(given.astype(np.int32), members, numeral)


def answer_code(program: Program, answer: Any) -> int:
    """The `Targets.code` of one answer, to a program that is not a Set."""
    return _fitting(_exact_code(program, answer))


def evidence_of(program: Program, answer: Any) -> Evidence:
    """One answer in the exact engine's terms. None says only that there is one."""
    if answer is None:
        return None
    return (
        frozenset(_indices(answer)) if program.type is Type.SET else _exact_code(program, _in_python(answer))
    )


def _fitting(number: Rational) -> int:
    if code_of(number) == NO_CODE:
        raise InputError(f"the program gives a whole number below {2**31:,}, not {answer_text(number)}")
    return code_of(number)


def _exact_code(program: Program, answer: Any) -> Rational:
    root = program.root
    first = root.detail.column if isinstance(root.detail, Attribute) else -1
    return _code(answer, root.type, first, lambda: root.outcomes, program.domain)


def listed_answers(type: Type, answers: Any) -> list[Any] | None:
    """For a program of some type, the answers if there is a list of them, and not just one."""
    return list(_in_python(answers)) if _are_several(type, answers) else None


def _are_several(type: Type, answers: Any) -> bool:
    return _is_collection(answers) and (type is not Type.SET or any(map(_is_collection, answers)))


def _in_python(answers: Any) -> Any:
    if "float32" in str(getattr(answers, "dtype", "")):
        texts = np.asarray(without_gradient("answers", answers)).astype(str)
        answers = np.frompyfunc(lambda text: meant_by(float(text), SINGLE), 1, 1)(texts)
    return answers.tolist() if hasattr(answers, "tolist") else answers


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def _indices(answer: Any) -> list[int]:
    if not _is_collection(answer):
        raise InputError(f"a Set's answer is a collection of indices, not {answer!r}")
    return list(map(_index, answer))


def _index(answer: Any) -> int:
    if isinstance(answer, bool) or not hasattr(answer, "__index__") or not 0 <= answer < limits.OBJECTS:
        raise InputError(f"an object is given by its index, below {limits.OBJECTS}, not {answer!r}")
    return operator.index(answer)


def _code(
    answer: Any, type: Type, first: int, labels: Callable[[], Sequence[str]], domain: Domain
) -> Rational:
    if type is Type.OBJECT:
        return _index(answer)
    if type is Type.NUMBER:
        return answer_number(answer)
    text = answer_text(answer)
    if type is Type.BOOL:
        if text not in ("no", "yes", "0", "1"):
            raise InputError(f"the program gives yes or no, not {answer!r}")
        return int(text in ("yes", "1"))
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
