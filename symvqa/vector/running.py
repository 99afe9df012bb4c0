"""Paired programs and scenes on the machine, in each algebra."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector import loops
from symvqa.vector.algebra import LINEAR, Algebra, Fuzzy, at_most_certain
from symvqa.vector.beliefs import in_unit_interval, likeliest_world, read_beliefs, sampled_world
from symvqa.vector.kernels import KERNELS
from symvqa.vector.logarithms import LOGARITHMIC
from symvqa.vector.machine import Outcome
from symvqa.vector.pairing import Pairing
from symvqa.vector.tables import tabulate
from symvqa.vector.xla import stored, total

SET = -1
"""Stands for a Set among the places of answers. Any other that no outcome has is impossible."""


def distributions(outcome: Outcome, active: Bool[Array, " lanes"]) -> Outcome:
    """Of an outcome in plain probabilities. Lanes that are not active have none."""
    possible = active & (outcome.log_validity > IMPOSSIBLE / 2)
    return Outcome(
        stored(in_unit_interval(jnp.where(possible[:, None], outcome.weights, 0))),
        jnp.where(possible, at_most_certain(outcome.log_validity), IMPOSSIBLE),
        outcome.blame,
    )


def log_likelihoods(
    outcome: Outcome, objects: int, place: Int[Array, " lanes"], members: UInt32[Array, "lanes words"]
) -> Float[Array, " lanes"]:
    """Of the outcome at each lane's `place`, or of a Set's members, which are scored as independent."""
    width = outcome.weights.shape[1]
    places = jnp.arange(width, dtype=jnp.int32)
    slots = (np.arange(width) % objects).astype(np.uint32)
    words = jnp.pad(members, ((0, 0), (0, -(-objects // 32) - members.shape[1])))
    member = (words if objects <= 32 else words[:, slots // 32]) >> slots % 32 & 1
    of_set = (places < 2 * objects) & ((member == 1) == (places < objects))
    wanted = jnp.where(place[:, None] == SET, of_set, places == place[:, None])
    scores = outcome.log_validity + total(stored(wanted.astype(jnp.float32)) * stored(outcome.weights), 1)
    return jnp.where((place >= SET) & (place < width), scores, IMPOSSIBLE)


def in_probabilities(
    pairing: Pairing, conjunction: Callable[[Any, Any], Any] | None, hardened: bool
) -> Outcome:
    return _run(Fuzzy(conjunction) if conjunction else LINEAR, pairing, hardened)


def in_logarithms(pairing: Pairing) -> Outcome:
    return _run(LOGARITHMIC, pairing, False)


def _run(algebra: Algebra, pairing: Pairing, hardened: bool) -> Outcome:
    scenes, weights = pairing.scenes, pairing.weights
    beliefs = read_beliefs(algebra, scenes)
    if hardened:
        beliefs = likeliest_world(beliefs, scenes.domain)
        weights = None if weights is None else (weights > 0.5).astype(jnp.float32)
    tables = tabulate(algebra, beliefs, scenes, pairing.programs.layout.window).weighted(weights)
    return loops.Runner(algebra, KERNELS, pairing.programs, tables)(pairing.program, pairing.scene)


def over_worlds(pairing: Pairing, worlds: int, key: Array | None) -> Outcome:
    seed = jax.random.key(0) if key is None else key
    lanes, scenes, beliefs = len(pairing.scene), pairing.scenes, read_beliefs(LINEAR, pairing.scenes)

    def run(numbers: Array) -> tuple[Outcome, Array]:
        keys, count = jax.vmap(partial(jax.random.fold_in, seed))(numbers), len(numbers)
        drawn = jax.vmap(partial(sampled_world, beliefs, scenes.domain))(keys)
        attributes = jax.tree.map(
            lambda side: side.swapaxes(0, 1).reshape(side.shape[1], -1), drawn.attributes
        )
        drawn = jax.tree.map(lambda side: side.reshape(-1, *side.shape[2:]), drawn)._replace(
            attributes=attributes
        )
        tables = tabulate(LINEAR, drawn, loops.repeated(scenes, count), pairing.programs.layout.window)
        if (weights := pairing.weights) is not None:
            shape = (*weights.shape[:2], scenes.objects)
            applies = jax.vmap(
                lambda world: jax.random.bernoulli(jax.random.fold_in(world, 2**30), weights, shape)
            )(keys)
            tables = tables.weighted(applies.reshape(-1, *shape[1:]).astype(jnp.float32))
        scene = (jnp.arange(count, dtype=jnp.int32)[:, None] * len(scenes) + pairing.scene[None]).ravel()
        runner = loops.Runner(LINEAR, KERNELS, pairing.programs, tables)
        return runner(loops.repeated(pairing.program, count), scene), jnp.repeat(numbers < worlds, lanes)

    # Each world has its own copy of the relations, which is what bounds a round.
    outcome = loops.mixture_of_passes(
        LINEAR, run, loops.in_rounds(worlds, max(lanes, scenes.relations.size // 1024))
    )
    return outcome._replace(log_validity=outcome.log_validity - jnp.log(jnp.float32(worlds)))
