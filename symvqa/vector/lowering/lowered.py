"""What lowering gives."""

from __future__ import annotations

from typing import NamedTuple

from symvqa.language.ir import Type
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
