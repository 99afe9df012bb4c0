"""Relations that follow from where objects are. These functions take NumPy or JAX arrays alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from symvqa.language.domain import BoxRule

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

    AnyArray = Any

_EDGE_NOISE = 0.05
"""The scale of the logistic noise on an offset between two boxes, as a share of their mean size."""

_INSIDE, _OVERLAPPING, _NEAR = 0.8, 0.05, 0.5


def further_along(
    points: Float[AnyArray, "*batch objects axes"], direction: Float[AnyArray, "*#batch axes"], margin: float
) -> Bool[AnyArray, "*batch objects objects"]:
    """At `[i, j]`, whether j is more than `margin` beyond i in a direction."""
    along = (points * direction[..., None, :]).sum(-1)
    return along[..., None, :] - along[..., :, None] > margin


def sigmoid(logits: Float[AnyArray, "*batch"]) -> Float[AnyArray, "*batch"]:
    xp = logits.__array_namespace__()
    return xp.exp(-xp.logaddexp(xp.zeros_like(logits), -logits))


def centres(boxes: Float[AnyArray, "*batch objects 4"]) -> Float[AnyArray, "*batch objects 2"]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Float[AnyArray, "*batch 4"]) -> Float[AnyArray, "*batch"]:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)


def overlaps(boxes: Float[AnyArray, "*batch objects 4"]) -> Float[AnyArray, "*batch objects objects 2"]:
    """How far each pair overlaps along x and y. It is negative across a gap."""
    xp, rows, columns = boxes.__array_namespace__(), boxes[..., :, None, :], boxes[..., None, :, :]
    return xp.minimum(rows[..., 2:], columns[..., 2:]) - xp.maximum(rows[..., :2], columns[..., :2])


def box_logits(
    rule: BoxRule, boxes: Float[AnyArray, "*batch objects 4"]
) -> Float[AnyArray, "*batch objects objects"]:
    """At `[i, j]`, the logit that box j is `rule` of box i. Boxes are (x0, y0, x1, y1) with y downward.

    Offsets are measured against the boxes' sizes, so pixels and shares of the image give the same.
    """
    xp: Any = boxes.__array_namespace__()
    sides = xp.maximum(boxes[..., 2:] - boxes[..., :2], 1e-6)
    sizes = (sides[..., :, None, :] + sides[..., None, :, :]) / 2
    if rule in ("inside", "overlapping"):
        area, shared = sides.prod(-1), xp.maximum(overlaps(boxes), 0).prod(-1)
        if rule == "inside":
            return (shared / area[..., None, :] - _INSIDE) / (_EDGE_NOISE / 2)
        # Across a gap the share goes on falling, so that boxes far apart surely do not overlap.
        gap = xp.minimum((overlaps(boxes) / sizes).min(-1), 0)
        return (shared / xp.minimum(area[..., :, None], area[..., None, :]) + gap - _OVERLAPPING) / (
            _EDGE_NOISE / 4
        )
    if rule == "larger":
        scales = xp.log(sides).mean(-1)
        return (scales[..., None, :] - scales[..., :, None]) / _EDGE_NOISE
    if rule == "near":
        return (_NEAR + overlaps(boxes).min(-1) / sizes.mean(-1)) / (2 * _EDGE_NOISE)
    axis = 0 if rule in ("left", "right") else 1
    # What stands on the ground is nearer the camera the lower its foot is.
    marks = boxes[..., 3] if rule in ("front", "behind") else centres(boxes)[..., axis]
    offsets = (marks[..., None, :] - marks[..., :, None]) / (_EDGE_NOISE * sizes[..., axis])
    return offsets if rule in ("right", "below", "front") else -offsets
