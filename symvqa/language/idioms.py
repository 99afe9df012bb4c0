"""The prelude read backwards: expressions that one of its definitions says in a word."""

from __future__ import annotations

import re
from typing import Any

from symvqa.language.domain import Domain
from symvqa.language.ir import CONSTANT, Node, Type, node, walk

Pattern = Any
"""A parameter's name, a `_Word`, a number, or an operation with a pattern for each argument."""


class _Word(str):
    """A relation that a definition names."""


_LEFT, _FRONT, _LARGER = map(_Word, ("left", "front", "larger"))


def _between(relation: Pattern) -> Pattern:
    def side(first: str, second: str) -> Pattern:
        return ("intersect", ("relate", first, relation), ("relate", second, ("inverse", relation)))

    return ("union", side("a", "b"), side("b", "a"))


_IDIOMS: dict[str, Pattern] = {
    "the": ("unique", ("select", "a")),
    "others": ("difference", ("scene",), "a"),
    "no": ("not", ("exist", "a")),
    "among": ("exist", ("intersect", "a", "b")),
    "between": _between(_LEFT),
    "between_along": _between("c"),
    "all_same": ("<=", ("distinct", "a", "b"), 1),
    "all_different": ("not", ("repeated", "a", "b")),
    "alike": ("==", ("query", "a", "c"), ("query", "b", "c")),
    "leftmost": ("most", "a", _LEFT),
    "rightmost": ("most", "a", ("inverse", _LEFT)),
    "frontmost": ("most", "a", _FRONT),
    "backmost": ("most", "a", ("inverse", _FRONT)),
    "largest": ("most", "a", _LARGER),
    "smallest": ("most", "a", ("inverse", _LARGER)),
}
"""Parameters are in alphabetical order. A test holds these to `prelude.svq`."""

_OUTERMOST = {pattern[0] for pattern in _IDIOMS.values()}


def with_idioms(root: Node, domain: Domain) -> Node:
    """An expression to print, with the prelude's names as operations unless the domain redefines them."""
    redefined = re.findall(r"\bdef\s+(\w+)", domain.tables.get("definitions", "").lower())
    made: dict[Node, Node] = {}
    for step in walk(root):
        name, arguments = step.operation, step.arguments
        for idiom, pattern in _IDIOMS.items() if name in _OUTERMOST else ():
            given: dict[str, Node] = {}
            if idiom not in redefined and _fits(pattern, step, given, domain) and _is_apt(idiom, given):
                name, arguments = idiom, tuple(given[parameter] for parameter in sorted(given))
                break
        arguments = tuple(made[argument] for argument in arguments)
        is_same = (name, arguments) == (step.operation, step.arguments)
        made[step] = step if is_same else node(name, arguments, step.type, step.detail)
    return made[root]


def _fits(pattern: Pattern, step: Node, given: dict[str, Node], domain: Domain) -> bool:
    if isinstance(pattern, _Word):
        return step.operation == CONSTANT and step.detail in domain.meanings(pattern)
    if isinstance(pattern, str):
        return given.setdefault(pattern, step) is step
    if isinstance(pattern, int):
        return step.operation == CONSTANT and step.detail == pattern
    operation, *parts = pattern
    return (
        (step.operation, len(step.arguments)) == (operation, len(parts))
        and (step.type is not Type.SET or step.detail is None)
        and all(_fits(*pair, given, domain) for pair in zip(parts, step.arguments, strict=True))
    )


def _is_apt(idiom: str, given: dict[str, Node]) -> bool:
    """`among` takes a Set too, but is not how anyone would say that two sets meet."""
    return idiom != "among" or given["a"].type is Type.OBJECT
