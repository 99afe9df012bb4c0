"""A trace as text: the program with its steps marked, a table of them, and the verdict."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from symvqa.explain.steps import Step, marked, numbered
from symvqa.inference.causes import SURE
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.explain.traces import Trace

_SHOWN, _DOUBTS, _LINES = 10, 5, 60


def table(trace: Trace, width: int) -> str:
    if not trace.steps:
        return printable(f"no steps: {trace.cause or 'the program reads nothing of the scene'}")
    width = max(width, 60)
    doubted = any(step.validity is not None and step.validity < SURE for step in trace.steps)
    verdict = textwrap.wrap(f"* {trace.verdict}", width, subsequent_indent="  ")
    if len(trace.doubts) > 1:
        verdict += [f"  {p:.3f}  {_outcome(trace, name)}" for name, p in trace.doubts[:_DOUBTS]]
    notes = [trace.STEP_VALIDITY if doubted else None, trace.caveat]
    parts = [
        _listing(trace, width),
        _grid(trace, width, doubted),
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


def _grid(trace: Trace, width: int, doubted: bool) -> list[str]:
    """Rich's own tables would take as long to lay out as the steps do to run."""
    figures = ["weight", "validity"] if doubted else ["weight"]
    rows, previous = [("step", "operation", figures, [("", "value")])], 0
    for step in trace.steps:
        if step.number > previous + 1:
            rows.append(("...", f"{trace.omitted:,} more steps", [""] * len(figures), []))
        numbers = ["-" if (value := getattr(step, figure)) is None else f"{value:.3g}" for figure in figures]
        name, previous = f"#{step.number}{' *' * step.weakest}", step.number
        code = f"{step.name} = {step.code}" if step.name else step.code
        rows.append((name, printable(code), numbers, _value(trace, step)))
    names, codes, amounts, _ = zip(*rows, strict=True)
    first, *narrow = (max(map(len, column)) for column in (names, *zip(*amounts, strict=True)))
    room = width - first - sum(narrow) - 2 * (len(narrow) + 2)
    wide, lines, last = min(max(map(cell_len, codes)), width // 3, room // 2), [], 0
    for name, code, amount, outcomes in rows:
        values = [line for lead, text in outcomes for line in _folded(text, room - wide, lead)]
        last = max([last, *map(cell_len, values)])
        between = "  ".join(map(str.rjust, amount, narrow))
        for cells in zip_longest([name], _folded(code, wide), [between], values, fillvalue=""):
            padded = map(set_cell_size, cells[:3], (first, wide, len(between)))
            lines.append("  ".join([*padded, cells[3]]))
    rule = " ".join([*("-" * (size + 1) for size in (first, wide, *narrow)), "-" * last])
    return [lines[0], rule, *lines[1:]]


def _folded(text: str, width: int, lead: str = "") -> list[str]:
    """The lines after the first stay clear of the `lead`."""
    lines, width = [text], width - len(lead)
    if cell_len(text) > width or "\n" in text:
        lines = [line.plain.rstrip() for line in Text(text).wrap(Console(), width, overflow="fold")]
    return [lead + lines[0], *(" " * len(lead) + line for line in lines[1:])]


def _value(trace: Trace, step: Step) -> list[tuple[str, str]]:
    """Lines, each with the probability that leads it."""
    if step.status != "ok":
        return [("", printable(step.note or ""))]
    likely = step.likely
    shown = likely if len(likely) <= _SHOWN + 1 else likely[:_SHOWN]
    lines = [(f"{probability:.3f}  ", _outcome(trace, name)) for name, probability in shown]
    if len(shown) < len(likely):
        lines.append((" " * len(lines[0][0]), _more(likely[len(shown) :])))
    return [("", f"{step.note}:")] * bool(step.note) + (lines or [("", "no objects")])


def _outcome(trace: Trace, name: str | int) -> str:
    return printable(str(trace.objects.get(name, f"object {name}") if isinstance(name, int) else name))


def _more(rest: Sequence[tuple[Any, float]]) -> str:
    return f"and {len(rest)} more, from {rest[0][1]:.3f} down to {rest[-1][1]:.3f}"
