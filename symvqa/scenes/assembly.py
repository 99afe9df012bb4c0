"""How a caller's own arrays become the fields of `Scenes`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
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
from symvqa.scenes.lanes import without_gradient
from symvqa.scenes.measurements import as_words, hidden_measurement
from symvqa.scenes.numbers import IMPOSSIBLE, both_ways, without_padding
from symvqa.scenes.origins import far_origins
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.sharding import with_automatic_axes

Arrays = dict[str, Any]


def prepared(domain: Domain, *given: Mapping[str, Any]) -> tuple[Arrays, Arrays, Arrays]:
    """Attributes, relations and what else is said of the objects, as arrays. Measurements join the last."""
    attributes, relations, more = map(_as_arrays, given)
    found = {name: domain.find(Attribute, name) for name in attributes} if domain.measurements else {}
    measured = {attribute: attributes.pop(name) for name, attribute in found.items() if attribute.numeric}
    for attribute, numbers in measured.items():
        if is_traced(numbers):
            raise hidden_measurement(attribute)
        attributes[attribute.name] = np.ones((*numbers.shape, 1), bool)
    if measured:
        more["measurements"] = as_words(measured, domain)
    for attribute, numbers in measured.items():
        if not attribute.optional and "mask" not in more and np.isnan(np.asarray(numbers, float)).any():
            raise InputError(f"`{attribute.name}` has a NaN; if an object may lack it, make it `optional`")
    if stray := next((name for name in more.get("possible", ()) if name not in attributes | relations), None):
        raise InputError(f"`possible` has `{stray}`, which is not among the given attributes and relations")
    if "picture" in more and "boxes" not in more:
        raise InputError("`picture` is the size of the picture that `boxes` lie in, so give those too")
    return attributes, relations, more


def _converted(numbers: Any) -> Any:
    try:
        return np.asarray(numbers)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(numbers)


def _as_arrays(given: Mapping[str, Any]) -> Arrays:
    def converted(name: str, array: Any) -> Any:
        if name == "possible" and isinstance(array, Mapping):
            return _as_arrays(array)
        if isinstance(array, jax.Array):
            return array
        array = without_gradient(name, array)
        with suppress(ValueError, TypeError):
            if (found := _converted(array)).dtype.kind not in "OSU":
                return found
        raise InputError(
            f"`{name}` is not an array of numbers; if its rows differ in length, pad them and give `mask`"
        )

    if not isinstance(given, Mapping):
        raise InputError(f'expected arrays by name, as in {{"color": logits}}, not a {type(given).__name__}')

    return {name: converted(name, array) for name, array in given.items() if array is not None}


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
    for name, edges in given[1].items():
        # Under `grad` alone the values can be seen. An edge that no scene has gets no gradient anyway.
        if is_traced(edges) and edges.ndim > 1 and (seen := edges.to_concrete_value()) is not None:
            never = IMPOSSIBLE if logits else 0
            absent = (np.asarray(seen) <= never).all(tuple(range(edges.ndim - 2)))
            relations[name] = np.where(absent, np.float32(never), relations[name])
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
    more = dict(more)
    origin, picture, measurements = (more.pop(name, None) for name in ("origin", "picture", "measurements"))
    possible = more.pop("possible", {})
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

    def facts(name: str, array: Any, size: int, exclusive: bool = False) -> Any:
        numbers = belief(fitted(name, array, size))
        if name not in possible:
            return numbers
        can_hold = fitted(f"possible[{name!r}]", possible[name].astype(bool), size)
        if exclusive and not logits:
            numbers = numbers / xp.maximum(xp.where(can_hold, numbers, 0).sum(-1, keepdims=True), 1e-30)
        return xp.where(can_hold, numbers, xp.float32(IMPOSSIBLE if logits else 0))

    sorts = len(domain.sort.values)
    columns = {domain.sort: belief(xp.broadcast_to(xp.arange(sorts) == 0, (*shape, sorts)))}
    for name, array in attributes.items():
        attribute = domain.find(Attribute, name)
        columns[attribute] = facts(name, array, len(attribute.outcomes), attribute.exclusive)

    edges: dict[int, list[Any]] = {}
    for name, array in relations.items():
        relation = domain.stored_relation(name)
        array = facts(name, array, count)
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
    places = None
    if picture is not None:
        if picture.shape not in ((2,), (*batch, 2)):
            raise InputError(f"`picture` has the shape {picture.shape}, but needs a width and a height")
        places = centres(boxes) / xp.broadcast_to(picture[..., None, :], (*shape, 2)).astype(xp.float32)
    if measurements is not None:
        measurements = xp.broadcast_to(measurements, (*shape, *measurements.shape[-2:]))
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
        relations=both_ways(
            xp.stack([sum(both[1:], both[0]) / len(both) for both in stored], -3), domain, logits
        ),
        positions=points,
    )
    knows = xp.broadcast_to(xp.asarray(known.slots((), domain)), (*batch, named_slot(domain, None) + 1))
    described = {"boxes": boxes, "origin": origin, "measurements": measurements, "places": places}
    return numbers | described | {"mask": mask, "known": knows}
