"""Programs from the network: the likeliest by beam search, or samples. Both are batched and compiled."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, ScalarLike

from symvqa.models.parser.architecture import SYMBOLS
from symvqa.models.parser.network import IMPOSSIBLE, DecoderState, Network, Tokens


class Decoded(NamedTuple):
    """Programs, padded with zeros. A beam's come likeliest first."""

    symbols: Int[Array, "questions programs steps"]
    log_probability: Float[Array, "questions programs"]


class Scored(NamedTuple):
    symbols: Int[Array, "questions programs steps"]
    log_probabilities: Float[Array, "questions programs members"]


@partial(jax.jit, static_argnames=("graph", "width"))
def search(
    graph: Any, weights: Any, tokens: Tokens, width: int, key: Array | None = None, floor: ScalarLike = 0.0
) -> Decoded:
    """A beam of `width` programs for each question or, given a key, as many independent samples.

    Args:
        graph, weights: from `nnx.split`, which takes as long as a small batch does, and so is done outside.
        floor: programs that are less likely than this are given up, and get the score `IMPOSSIBLE`.
    """
    network: Network = nnx.merge(graph, weights)
    memory, count = network.encode(tokens), len(tokens.forms)

    def unfinished(carry: tuple[Array, DecoderState, Decoded]) -> Array:
        _, state, found = carry
        return ((state.progress.owed > 0) & (found.log_probability > IMPOSSIBLE / 2)).any()

    def extend(carry: tuple[Array, DecoderState, Decoded]) -> tuple[Array, DecoderState, Decoded]:
        step, state, (written, scores) = carry
        proposal = network.propose(memory, state, step)
        totals = scores[..., None] + proposal.log_probabilities
        if key is not None or width == 1:
            noise = 0 if key is None else jax.random.gumbel(jax.random.fold_in(key, step), totals.shape)
            symbol = jnp.argmax(proposal.log_probabilities + noise, -1)
            scores = jnp.take_along_axis(totals, symbol[..., None], -1)[..., 0]
        else:
            scores, best = jax.lax.top_k(totals.reshape(count, -1), width)
            parent, symbol = jnp.divmod(best, totals.shape[-1])
            rows = jnp.arange(count)[:, None]
            proposal, written = jax.tree.map(lambda array: array[rows, parent], (proposal, written))
        scores = jnp.where(scores < jnp.maximum(jnp.log(floor), IMPOSSIBLE / 2), IMPOSSIBLE, scores)
        return (
            step + 1,
            network.accept(memory, proposal, symbol),
            Decoded(written.at[..., step].set(symbol), scores),
        )

    # A beam starts as one program, or it would fill with copies.
    live = ((jnp.arange(width) == 0) | (key is not None))[None] & memory.present[:, :1]
    found = Decoded(jnp.zeros((count, width, SYMBOLS), jnp.int32), jnp.where(live, 0.0, IMPOSSIBLE))
    return jax.lax.while_loop(unfinished, extend, (jnp.int32(0), network.start(memory, width), found))[2]


@partial(jax.jit, static_argnames=("graph", "width"))
def search_and_score(graph: Any, weights: Any, tokens: Tokens, width: int, floor: ScalarLike) -> Scored:
    """The beam of an ensemble's first member, with every member's opinion of it."""
    found = search(graph, weights, tokens, width, floor=floor)
    live = found.log_probability > IMPOSSIBLE / 2
    steps = ((found.symbols > 0) & live[..., None]).sum(-1).max()
    peers = nnx.merge(graph, weights).peers
    others = [peer.log_likelihood(peer.encode(tokens), found.symbols, steps) for peer in peers]
    return Scored(found.symbols, jnp.stack([found.log_probability, *others], -1))
