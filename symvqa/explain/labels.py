"""A step's picture outlines its likely objects, and with dashes up to 16 more of probability 0.05 or over.

Past 64 outlines there is only shading. Labels never overlap, and the likeliest objects get theirs first.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from symvqa.explain.drawing import WIDTH, Drawing, Mark
from symvqa.explain.things import FAINT, Thing

_SIZE = 20
"""Of a label's type, in a drawing's units. On the narrowest phone that is 11 pixels."""

_PITCH, _GAP = 4, 2
_COVERING = 80
"""How far a label would rather move than cover a whole object."""

_FILL = 0.4
"""The share of a figure that its labels may take."""

_DOUBTFUL, _MOST_DOUBTFUL, _FEW, _MOST_QUIET = 0.05, 16, 4, 16

_MOST_OUTLINED = 64
"""More outlines would hide the scene, so then only its shading shows the members."""


class Label(NamedTuple):
    """A rectangle with a text, and the point of its object's outline that a line leads to."""

    x: float
    y: float
    width: float
    height: float
    size: float
    text: str
    to: tuple[float, float]


class Shown(NamedTuple):
    """An object in a figure.

    Attributes:
        kind: `likely`, `doubtful`, `quiet` if it only has its number, or `hidden` until it is pointed at.
    """

    index: int  # type: ignore[assignment]
    mark: Mark
    share: float
    kind: str
    label: Label | None


def figure(
    drawing: Drawing, things: Mapping[int, Thing], shares: Mapping[int, float], *, whole: bool = False
) -> list[Shown]:
    """The objects that have a share, from the back to the front. A `whole` figure has the others too."""
    ranked = sorted((at for at in shares if at in drawing.marks), key=lambda at: -shares[at])
    kinds = {at: "likely" for at in ranked if shares[at] > 0.5}
    rest = [at for at in ranked if at not in kinds and shares[at] >= FAINT]
    doubtful = [at for at in rest if shares[at] >= _DOUBTFUL] or ([] if kinds else rest[:_FEW])
    kinds |= dict.fromkeys(doubtful[: _FEW if whole else _MOST_DOUBTFUL], "doubtful")
    if len(kinds) > _MOST_OUTLINED:
        kinds = {}
    texts = {
        at: f"{at}: {shares[at]:.2f}" if len(kinds) <= _FEW and shares[at] < 1 - FAINT else str(at)
        for at in kinds
    }
    if whole and len(drawing.marks) <= _MOST_QUIET:
        # A detection that is probably nothing has nothing in the picture for its number to name.
        seen = [at for at, mark in drawing.marks.items() if mark.solid or things[at].confidence > 0.5]
        kinds |= {at: "quiet" for at in seen if at not in kinds}
        # A plain tile or frame does not show what it is, so its label says.
        plain = {at for at in kinds if drawing.marks[at].solid in ("tile", "frame")}
        texts = {at: f"{at} {things[at].noun[:9]}" if at in plain else str(at) for at in kinds}
    labels = _placed(drawing, texts)
    return [
        Shown(at, mark, shares.get(at, 0), kinds.get(at, "hidden"), labels.get(at))
        for at, mark in drawing.marks.items()
        if whole or at in shares
    ]


def _placed(drawing: Drawing, texts: Mapping[int, str]) -> dict[int, Label]:
    """In order, each label takes the free place that is nearest its object's top and covers least."""
    size, labels = max(_SIZE, drawing.height / 48), dict[int, Label]()
    boxes = np.array([drawing.marks[at][:4] for at in texts], float).reshape(-1, 4)
    height, room = 1.2 * size, _FILL * WIDTH * drawing.height
    for (at, text), (x, y, across, down) in zip(texts.items(), boxes.tolist(), strict=True):
        width = size * (0.3 + sum(0.4 if c in " .:" else 0.7 if c.isascii() else 1.1 for c in text))
        xs, ys = np.arange(0, WIDTH - width, _PITCH), np.arange(0, drawing.height - height, _PITCH)
        taken = np.array([label[:4] for label in labels.values()]).reshape(-1, 4) + _GAP * np.array(
            [-1, -1, 2, 2]
        )
        cost = np.hypot(xs[:, None] + width / 2 - (x + across / 2), ys + height - max(y, height))
        cost += _COVERING * _covered(xs, ys, width, height, boxes)
        cost[_covered(xs, ys, width, height, taken) > 0] = np.inf
        if (room := room - width * height) < 0 or not np.isfinite(cost).any():
            break
        column, row = np.unravel_index(cost.argmin(), cost.shape)
        left, top = float(xs[column]), float(ys[row])
        to = np.clip([left + width / 2, top + height / 2], [x, y], [x + across, y + down]).round(1).tolist()
        labels[at] = Label(left, top, round(width, 1), round(height, 1), round(size, 1), text, tuple(to))
    return labels


def _covered(
    xs: Float[np.ndarray, " xs"],
    ys: Float[np.ndarray, " ys"],
    width: float,
    height: float,
    boxes: Float[np.ndarray, "boxes 4"],
) -> Float[np.ndarray, "xs ys"]:
    """For a rectangle at each place, the sum of the shares that it covers of some (x, y, width, height)."""

    def along(starts: np.ndarray, length: float, lows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        shared = np.minimum(starts[:, None] + length, lows + lengths) - np.maximum(starts[:, None], lows)
        return shared.clip(0) / np.maximum(lengths, 1)

    return along(xs, width, *boxes.T[::2]) @ along(ys, height, *boxes.T[1::2]).T
