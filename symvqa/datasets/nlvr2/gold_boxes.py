"""`--gold-boxes` takes the table of each module's boxes from Subramanian et al. (2020).

Each annotated module is scored on each image that the program applies it to. The scenes need boxes, as shares
or with each image's size. Gold boxes with next to no area are kept, though no proposal can match them.
"""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from symvqa.datasets.documents import Document, PathLike
from symvqa.datasets.files import shown
from symvqa.datasets.tables import rows_of
from symvqa.language.errors import InputError, located
from symvqa.language.text import fold

_COLUMNS = ("identifier", "module_identifier", "module", "annotation")
_PLACE = re.compile(r".*m([0-9]{1,4})-([01])")
_Share = Annotated[float, msgspec.Meta(ge=0, le=1.1)]


class GoldModule(NamedTuple):
    """One module's annotation on one of an example's two images.

    Attributes:
        line: the module's line in its program, from 0.
        image: 0 for the left one, and 1 for the right.
        module: its type, such as `find`.
        boxes: (x0, y0, x1, y1) as shares of the image. A `count` has none.
        number: what a `count` should give, and otherwise None.
    """

    line: int
    image: int
    module: str
    boxes: list[tuple[float, float, float, float]]
    number: int | None


class _Box(msgspec.Struct):
    left: _Share
    top: _Share
    width: _Share
    height: _Share


def read_gold_boxes(path: PathLike) -> dict[str, list[GoldModule]]:
    """Each NLVR2 example's gold boxes by its `identifier`, read as their authors' code reads them.

    An example with any row marked `Incorrect program` is left out. An empty annotation has no boxes, or
    counts 0, and a `count` that was given boxes counts them.

    Args:
        path: a table with the columns `identifier`, `module_identifier`, `module` and `annotation`.
    """
    examples: dict[str, dict[tuple[int, int], GoldModule]] = defaultdict(dict)
    document = Document(path)
    with located(path):
        rows = list(_rows(document.text()))
        flagged = {
            fold(row["identifier"])
            for _, row in rows
            if fold(row.get("incorrect program", "")) not in ("", "0", "0.0", "false", "no")
        }
        for number, row in rows:
            if (name := fold(row["identifier"])) not in flagged:
                with located(f"line {number}"):
                    gold = _module(row)
                    if examples[name].setdefault(gold[:2], gold) != gold:
                        raise InputError(f"{row['module_identifier']} has another annotation earlier")
        if not examples:
            raise InputError("it has no examples")
    return {name: sorted(modules.values()) for name, modules in examples.items()}


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    def is_header(line: str) -> bool:
        return set(re.findall(r"\w+", line.lower())).issuperset(_COLUMNS)

    if not any(map(is_header, text.splitlines())):
        raise InputError(f"expected a table with the columns {', '.join(_COLUMNS)}")
    for line, row in rows_of(io.StringIO(text, newline=""), is_header):
        if lacking := [column for column in _COLUMNS if column not in row]:
            raise InputError(f"line {line}: its {len(row)} cells have no `{lacking[0]}`")
        yield line, row


def _module(row: dict[str, str]) -> GoldModule:
    place, module = _PLACE.fullmatch(fold(row["module_identifier"])), fold(row["module"].partition("[")[0])
    if not (place and module and row["identifier"]):
        raise InputError("it needs an `identifier`, a `module`, and a `module_identifier` such as q50-m16-0")
    line, image, annotation = int(place[1]), int(place[2]), row["annotation"].lower()
    if module == "count" and (whole := re.fullmatch(r"([0-9]{1,9})(\.0*)?", annotation)):
        return GoldModule(line, image, module, [], int(whole[1]))
    try:
        drawn = msgspec.json.decode(annotation or "[]", type=list[_Box], strict=False)
    except msgspec.DecodeError as error:
        raise InputError(
            f"annotation: expected a list of boxes in shares of the image, not {shown(annotation)}: {error}"
        ) from None
    if module == "count":
        return GoldModule(line, image, module, [], len(drawn))
    boxes = [(box.left, box.top, box.left + box.width, box.top + box.height) for box in drawn]
    return GoldModule(line, image, module, boxes, None)
