"""GQA's programs as they are written: a list of steps (`semantic`), or one string (`semanticStr`)."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from symvqa.datasets.files import fields, shown, typed
from symvqa.language import limits
from symvqa.language.errors import InputError, located
from symvqa.language.ir import too_long
from symvqa.language.text import fold

_IDS = re.compile(r"\s*\([-\d,\s]*\)$")
_WRITTEN = re.compile(r"([^:]+):([^\[]*)(?:\[([-\d,\s]*)\]\s*)?")


class GqaStep(NamedTuple):
    """A step without the object ids in its argument, which give the answer away.

    `filter color` has the verb `filter` and the subject `color`.
    """

    verb: str
    subject: str
    argument: str
    inputs: tuple[int, ...]


Steps = tuple[GqaStep, ...]


class _Native(msgspec.Struct, gc=False):
    operation: str
    argument: str = ""
    dependencies: tuple[int, ...] = ()


def read_steps(program: Any) -> Steps:
    """The steps of a `semantic` list or a `semanticStr`.

    >>> read_steps("select: gloves (-) ->filter color: not(red) [0]")[0]
    GqaStep(verb='select', subject='', argument='gloves', inputs=())
    """
    if not isinstance(program, str | list):
        raise InputError(f"expected a list of steps or their text, not {shown(program)}")
    given = program.split("->") if isinstance(program, str) else program
    if len(given) > limits.OPERATIONS:
        raise too_long()
    if isinstance(program, str):
        return tuple(map(_written, given))
    try:
        native = msgspec.convert(given, list[_Native], strict=False)
    except msgspec.ValidationError:
        native = []
        for position, step in enumerate(given):
            with located(f"step {position}"):
                native.append(typed(fields(step), _Native))
    return tuple(_step(native.operation, native.argument, native.dependencies) for native in native)


def _written(text: str) -> GqaStep:
    if len(text) > 1000 or not (found := _WRITTEN.fullmatch(text)):
        raise InputError(f"a step is `operation: argument [inputs]`, not {shown(text)}")
    return _step(found[1], found[2], tuple(map(int, re.findall(r"-?\d+", found[3] or ""))))


def _step(operation: str, argument: str, inputs: tuple[int, ...]) -> GqaStep:
    return _shared(operation, _IDS.sub("", argument.strip()), inputs)


@lru_cache(2**18)
def _shared(operation: str, argument: str, inputs: tuple[int, ...]) -> GqaStep:
    """Steps repeat, so a file of a million programs holds each about once."""
    verb, _, subject = fold(operation).partition(" ")
    return GqaStep(verb, subject, plain(argument), inputs)


def plain(word: str) -> str:
    """A file's word as a name of ours, which has no double quote."""
    return fold(word).replace('"', "'")


def parts(step: GqaStep) -> list[str]:
    """A relation's name, relation and role."""
    found = [word.strip() for word in step.argument.split(",")]
    if len(found) != 3:
        raise InputError(f"expected `name,relation,role`, not `{step.argument}`")
    # GQA's description of its format has them the other way round: `on, subject, apple`.
    return [found[2], found[0], found[1][0]] if found[1] in ("subject", "object") else found


def options(argument: str) -> list[str]:
    found = list(dict.fromkeys(word.strip() for word in argument.split("|")))
    if len(found) < 2:
        raise InputError(f"expected different options, as in `red|blue`, not `{argument}`")
    return found


def negated(word: str) -> str | None:
    """The `x` of `not(x)`."""
    found = re.fullmatch(r"not ?\((.*)\)", word)
    return found[1].strip() if found else None
