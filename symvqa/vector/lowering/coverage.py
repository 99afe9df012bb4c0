"""What the vector machine has no instructions for.

A new operation is refused by name until it has an instruction and a kernel, and is let through here.
"""

from __future__ import annotations

from collections.abc import Iterable

from symvqa.language import limits
from symvqa.language.ir import CONSTANT, Node, Type
from symvqa.language.operations import CORE, OPERATIONS
from symvqa.language.text import number_text


def first_uncovered(nodes: Iterable[Node]) -> tuple[Node, str] | None:
    """The first that only the exact engine can run, and what to call it."""
    for node in nodes:
        operation = node.operation
        if operation == CONSTANT:
            if node.type is Type.NUMBER and (node.detail.denominator > 1 or abs(node.detail) > limits.NUMBER):
                return node, f"the number {number_text(node.detail)}"
        elif operation == "*":
            if all(factor.operation != CONSTANT for factor in node.arguments):
                return node, "`*`, unless one side is a number that the program spells"
        elif operation not in CORE and operation in OPERATIONS:
            return node, f"`{operation}`"
        elif node.type is Type.NUMBER and node.detail is not None:
            return node, f"`{operation}` where it gives a Number"
    return None
