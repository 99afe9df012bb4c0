"""Beliefs, laid out as the machine reads them."""

from __future__ import annotations

from operator import itemgetter
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.algebra import Algebra, Chance
from symvqa.executor.beliefs import Beliefs
from symvqa.executor.scenes import Scenes


class Tables(NamedTuple):
    """The rows that instructions read.

    Attributes:
        facts: always, never, existence and each concept.
        relations: each stored relation, followed by its converse.
        slots: which objects are not padding.
    """

    facts: Float[Array, "sides*rows*scenes objects"]
    relations: Float[Array, "sides*scenes*relations objects*objects"]
    relation_slots: Int[Array, "scenes stored"] | None
    positions: Float[Array, "scenes objects 3"]
    slots: Bool[Array, "scenes objects"]


def tabulate(algebra: Algebra, beliefs: Beliefs, scenes: Scenes) -> Tables:
    existence, (count, objects) = beliefs.existence, scenes.mask.shape
    # A choice, since XLA takes five times as long over a transpose that feeds a concatenation.
    edges = algebra.store(beliefs.relations).reshape(algebra.sides, count, -1, 1, objects, objects)
    relations = jnp.where(jnp.arange(2)[:, None, None] == 0, edges, edges.swapaxes(-1, -2))
    for sort, relation in scenes.domain.owners:
        stored = relation.index if scenes.relation_slots is None else scenes.relation_slots[:, relation.index]
        owners = algebra.load(relations[:, :, :, int(not relation.flipped)][:, jnp.arange(count), stored])
        owned = algebra.any(algebra.both(owners, existence.map(lambda side: side.reshape(count, 1, objects))))
        of_sort = beliefs.attributes[-1].map(itemgetter(sort.positions[0]))
        existence = algebra.both(existence, algebra.either(~of_sort, owned.map(jnp.ravel)))

    constants = algebra.certain(jnp.broadcast_to(jnp.array([[True], [False]]), (2, count * objects)))
    rows = [constants, existence.map(lambda side: side[None]), *beliefs.attributes]
    facts = algebra.store(Chance(*map(jnp.concatenate, zip(*rows, strict=True)))).reshape(-1, objects)
    positions = jnp.where(jnp.isfinite(scenes.positions), scenes.positions, 0)
    return Tables(facts, relations.reshape(-1, objects**2), scenes.relation_slots, positions, scenes.mask)
