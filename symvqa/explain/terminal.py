"""A trace as a table of text."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console, Group, RenderableType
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
    doubted = any(step.validity is not None and step.validity < 0.9995 for step in trace.steps)
    figures = ("weight", "validity") if doubted else ("weight",)
    for figure in figures:
        grid.add_column(figure, justify="right", no_wrap=True)
    grid.add_column("value", overflow="fold")
    previous = 0
    for step in trace.steps:
        if step.number > previous + 1:
            grid.add_row("...", f"{trace.omitted:,} more steps")
        numbers = ("-" if (value := getattr(step, figure)) is None else f"{value:.3g}" for figure in figures)
        name, previous = f"#{step.number}{' *' * step.weakest}", step.number
        grid.add_row(name, printable(step.code), *numbers, _value(trace, step))
    file = io.StringIO()
    plain: dict[str, Any] = dict.fromkeys(("markup", "emoji", "highlight", "force_jupyter"), False)
    Console(file=file, width=max(width, 60), color_system=None, **plain).print(grid)
    lines = [line.rstrip() for line in file.getvalue().splitlines()]
    if any(step.weakest for step in trace.steps):
        lines += ["", f"* {trace.verdict}"]
    return "\n".join(lines + (["", trace.caveat] if trace.caveat else []))


def _value(trace: Trace, step: Step) -> RenderableType:
    if step.status != "ok":
        return step.note or ""
    # A grid of its own keeps a description that is folded clear of the probabilities.
    grid, likely = Table.grid(padding=(0, 2)), step.likely
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    shown = likely if len(likely) <= _SHOWN + 1 else likely[:_SHOWN]
    for name, probability in shown:
        said = trace.objects.get(name, f"object {name}") if isinstance(name, int) else name
        grid.add_row(f"{probability:.3f}", printable(str(said)))
    if len(shown) < len(likely):
        grid.add_row("", f"and {len(likely) - len(shown)} more, down to {likely[-1][1]:.3f}")
    return Group(*([f"{step.note}:"] if step.note else []), grid if likely else "no objects")
