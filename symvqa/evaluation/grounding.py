"""Whether a program's steps point at the right objects: faithfulness, and TbD's attention scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from symvqa.datasets.columns import are_probabilities, as_numbers, unavailable
from symvqa.language.errors import InputError
from symvqa.scenes.geometry import areas, centres, overlaps

LIKELY, ALIGNED = 0.5, 0.5
"""A proposal is predicted above this probability, and aligned with a gold box above this IoU."""


class ModuleOutput(NamedTuple):
    """What one module gave on one image. Boxes are (x0, y0, x1, y1), in the same units as the gold ones.

    Attributes:
        module: its type, such as `filter`.
        boxes: the proposals. For `attention` they may be (x, y) points.
        probabilities: each proposal's. None stands for all 1.
        gold: the boxes of the right objects. For `attention` they may be masks, `[objects, height, width]`.
    """

    module: str
    boxes: ArrayLike
    probabilities: ArrayLike | None
    gold: ArrayLike


Examples = Iterable[Iterable[ModuleOutput]]


def box_iou(first: ArrayLike, second: ArrayLike) -> Float[np.ndarray, "first second"]:
    """Intersection over union of each pair. A box with no area overlaps nothing.

    >>> box_iou([[0, 0, 2, 2]], [[1, 0, 2, 2], [5, 5, 6, 6]]).tolist()
    [[0.5, 0.0]]
    """
    rows, columns = _boxes(first), _boxes(second)
    shared = overlaps(np.concatenate([rows, columns]))[: len(rows), len(rows) :].clip(0).prod(-1)
    union = areas(rows)[:, None] + areas(columns) - shared
    return np.divide(shared, union, np.zeros_like(shared), where=union > 0)


def faithfulness(examples: Examples) -> dict[str, Any] | str:
    """Module-wise faithfulness (Subramanian et al. 2020), overall and `by_module`.

    Each example is its modules' outputs. A proposal is predicted above probability 0.5, and aligned with a
    gold box above IoU 0.5. Precision is over the predicted proposals and recall over the gold boxes, and each
    is 1 if there are none. They and F1 are taken within an example, then averaged.

    >>> found = ModuleOutput("find", [[0, 0, 2, 2], [5, 5, 7, 7]], [0.9, 0.8], gold=[[0, 0, 2, 2]])
    >>> scores = faithfulness([[found]])
    >>> scores["precision"], scores["recall"], round(scores["f1"], 3)
    (0.5, 1.0, 0.667)
    """

    def scores(tallies: list[np.ndarray]) -> dict[str, Any]:
        counts = np.array(tallies, float)
        hits, totals = counts[..., 0], counts[..., 1]
        precision, recall = np.divide(hits, totals, np.ones_like(hits), where=totals > 0).T
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        means = {"precision": precision.mean(), "recall": recall.mean(), "f1": f1.mean()}
        return {"count": len(tallies)} | {name: float(mean) for name, mean in means.items()}

    return _by_module(examples, lambda boxes, gold: box_iou(boxes, gold) > ALIGNED, scores)


def attention(examples: Examples) -> dict[str, Any] | str:
    """TbD's attention precision and recall (Mascharka et al. 2018), overall and `by_module`.

    Precision is the share of predicted proposals whose centre is on a right object, and recall the share of
    right objects with such a centre on them. Both pool all the examples.

    >>> found = ModuleOutput("filter", [[1, 1], [9, 9]], None, gold=[[0, 0, 2, 2]])
    >>> scores = attention([[found]])
    >>> scores["precision"], scores["recall"]
    (0.5, 1.0)
    """

    def scores(tallies: list[np.ndarray]) -> dict[str, Any]:
        (hits, attended), (found, wanted) = np.sum(tallies, 0).tolist()
        return {
            "count": len(tallies),
            "precision": hits / attended if attended else unavailable("nothing was attended to"),
            "recall": found / wanted if wanted else unavailable("there was nothing to attend to"),
        }

    return _by_module(examples, _on_object, scores)


def attention_centres(heat: ArrayLike, size: tuple[int, int]) -> Float[np.ndarray, "regions 2"]:
    """The centre of mass of each region of a map that is above 0.5, as (x, y) in an image of this size.

    >>> attention_centres([[0.0, 0.9], [0.0, 0.9]], (480, 320)).tolist()
    [[360.0, 160.0]]
    """
    from scipy import ndimage  # type: ignore[import-untyped]

    weights = as_numbers("heat", heat)
    if weights.ndim != 2:
        raise InputError(f"an attention map has the shape (height, width), not {weights.shape}")
    regions, count = ndimage.label(weights > LIKELY)
    cells = np.reshape(ndimage.center_of_mass(weights, regions, range(1, count + 1)), (-1, 2))
    return (cells[:, ::-1] + 0.5) * size / weights.shape[::-1]


def _by_module(
    examples: Examples,
    align: Callable[[np.ndarray, ArrayLike], Bool[np.ndarray, "predicted gold"]],
    scores: Callable[[list[np.ndarray]], dict[str, Any]],
) -> dict[str, Any] | str:
    """A tally is [[aligned proposals, proposals], [aligned gold boxes, gold boxes]] in one example."""
    overall, by_module = [], defaultdict(list)
    for outputs in examples:
        tallies: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, 2), int))
        for output in outputs:
            if not isinstance(output, tuple | list) or len(output) != len(ModuleOutput._fields):
                raise InputError("expected a list of examples, each a list of `ModuleOutput`s")
            module, boxes, probabilities, gold = output
            aligned: Any = align(_predicted(boxes, probabilities), gold)
            tallies[module] += np.array(
                [(hits.sum(), len(hits)) for hits in (aligned.any(1), aligned.any(0))]
            )
        for module, tally in tallies.items():
            by_module[module].append(tally)
        if tallies:
            overall.append(np.sum(list(tallies.values()), 0))
    if not overall:
        return unavailable("no module has an output to score")
    return scores(overall) | {"by_module": {name: scores(by_module[name]) for name in sorted(by_module)}}


def _predicted(boxes: ArrayLike, probabilities: ArrayLike | None) -> np.ndarray:
    proposals = as_numbers("boxes", boxes)
    if probabilities is None:
        return proposals
    chances = as_numbers("probabilities", probabilities)
    if chances.shape != proposals.shape[:1] or not are_probabilities(chances):
        raise InputError(f"a module's {len(proposals)} proposals each need one probability from 0 to 1")
    return proposals[chances > LIKELY]


def _on_object(proposals: np.ndarray, gold: ArrayLike) -> Bool[np.ndarray, "predicted gold"]:
    points: Any = proposals if proposals.shape[1:] == (2,) else centres(_boxes(proposals))
    if (given := as_numbers("gold", gold)).ndim != 3:
        boxes = _boxes(given)
        return np.asarray(((points[:, None] >= boxes[:, :2]) & (points[:, None] < boxes[:, 2:])).all(-1))
    masks = given > LIKELY
    within: Any = ((points >= 0) & (points < masks.shape[:0:-1])).all(1)
    columns, rows = np.where(within[:, None], points, 0).astype(int).T
    return masks[:, rows, columns].T & within[:, None]


def _boxes(given: ArrayLike) -> Float[np.ndarray, "boxes 4"]:
    boxes = as_numbers("boxes", given)
    if not boxes.size:
        return boxes.reshape(0, 4)
    if boxes.shape[1:] != (4,) or not (boxes[:, 2:] >= boxes[:, :2]).all():
        raise InputError("expected a list of boxes, each (x0, y0, x1, y1) with x0 <= x1 and y0 <= y1")
    return boxes
