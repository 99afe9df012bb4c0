"""What lowering gives."""

from __future__ import annotations

from typing import Any, NamedTuple

from symvqa.language.domain import Attribute
from symvqa.language.ir import Node, Type
from symvqa.vector.instructions import Unit


class Lowered(NamedTuple):
    """A program's code, and how to read its result.

    Attributes:
        first: the number or the scene column that the first outcome stands for, or -1 for labels.
        subtracted: for a Number, how many times the number of object slots to take off.
        labels: a Value's outcomes, if they are not an attribute's.
        named: the attributes and stored relations that it reads, and whether it reads positions.
        weights: for each of the program's steps, as set by hand. It is empty if the code reads none.
    """

    unit: Unit
    type: Type
    first: int
    subtracted: int
    labels: tuple[str, ...]
    named: frozenset[int]
    weights: tuple[float, ...]


def lowered(scope: Any, root: Node, weights: tuple[float, ...]) -> Lowered:
    """A program, through a new `Scope` or `LogitScope`."""
    result = scope.lower(root)
    first, subtracted, labels = 0, 0, ()
    if root.type is Type.NUMBER:
        first, subtracted = result.constant, result.subtracted
    elif root.type is Type.VALUE and isinstance(root.detail, Attribute):
        first = root.detail.column
    elif root.type is Type.VALUE:
        first, labels = -1, root.detail
    return Lowered(scope.circuit.unit, root.type, first, subtracted, labels, frozenset(scope.named), weights)
