"""Tables, as spreadsheets save them."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator

from symvqa.language.errors import InputError
from symvqa.language.text import fold


def cells_of(
    lines: Iterable[str], sample: str, first: int = 1, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line that it starts on. `sample` shows the delimiter.

    >>> list(cells_of(["a; b", ";", '"c;d";e'], "a; b"))
    [(1, ['a', 'b']), (3, ['c;d', 'e'])]
    """
    reader = csv.reader(lines, delimiter=max(",;\t|", key=sample.count), skipinitialspace=True, strict=strict)
    line = first
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line}: not a valid table, or cut off: {error}") from None


def rows_of(lines: Iterable[str], is_header: Callable[[str], object]) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below a header, by its folded names. A row that ends early lacks the last of them.

    >>> list(rows_of(["A title", "Id,Name", "7,Ada", "id,name", "8"], lambda line: "," in line))
    [(3, {'id': '7', 'name': 'Ada'}), (5, {'id': '8'})]
    """
    lines = iter(lines)
    above, header = next(((at, line) for at, line in enumerate(lines, 1) if is_header(line)), (0, ""))
    names = [fold(name) for _, cells in cells_of([header], header, above) for name in cells]
    for line, cells in cells_of(lines, header, above + 1):
        if any(cells[len(names) :]):
            raise InputError(f"line {line}: it has {len(cells)} cells for {len(names)} columns")
        # Files that were joined end to end repeat their header.
        if fold(cells[0]) != names[0] or list(map(fold, cells)) != names:
            yield line, dict(zip(names, cells, strict=False))


def filled(row: dict[str, str]) -> dict[str, str]:
    return {name: cell for name, cell in row.items() if cell}
