"""The reference interpreter: the language's meaning on crisp scenes, in plain Python.

It shares nothing with lowering, so that it can be the executor's oracle. Sets, Objects and
concepts evaluate to bit sets, and Values to their names.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from symvqa.language.crisp_scene import CrispScene, members
from symvqa.language.ir import CONSTANT, PREDICATE, Node, Type, scope
from symvqa.language.program import Program
from symvqa.language.reference.rules import RULES, UNAPPLIED, as_number, failing_later
from symvqa.language.reference.run import Fails, Rule, Run, Undecided


class Evaluated(NamedTuple):
    """The answers' probabilities given validity. They differ from 0 and 1 only through `pick`.

    Attributes:
        ambiguous: whether presuppositions fail mostly because several things fit.
    """

    distribution: dict[Any, float]
    validity: float
    ambiguous: bool = False

    @property
    def answer(self) -> Any:
        """The likeliest answer: a bool, a number, a name, a frozenset of indices, or None."""
        return max(self.distribution, key=self.distribution.__getitem__, default=None)


class _Plan:
    """The nodes of a scope in order, with a slot for each one's value."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        slots = {node: slot for slot, node in enumerate(nodes)}
        self.start: list[Any] = [node.detail if node.operation == CONSTANT else node for node in nodes]
        self.branches = any(node.operation == "if" for node in nodes)
        self.concepts: list[tuple[int, int, list[int]]] = []
        self.steps: list[tuple[int, Node, Rule, Rule | None, int]] = []
        for slot, node in enumerate(nodes):
            arguments = [slots.get(argument, 0) for argument in node.arguments]
            if node.operation == CONSTANT and node.type is Type.CONCEPT:
                self.start[slot] = 0
                self.concepts.append((slot, node.detail.attribute.column, node.detail.positions))
            elif node.operation not in (CONSTANT, PREDICATE):
                several = operator.itemgetter(*arguments) if len(arguments) > 1 else None
                # A crisp step applies or does not, whichever its weight makes likelier.
                off = node.type is Type.SET and node.detail is not None and node.detail <= 0.5
                rule = (UNAPPLIED if off else RULES)[node.operation]
                if node.type is Type.NUMBER and node.detail is not None:
                    rule = as_number(rule)
                if self.branches:
                    rule = failing_later(rule)
                self.steps.append((slot, node, rule, several, arguments[0] if arguments else slot))


class Reference:
    """A program, ready to run on any number of scenes."""

    def __init__(self, program: Program) -> None:
        self.program = program
        bodies = [node.arguments[1] for node in program.nodes if node.operation == PREDICATE]
        self._plans = {
            root: _Plan(scope(root) if bodies else program.nodes) for root in (program.root, *bodies)
        }

    def __call__(self, scene: CrispScene) -> Evaluated:
        """Run the program once for every way in which its picks can fall."""
        root = self.program.root
        weights, ambiguous = dict[Any, float](), 0.0
        pending: list[tuple[dict[Any, int], float]] = [({}, 1.0)]
        while pending:
            choices, weight = pending.pop()
            try:
                answer = Run(self._plans, scene, choices).evaluate(root, {})
            except Fails as failure:
                ambiguous += weight if any(failure.args) else -weight
                continue
            except Undecided as undecided:
                key, candidates = undecided.args
                pending += [
                    ({**choices, key: candidate}, weight / len(candidates)) for candidate in candidates
                ]
                continue
            if root.type is Type.SET or root.type is Type.OBJECT:
                answer = frozenset(members(answer)) if root.type is Type.SET else answer.bit_length() - 1
            if not choices:
                return Evaluated({answer: 1.0}, 1.0)
            weights[answer] = weights.get(answer, 0.0) + weight
        validity = sum(weights.values())
        return Evaluated(
            {answer: weight / validity for answer, weight in weights.items()}, validity, ambiguous > 0
        )
