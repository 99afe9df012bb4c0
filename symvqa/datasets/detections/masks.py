"""The box round a mask, in any of COCO's three forms."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
import numpy as np

from symvqa.datasets.files import typed
from symvqa.language.errors import InputError

_Side = Annotated[int, msgspec.Meta(gt=0, lt=2**24)]


class _Runs(msgspec.Struct):
    """The lengths of runs of 0 and of 1 in turn, down each column of an image of this height and width."""

    size: tuple[_Side, _Side]
    counts: list[int] | str


def box_of_mask(segmentation: Any) -> list[float]:
    """As (x, y, width, height).

    >>> box_of_mask({"size": [4, 4], "counts": [5, 2, 2, 2, 5]}), box_of_mask([[1, 2, 5, 2, 3, 8]])
    ([1, 1, 2, 2], [1.0, 2.0, 4.0, 6.0])
    """
    mask = typed(segmentation, _Runs | list[list[float]])
    if isinstance(mask, list):
        if not any(mask) or any(len(polygon) % 2 for polygon in mask):
            raise InputError("a polygon has an x and a y for each of its points")
        points = np.concatenate(mask).reshape(-1, 2)
        return [*points.min(0).tolist(), *np.ptp(points, 0).tolist()]
    (height, width), counts = (
        mask.size,
        _expanded(mask.counts) if isinstance(mask.counts, str) else mask.counts,
    )
    if min(counts, default=-1) < 0 or sum(counts) != height * width:
        raise InputError(f"its `counts` do not add up to its `size` of {height} by {width}")
    lengths = np.array(counts[1::2], int)
    ends = np.cumsum(counts)[1::2][lengths > 0]
    if not ends.size:
        return [0, 0, 0, 0]
    (left, top), (right, bottom) = np.divmod(ends - lengths[lengths > 0], height), np.divmod(ends - 1, height)
    # A run that goes on into the next column touches both the bottom and the top.
    y0, y1 = (0, height) if (left != right).any() else (int(top.min()), int(bottom.max()) + 1)
    return [int(left[0]), y0, int(right[-1] - left[0]) + 1, y1 - y0]


def _expanded(text: str) -> list[int]:
    """Each character holds five bits of a signed number, and one that says whether more follow.

    From the fourth on, a number is the change from the last run of its kind.
    """
    counts, number, shift = list[int](), 0, 0
    for code in (ord(character) - 48 for character in text):
        number, shift = number | (code & 31) << shift, shift + 5
        if not code & 32 or shift > 60:
            counts.append(number - ((code & 16) << (shift - 4)) + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts
