"""The order of grounding: variables, branches, presuppositions, guesses and weights."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from symvqa.exact.booleans import Boolean, Cases, in_order
from symvqa.exact.facts import Facts
from symvqa.exact.numbers import Sum
from symvqa.exact.table import Block
from symvqa.language.domain import Concept
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, Node, Type, unconditional
from symvqa.language.operations import OPERATIONS

CLOSED = 0
"""In place of a variable's number, for the nodes that use none."""


Needs = tuple[Boolean, Boolean]
"""That something fits, and that several things do. A presupposition holds where just the first does."""


class Presupposition(NamedTuple):
    """One step's, in the worlds where those `before` it hold. `log_scale` is as in `Grounded`."""

    before: Boolean
    some: Boolean
    several: Boolean
    log_scale: float


class Evaluator:
    """Applies each node's reduction to its subclass's primitives, which set `needs` if they presuppose."""

    def __init__(
        self, facts: Facts, weights: Block | None, steps: Mapping[Node, int], guessing: bool
    ) -> None:
        self.facts, self.booleans, self.domain = facts, facts.booleans, facts.domain
        self.weights, self.steps, self.guessing = weights, steps, guessing
        self.true, self.false = facts.booleans.true, facts.booleans.false
        self.valid, self.log_scale = self.true, 0.0
        self.presuppositions: list[Presupposition] = []
        self.needs: Needs | None = None
        self.presupposed: set[Node] = set()
        self.conditional: dict[Node, set[Node]] = {}
        self.guesses: dict[Node, Cases] = {}
        self.bound: dict[int, int] = {}
        self.coins: dict[tuple[Any, ...], Boolean] = {}
        # A value lasts until the innermost variable that it uses is bound again.
        self.values: dict[int, dict[Node, tuple[Any, Needs | None]]] = {CLOSED: {}}
        self.held = {CLOSED: 0}

    def evaluate(self, nodes: Sequence[Node]) -> tuple[Any, Boolean]:
        """A scope's value and, inside a `where`, that its own presuppositions hold."""
        values, valid, conditional = dict[Node, Any](), self.true, self._only_in_branches(nodes)
        deferred: dict[Node, Needs] = {}
        for node in self.booleans.metered(nodes):
            level = min(node.free, default=CLOSED)
            if (known := self.values[level].get(node)) is None:
                known = self.values[level][node] = self._apply(node, values)
                size = _size(known[0])
                self.held[level] += size
                self.booleans.hold(size)
            values[node], needs = known
            if conditional and (node in conditional or node.operation == "if"):
                needs = self._with_inputs(node, needs, values, deferred)
                if node in conditional:
                    deferred[node], needs = needs, None
            if needs and not self.bound:
                self.presuppositions.append(Presupposition(self.valid, *needs, self.log_scale))
                self.valid &= needs[0] ^ needs[1]
                self.presupposed.add(node)
            elif needs and node not in self.presupposed:
                valid &= needs[0] ^ needs[1]
        return values[nodes[-1]], valid

    def _only_in_branches(self, nodes: Sequence[Node]) -> set[Node]:
        if (root := nodes[-1]) not in self.conditional:
            branches = any(node.operation == "if" for node in nodes)
            self.conditional[root] = set(nodes).difference(unconditional(root)) if branches else set()
        return self.conditional[root]

    def _with_inputs(
        self, node: Node, needs: Needs | None, values: Mapping[Node, Any], deferred: Mapping[Node, Needs]
    ) -> Needs:
        """What a node needs, after what those of its inputs do that only a branch uses."""
        ite, nothing = self.booleans.ite, (self.true, self.false)
        parts = [deferred.get(argument, nothing) for argument in node.arguments]
        if node.operation == "if":
            condition, (then, otherwise) = values[node.arguments[0]], parts[1:]
            parts[1:] = [(ite(condition, then[0], otherwise[0]), ite(condition, then[1], otherwise[1]))]
        some, several = needs or nothing
        for first, more in reversed(parts):
            some, several = ite(first ^ more, some, first), ite(first ^ more, several, more)
        return some, several

    def _apply(self, node: Node, values: Mapping[Node, Any]) -> tuple[Any, Needs | None]:
        if node.operation == CONSTANT:
            if isinstance(node.detail, Concept):
                return self.facts.concept(node.detail), None
            return Sum(node.detail) if node.type is Type.NUMBER else node.detail, None
        if node.operation in (PREDICATE, OPTION):
            return node if node.operation == PREDICATE else values[node.arguments[0]], None
        self.node, self.needs = node, None
        arguments = [self.guesses.get(argument, values[argument]) for argument in node.arguments]
        return OPERATIONS[node.operation].reduce(self, *arguments), self.needs

    def _guess(self, source: Node, cases: Cases) -> Cases:
        """Cases of which just one holds, as a new fact that the presuppositions require to be right.

        A diagram then reads each object knowing the referent, and need not remember what every other
        choice would have led to.
        """
        if not self.guessing or len(cases) < 2 or source not in self.presupposed:
            return cases
        guesses = dict(zip(cases, self.facts.lottery(-1, [1] * len(cases)), strict=True))
        self.valid &= self.booleans.any(self.booleans.intersection(guesses, cases))
        self.log_scale += math.log(len(cases))
        return guesses

    def _anchor(self, referent: Cases) -> Cases:
        """The Object that the current operation measures from, which is its last one."""
        source = [argument for argument in self.node.arguments if argument.type is Type.OBJECT][-1]
        if source not in self.guesses and (guessed := self._guess(source, referent)) is not referent:
            self.guesses[source] = guessed
        return self.guesses.get(source, referent)

    def _coin(self, key: tuple[Any, ...], make: Any, *arguments: Any) -> Boolean:
        if key not in self.coins:
            self.coins[key] = make(*arguments)
        return self.coins[key]

    def _weighted(self, applied: Cases, otherwise: Cases) -> Cases:
        """For each object, one Set where the current step applies to it and another where it does not."""
        assert self.weights
        found, place = {}, self.steps[self.node]
        for index in self.booleans.metered(sorted(applied.keys() | otherwise.keys())):
            applies = self._coin((self.node, index), self.facts.flag, index, self.weights, place)
            member = self.booleans.ite(
                applies, applied.get(index, self.false), otherwise.get(index, self.false)
            )
            if member != self.false:
                found[index] = member
        return found

    def _hop(self, reached: Cases) -> Cases:
        weighted = self.weights and OPERATIONS[self.node.operation].weighted
        return self._weighted(reached, self.facts.of_sorts(1)) if weighted else in_order(reached)


def _size(value: Any) -> int:
    """How many Booleans it holds."""
    if type(value) is Sum:
        return sum(term.size for term in value.terms)
    return len(value) if type(value) is dict else 1
