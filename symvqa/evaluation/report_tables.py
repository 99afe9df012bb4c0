"""The summary of an evaluation as tables of text, for the terminal and for the page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from symvqa.datasets.registry import FORMATS

_NOT_SHARES = frozenset(
    {"calibration_error", "set_iou", "distribution", "precision", "recall", "f1"},
)
_TITLES = {
    "set_iou": "set IoU",
    "f1": "F1",
    "faults": "mistakes, by what was at fault",
    **{name: title for format in FORMATS for name, title in format.titles.items()},
}


class ReportTable(NamedTuple):
    """Rows that start with a label. Only one with several columns of values has a header."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()


def tables(summary: Mapping[str, Any]) -> Iterator[ReportTable]:
    """Accuracy by type and by file, the metrics that are one number, and then a table for each other."""
    if summary["count"]:
        yield _grid("type", _with_total(summary["by_type"], summary), ["count", "accuracy"])
    if summary["count"] and len(summary["by_file"]) > 1:
        yield _grid("file", summary["by_file"], ["count", "accuracy"])
    if summary["failures"]:
        yield ReportTable("had no answer", [], _pairs(summary["failures"]))
    if summary["methods"]:
        yield ReportTable("probabilities", [], _pairs(summary["methods"]))
    metrics = summary["metrics"]
    if single := {name: value for name, value in metrics.items() if not isinstance(value, Mapping)}:
        yield ReportTable("", [], _pairs(single))
    for name, metric in metrics.items():
        if name in single:
            continue
        if "by_module" in metric:
            columns = [key for key in metric if key != "by_module"]
            yield _grid(_label(name), _with_total(metric["by_module"], metric), columns)
        elif isinstance(first := next(iter(metric.values())), Mapping):
            yield _grid(_label(name), metric, list(first))
        else:
            yield ReportTable(_label(name), [], _pairs(metric))


def as_text(summary: Mapping[str, Any]) -> str:
    blocks = [] if summary["count"] else ["no question has an answer to score"]
    for title, header, rows, notes in tables(summary):
        indent = "  " * bool(title and not header)
        lines = [[title, *header]] * bool(header) + [[indent + label, *cells] for label, *cells in rows]
        first = max(20, *(len(line[0]) for line in lines))
        # A sentence that stands for a number runs on, and does not widen its column.
        widths = [
            max([10, *(len(cell) + 2 for cell in cells if len(cell) < 20)])
            for cells in zip(*lines, strict=True)
        ]
        texts = [
            label.ljust(first)
            + "".join(f"  {cell}".rjust(n) for cell, n in zip(cells, widths[1:], strict=True))
            for label, *cells in lines
        ]
        blocks.append("\n".join([title] * bool(indent) + texts + [f"  {note}" for note in notes]))
    return "\n\n".join(blocks)


def _with_total(rows: Mapping[str, Any], total: Mapping[str, Any]) -> dict[str, Any]:
    """The last row is `all`, unless an operation of that name has a row."""
    return {**rows, next(name for name in ("all", "total", "all types") if name not in rows): total}


def _grid(title: str, rows: Mapping[str, Mapping[str, Any]], columns: list[str]) -> ReportTable:
    """A sentence would push the next cells out of their columns, so it goes below as a note."""
    cells = [
        [name, *("-" if isinstance(row[column], str) else _cell(column, row[column]) for column in columns)]
        for name, row in rows.items()
    ]
    notes = (
        f"{_label(column)}: {row[column]}"
        for row in rows.values()
        for column in columns
        if isinstance(row[column], str)
    )
    return ReportTable(title, list(map(_label, columns)), cells, list(dict.fromkeys(notes)))


def _pairs(values: Mapping[str, Any]) -> list[list[str]]:
    return [[_label(name), _cell(name, value)] for name, value in values.items()]


def _label(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if name in _NOT_SHARES else f"{value:.2%}"
    return value if isinstance(value, str) else f"{value:,}"
