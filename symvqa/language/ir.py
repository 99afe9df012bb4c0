"""The typed IR: a graph of source operations in which equal subexpressions are one node."""

from __future__ import annotations

import enum
import itertools
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from symvqa.language import limits
from symvqa.language.domain import Attribute
from symvqa.language.errors import ProgramError


class Type(enum.Enum):
    """What an expression stands for. A program has one of the first five types."""

    SET = "Set"
    OBJECT = "Object"
    NUMBER = "Number"
    BOOL = "Bool"
    VALUE = "Value"
    CONCEPT = "Concept"
    RELATION = "Relation"
    ATTRIBUTE = "Attribute"
    LABEL = "Label"
    PREDICATE = "Predicate"
    OPTION = "Option"

    # Every node is interned by its type, and `Enum` hashes in Python.
    __hash__ = object.__hash__


RUNNABLE = (Type.SET, Type.OBJECT, Type.NUMBER, Type.BOOL, Type.VALUE)

# The operations that no table row describes, because they are spelt by syntax.
CONSTANT = "constant"  # detail: a Rational, a Concept, a Relation, an Attribute or a label
VARIABLE = "variable"  # detail: the height of the predicate that binds it
PREDICATE = "=>"  # arguments: the variable and the body
OPTION = ":"  # argument: a Bool; detail: its label


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Node:
    """One operation. Nodes come from `node`, which interns them, so equal nodes are the same object.

    Attributes:
        detail: a constant's value; for a Value, its Attribute or its tuple of labels; for a Set, any
            weight that was set by hand; for a Number that is one of an attribute's values, that Attribute.
        free: the variables that it uses and does not bind.
        height: how many predicates nest inside it.
        open_size: the operations that depend on free variables, counted as a tree. They cannot
            be given a `let`, so this is what printing them costs.
    """

    operation: str
    arguments: tuple[Node, ...] = field(repr=False)
    type: Type
    detail: Any
    free: frozenset[int] = field(repr=False)
    height: int = field(repr=False)
    open_size: int = field(repr=False)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The answers that a Value can have."""
        return self.detail.outcomes if isinstance(self.detail, Attribute) else self.detail


_interned: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()
_interning = threading.Lock()
_unused_variables = itertools.count(-1, -1)


def node(operation: str, arguments: tuple[Node, ...], type: Type, detail: Any = None) -> Node:
    """The one node with these parts. It checks no types: `signatures.apply` does."""
    key = (operation, arguments, type, detail)
    with _interning:
        if found := _interned.get(key):
            return found
        free = frozenset([detail] if operation == VARIABLE else ())
        height = open_size = 0
        for argument in arguments:
            free |= argument.free
            height = max(height, argument.height)
            open_size += argument.open_size
        if operation == PREDICATE:
            free -= arguments[0].free
            height += 1
        if open_size > limits.OPERATIONS:
            raise too_long()
        open_size = open_size + 1 if free else 0
        made = _interned[key] = Node(operation, arguments, type, detail, free, height, open_size)
        return made


def constant(value: Any, type: Type) -> Node:
    return node(CONSTANT, (), type, value)


def variable(number: int) -> Node:
    return node(VARIABLE, (), Type.OBJECT, number)


def predicate(body_of: Callable[[Node], Node]) -> Node:
    """`x => body_of(x)`, with the variable numbered by height so that its spelling does not matter."""
    bound = variable(next(_unused_variables))
    body = body_of(bound)
    if body.height >= limits.WHERE_NESTING:
        raise ProgramError(f"more than {limits.WHERE_NESTING} uses of `where` are built on one another")
    renamed = {bound: variable(body.height + 1)}
    for step in walk(body, lambda step: bound.detail in step.free):
        if step.arguments and bound.detail in step.free:
            arguments = tuple(renamed.get(argument, argument) for argument in step.arguments)
            renamed[step] = node(step.operation, arguments, step.type, step.detail)
    return node(PREDICATE, (renamed[bound], renamed.get(body, body)), Type.PREDICATE)


def walk(root: Node, enter: Callable[[Node], bool] | None = None) -> list[Node]:
    """Each node once, arguments first, going below only the nodes that `enter` accepts."""
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False)]
    while pending:
        node, finished = pending.pop()
        if finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            if node.arguments and (enter is None or enter(node)):
                pending += [(argument, False) for argument in reversed(node.arguments)]
    return order


def scope(root: Node) -> list[Node]:
    """The nodes that `root` evaluates itself, leaving out the bodies of its predicates."""
    return walk(root, lambda node: node.operation != PREDICATE)


def unconditional(root: Node) -> list[Node]:
    """The part of `scope` that is needed whichever way each `if` goes."""
    nodes, needed = scope(root), {root}
    for node in reversed(nodes):
        if node in needed and node.operation != PREDICATE:
            needed.update(node.arguments[:1] if node.operation == "if" else node.arguments)
    return [node for node in nodes if node in needed]


def is_step(node: Node) -> bool:
    """Whether a node computes something from the scene, unlike a constant or a concept formula."""
    return node.type in RUNNABLE and node.operation not in (CONSTANT, VARIABLE)


def too_long() -> ProgramError:
    return ProgramError(
        f"the program has more than {limits.OPERATIONS:,} operations once `def`s are expanded"
    )
