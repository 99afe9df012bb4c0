"""A trace as a table of text."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from symvqa.explain.steps import Step
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.explain.tracing import Trace

_SHOWN = 10
_RULED = box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)


def table(trace: Trace, width: int) -> str:
    if not trace.steps:
        return printable(f"no steps: {trace.cause or 'the program reads nothing of the scene'}")
    grid = Table(box=_RULED, show_edge=False, pad_edge=False, collapse_padding=True)
    grid.add_column("step", no_wrap=True)
    grid.add_column("operation", overflow="fold", max_width=max(16, width // 3))
    grid.add_column("weight", justify="right", no_wrap=True)
    grid.add_column("validity", justify="right", no_wrap=True)
    grid.add_column("value", overflow="fold")
    previous = 0
    for step in trace.steps:
        if step.number > previous + 1:
            grid.add_row("...", f"{trace.omitted:,} more steps")
        numbers = ("-" if each is None else f"{each:.3g}" for each in (step.weight, step.validity))
        name, previous = f"#{step.number}{' *' * step.weakest}", step.number
        grid.add_row(name, printable(step.code), *numbers, printable("\n".join(_value(trace, step))))
    file = io.StringIO()
    plain = {"markup": False, "emoji": False, "highlight": False, "force_jupyter": False}
    Console(file=file, width=max(width, 60), color_system=None, **plain).print(grid)  # type: ignore[arg-type]
    lines = [line.rstrip() for line in file.getvalue().splitlines()]
    if any(step.weakest for step in trace.steps):
        lines += ["", f"* {trace.verdict}"]
    return "\n".join(lines)


def _value(trace: Trace, step: Step) -> list[str]:
    lines = [
        f"{probability:.3f}  {trace.objects.get(name, f'object {name}') if isinstance(name, int) else name}"
        for name, probability in step.likely
    ]
    if len(lines) > _SHOWN + 1:
        lines[_SHOWN:] = [f"and {len(lines) - _SHOWN} more"]
    if step.status != "ok":
        return [step.note or ""]
    return [*([f"{step.note}:"] if step.note else []), *(lines or ["no objects"])]
