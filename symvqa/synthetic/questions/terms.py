"""A program under construction, which knows its value in one scene, and its two written forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from symvqa.language.domain_file import load_domain
from symvqa.language.ir import OPTION, PREDICATE, Type

DOMAIN = load_domain("clevr")
ATTRIBUTES = ("size", "color", "material", "shape")
"""In the order in which a description says them."""

VALUES = {attribute.name: attribute.values for attribute in DOMAIN.attributes if attribute.name in ATTRIBUTES}
ATTRIBUTE_OF = {value: attribute for attribute, values in VALUES.items() for value in values}
DIRECTIONS = ("left", "right", "front", "behind")

_INFIX = {"or": 0, "and": 1, "not": 2, "+": 4, "-": 4} | dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 3)
_PIPED = ("filter", "unique", "pick", "relate", "same", "where", "query")
_COMPARISONS = {"==": "equal_integer", "<": "less_than", ">": "greater_than"}


class Unfit(Exception):
    """The question being drafted is not well-posed in this scene. The message says why."""


class Subprogram(NamedTuple):
    """An operation or a definition of the prelude, applied to terms, names and numbers.

    Interning IR nodes would cost more than drafting a question does, and most drafts are dropped.

    Attributes:
        value: Sets, Objects and Concepts are bit sets of objects.
        unhopped: For each hop that led to a set, the set as it would be without that hop.
        prior: The share of a scene that a reader who cannot see it would expect in the set.
    """

    operation: str
    arguments: tuple[Any, ...]
    type: Type
    value: Any
    unhopped: tuple[int, ...] = ()
    prior: float = 1.0


def unfilter(term: Subprogram) -> tuple[Subprogram, tuple[Subprogram | str, ...]]:
    """What a chain of filters starts from, and all of its concepts."""
    concepts: tuple[Subprogram | str, ...] = ()
    while term.operation == "filter":
        term, concepts = term.arguments[0], term.arguments[1:] + concepts
    return term, concepts


def length(term: Subprogram) -> int:
    """The number of steps as CLEVR counts them, with one for each concept of a filter."""
    itself = len(term.arguments) - 1 if term.operation == "filter" else 1
    inputs = (
        argument
        for argument in term.arguments
        if isinstance(argument, Subprogram) and argument.type is not Type.CONCEPT
    )
    return itself + sum(map(length, inputs))


def program_text(term: Subprogram | str | int, within: int = 0) -> str:
    """The term in symvqa's language, in brackets if it binds more loosely than `within`."""
    if not isinstance(term, Subprogram):
        return str(term)
    name = term.operation
    if name in _INFIX:
        parts = [program_text(argument, _INFIX[name] + 1) for argument in term.arguments]
        text = f"not {parts[0]}" if name == "not" else f" {name} ".join(parts)
        return text if _INFIX[name] >= within else f"({text})"
    source, concepts = unfilter(term)
    parts = [program_text(argument) for argument in ((source, *concepts) if concepts else term.arguments)]
    if name in (PREDICATE, OPTION):
        return (" => " if name == PREDICATE else ": ").join(parts)
    if name == "filter" and parts[0] == "scene":
        name, parts = "select", parts[1:]
    elif name in _PIPED:
        name, parts = f"{parts[0]} | {name}", parts[1:]
    return f"{name}({', '.join(parts)})" if parts else name


def clevr_nodes(terms: Sequence[Subprogram]) -> list[dict[str, Any]] | None:
    """The release's node list that computes the terms in order, or None if CLEVR cannot say one."""
    nodes: list[dict[str, Any]] = []
    positions: dict[int, int] = {}

    def emit(term: Subprogram) -> int:
        if id(term) not in positions:
            calls = _clevr_calls(term)
            inputs = [emit(argument) for argument in term.arguments if isinstance(argument, Subprogram)]
            for function, values in calls:
                nodes.append({"function": function, "inputs": inputs, "value_inputs": values})
                inputs = [len(nodes) - 1]
            positions[id(term)] = len(nodes) - 1
        return positions[id(term)]

    try:
        for term in terms:
            emit(term)
    except _BeyondClevr:
        return None
    return nodes


class _BeyondClevr(Exception):
    pass


def _clevr_calls(term: Subprogram) -> list[tuple[str, list[str]]]:
    name, arguments = term.operation, term.arguments
    if name in ("scene", "unique", "count", "exist", "union", "intersect"):
        return [(name, [])]
    if name == "filter" and all(isinstance(argument, str) for argument in arguments[1:]):
        return [(f"filter_{ATTRIBUTE_OF[argument]}", [argument]) for argument in arguments[1:]]
    if name in ("same", "query") and arguments[0].type is Type.OBJECT:
        return [(f"{name}_{arguments[1]}", [])]
    if name == "relate" and arguments[0].type is Type.OBJECT and arguments[1] in DIRECTIONS:
        return [(name, [arguments[1]])]
    if name in _COMPARISONS and isinstance(arguments[1], Subprogram):
        if arguments[0].operation == "query":
            return [(f"equal_{arguments[0].arguments[1]}", [])]
        return [("equal_object" if arguments[0].type is Type.OBJECT else _COMPARISONS[name], [])]
    raise _BeyondClevr
