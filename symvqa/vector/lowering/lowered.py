"""What lowering gives."""

from __future__ import annotations

from typing import Any, NamedTuple

from symvqa.language.domain import Attribute
from symvqa.language.ir import Node, Type, constant
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.vector.instructions import Unit


class Lowered(NamedTuple):
    """A program's code, and how to read its result.

    Attributes:
        first: the number or the scene column that the first outcome stands for, or -1 for labels.
        subtracted: for a Number, how many times the number of object slots to take off.
        labels: a Value's outcomes, if they are not an attribute's.
        named: the attributes and stored relations that it reads, and whether it reads positions.
        weights: for each of the program's steps, as set by hand. It is empty if the code reads none.
        exact_only: whether the code only holds the place of a program that the exact engine runs.
    """

    unit: Unit
    type: Type
    first: int
    subtracted: int
    labels: tuple[str, ...]
    named: frozenset[int]
    weights: tuple[float, ...]
    exact_only: bool = False


def lowered(scope: Any, root: Node, weights: tuple[float, ...]) -> Lowered:
    """A program, through a new `Scope` or `LogitScope`."""
    result = scope.lower(root)
    reading: tuple[int, int, tuple[str, ...]] = (
        (result.constant, result.subtracted, ()) if root.type is Type.NUMBER else _reading(root)
    )
    return Lowered(scope.circuit.unit, root.type, *reading, frozenset(scope.named), weights)


def placeholder(scope: Any, program: Program, weights: tuple[float, ...]) -> Lowered:
    """Code that does nothing, with all else that is packed of a program."""
    scope.lower(constant(0, Type.NUMBER))
    unit, root = scope.circuit.unit, program.root
    unit.values = len(root.outcomes) if root.type is Type.VALUE else unit.values
    return Lowered(unit, root.type, *_reading(root), named_slots(program), weights, exact_only=True)


def _reading(root: Node) -> tuple[int, int, tuple[str, ...]]:
    if root.type is not Type.VALUE:
        return 0, 0, ()
    return (root.detail.column, 0, ()) if isinstance(root.detail, Attribute) else (-1, 0, root.detail)
