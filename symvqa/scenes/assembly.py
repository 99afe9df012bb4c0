"""How a caller's own arrays become the fields of `Scenes`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from symvqa.language.domain import Attribute, Domain, named_slot
from symvqa.language.errors import InputError
from symvqa.language.limits import check_objects
from symvqa.scenes.geometry import box_logits, centres, sigmoid
from symvqa.scenes.indexing import is_on_host, is_traced, placed
from symvqa.scenes.known import Known
from symvqa.scenes.numbers import IMPOSSIBLE, without_padding
from symvqa.scenes.origins import far_origins
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.sharding import with_automatic_axes

Arrays = dict[str, Any]


def as_arrays(given: Mapping[str, Any]) -> Arrays:
    return {
        name: array if isinstance(array, jax.Array) else np.asarray(array)
        for name, array in given.items()
        if array is not None
    }


def assemble(domain: Domain, logits: bool, *given: Arrays) -> Arrays:
    """From attributes, relations and what else is said of the objects."""
    given = *given[:2], _near_zero(given[2])
    if is_on_host(given):
        return placed(_assembled(np, domain, logits, *jax.tree.map(np.asarray, given)))
    return _assemble(domain, logits, *given)


def _near_zero(more: Arrays) -> Arrays:
    """With positions and boxes that are measured from an `origin`, if float32 would lose their distances."""
    name = "positions" if "positions" in more else "boxes"
    points, mask = more.get(name), more.get("mask")
    if not isinstance(points, np.ndarray) or points.ndim < 2 or points.dtype.kind not in "iuf":
        return more
    if not (points.shape[-1] == 4 if name == "boxes" else 1 <= points.shape[-1] <= 3):
        return more
    if mask is None or is_traced(mask) or mask.shape not in (points.shape[:-1], points.shape[-2:-1]):
        mask = np.ones(points.shape[:-1], bool)
    mask = np.broadcast_to(np.asarray(mask, bool), points.shape[:-1])
    if (origin := far_origins(centres(points) if name == "boxes" else points, mask, name == "boxes")) is None:
        return more
    shift = np.tile(origin, 2) if name == "boxes" else origin
    moved = {name: points - shift[..., None, :].astype(float)}
    origin = np.pad(origin, [*[(0, 0)] * (origin.ndim - 1), (0, 3 - origin.shape[-1])])
    return more | moved | {"origin": origin}


def assemble_concrete(domain: Domain, logits: bool, *given: Arrays) -> Arrays:
    """As `assemble`, in NumPy, with NaN for whatever depends on a traced array."""
    attributes, relations, more = jax.tree.map(
        lambda array: np.full(array.shape, np.nan, np.float32) if is_traced(array) else np.asarray(array),
        (*given[:2], _near_zero(given[2])),
    )
    if is_traced(given[2].get("mask")):
        more["existence"] = more.pop("mask")
    with np.errstate(invalid="ignore"):
        return _assembled(np, domain, logits, attributes, relations, more)


@partial(jax.jit, static_argnums=(0, 1))
@usual_promotion()
def _assemble(domain: Domain, logits: bool, *given: Arrays) -> Arrays:
    return with_automatic_axes(partial(_assembled, jnp, domain, logits), *given)


def _assembled(
    xp: Any, domain: Domain, logits: bool, attributes: Arrays, relations: Arrays, more: Arrays
) -> Arrays:
    origin, more = more.get("origin"), {name: array for name, array in more.items() if name != "origin"}
    shapes = [array.shape[:-1] for array in (*attributes.values(), *relations.values())]
    shapes += [array.shape[: -1 if name in ("positions", "boxes") else None] for name, array in more.items()]
    if not any(shapes):
        raise InputError("a scene needs an attribute with the shape [*batch, objects, values]")
    *batch, count = shape = max(shapes, key=len)
    check_objects(count)

    def fitted(name: str, array: Any, *last: int) -> Any:
        # What is certain is often the same in every scene, as a board's rows are.
        shared = array.dtype == bool and array.shape == (count, *last)
        if array.shape != (*shape, *last) and not shared:
            raise InputError(f"`{name}` has the shape {array.shape}, but needs {(*shape, *last)}")
        return xp.broadcast_to(array, (*shape, *last))

    def belief(array: Any) -> Any:
        if array.dtype == bool and logits:
            return xp.where(array, xp.float32(-IMPOSSIBLE), xp.float32(IMPOSSIBLE))
        return array.astype(xp.float32)

    sorts = len(domain.sort.values)
    columns = {domain.sort: belief(xp.broadcast_to(xp.arange(sorts) == 0, (*shape, sorts)))}
    for name, array in attributes.items():
        attribute = domain.find(Attribute, name)
        columns[attribute] = belief(fitted(name, array, len(attribute.outcomes)))

    edges: dict[int, list[Any]] = {}
    for name, array in relations.items():
        relation = domain.stored_relation(name)
        array = belief(fitted(name, array, count))
        edges.setdefault(relation.index, []).append(array.swapaxes(-1, -2) if relation.flipped else array)

    mask = fitted("mask", more.get("mask", xp.ones(shape, bool))).astype(bool)
    boxes, positions = more.get("boxes"), more.get("positions")
    if boxes is not None:
        boxes = xp.where(mask[..., None], fitted("boxes", boxes, 4).astype(xp.float32), 0)
        positions = centres(boxes) if positions is None else positions
        for index, geometry in enumerate(domain.geometry):
            if geometry.box and index not in edges:
                found = box_logits(geometry.box, boxes)
                edges[index] = [found if logits else sigmoid(found)]
        if origin is not None and "positions" not in more:
            boxes = xp.where(mask[..., None], boxes + xp.tile(origin[..., None, :2], 2), 0)
    known = Known(
        [attribute in columns for attribute in domain.attributes],
        [relation.index in edges for relation in domain.relations],
        positions is not None,
    )
    points = xp.zeros((*shape, 3), xp.float32)
    if positions is not None:
        axes = min(3, positions.shape[-1])
        points = xp.concatenate(
            [fitted("positions", positions, axes).astype(xp.float32), points[..., axes:]], -1
        )

    def unknown(attribute: Attribute) -> Any:
        return xp.full((*shape, len(attribute.outcomes)), 1 / len(attribute.outcomes), xp.float32)

    absent = [xp.zeros((*shape, count), xp.float32)]
    stored = [edges.get(index, absent) for index in range(max(1, len(domain.relations)))]
    numbers = without_padding(
        mask,
        logits,
        existence=belief(fitted("existence", more.get("existence", mask))),
        concepts=xp.concatenate([columns[a] if a in columns else unknown(a) for a in domain.attributes], -1),
        relations=xp.stack([sum(both[1:], both[0]) / len(both) for both in stored], -3),
        positions=points,
    )
    knows = xp.broadcast_to(xp.asarray(known.slots((), domain)), (*batch, named_slot(domain, None) + 1))
    return numbers | {"mask": mask, "known": knows, "boxes": boxes, "origin": origin}
