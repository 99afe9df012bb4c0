"""True results for scenes whose numbers are at hand, one question at a time and with no compilation."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from symvqa.exact.booleans import OverBudget
from symvqa.exact.numerals import Numbering, numbering
from symvqa.exact.solving import Budget, Solution, Solver
from symvqa.inference.result import Method, Result, Status, status_of
from symvqa.inference.semantics import MIN_VALIDITY, PROBABILISTIC, has_evidence
from symvqa.language.domain import Attribute
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.operations import named_slots, names_a_region
from symvqa.language.program import Program
from symvqa.scenes.batch import text_rows
from symvqa.scenes.numbers import IMPOSSIBLE, are_placed, are_usable
from symvqa.scenes.scenes import Scenes
from symvqa.vector.lowering.coverage import first_uncovered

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
    least, seed = np.broadcast_to(min_validity, count), seed_of(key)
    least = np.where((least == MIN_VALIDITY) & list(map(has_evidence, programs)), 0, least)
    usable, informed = (index >= 0) & (index < len(scenes)), np.zeros(count, bool)
    budget, solutions = budget or Budget.among(int(usable.sum())), [_UNSOLVED] * count
    refusal = None if scenes.refusal is None else scenes.refusal.take(index, mode="clip") * usable
    lanes = np.flatnonzero(usable)[np.argsort(index[usable], kind="stable")].tolist()
    for place, group in groupby(lanes, index.tolist().__getitem__):
        scene = scenes.map(lambda array, place=place: array[place : place + 1])  # type: ignore[misc]
        fine, known = bool(are_usable(scene)[0]), set(np.flatnonzero(scene.known[0]).tolist())
        solver, placed = Solver(scene, budget, seed), bool(are_placed(scene)[0])
        for lane in group:
            program = programs[lane]
            applying = applying_weights(program, None if weights is None else weights[lane])
            usable[lane] = fine and (applying is None or ((applying >= 0) & (applying <= 1)).all())
            informed[lane] = named_slots(program) <= known and (refusal is None or not refusal[lane])
            informed[lane] &= placed or not names_a_region(program)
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
    first, labels, distribution = _distributions(programs, solutions, scenes.objects)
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
    uncovered = program and first_uncovered(program.nodes)
    way_out = (
        f"cannot run {uncovered[1]}, so ask about fewer uncertain facts" if uncovered else "approximates them"
    )
    return TooHard(
        f"the true probabilities of {named} over {objects:,} objects would take too long to find {how}\n"
        f"help: the semantics `meanfield` {way_out}"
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


def check_key(key: Any) -> None:
    if key is not None and not (hasattr(key, "dtype") and str(key.dtype).startswith(("key<", "uint32"))):
        raise InputError(f"`key` is a random key, such as `jax.random.key(0)`, not a {type(key).__name__}")


def seed_of(key: Any) -> list[int]:
    check_key(key)
    if key is None:
        return [0]
    import jax

    return np.asarray(jax.random.key_data(key)).ravel().tolist()


def _distributions(
    programs: Sequence[Program], solutions: Sequence[Solution], objects: int
) -> tuple[np.ndarray, list[bytes], np.ndarray]:
    """`Result.first`, `Result.labels` and `Result.distribution`."""
    firsts, labels, lanes, places, chances = [], [], [], [], list[float]()
    width = max(2, objects)
    for lane, (program, solution) in enumerate(zip(programs, solutions, strict=True)):
        root, found = program.root, Numbering(list(solution.chances), 0, b"")
        if root.type is Type.NUMBER:
            found = numbering(solution.chances)
        elif root.type is Type.VALUE:
            named = isinstance(root.detail, Attribute)
            found = found._replace(
                first=root.detail.column if named else -1,
                labels=b"" if named else '"'.join(root.outcomes).encode(),
            )
            width = max(width, len(root.outcomes))
        firsts.append(found.first)
        labels.append(found.labels)
        lanes += [lane] * len(found.places)
        places += found.places
        chances += solution.chances.values()
    distribution = np.zeros((len(programs), max(width, max(places, default=0) + 1)), np.float32)
    distribution[lanes, places] = chances
    return np.array(firsts, np.int32), labels, distribution
