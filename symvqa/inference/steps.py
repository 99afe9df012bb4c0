"""The value of every source step. Each runs as a program of its own, so `execute` itself records nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symvqa.inference.answering import results
from symvqa.inference.result import Result
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import PREDICATE, Node, Type, node, variable, walk
from symvqa.language.program import Program
from symvqa.scenes.batch import places_in
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

if TYPE_CHECKING:
    from jaxtyping import Array

_DISTRIBUTES = frozenset({"filter", "relate", "same", "union", "intersect", "difference"})
"""Given the union of some sets, these give the union of their results. `difference` does so on the left."""


class StepValues(NamedTuple):
    """One program's steps, in evaluation order. The last is the program itself.

    Attributes:
        positions: each one's index in `Program.steps`. Those with no single value are left out.
        result: in NumPy arrays, with a row for each. A row's validity is that of the step by itself.
    """

    positions: list[int]
    result: Result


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
    """Run each step of each program, and return a `StepValues` for each program.

    Args:
        index: the scene of each program. Without it there is one scene, or one for each program.
        weights: for each program, as in `execute`.
        positions: for each program, the steps that are wanted. By default all are.
    """
    given, flat = [program.over(scenes.domain) for program in checked(programs, scenes.domain)], scenes.flat()
    places = np.arange(len(flat)) if index is None else np.ravel(index)
    if len(places) not in (1, len(given)):
        raise InputError(f"there are {len(given)} programs for {len(places)} scenes; give each an `index`")
    lanes: list[Program] = []
    kept, rows = [], []
    for at, program in enumerate(given):
        shown = stand_ins(program)
        wanted = range(len(program.steps)) if positions is None else positions[at]
        kept.append([position for position in wanted if program.steps[position] in shown])
        alone = [Program(shown[program.steps[position]], program.domain) for position in kept[-1]]
        lanes += alone
        if weights is not None:
            by_step = dict(zip(program.steps, np.ravel(weights[at]).tolist(), strict=False))
            by_step |= {
                shown[step]: weight for step, weight in by_step.items() if step.free and step in shown
            }
            rows += [[by_step.get(step, 1.0) for step in program.steps] for program in alone]
    sizes = [len(listed) for listed in kept]
    table = np.ones((len(rows), max(map(len, rows), default=0)), np.float32)
    table[places_in(list(map(len, rows)))] = [weight for row in rows for weight in row]
    result = results(
        # A program that is only a number has no steps, and a batch cannot be empty.
        lanes or given[:1],
        flat,
        np.repeat(np.broadcast_to(places, len(given)), sizes) if lanes else places[:1],
        semantics,
        weights=table if rows else None,
        min_validity=min_validity,
        key=key,
    )
    ends = np.cumsum(sizes).tolist()
    return [
        StepValues(listed, result.map(itemgetter(slice(end - len(listed), end))))
        for listed, end in zip(kept, ends, strict=True)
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
            for inner in walk(predicate.arguments[1]):
                if inner.free == {number}:
                    ranges[inner].append(shown.get(members))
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
    varying, *more = (argument for argument in step.arguments if argument.free)
    source = members if varying is bound else shown.get(varying)
    subtracted = step.operation == "difference" and varying is step.arguments[1]
    if more or subtracted or source is None or step.operation not in _DISTRIBUTES:
        return None
    arguments = tuple(source if argument is varying else argument for argument in step.arguments)
    return node(step.operation, arguments, Type.SET, step.detail)
