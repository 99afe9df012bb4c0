"""Beliefs, laid out as the machine reads them."""

from __future__ import annotations

from operator import itemgetter
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.algebra import Algebra
from symvqa.executor.beliefs import Beliefs
from symvqa.executor.scenes import Scenes


class Tables(NamedTuple):
    """
    Attributes:
        facts: always, never, existence and each concept.
        slots: which objects are not padding.
    """

    facts: Float[Array, "rows*scenes objects"]
    relations: Float[Array, "scenes*relations objects*objects"]
    relation_slots: Int[Array, "scenes stored"] | None
    positions: Float[Array, "scenes objects 3"]
    slots: Bool[Array, "scenes objects"]


def tabulate(algebra: Algebra, beliefs: Beliefs, scenes: Scenes) -> Tables:
    existence, relations, (count, objects) = (
        beliefs.existence,
        algebra.store(beliefs.relations),
        scenes.mask.shape,
    )
    for sort, relation in scenes.domain.owners:
        stored = relation.index if scenes.relation_slots is None else scenes.relation_slots[:, relation.index]
        edges = relations[jnp.arange(count), stored].reshape(count, objects, objects)
        owners = algebra.load(edges if relation.flipped else edges.swapaxes(1, 2))
        owned = algebra.any(algebra.both(owners, existence.map(lambda side: side.reshape(count, 1, objects))))
        of_sort = beliefs.attributes[-1].map(itemgetter(sort.positions[0]))
        existence = algebra.both(existence, algebra.either(~of_sort, owned.map(jnp.ravel)))

    constants = algebra.certain(jnp.broadcast_to(jnp.array([[True], [False]]), (2, count * objects)))
    rows = [constants, existence.map(lambda side: side[None]), *beliefs.attributes]
    facts = jnp.concatenate([algebra.store(each) for each in rows]).reshape(-1, objects)
    positions = jnp.where(jnp.isfinite(scenes.positions), scenes.positions, 0)
    return Tables(facts, relations.reshape(-1, objects**2), scenes.relation_slots, positions, scenes.mask)
