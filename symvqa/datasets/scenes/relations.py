"""A relation is listed under `relationships`, or else follows from `3d_coords`, `position` or `box`.

List an edge under the relation, under its converse, or under both with probabilities within 0.02. The same
goes for the two directions of a symmetric relation. An edge from an object to itself is ignored.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np

from symvqa.datasets.files import all_typed, each_of, fields, probability, typed
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.language.limits import TOLERANCE
from symvqa.scenes.geometry import box_logits, further_along

_Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

Located = tuple[np.ndarray, np.ndarray]
"""Each object's coordinates, and the scenes that have them for every object."""


def read_relations(
    records: Sequence[Mapping[str, Any]],
    places: list[str],
    domain: Domain,
    mask: np.ndarray,
    world: Located,
    position: Located,
    box: Located,
) -> tuple[np.ndarray, np.ndarray]:
    """The stored relations, and which of them each scene knows."""
    relations, known = _listed(records, places, domain, mask)
    listed = np.array(known.any(0))
    known |= (mask.sum(1) < 2)[:, None]
    for relation, rule in zip(domain.relations, domain.geometry, strict=True):
        if not (rule.world or rule.position or rule.box):
            continue
        edges, has = relations[:, relation.index], known[:, relation.index]
        listed[relation.index] |= (~has & (world[1] | position[1] | box[1])).any()
        if rule.world and (scenes := np.flatnonzero(world[1] & ~has)).size:
            along = np.array(
                [_direction(records[k], relation.name, rule.world, places[k]) for k in scenes.tolist()]
            )
            edges[scenes], has[scenes] = further_along(world[0][scenes], along, rule.margin), True
        if rule.position and (scenes := np.flatnonzero(position[1] & ~has)).size:
            along = np.array([*rule.position, 0, 0][:3])
            edges[scenes], has[scenes] = further_along(position[0][scenes], along, 0), True
        if rule.box and (scenes := np.flatnonzero(box[1] & ~has)).size:
            logits = box_logits(rule.box, np.nan_to_num(box[0][scenes]))
            edges[scenes], has[scenes] = 0.5 + 0.5 * np.tanh(logits / 2), True
    # An open domain has hundreds of relations, of which these scenes have few.
    relations[:, listed] *= (mask[:, :, None] & mask[:, None, :] & ~np.eye(mask.shape[1], dtype=bool))[
        :, None
    ]
    return relations, known[:, : len(domain.relations)]


def _listed(
    records: Sequence[Mapping[str, Any]], places: list[str], domain: Domain, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An edge may be listed under a relation, under its converse, or under both if they agree."""
    (count, slots), given = mask.shape, [record.get("relationships", {}) for record in records]
    tables = each_of(given, fields, lambda at: f"{places[at]}: relationships")
    relations = np.zeros((count, max(1, len(domain.relations)), slots, slots), np.float32)
    known = np.zeros(relations.shape[:2], bool)
    for name in dict.fromkeys(chain.from_iterable(tables)):
        scenes = np.flatnonzero([name in table for table in tables])

        def place(at: int, name: str = name, scenes: np.ndarray = scenes) -> str:
            return f"{places[scenes[at]]}: relationships.{name}"

        with located(place(0)):
            relation = domain.stored_relation(name)
        edges = _edges([tables[k][name] for k in scenes.tolist()], mask[scenes], place)
        earlier = relations[scenes, relation.index]
        earlier = earlier.swapaxes(1, 2) if relation.flipped else earlier
        if relation.symmetric:
            earlier = np.maximum(earlier, edges.swapaxes(1, 2))
        if (clash := (earlier > 0) & (edges > 0) & (np.abs(earlier - edges) > TOLERANCE + 1e-6)).any():
            at = scene, row, other = tuple(np.argwhere(clash)[0].tolist())
            raise InputError(
                f"{place(scene)}: row {row} gives object {other} the probability {edges[at]:.3g}, but the "
                f"{'other direction' if relation.symmetric else 'converse'} gives {earlier[at]:.3g}; "
                "they are one fact, so list it once"
            )
        edges = np.maximum(earlier, edges)
        relations[scenes, relation.index] = edges.swapaxes(1, 2) if relation.flipped else edges
        known[scenes, relation.index] = True
    return relations, known


def _edges(tables: list[Any], mask: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """One relation's rows in each scene, as `[scenes, objects, objects]`."""
    tables, counts, slots = (
        all_typed(tables, list[list[_Index] | dict[_Index, Any]], place),
        mask.sum(1),
        mask.shape[1],
    )
    if (wrong := np.flatnonzero(counts != [len(table) for table in tables])).size:
        at = int(wrong[0])
        raise InputError(
            f"{place(at)}: it has {len(tables[at])} rows, but the scene has {counts[at]} objects"
        )
    rows, owners = list(chain.from_iterable(tables)), np.flatnonzero(mask)
    sources = np.repeat(owners, np.fromiter(map(len, rows), np.intp))
    others = np.fromiter(chain.from_iterable(rows), np.intp)

    def row_place(at: int) -> str:
        return f"{place(sources[at] // slots)}: row {sources[at] % slots}"

    if (wrong := np.flatnonzero(others >= counts[sources // slots])).size:
        at = int(wrong[0])
        raise InputError(
            f"{row_place(at)}: it has {others[at]}, but needs indices below {counts[sources[at] // slots]}"
        )
    edges = np.zeros((mask.size, slots), np.float32)
    edges[sources, others] = 1
    if dict in set(map(type, rows)):
        weights = [p for row in rows for p in (row.values() if isinstance(row, dict) else [1] * len(row))]
        edges[sources, others] = each_of(weights, probability, row_place)
    return edges.reshape(-1, slots, slots)


def _direction(record: Mapping[str, Any], name: str, default: Any, place: str) -> Any:
    """The scene's own direction for a stored relation, or else the domain's."""
    with located(f"{place}: directions"):
        along = typed(fields(record.get("directions", {})).get(name, default), tuple[float, float, float])
        if not all(map(math.isfinite, along)):
            raise InputError(f"`{name}` needs finite numbers")
        return along
