"""Circuits under JAX: one `lax.scan` over their layers, with the batch as the last axis.

The tables are data, so the scan compiles once for each size. Ordinary autodiff gives every derivative.
"""

from __future__ import annotations

from operator import itemgetter

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from symvqa.exact.circuits import TERMINALS
from symvqa.exact.layers import Layers
from symvqa.scenes.numbers import IMPOSSIBLE


def log_probabilities(
    layers: Layers, which: Int[Array, " lanes"], table: Float[Array, "lanes entries"]
) -> Float[Array, "lanes roots"]:
    """Of the roots of each lane's circuit, under its own table."""
    if len(layers.roots) == 1:
        return _scanned(jax.tree.map(itemgetter(0), layers), table.T).T
    return jax.vmap(_scanned)(jax.tree.map(itemgetter(which), layers), table[..., None])[..., 0]


def _scanned(layers: Layers, table: Float[Array, "entries lanes"]) -> Float[Array, "roots lanes"]:
    outcomes = jnp.where(layers.entries[..., None] < 0, IMPOSSIBLE, table[layers.entries])
    branches = jax.nn.logsumexp(outcomes, 2) if outcomes.shape[2] > 1 else outcomes[:, :, 0]
    odds = branches[:, 1] - branches[:, 0]
    weights = -jnp.logaddexp(0, jnp.stack([odds, -odds], 1)).reshape(-1, table.shape[1])
    if layers.products is not None:
        weights = jnp.dot(layers.products, weights, precision="highest")
    steps, width, _ = layers.edges.shape

    def step(values: Array, layer: tuple[Array, Array, Array]) -> tuple[Array, None]:
        nodes, children, edges = layer
        low, high = (_rows(values, children[:, side]) + _rows(weights, edges[:, side]) for side in (0, 1))
        found = jnp.logaddexp(low, high)
        # What is impossible has no derivative, or that of many such layers would overflow.
        found = jnp.where(found > IMPOSSIBLE / 2, found, IMPOSSIBLE)
        # Added to zeros. Written over them, its gradient would copy all the values at every step.
        return values.at[nodes].add(found, mode="promise_in_bounds", wrap_negative_indices=False), None

    # Taken from the table, so that under `vmap` or on a mesh the carry varies as it does.
    values = jnp.zeros_like(table, shape=(TERMINALS + steps * width, table.shape[1])).at[0].set(IMPOSSIBLE)
    nodes = TERMINALS + jnp.arange(steps * width, dtype=jnp.int32).reshape(steps, width)
    return lax.scan(step, values, (nodes, layers.children, layers.edges))[0][layers.roots]


def _rows(array: Array, places: Array) -> Array:
    return array.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
