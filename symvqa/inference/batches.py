"""Any number of programs on the vector machine, in batches of a few sizes that are compiled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.inference.execute import execute
from symvqa.inference.result import Result, on_host
from symvqa.language.domain import Domain
from symvqa.language.ir import Node, Program
from symvqa.scenes.scenes import Scenes
from symvqa.vector.layout import Layout, needed_layout
from symvqa.vector.lowering.lower import lower
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import MIN_VALIDITY, Semantics

_FEW, _MANY = 4, 512

_lowered = lru_cache(2**17)(lower)


class Batch(NamedTuple):
    """Arguments of `execute`, whose `index` is `places`."""

    programs: Programs
    places: Int[np.ndarray, " lanes"]
    weights: Float[np.ndarray, "lanes steps"] | None


def execute_in_batches(
    programs: Sequence[Program],
    scenes: Scenes,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics,
    min_validity: float = MIN_VALIDITY,
    weights: Sequence[Sequence[float]] | None = None,
    key: Array | None = None,
) -> Result:
    """As `execute`, to NumPy arrays, in batches whose size does not depend on the number of programs."""
    placed = jax.device_put(scenes.anonymous())
    parts = [
        execute(each.programs, placed, each.places, weights=each.weights, min_validity=min_validity, key=key)
        for each in batches(programs, scenes.domain, index, semantics, weights)
    ]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(programs)], *map(on_host, parts))


def batches(
    programs: Sequence[Program],
    domain: Domain,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics,
    weights: Sequence[Sequence[float]] | None,
) -> Iterator[Batch]:
    """The programs in batches of a size that is compiled. Lanes that fill the last one have no scene."""
    size = _FEW if len(programs) <= _MANY // 2 else _MANY
    lowered = [_lowered(each, semantics, None) for each in programs]
    layout = needed_layout(lowered, domain).rounded_up()
    lowered += lowered[-1:] * (-len(lowered) % size)
    places = np.pad(index.astype(np.int32), (0, len(lowered) - len(index)), constant_values=-1)
    table = None if weights is None else _padded(weights, len(lowered), layout.weights)
    for part in (slice(start, start + size) for start in range(0, len(lowered), size)):
        packed = pack_lowered(lowered[part], domain, semantics, layout)
        yield Batch(packed, places[part], None if table is None else table[part])


def _padded(rows: Sequence[Sequence[float]], count: int, width: int) -> Float[np.ndarray, "count width"]:
    table = np.ones((count, width), np.float32)
    for row, weights in zip(table, rows, strict=False):
        row[: len(weights)] = weights
    return table


def pack_steps(packed: Programs, programs: Sequence[Program], steps: Sequence[Node]) -> Programs:
    """A step of each program as a program of its own, which takes the whole one's weights."""
    # A set that was folded into the next step may need instructions of its own.
    layout: Layout = replace(packed.layout, steps=packed.layout.steps + 8, masks=packed.layout.masks + 4)
    lowered = [_lowered(each, packed.semantics, step) for each, step in zip(programs, steps, strict=True)]
    return pack_lowered(lowered, packed.domain, packed.semantics, layout)
