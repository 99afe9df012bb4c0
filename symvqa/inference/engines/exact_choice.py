"""The default semantics for packed programs: the quickest engine that gives the true probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from symvqa.exact.booleans import OverBudget
from symvqa.inference.engines.exact_arrays import execute_circuits, score_circuits
from symvqa.inference.engines.exact_host import exact_results, too_hard
from symvqa.inference.engines.exact_plans import CIRCUITS, distinct_programs
from symvqa.inference.engines.exactness import MANY_OBJECTS, first_approximation
from symvqa.inference.engines.vector_loss import score_packed
from symvqa.inference.engines.vector_results import execute_packed
from symvqa.inference.result import Method, Result, Status, widened
from symvqa.inference.targets import Targets
from symvqa.language import limits
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.program import Program
from symvqa.scenes.indexing import is_traced
from symvqa.scenes.lanes import Lanes, lanes_of, weights_by_lane
from symvqa.scenes.numbers import IMPOSSIBLE, are_crisp
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.vocabularies import scenes_over
from symvqa.vector.instructions import Kind
from symvqa.vector.programs import Programs

T = TypeVar("T")

_MANY_LANES = 256
"""From so many on, compiling pays."""


def execute_exactly(
    programs: Programs, scenes: Scenes, index: Any, weights: Any, min_validity: Any, key: Any
) -> Result:
    def on_the_machine() -> Result:
        packed = programs.for_the_machine()
        result = execute_packed(packed.semantics, packed, scenes, index, weights, min_validity, None)
        zeros: Any = np.zeros(result.shape, np.float32)
        return replace(result, method=(zeros + Method.EXACT).astype(np.int32), error=zeros)

    def by_circuits() -> Result:
        return execute_circuits(programs, scenes, index, weights, min_validity)

    _check_sources(programs)
    if is_traced((programs, scenes, index, weights, min_validity)):
        return _traced(programs, scenes, by_circuits, on_the_machine)
    lanes = lanes_of(programs.shape, scenes.shape, None if index is None else np.asarray(index))
    real = (lanes.scene >= 0) & (lanes.scene < math.prod(scenes.shape))
    if real.sum() >= _MANY_LANES:
        crisp = are_crisp(scenes.map(np.asarray).flat()).take(lanes.scene, mode="clip")
        if programs.exact_only is not None:
            crisp &= ~np.asarray(programs.exact_only).ravel()[lanes.program]
        if crisp.mean() > 0.5 and scenes.objects**programs.layout.loops <= limits.PASSES:
            result = on_the_machine()
            return _redone(
                result,
                real & ~_settled(programs, lanes, result, crisp, weights),
                programs,
                scenes,
                lanes,
                weights,
                min_validity,
                key,
            )
        if len(np.unique(np.asarray(programs.source))) * _MANY_LANES <= real.sum():
            try:
                return by_circuits()
            except OverBudget:
                pass
    if scenes.objects > MANY_OBJECTS and _suit_the_machine(programs):
        return on_the_machine().on_device()
    return _redone(None, real, programs, scenes, lanes, weights, min_validity, key)


def score_exactly(programs: Programs, scenes: Scenes, answers: Targets, index: Any, weights: Any) -> Any:
    """Each question's log-likelihood."""
    _check_sources(programs)
    return _traced(
        programs,
        scenes,
        lambda: score_circuits(programs, scenes, answers, index, weights),
        lambda: score_packed(
            False, programs.for_the_machine(), scenes.for_the_machine(), answers, index, weights
        ),
    )


def _check_sources(programs: Programs) -> None:
    if programs.sources is None:
        raise InputError(
            f"these programs were packed for the `{programs.semantics.name}` semantics; "
            'pack them with semantics="probabilistic"'
        )


def _traced(
    programs: Programs, scenes: Scenes, by_circuits: Callable[[], T], on_the_machine: Callable[[], T]
) -> T:
    if scenes.objects > MANY_OBJECTS and _suit_the_machine(programs):
        return on_the_machine()
    try:
        distinct = distinct_programs(programs)[0]
    except OverBudget:
        raise InputError(
            f"the true probabilities of more than {CIRCUITS:,} programs cannot be compiled together\n"
            'help: to train on a data set, pack it with semantics="meanfield"'
        ) from None
    try:
        return by_circuits()
    except OverBudget:
        if _suit_the_machine(programs):
            return on_the_machine()
    error = too_hard(
        None if distinct[1:] else distinct[0], scenes.objects, "in a loss, or under `jit` or `grad`"
    )
    raise InputError(
        f"{error}\nhelp: or try a smaller batch, or give what is certain, and which facts are "
        "`possible`, as bool arrays that are not traced"
    )


def _suit_the_machine(programs: Programs) -> bool:
    try:
        return programs.exact_only is None and not any(
            map(first_approximation, distinct_programs(programs)[0])
        )
    except OverBudget:
        return False


def _settled(programs: Programs, lanes: Lanes, result: Result, crisp: np.ndarray, weights: Any) -> np.ndarray:
    """The lanes in which the machine's result is the true one.

    On a crisp scene only picks and weights leave anything to chance. Taking things as independent never rules
    out what can happen, so a result that is certain is true.
    """
    assert programs.sources is not None
    distribution, log_validity = (
        np.asarray(result.flat().distribution),
        np.asarray(result.log_validity).ravel(),
    )
    certain = (log_validity < IMPOSSIBLE / 2) | (
        (log_validity == 0) & ((distribution == 0) | (distribution == 1)).all(1)
    )
    if weights is None and programs.weights is None:
        sources = np.asarray(programs.source).ravel()[lanes.program]
        for lane in np.flatnonzero(crisp & ~certain).tolist():
            certain[lane] = _picks_once(programs.sources[sources[lane]])
    # Where a relation has a cycle, the machine cannot tell why `most` fails.
    ranks = np.asarray(programs.flat().units[0].uses)[lanes.program, Kind.MOST.number]
    return crisp & certain & ~(ranks & (log_validity < IMPOSSIBLE / 2))


def _picks_once(program: Program) -> bool:
    """The machine follows every choice of a pick, unless it is made for each member or gives a Set."""
    return program.type is not Type.SET and not any(
        step.free for step in program.steps if step.operation == "pick"
    )


def _redone(
    result: Result | None,
    wanted: np.ndarray,
    programs: Programs,
    scenes: Scenes,
    lanes: Lanes,
    weights: Any,
    min_validity: Any,
    key: Any,
) -> Result:
    """With some lanes solved one at a time, in the shapes that the machine gives."""
    assert programs.sources is not None
    rows, scenes = np.flatnonzero(wanted), scenes_over(scenes.map(np.asarray), programs.domain)
    if result is not None and not rows.size:
        return result.on_device()
    given = (
        None
        if weights is None
        else weights_by_lane(np.asarray(weights), lanes.shape, programs.layout.weights)
    )
    found: Any = _unanswered(programs, scenes, lanes) if result is None else result.map(np.array).flat()
    if rows.size:
        sources = np.asarray(programs.source).ravel()[lanes.program[rows]].tolist()
        read = {source: programs.sources[source] for source in set(sources)}
        least = np.broadcast_to(min_validity, lanes.shape).ravel()[rows]
        solved: Any = exact_results(
            [read[source] for source in sources],
            scenes,
            lanes.scene[rows],
            None if given is None else given[rows],
            least,
            key,
        )
        found = _with_lanes(found, rows, solved, like_the_machine=programs.exact_only is None)
    return found.reshape(lanes.shape).on_device()


def _with_lanes(found: Any, rows: np.ndarray, solved: Any, *, like_the_machine: bool) -> Result:
    """Numbers lie where the machine would put them, if it could run all the programs."""
    shifted = (solved.type == RUNNABLE.index(Type.NUMBER)) & (solved.labels[:, 0] == 0) & like_the_machine
    shift = np.where(shifted, solved.first - found.first[rows], 0)
    lane, place = np.nonzero(solved.distribution)
    labels = widened(found.labels, solved.labels.shape[1])
    distribution = widened(found.distribution, (place + shift[lane]).max(initial=0) + 1)
    labels[rows], distribution[rows] = widened(solved.labels, labels.shape[1]), 0
    distribution[rows[lane], place + shift[lane]] = solved.distribution[lane, place]
    found.first[rows] = solved.first - shift
    found.outcome[rows] = np.where(solved.outcome < 0, -1, solved.outcome + shift)
    for name in ("log_validity", "status", "probability", "method", "error"):
        getattr(found, name)[rows] = getattr(solved, name)
    return replace(found, labels=labels, distribution=distribution)


def _unanswered(programs: Programs, scenes: Scenes, lanes: Lanes) -> Result:
    count, objects = len(lanes.scene), max(1, scenes.objects)
    reading, labels = (
        np.asarray(array).reshape(-1, array.shape[-1])[lanes.program]
        for array in (programs.reading, programs.labels)
    )
    arrays: dict[str, Any] = {
        "distribution": np.zeros((count, programs.layout.width(objects)), np.float32),
        "log_validity": np.full(count, IMPOSSIBLE, np.float32),
        "status": np.full(count, Status.INVALID_INPUT, np.int32),
        "outcome": np.full(count, -1, np.int32),
        "probability": np.zeros(count, np.float32),
        "method": np.full(count, Method.EXACT, np.int32),
        "error": np.zeros(count, np.float32),
        "type": reading[:, 0],
        "first": reading[:, 1] - reading[:, 2] * objects,
        "scene": lanes.scene,
        "labels": labels,
    }
    return Result(**arrays, domain=programs.domain)
