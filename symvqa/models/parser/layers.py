"""The parts that the parser's network is made of."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

_Both = tuple[Array, Array]


class Gru(nnx.Module):
    """A GRU whose inputs are projected apart, so that an encoder does so for all words in one product."""

    def __init__(self, inputs: int, width: int, rngs: nnx.Rngs) -> None:
        self.inputs = nnx.Linear(inputs, 3 * width, rngs=rngs)
        self.recurrent = nnx.Linear(width, 3 * width, use_bias=False, rngs=rngs)

    def __call__(self, hidden: Array, projected: Array) -> Array:
        given, carried = jnp.split(projected, 3, -1), jnp.split(self.recurrent(hidden), 3, -1)
        keep, reset = nnx.sigmoid(given[0] + carried[0]), nnx.sigmoid(given[1] + carried[1])
        return keep * hidden + (1 - keep) * jnp.tanh(given[2] + reset * carried[2])


class EncoderLayer(nnx.Module):
    """A GRU each way, added to its input."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.forward, self.backward = Gru(width, width // 2, rngs), Gru(width, width // 2, rngs)

    def __call__(self, words: Float[Array, "words questions width"], present: Array) -> Array:
        def step(hidden: _Both, given: tuple[Array, ...]) -> tuple[_Both, _Both]:
            # Padding comes first on the way back, where it must leave the state at zero.
            after = self.forward(hidden[0], given[0]), self.backward(hidden[1], given[1]) * given[2]
            return after, after

        normal, zero = self.norm(words), jnp.zeros((words.shape[1], words.shape[2] // 2))
        given = self.forward.inputs(normal), self.backward.inputs(normal[::-1]), present[::-1]
        forward, backward = jax.lax.scan(step, (zero, zero), given)[1]
        return words + jnp.concatenate([forward, backward[::-1]], -1)


def weighted(weights: Float[Array, "batch rows n"], values: Float[Array, "batch n columns"]) -> Array:
    return jnp.einsum("brn,bnc->brc", weights, values)


def sum_before(values: Float[Array, "*batch words"]) -> Float[Array, "*batch words"]:
    # On a CPU, a product with a triangle is several times quicker than `cumsum`.
    return values @ np.triu(np.ones((values.shape[-1],) * 2, np.float32), 1)
