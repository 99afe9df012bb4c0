"""Circuits under JAX: one `lax.scan` over their layers, with the batch as the last axis.

The tables are data, so the scan compiles once for each size. Ordinary autodiff gives every derivative.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from symvqa.exact.circuits import TERMINALS, Circuit
from symvqa.scenes.batch import places_in
from symvqa.scenes.numbers import IMPOSSIBLE

_STEP = 1024
"""A turn of the loop costs about as much as so many nodes in one lane."""


class Layers(NamedTuple):
    """Circuits of one size, whose layers are cut into steps of one width. Padding is false.

    Attributes:
        entries: the places in the table of each branch's outcomes, padded with -1.
    """

    children: Int[Array, "*circuits steps width 2"]
    variables: Int[Array, "*circuits steps width"]
    entries: Int[Array, "*circuits variables 2 outcomes"]
    roots: Int[Array, "*circuits roots"]


def layered(circuits: Sequence[Circuit], lanes: int) -> Layers:
    """In NumPy arrays. The circuits have equally many roots."""
    sizes = [np.diff(circuit.layers) for circuit in circuits]

    def steps_at(width: int) -> int:
        return _rounded_up(max(int((-(-layers // width)).sum()) for layers in sizes))

    width = min((1 << power for power in range(15)), key=lambda at: steps_at(at) * (at * lanes + _STEP))
    branches = [np.diff(circuit.branches, append=len(circuit.entries)) for circuit in circuits]
    count, steps = len(circuits), steps_at(width)
    children, variables = (
        np.zeros((count, steps * width, 2), np.int32),
        np.zeros((count, steps * width), np.int32),
    )
    most = _rounded_up(max(map(len, branches)) // 2), max(int(sizes.max(initial=1)) for sizes in branches)
    entries, roots = np.full((count, 2 * most[0], most[1]), -1, np.int32), []
    for at, circuit in enumerate(circuits):
        padded, (layer, offset) = -(-sizes[at] // width) * width, places_in(sizes[at])
        slots = (np.cumsum(padded) - padded)[layer] + offset
        moved = np.concatenate([np.arange(TERMINALS), TERMINALS + slots])
        children[at, slots], variables[at, slots] = moved[circuit.children], circuit.variables
        entries[at][places_in(branches[at])] = circuit.entries
        roots.append(moved[circuit.roots])
    arrays = (
        children.reshape(count, steps, width, 2),
        variables.reshape(count, steps, width),
        entries.reshape(count, most[0], 2, most[1]),
        np.array(roots, np.int32),
    )
    return Layers(*arrays)  # type: ignore[arg-type]


def _rounded_up(size: int) -> int:
    """To three significant bits, so that circuits of about one size share a compilation.

    >>> [_rounded_up(size) for size in (0, 7, 9, 100)]
    [1, 7, 10, 112]
    """
    unit = 1 << max(0, size.bit_length() - 3)
    return max(1, -(-size // unit) * unit)


def log_probabilities(
    layers: Layers, which: Int[Array, " lanes"], table: Float[Array, "lanes entries"]
) -> Float[Array, "lanes roots"]:
    """Of the roots of each lane's circuit, under its own table."""
    if len(layers.roots) == 1:
        return _scanned(Layers(*(array[0] for array in layers)), table.T).T
    return jax.vmap(_scanned)(Layers(*(array[which] for array in layers)), table[..., None])[..., 0]


def _scanned(layers: Layers, table: Float[Array, "entries lanes"]) -> Float[Array, "roots lanes"]:
    outcomes = jnp.where(layers.entries[..., None] < 0, IMPOSSIBLE, table[layers.entries])
    branches = jax.nn.logsumexp(outcomes, 2) if outcomes.shape[2] > 1 else outcomes[:, :, 0]
    odds = branches[:, 1] - branches[:, 0]
    weights = -jnp.logaddexp(0, jnp.stack([odds, -odds]))
    steps, width = layers.variables.shape

    def step(values: Array, layer: tuple[Array, Array, Array]) -> tuple[Array, None]:
        start, children, variables = layer
        low, high = (_rows(values, children[:, side]) + _rows(weights[side], variables) for side in (0, 1))
        found = jnp.logaddexp(low, high)
        # What is impossible has no derivative, or that of many such layers would overflow.
        found = jnp.where(found > IMPOSSIBLE / 2, found, IMPOSSIBLE)
        return lax.dynamic_update_slice_in_dim(values, found, start, 0), None

    # Taken from the table, so that under `vmap` or on a mesh the carry varies as it does.
    values = jnp.zeros_like(table, shape=(TERMINALS + steps * width, table.shape[1])).at[0].set(IMPOSSIBLE)
    starts = TERMINALS + width * jnp.arange(steps, dtype=jnp.int32)
    return lax.scan(step, values, (starts, layers.children, layers.variables))[0][layers.roots]


def _rows(array: Array, places: Array) -> Array:
    return array.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
