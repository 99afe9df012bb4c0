"""True results for scenes whose numbers are at hand, one question at a time and with no compilation."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from symvqa.exact.booleans import OverBudget
from symvqa.exact.solving import Budget, Solution, Solver
from symvqa.inference.result import Method, Result, Status, status_of
from symvqa.inference.semantics import PROBABILISTIC
from symvqa.language.domain import Attribute
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.scenes.batch import text_rows
from symvqa.scenes.numbers import IMPOSSIBLE, are_usable
from symvqa.scenes.scenes import Scenes

_UNSOLVED = Solution({}, 0.0, IMPOSSIBLE, False, 0.0)


def exact_results(
    programs: Sequence[Program],
    scenes: Scenes,
    index: np.ndarray,
    weights: Sequence[Any] | np.ndarray | None,
    min_validity: Any,
    key: Any,
    budget: Budget | None = None,
    members: Sequence[Collection[int]] | None = None,
) -> Result:
    """A flat batch of NumPy arrays, with a lane for each program.

    Args:
        index: each program's place in the flattened scenes.
        weights: for each program, those of its first steps.
        budget: by default, one that suits the number of programs.
        members: for each program, the Set whose probability is wanted in place of the likeliest one's.
    """
    scenes, count = scenes.anonymous().map(np.asarray).flat().with_a_slot(), len(programs)
    least, seed = np.broadcast_to(min_validity, count), _seed(key)
    usable, informed = (index >= 0) & (index < len(scenes)), np.zeros(count, bool)
    budget, solutions = budget or Budget.among(int(usable.sum())), [_UNSOLVED] * count
    refusal = None if scenes.refusal is None else scenes.refusal.take(index, mode="clip") * usable
    lanes = np.flatnonzero(usable)[np.argsort(index[usable], kind="stable")].tolist()
    for place, group in groupby(lanes, index.tolist().__getitem__):
        scene = scenes.map(lambda array, place=place: array[place : place + 1])  # type: ignore[misc]
        fine, known = bool(are_usable(scene)[0]), set(np.flatnonzero(scene.known[0]).tolist())
        solver = Solver(scene, budget, seed)
        for lane in group:
            program = programs[lane]
            applying = applying_weights(program, None if weights is None else weights[lane])
            usable[lane] = fine and (applying is None or ((applying >= 0) & (applying <= 1)).all())
            informed[lane] = named_slots(program) <= known and (refusal is None or not refusal[lane])
            if usable[lane] and informed[lane]:
                try:
                    solutions[lane] = solver.solve(
                        program, applying, least[lane], members[lane] if members else None
                    )
                except OverBudget:
                    raise too_hard(program, int(scene.mask.sum()), "even by sampling") from None

    probability, log_validity, ambiguous, error = map(np.array, list(zip(*solutions, strict=True))[1:])
    method = np.where(error > 0, Method.SAMPLED, Method.EXACT).astype(np.int32)
    checks: dict[str, Any] = {
        "min_validity": least,
        "informed": informed,
        "usable": usable,
        "refusal": refusal,
    }
    status = status_of(log_validity, ambiguous, method, **checks)
    first, distribution = _distributions(programs, solutions, scenes.objects)
    labels = [_labels(program) for program in programs]
    arrays: dict[str, Any] = {
        "distribution": distribution,
        "log_validity": log_validity.astype(np.float32),
        "status": status,
        "outcome": np.where(status == Status.OK, distribution.argmax(1), -1).astype(np.int32),
        "probability": np.where(status == Status.OK, probability, 0).astype(np.float32),
        "method": method,
        "error": error.astype(np.float32),
        "type": np.array([RUNNABLE.index(program.type) for program in programs], np.int32),
        "first": first,
        "scene": index.astype(np.int32),
        "labels": text_rows(labels, max(1, *map(len, labels))),
    }
    return Result(**arrays, domain=programs[0].domain)


class TooHard(InputError):
    """The true probabilities are past the budget."""


def too_hard(program: Program | None, objects: int, how: str) -> TooHard:
    named = (
        "these programs"
        if program is None
        else f"`{textwrap.shorten(str(program), 160, placeholder=' ...')}`"
    )
    return TooHard(
        f"the true probabilities of {named} over {objects:,} objects would take too long to find {how}\n"
        "help: the semantics `meanfield` approximates them"
    )


def applying_weights(program: Program, given: Any) -> np.ndarray | None:
    """Those that were set by hand, times those that are given. Steps that take none ignore theirs."""
    by_hand = PROBABILISTIC.weights_of(program)
    if given is None:
        return np.array(by_hand, np.float32) if by_hand else None
    weights = np.ones(max(len(program.steps), len(given), 1), np.float32)
    weights[: len(by_hand)] = by_hand
    weights[: len(given)] *= np.asarray(given, np.float32)
    return weights


def _seed(key: Any) -> list[int]:
    if key is None:
        return [0]
    import jax

    return np.asarray(jax.random.key_data(key)).ravel().tolist()


def _labels(program: Program) -> bytes:
    labelled = program.type is Type.VALUE and not isinstance(program.root.detail, Attribute)
    return '"'.join(program.root.outcomes).encode() if labelled else b""


def _distributions(
    programs: Sequence[Program], solutions: Sequence[Solution], objects: int
) -> tuple[np.ndarray, np.ndarray]:
    """`Result.first` and `Result.distribution`."""
    firsts, lanes, places, chances = [], [], [], list[float]()
    width = max(2, objects)
    for lane, (program, solution) in enumerate(zip(programs, solutions, strict=True)):
        first = offset = min(solution.chances, default=0) if program.type is Type.NUMBER else 0
        if program.type is Type.VALUE:
            first = program.root.detail.column if isinstance(program.root.detail, Attribute) else -1
            width = max(width, len(program.root.outcomes))
        firsts.append(first)
        lanes += [lane] * len(solution.chances)
        places += [code - offset for code in solution.chances]
        chances += solution.chances.values()
    distribution = np.zeros((len(programs), max(width, max(places, default=0) + 1)), np.float32)
    distribution[lanes, places] = chances
    return np.array(firsts, np.int32), distribution
