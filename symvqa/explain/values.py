"""Steps are run cheapest first, within a time limit. Those that it leaves out have the status `too_slow`.

A step that has been compiled is allowed to finish. Of over 200 steps, the first and last hundred are kept.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from symvqa.exact.booleans import has_time, time_limit
from symvqa.exact.numbers import TooManyValues
from symvqa.inference.answering import Answer, describe
from symvqa.inference.engines.exact_host import TooHard
from symvqa.inference.steps import run_steps, stand_ins
from symvqa.language.ir import Node, Type
from symvqa.language.program import Program
from symvqa.scenes.scenes import Scenes

MOST_STEPS = 200
"""Of a longer program, a trace has the first and the last hundred steps."""

TOO_SLOW = Answer(None, None, 1.0, {}, "too_slow", [])
"""In place of a step that there was no time for."""

_SECONDS = 8
_LIGHT = 2**16
"""Passes of a step's innermost part. Steps with no more than this run together, and the others one by one."""


def step_answers(
    program: Program, scene: Scenes, weights: Any, options: Mapping[str, Any], known: Answer | None = None
) -> dict[int, Answer | None]:
    """By position in `Program.steps`. A step that cannot be shown has None.

    Args:
        options: the other keywords of `run_steps`.
        known: the program's own answer, if it has been run.
    """
    wanted, shown = list(range(len(program.steps))), stand_ins(program)
    rows, last = [weights] if weights else None, len(program.steps) - 1
    wanted[MOST_STEPS // 2 : -MOST_STEPS // 2] = []
    answers: dict[int, Answer | None] = {
        at: TOO_SLOW if program.steps[at] in shown else None for at in wanted
    }

    def solve(positions: list[int]) -> None:
        if not positions:
            return
        try:
            result = run_steps([program], scene, weights=rows, positions=[positions], **options)[0].result
        except TooManyValues:
            # A long sum can be compared although it cannot be listed.
            sums = [at for at in positions if at != last and _is_made_of_numbers(program.steps[at])]
            if not sums:
                raise
            answers.update(dict.fromkeys(sums))
            solve([at for at in positions if at not in sums])
        else:
            # The body of a `where` often shows just what the `where` does.
            found = dict(zip(map(stand_in, positions), describe(result, scene), strict=True))
            answers.update({at: found[stand_in(at)] for at in pending() if stand_in(at) in found})

    def pending() -> list[int]:
        return [at for at, answer in answers.items() if answer is TOO_SLOW]

    def stand_in(at: int) -> Node:
        return shown[program.steps[at]]

    def passes(at: int) -> int:
        return scene.objects ** (stand_in(at).height + 1)

    if known and wanted:
        answers[last] = known
    with time_limit(_SECONDS):
        with time_limit(_SECONDS / 2), suppress(TooHard):
            solve([at for at in pending() if passes(at) <= _LIGHT])
        for at in sorted(set(pending()) - {last}, key=passes):
            with suppress(TooHard):
                solve([at] if has_time() and at in pending() else [])
    solve([at for at in pending() if at == last])
    return answers


def _is_made_of_numbers(step: Node) -> bool:
    return step.type is Type.NUMBER and step.operation not in ("query", "count", "distinct", "min", "max")
