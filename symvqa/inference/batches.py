"""Any number of programs on the vector machine, in batches of a few sizes that are compiled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.inference.execute import execute
from symvqa.inference.result import Result, on_host
from symvqa.language.ir import Node, Program
from symvqa.scenes.scenes import Scenes
from symvqa.vector.layout import Layout
from symvqa.vector.lowering.lower import lower
from symvqa.vector.packing.calls import calls_of
from symvqa.vector.packing.packer import Packer
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import MIN_VALIDITY, Semantics

_FEW, _MANY = 4, 512

_lowered = lru_cache(2**17)(lower)


class Batch(NamedTuple):
    """Some programs' positions, and arguments of `execute`, whose `index` is `places`."""

    members: Int[np.ndarray, " members"]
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
    placed, parts, order = jax.device_put(scenes.anonymous()), [], []
    for members, packed, places, table in batches(programs, scenes, index, semantics, weights):
        result = execute(packed, placed, places, weights=table, min_validity=min_validity, key=key)
        parts.append(on_host(result).map(itemgetter(slice(len(members)))))
        order.append(members)
    places = np.argsort(np.concatenate(order))
    return jax.tree.map(lambda *arrays: _joined(arrays)[places], *parts)


def batches(
    programs: Sequence[Program],
    scenes: Scenes,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics,
    weights: Sequence[Sequence[float]] | None,
) -> Iterator[Batch]:
    """The programs in batches of a size that is compiled. Lanes that fill the last ones have no scene."""
    packer = Packer(programs, scenes.domain, semantics, calls=lambda: calls_of(programs, scenes.domain))
    for members, layout, lanes in packer.groups(
        np.arange(len(programs)), np.full(len(programs), scenes.objects)
    ):
        size = min(lanes, _FEW if len(members) <= _MANY // 2 else _MANY)
        for part in np.split(members, range(size, len(members), size)):
            spare = 0, size - len(part)
            table = None if weights is None else _padded([weights[at] for at in part], size, layout.weights)
            places = np.pad(index[part].astype(np.int32), spare, constant_values=-1)
            yield Batch(part, packer.pack(np.pad(part, spare, "edge"), layout), places, table)


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """End to end. Rows are as wide as their layouts make them, so the narrower ones get zeros."""
    if arrays[0].ndim == 1:
        return np.concatenate(arrays)
    width = max(array.shape[1] for array in arrays)
    return np.concatenate([np.pad(array, ((0, 0), (0, width - array.shape[1]))) for array in arrays])


def _padded(rows: Sequence[Sequence[float]], count: int, width: int) -> Float[np.ndarray, "count width"]:
    table = np.ones((count, width), np.float32)
    for row, weights in zip(table, rows, strict=False):
        row[: len(weights)] = weights[:width]
    return table


def pack_steps(packed: Programs, programs: Sequence[Program], steps: Sequence[Node]) -> Programs:
    """A step of each program as a program of its own, which takes the whole one's weights."""
    # A set that was folded into the next step may need instructions of its own.
    more = Layout(steps=packed.layout.steps + 1, masks=packed.layout.masks + 4)
    layout = packed.layout | (more.for_logits() if packed.semantics.logits else more)
    lowered = [_lowered(each, packed.semantics, step) for each, step in zip(programs, steps, strict=True)]
    return pack_lowered(lowered, packed.domain, packed.semantics, layout)
