"""A trace as text: the program with its steps marked, a table of them, and the verdict."""

from __future__ import annotations

import io
import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table

from symvqa.explain.steps import Step, marked, numbered
from symvqa.inference.causes import SURE
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.explain.traces import Trace

_SHOWN, _DOUBTS, _LINES = 10, 5, 60
_RULED = box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)


def table(trace: Trace, width: int) -> str:
    if not trace.steps:
        return printable(f"no steps: {trace.cause or 'the program reads nothing of the scene'}")
    width = max(width, 60)
    grid = Table(box=_RULED, show_edge=False, pad_edge=False, collapse_padding=True)
    grid.add_column("step", no_wrap=True)
    grid.add_column("operation", overflow="fold", max_width=width // 3)
    doubted = any(step.validity is not None and step.validity < SURE for step in trace.steps)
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
        code = f"{step.name} = {step.code}" if step.name else step.code
        grid.add_row(name, printable(code), *numbers, _value(trace, step))
    file = io.StringIO()
    plain: dict[str, Any] = dict.fromkeys(("markup", "emoji", "highlight", "force_jupyter"), False)
    Console(file=file, width=width, color_system=None, **plain).print(grid)
    verdict = textwrap.wrap(f"* {trace.verdict}", width, subsequent_indent="  ")
    if len(trace.doubts) > 1:
        verdict += [f"  {p:.3f}  {_outcome(trace, name)}" for name, p in trace.doubts[:_DOUBTS]]
    notes = [trace.STEP_VALIDITY if doubted else None, trace.caveat]
    parts = [
        _listing(trace, width),
        file.getvalue().splitlines(),
        verdict if any(step.weakest for step in trace.steps) else [],
        [line for note in notes if note for line in textwrap.wrap(note, min(width, 110))],
    ]
    return printable("\n\n".join("\n".join(line.rstrip() for line in part) for part in parts if part))


def _listing(trace: Trace, width: int) -> list[str]:
    """Each line of the program, and below it the numbers of its steps."""
    rows = [["", ""]]
    for piece, numbers in marked((trace.source or "").rstrip(), trace.steps):
        for word in re.findall(r"\n|[^\S\n]+|\S+", piece):
            if word == "\n" or (rows[-1][0] and cell_len(rows[-1][0] + word) > width - 8):
                rows.append(["", ""])
            line, below = rows[-1]
            if numbers:
                below = f"{below:{cell_len(line)}}{numbered(numbers)} "
            rows[-1] = [line + printable(word.replace("\n", "").replace("\t", " ")), below]
    lines = [line for row in rows for line in (row if row[1] else row[:1])]
    return lines if len(lines) <= _LINES else [*lines[:_LINES], "..."]


def _value(trace: Trace, step: Step) -> RenderableType:
    if step.status != "ok":
        return printable(step.note or "")
    # A grid of its own keeps a description that is folded clear of the probabilities.
    grid, likely = Table.grid(padding=(0, 2)), step.likely
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    shown = likely if len(likely) <= _SHOWN + 1 else likely[:_SHOWN]
    for name, probability in shown:
        grid.add_row(f"{probability:.3f}", _outcome(trace, name))
    if len(shown) < len(likely):
        grid.add_row("", _more(likely[len(shown) :]))
    return Group(*([f"{step.note}:"] if step.note else []), grid if likely else "no objects")


def _outcome(trace: Trace, name: str | int) -> str:
    return printable(str(trace.objects.get(name, f"object {name}") if isinstance(name, int) else name))


def _more(rest: Sequence[tuple[Any, float]]) -> str:
    return f"and {len(rest)} more, from {rest[0][1]:.3f} down to {rest[-1][1]:.3f}"
