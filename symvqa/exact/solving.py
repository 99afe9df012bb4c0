"""The true answers to programs on one scene, with no JAX: exact within a budget, and sampled past it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symvqa.exact import numbers, questions
from symvqa.exact.booleans import OverBudget, deadline_in
from symvqa.exact.circuits import Evaluation
from symvqa.exact.diagrams import Diagrams, with_diagrams
from symvqa.exact.facts import Facts, partitions_of
from symvqa.exact.grounding import Grounded, Reading, ground
from symvqa.exact.questions import EXACTLY, VALID, Evidence, Roots
from symvqa.exact.table import Block, FactTable, Key
from symvqa.exact.worlds import MEMORY, Worlds, bytes_of
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.numbers import IMPOSSIBLE, are_certain
from symvqa.scenes.scenes import Scenes

T = TypeVar("T")

_DIAGRAM_SECONDS, _SAMPLING_SECONDS = 4, 9

_SLOW_DIAGRAM = 2**20
"""One of more nodes takes seconds to fill, so a scene is first tried without its negligible outcomes."""

_NEGLIGIBLE, _TOLERANCE = 2e-7, 1e-6
"""The probability that is pruned from each block of facts, and the most that this may change any result."""

_PILOT, _ROUND, _LARGEST_ROUND = 2**10, 2**14, 2**17
"""Worlds in the first round of a large problem, in that of a small one, and in any round."""

_SMALL_PROBLEM = 2**15
"""Booleans, as `_is_small` bounds them."""

_WORLDS_IN_AN_OPERATION = 2**12
"""An operation on so many worlds takes twice as long as one on a single world."""


class Budget(NamedTuple):
    """For one question.

    Attributes:
        nodes: the sizes of diagram to try.
        accepted: sampling stops once the presuppositions have held in so many worlds.
        worlds: or once it has tried so many.
        work: or before it passes so many operations.
        edges: on a scene with more uncertain relations than this, no diagram is tried.
    """

    nodes: tuple[int, ...]
    accepted: int
    worlds: int
    work: int
    edges: float = math.inf

    @staticmethod
    def among(questions: int) -> Budget:
        """A question of a large batch gets less, so that the few hard ones do not set the batch's pace."""
        if questions <= 4:
            return Budget((2**14, 2**18, 2**22), 2**17, 2**22, 2**24)
        if questions <= 256:
            return Budget((2**14, 2**18), 2**16, 2**20, 2**21, math.inf if questions <= 32 else 256)
        return Budget((2**14,), 2**13, 2**18, 2**18, 256)


class Solution(NamedTuple):
    """Attributes:
    chances: given the presuppositions, by `Targets.code` or number. For a Set, each object's membership.
    probability: of the likeliest answer. For a Set, of exactly the members above one half.
    ambiguous: below the least validity, whether the step that is likeliest to fail finds several things.
    error: the largest standard error of any of these, or 0 if they are exact.
    """

    chances: dict[Any, float]
    probability: float
    log_validity: float
    ambiguous: bool
    error: float


class Solver:
    """Solves programs on a batch of one scene. Those that are sampled share their first worlds."""

    def __init__(self, scene: Scenes, budget: Budget, seed: Sequence[int]) -> None:
        self._table, self._budget, self._seed = FactTable(scene), budget, seed
        self._shared: Facts | None = None
        if np.count_nonzero(~are_certain(scene.relations, scene.logits)) > budget.edges:
            self._budget = budget._replace(nodes=())

    def solve(
        self,
        program: Program,
        weights: np.ndarray | None,
        min_validity: float,
        members: Collection[int] | None,
    ) -> Solution:
        """Raises `OverBudget` if even one round of sampling is too much.

        Args:
            members: a Set whose probability is wanted in place of the likeliest one's.
        """
        conclude = partial(_solution, program, min_validity, members)
        solution, rounds = self._concluded(
            program, weights, conclude, validity=lambda found: math.exp(found.log_validity)
        )
        if not rounds:
            return solution
        tried = sum(grounded.booleans.true.bit_count() for grounded in rounds)
        accepted = sum(grounded.valid.bit_count() for grounded in rounds)
        shares = [
            (chance, accepted) for chance in (solution.probability, *solution.chances.values()) if accepted
        ]
        return solution._replace(
            error=max(_standard_error(*share) for share in [*shares, (accepted / tried, tried)])
        )

    def condition(
        self, program: Program, weights: np.ndarray | None, answer: Evidence
    ) -> tuple[float, dict[Key, np.ndarray], float]:
        """The log-probability of some `evidence`, how much likelier it makes each outcome, and the error."""
        ask = partial(questions.evidence, answer=answer)

        def conclude(rounds: Sequence[Grounded]) -> tuple[float, np.ndarray, float]:
            roots = [(grounded.booleans, ask(grounded)[EXACTLY][0]) for grounded in rounds]
            masses = np.concatenate([booleans.log_masses([root]) for booleans, root in roots])
            shares, table = np.exp(masses - np.logaddexp.reduce(masses)), self._table.logs()
            shifts = sum(
                share * booleans.shifts(root, table)
                for share, (booleans, root) in zip(shares, roots, strict=True)
            )
            return _log_probabilities(rounds, ask)[EXACTLY], np.asarray(shifts), float(np.exp(masses).sum())

        (log_probability, shifts, worlds), sampled = self._concluded(
            program, weights, conclude, questions.reading_for(answer)
        )
        return (
            log_probability,
            self._table.in_blocks(shifts),
            _standard_error(0.5, worlds) if sampled else 0.0,
        )

    def ruled_out(
        self, program: Program, weights: np.ndarray | None, answer: Evidence
    ) -> dict[Key, np.ndarray] | None:
        """Outcomes without which each fact's likeliest one makes the likeliest world that can give an answer.

        It is None if no world can. Sampling cannot stand in here, so past the diagrams' budget it raises.
        """
        table, block = self._table, None if weights is None else self._table.weights(weights)

        def search(diagrams: Diagrams) -> dict[Key, np.ndarray] | None:
            facts = Facts(table, diagrams, partitions_of(program))
            grounded = ground(program, facts, block, guessing=True, read=questions.reading_for(answer))
            if (root := questions.evidence(grounded, answer)[EXACTLY][0]) == diagrams.false:
                return None
            circuit, logs = diagrams.circuit([root]), table.logs().copy()
            if block:
                # Whether a step applies is no fact of the scene, so either way will do.
                logs[block.offset : block.offset + block.logs.size][block.possible.ravel()] = 0
            return table.in_blocks(Evaluation(circuit, logs, np.maximum).ruled_out(int(circuit.roots[0])))

        return with_diagrams(
            search, table, self._budget.nodes, deadline_in(_DIAGRAM_SECONDS + _SAMPLING_SECONDS)
        )

    def _concluded(
        self,
        program: Program,
        weights: np.ndarray | None,
        conclude: Callable[[Sequence[Grounded]], T],
        read: Reading = numbers.outcomes,
        validity: Callable[[T], float] | None = None,
    ) -> tuple[T, list[Grounded]]:
        """A conclusion from a diagram, or else from rounds of sampled worlds, which it then gives too.

        Args:
            validity: the probability of what a conclusion is conditioned on. Pruning changes the conclusion
                by at most the pruned probability over this. Without it nothing is pruned.
        """
        deadline, sizes = deadline_in(_DIAGRAM_SECONDS, 1 / 3), self._budget.nodes
        quick = [nodes for nodes in sizes if nodes <= _SLOW_DIAGRAM]
        slow = sizes[len(quick) :]

        def weights_in(table: FactTable) -> Block | None:
            return None if weights is None else table.weights(weights)

        def exactly(table: FactTable, budgets: Sequence[int]) -> T:
            def work(diagrams: Diagrams) -> T:
                facts = Facts(table, diagrams, partitions_of(program))
                return conclude([ground(program, facts, weights_in(table), guessing=True, read=read)])

            return with_diagrams(work, table, budgets, deadline)

        with contextlib.suppress(OverBudget):
            return exactly(self._table, quick), []
        if slow and validity:
            with contextlib.suppress(OverBudget):
                table = FactTable(self._table.scenes, negligible=_NEGLIGIBLE)
                found = exactly(table, quick)
                if table.pruned <= _TOLERANCE * validity(found):
                    return found, []
        with contextlib.suppress(OverBudget):
            return exactly(self._table, slow), []
        rounds = self._sampled(program, weights_in(self._table), read)
        return conclude(rounds), rounds

    def _sampled(self, program: Program, weights: Block | None, read: Reading) -> list[Grounded]:
        budget, deadline = self._budget, deadline_in(_SAMPLING_SECONDS)
        rounds: list[Grounded] = []
        tried = accepted = spent = 0
        count = _ROUND if (small := self._is_small(program)) else _PILOT
        while count >= _PILOT:
            if rounds or not small or not self._shared or self._shared.booleans.held > _SMALL_PROBLEM:
                facts = Facts(self._table, Worlds(count, [*self._seed, len(rounds)], deadline), {})
                self._shared = facts if small and not rounds else self._shared
            else:
                facts = self._shared
            worlds = facts.booleans
            worlds.work, worlds.deadline = 0, deadline
            try:
                rounds.append(ground(program, facts, weights, guessing=False, read=read))
            except OverBudget:
                self._shared = None
                if not rounds:
                    raise
                break
            tried, accepted = tried + count, accepted + rounds[-1].valid.bit_count()
            spent += worlds.work * (1 + count // _WORLDS_IN_AN_OPERATION)
            count = min(
                _LARGEST_ROUND,
                budget.worlds - tried,
                max(_ROUND, (budget.accepted - accepted) * tried // max(1, accepted))
                * (accepted < budget.accepted),
                ((budget.work - spent) // worlds.work - 1) * _WORLDS_IN_AN_OPERATION,
                count * MEMORY // (4 * worlds.most_ever_held * bytes_of(count)),
            )
        for grounded in rounds:
            grounded.booleans.deadline = math.inf
        return rounds

    def _is_small(self, program: Program) -> bool:
        objects = self._table.scenes.objects
        return objects * (len(program.steps) + objects) <= _SMALL_PROBLEM // 8 and program.root.height <= 1


def _solution(
    program: Program, min_validity: float, members: Collection[int] | None, rounds: Sequence[Grounded]
) -> Solution:
    logs = _log_probabilities(rounds, questions.answers)
    log_validity = min(0.0, logs.pop(VALID))
    ambiguous = False
    if log_validity < IMPOSSIBLE / 2 or math.exp(log_validity) < min_validity * (1 + 1e-5):
        failing = _log_probabilities(rounds, questions.failures)
        worst = max(
            (place for place, _ in failing),
            key=lambda at: np.logaddexp(failing[at, False], failing[at, True]),
            default=None,
        )
        ambiguous = worst is not None and failing[worst, True] > failing[worst, False]
    if log_validity < IMPOSSIBLE / 2:
        return Solution({}, 0.0, IMPOSSIBLE, ambiguous, 0.0)
    chances = {code: min(1.0, math.exp(log - log_validity)) for code, log in logs.items()}
    probability = max(chances.values(), default=1.0)
    if program.type is Type.SET:
        if members is None:
            members = [index for index, chance in chances.items() if np.float32(chance) > 0.5]
        logs = _log_probabilities(rounds, partial(questions.evidence, answer=members))
        probability = min(1.0, math.exp(logs[EXACTLY] - log_validity))
    return Solution(chances, probability, log_validity, ambiguous, 0.0)


def _log_probabilities(rounds: Sequence[Grounded], ask: Callable[[Grounded], Roots]) -> dict[Any, float]:
    log_total = math.log(sum(math.exp(grounded.booleans.log_total) for grounded in rounds))
    found: dict[Any, float] = {}
    for grounded in rounds:
        roots = ask(grounded)
        masses = grounded.booleans.log_masses([root for root, _ in roots.values()]).tolist()
        for (name, (_, log_scale)), mass in zip(roots.items(), masses, strict=True):
            log = mass + log_scale - log_total
            found[name] = float(np.logaddexp(found[name], log)) if name in found else log
    return found


def _standard_error(share: float, trials: float) -> float:
    """With one success and one failure added, so that worlds which all agree do not claim to be exact."""
    smoothed = (share * trials + 1) / (trials + 2)
    return math.sqrt(smoothed * (1 - smoothed) / trials)
