"""Programs as rows of numbers, in which what filters and hops name is kept apart from the operations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from symvqa.language.domain import Concept, Domain, Relation
from symvqa.language.frontend.signatures import name_node
from symvqa.language.ir import CONSTANT, RUNNABLE, Node, Type, walk
from symvqa.language.operations import CORE, OPERATIONS, REGIONS
from symvqa.language.program import Program
from symvqa.vector.instructions import FIRST_CONCEPT_ROW
from symvqa.vector.lowering.pairs import attribute_at
from symvqa.vector.lowering.sets import owned_sorts, relation_slot

Row = tuple[int, int, int, int]
"""A call's head, its word, and the places of its two inputs in its program, or -1."""

FILTER, SCENE = 0, 1
UNREADABLE: Row = (-1, 0, -1, -1)
"""Stands for a call that has no row. Its program is lowered by itself."""

LONGEST = 64
"""The most calls in a program that a template stands for."""


class Head(NamedTuple):
    """An operation and its arguments: None for an input, "word" for a placeholder relation, or a constant."""

    operation: str
    arguments: tuple[Any, ...]

    @property
    def gives_a_set(self) -> bool:
        return OPERATIONS[self.operation].signatures[0].result is Type.SET


class Calls(NamedTuple):
    """Programs end to end. One that has no rows is lowered by itself."""

    lexicon: CallTable
    rows: Int[np.ndarray, "calls 4"]
    lengths: Int[np.ndarray, " programs"]


class CallTable:
    """Numbers heads and descriptions. A filter's word is a description, and a hop's a `relation_slot`.

    Attributes:
        descriptions: each is the operands of some facts, which all have to hold. Number 0 has none.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.heads: dict[Head, int] = defaultdict(count().__next__)
        self.descriptions: dict[tuple[int, ...], int] = defaultdict(count().__next__)
        assert (self.heads[Head("filter", (None,))], self.heads[Head("scene", ())]) == (FILTER, SCENE)
        self.described(())
        self._calls: dict[tuple[str, tuple[Node | None, ...]], tuple[int, int]] = {}

    def described(self, concepts: Sequence[Any]) -> int | None:
        """None unless each is one value, and of an attribute whose values are facts like any other."""
        if not all(
            isinstance(concept, Concept)
            and concept.mask.bit_count() == 1
            and concept.attribute != self.domain.sort
            for concept in concepts
        ):
            return None
        rows = (
            FIRST_CONCEPT_ROW + concept.attribute.column + concept.mask.bit_length() - 1
            for concept in concepts
        )
        return self.descriptions[tuple(row << 2 for row in rows)]

    def naming(self, description: tuple[int, ...]) -> int:
        """The head of a filter that names a description's concepts itself."""
        rows = [
            (attribute_at(operand >> 2, self.domain), (operand >> 2) - FIRST_CONCEPT_ROW)
            for operand in description
        ]
        concepts = (name_node(attribute.concept(column - attribute.column)) for attribute, column in rows)
        return self.heads[Head("filter", (None, *concepts))]

    def related(self, relation: Any) -> int | None:
        """None unless lowering treats it as it does any other."""
        plain = (
            isinstance(relation, Relation) and not relation.order and not owned_sorts(self.domain, relation)
        )
        return relation_slot(relation) if plain else None

    def call(self, operation: str, arguments: tuple[Node | None, ...]) -> tuple[int, int]:
        """The head and the word of an operation. Its inputs are None among its `arguments`."""
        if (operation, arguments) not in self._calls:
            named = [argument.detail for argument in arguments if argument]
            if operation not in CORE or any(
                part.operation in REGIONS for given in arguments if given for part in walk(given)
            ):
                found = UNREADABLE[:2]
            elif operation == "filter" and (word := self.described(named)) is not None:
                found = FILTER, word
            elif operation == "relate" and (word := self.related(named[0])) is not None:
                found = self.heads[Head(operation, (None, "word"))], word
            else:
                found = self.heads[Head(operation, arguments)], 0
            self._calls[operation, arguments] = found
        return self._calls[operation, arguments]

    def rows_of(self, program: Program) -> list[Row]:
        """None at all if it has weights, variables, or an operation with more than two inputs."""
        rows: list[Row] = []
        places: dict[Node, int] = {}

        def place(step: Node, depth: int) -> int:
            inputs, arguments = list[int](), list[Node | None]()
            if depth > LONGEST or (step.type is Type.SET and step.detail is not None):
                raise _Unreadable
            for argument in step.arguments:
                if argument.operation == CONSTANT or argument.type in (Type.CONCEPT, Type.RELATION):
                    arguments.append(argument)
                elif argument.type in RUNNABLE and len(inputs) < 2:
                    inputs.append(places[argument] if argument in places else place(argument, depth + 1))
                    arguments.append(None)
                else:
                    raise _Unreadable
            operation = step.operation
            if operation == "select" and len(self.domain.sort.values) == 1:
                operation, arguments, inputs = "filter", [None, *arguments], [len(rows)]
                rows.append((SCENE, 0, -1, -1))
            rows.append((*self.call(operation, tuple(arguments)), *inputs, -1, -1)[:4])  # type: ignore[arg-type]
            places[step] = len(rows) - 1
            return len(rows) - 1

        try:
            return rows if program.root.operation != CONSTANT and place(program.root, 0) < LONGEST else []
        except _Unreadable:
            return []


class _Unreadable(Exception):
    pass


def calls_of(programs: Sequence[Program], domain: Domain) -> Calls:
    lexicon = CallTable(domain)
    listed = [lexicon.rows_of(program) for program in programs]
    rows = np.fromiter(chain.from_iterable(chain.from_iterable(listed)), np.int32).reshape(-1, 4)
    return Calls(lexicon, rows, np.array([len(rows) for rows in listed], np.intp))
