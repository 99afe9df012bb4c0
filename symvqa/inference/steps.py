"""The value of every source step. Each runs as a program of its own, so `execute` itself records nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.inference.execute import execute
from symvqa.inference.result import Result, on_host
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import PREDICATE, Node, Program, Type, node, variable, walk
from symvqa.scenes.scenes import Scenes
from symvqa.vector.layout import Layout, needed_layout
from symvqa.vector.lowering.lower import lower
from symvqa.vector.programs import ProgramLike, Programs, checked, pack_lowered
from symvqa.vector.semantics import MIN_VALIDITY, Semantics, find_semantics

_FEW, _MANY = 4, 512
"""The batch sizes that are compiled."""

_DISTRIBUTES = frozenset({"filter", "relate", "same", "union", "intersect", "difference"})
"""Given the union of some sets, these give the union of their results. `difference` does so on the left."""

_lowered = lru_cache(2**17)(lower)


class StepValues(NamedTuple):
    """One program's steps, in evaluation order. The last is the program itself.

    Attributes:
        positions: each one's place in `Program.steps`. Those that `stand_ins` lacks are left out.
        result: in NumPy arrays, with a lane for each. A lane's validity is that of the step by itself.
    """

    positions: list[int]
    result: Result


class Batch(NamedTuple):
    """Arguments of `execute`, whose `index` is `places`."""

    programs: Programs
    places: Int[np.ndarray, " lanes"]
    weights: Float[np.ndarray, "lanes steps"] | None


def run_steps(
    programs: Sequence[ProgramLike],
    scenes: Scenes,
    index: Sequence[int] | np.ndarray | None = None,
    *,
    weights: Sequence[Any] | np.ndarray | None = None,
    positions: Sequence[Sequence[int]] | None = None,
    semantics: Semantics | str = "probabilistic",
    min_validity: float = MIN_VALIDITY,
    key: Array | None = None,
) -> list[StepValues]:
    """Run each step of each program.

    Args:
        index: the scene of each program. Without it there is one scene, or one for each program.
        weights: for each program, as in `execute`.
        positions: for each program, the steps that are wanted. By default all are.
    """
    given, flat = [each.over(scenes.domain) for each in checked(programs, scenes.domain)], scenes.flat()
    places = np.arange(len(flat)) if index is None else np.ravel(index)
    if len(places) not in (1, len(given)):
        raise InputError(f"there are {len(given)} programs for {len(places)} scenes; give each an `index`")
    lanes: list[Program] = []
    kept, rows = [], []
    for at, program in enumerate(given):
        shown = stand_ins(program)
        wanted = range(len(program.steps)) if positions is None else positions[at]
        kept.append([each for each in wanted if program.steps[each] in shown])
        own = [Program(shown[program.steps[each]], program.domain) for each in kept[-1]]
        lanes += own
        if weights is not None:
            by_step = dict(zip(program.steps, np.ravel(weights[at]).tolist(), strict=False))
            by_step |= {
                shown[step]: weight for step, weight in by_step.items() if step.free and step in shown
            }
            rows += [[by_step.get(step, 1.0) for step in each.steps] for each in own]
    sizes = [len(each) for each in kept]
    result = execute_all(
        # A program that is only a number has no steps, and a batch cannot be empty.
        lanes or given[:1],
        flat,
        np.repeat(np.broadcast_to(places, len(given)), sizes),
        find_semantics(semantics, weights is not None),
        min_validity,
        rows or None,
        key,
    )
    ends = np.cumsum(sizes).tolist()
    return [
        StepValues(own, _lanes(result, slice(end - len(own), end)))
        for own, end in zip(kept, ends, strict=True)
    ]


def stand_ins(program: Program) -> dict[Node, Node]:
    """For each step, an expression without variables that shows its value. Most steps show their own.

    In the body of `where(s, x => ...)`, a step that uses `x` has a value for each member of `s`. A Bool
    shows the members for which it holds. A Set shows what it holds for any member, where giving `s` in
    place of `x` says just that. The others have no stand-in.
    """
    shown = {step: step for step in program.steps if not step.free}
    wheres = defaultdict(list)
    for step in program.steps:
        if step.operation == "where":
            wheres[step.arguments[1].arguments[0].detail].append(step)
    # Outer variables have higher numbers, and inner ones may range over what follows from them.
    for number in sorted(wheres, reverse=True):
        ranges = defaultdict(list)
        for where in wheres[number]:
            members, predicate = where.arguments
            for each in walk(predicate.arguments[1]):
                if each.free == {number}:
                    ranges[each].append(shown.get(members))
        for step in program.steps:
            if step in ranges and None not in ranges[step]:
                sets: Any = tuple(dict.fromkeys(ranges[step]))
                members = node("union", sets, Type.SET) if sets[1:] else sets[0]
                if found := _over_members(step, variable(number), members, shown):
                    shown[step] = found
    return shown


def _over_members(step: Node, bound: Node, members: Node, shown: dict[Node, Node]) -> Node | None:
    if step.type is Type.BOOL:
        return node("where", (members, node(PREDICATE, (bound, step), Type.PREDICATE)), Type.SET)
    varying, *more = (each for each in step.arguments if each.free)
    source = members if varying is bound else shown.get(varying)
    subtracted = step.operation == "difference" and varying is step.arguments[1]
    if more or subtracted or source is None or step.operation not in _DISTRIBUTES:
        return None
    arguments = tuple(source if each is varying else each for each in step.arguments)
    return node(step.operation, arguments, Type.SET, step.detail)


def execute_all(
    programs: Sequence[Program],
    scenes: Scenes,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics,
    min_validity: float = MIN_VALIDITY,
    weights: Sequence[Sequence[float]] | None = None,
    key: Array | None = None,
) -> Result:
    """As `execute`, to NumPy arrays, in batches whose size does not depend on the number of programs."""
    placed = jax.device_put(scenes.anonymous())
    parts = [
        execute(each.programs, placed, each.places, weights=each.weights, min_validity=min_validity, key=key)
        for each in batches(programs, scenes.domain, index, semantics, weights)
    ]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(programs)], *map(on_host, parts))


def batches(
    programs: Sequence[Program],
    domain: Domain,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics,
    weights: Sequence[Sequence[float]] | None,
) -> Iterator[Batch]:
    """The programs in batches of a size that is compiled. Lanes that fill the last one have no scene."""
    size = _FEW if len(programs) <= _MANY // 2 else _MANY
    lowered = [_lowered(each, semantics, None) for each in programs]
    layout = needed_layout(lowered, domain).rounded_up()
    lowered += lowered[-1:] * (-len(lowered) % size)
    places = np.pad(index.astype(np.int32), (0, len(lowered) - len(index)), constant_values=-1)
    table = None if weights is None else _padded(weights, len(lowered), layout.weights)
    for part in (slice(start, start + size) for start in range(0, len(lowered), size)):
        packed = pack_lowered(lowered[part], domain, semantics, layout)
        yield Batch(packed, places[part], None if table is None else table[part])


def _padded(rows: Sequence[Sequence[float]], count: int, width: int) -> Float[np.ndarray, "count width"]:
    table = np.ones((count, width), np.float32)
    for row, weights in zip(table, rows, strict=False):
        row[: len(weights)] = weights
    return table


def _lanes(result: Result, part: slice) -> Result:
    return jax.tree.map(lambda each: each[part], result)


def pack_steps(packed: Programs, programs: Sequence[Program], steps: Sequence[Node]) -> Programs:
    """A step of each program as a program of its own, which takes the whole one's weights."""
    # A set that was folded into the next step may need instructions of its own.
    layout: Layout = replace(packed.layout, steps=packed.layout.steps + 8, masks=packed.layout.masks + 4)
    lowered = [_lowered(each, packed.semantics, step) for each, step in zip(programs, steps, strict=True)]
    return pack_lowered(lowered, packed.domain, packed.semantics, layout)
