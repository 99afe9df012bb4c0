"""True answers as arrays, for the loss."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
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
from symvqa.language.answers import answer_text
from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.program import Program
from symvqa.language.text import Rational, fold, read_number, simplest
from symvqa.scenes.batch import Batch
from symvqa.scenes.indexing import is_traced
from symvqa.scenes.lanes import without_gradient
from symvqa.scenes.numbers import namespace
from symvqa.vector.programs import Programs

_SINGLE, _DOUBLE = 6, 13
"""The digits of a float32 and of a float64 that a few steps of arithmetic leave right."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Targets(Batch):
    """Answers, made by `encode`.

    Attributes:
        code: the number, 0 for no and 1 for yes, a Value's place among its outcomes, or an Object's index.
        members: a Set, with one bit for each object.
        numeral: if some program's numbers may not fit a `code`, every code or number by `numerals_of`.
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
    for each scene. Call it outside `jit`.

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
    if "float32" in str(getattr(answers, "dtype", "")):
        answers = np.frompyfunc(lambda text: _rational(float(text), _SINGLE), 1, 1)(
            np.asarray(answers).astype(str)
        )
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
    codes: list[Rational] = [0] * len(given)
    members = np.zeros((len(given), limits.OBJECTS // 32), np.uint32)
    for lane, (answer, (code, first, _)) in enumerate(zip(given, reading.tolist(), strict=True)):
        with located(f"answers[{lane}]"):
            if RUNNABLE[code] is not Type.SET:
                codes[lane] = _code(
                    answer, RUNNABLE[code], first, partial(labels_of, labels[lane]), programs.domain
                )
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
    if given.dtype.kind in "iu" and given.dtype.itemsize == 8 and (traced or (abs(given) >= 2**31).any()):
        numeral, given = whole_numerals(given), namespace(given).where(abs(given) < 2**31, given, NO_CODE)
    elif given.dtype.kind not in "biu" and not traced:
        digits = _SINGLE if given.dtype == np.float32 else _DOUBLE
        flat = np.ravel(given)
        numbers = [
            _number(_rational(float(str(number)), digits) if flat.dtype != object else number)
            for number in flat
        ]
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
    return code_of(_exact_code(program, answer))


def evidence_of(program: Program, answer: Any) -> Evidence:
    """One answer in the exact engine's terms. None says only that there is one."""
    if answer is None:
        return None
    return frozenset(_indices(answer)) if program.type is Type.SET else _exact_code(program, answer)


def _exact_code(program: Program, answer: Any) -> Rational:
    root = program.root
    first = root.detail.column if isinstance(root.detail, Attribute) else -1
    return _code(answer, root.type, first, lambda: root.outcomes, program.domain)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def _indices(answer: Any) -> list[int]:
    if not _is_collection(answer):
        raise InputError(f"a Set's answer is a collection of indices, not {answer!r}")
    return list(map(_index, answer))


def _rational(number: float, digits: int) -> Rational | float:
    """A float of so many reliable digits, as the short decimal or the simple fraction that it stands for."""
    if (exact := read_number(repr(number))) is None or float(f"{number:.{digits}g}") == number:
        return number if exact is None else exact
    simple = Fraction(exact).limit_denominator(10 ** (digits // 2))
    return (
        simplest(simple)
        if abs(simple - exact) <= abs(exact) / 10**digits and exact.denominator > 1
        else exact
    )


def _number(answer: Any) -> Rational:
    number = read_number(
        str(_rational(float(answer), _DOUBLE) if isinstance(answer, float) else answer).strip()
    )
    if number is None or max(abs(number.numerator), number.denominator) >= 10**limits.DIGITS:
        raise InputError(
            f"the program gives a number of up to {limits.DIGITS} digits, not {str(answer)[:80]!r}"
        )
    return number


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
        return _number(answer)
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
