"""Beliefs, laid out as the machine reads them."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.algebra import Algebra
from symvqa.executor.beliefs import Beliefs
from symvqa.executor.scenes import Scenes


class Tables(NamedTuple):
    """
    Attributes:
        facts: certainty, existence and each concept, and then room for the last attribute's window.
        relations: each stored relation, followed by its converse.
        slots: which objects are not padding.
    """

    facts: Float[Array, "scenes rows sides objects"]
    relations: Float[Array, "scenes relations sides objects objects"]
    relation_slots: Int[Array, "scenes stored"] | None
    positions: Float[Array, "scenes objects 3"]
    slots: Bool[Array, "scenes objects"]


def tabulate(algebra: Algebra, beliefs: Beliefs, scenes: Scenes, window: int) -> Tables:
    count, objects, domain = len(scenes), scenes.objects, scenes.domain
    edges = algebra.store(beliefs.relations, 2)
    relations = jnp.stack([edges, edges.swapaxes(-1, -2)], 2).reshape(count, -1, *edges.shape[2:])

    existence = beliefs.existence
    for sort, relation in domain.owners:
        stored = relation.index if scenes.relation_slots is None else scenes.relation_slots[:, relation.index]
        owners = algebra.load(relations[jnp.arange(count), 2 * stored + (not relation.flipped)])
        owned = algebra.any(algebra.both(owners, existence.map(lambda side: side[:, None])))
        of_sort = algebra.load(algebra.store(beliefs.attributes[-1])[..., sort.positions[0]])
        existence = algebra.both(existence, algebra.either(~of_sort, owned))

    def certainty(rows: int) -> Array:
        return algebra.store(algebra.certain(jnp.ones((count, rows, objects), bool)), 2)

    concepts = [algebra.store(each.map(lambda side: side.swapaxes(1, 2)), 2) for each in beliefs.attributes]
    room = certainty(max(0, window - len(domain.sort.outcomes)))
    facts = jnp.concatenate([certainty(1), algebra.store(existence)[:, None], *concepts, room], 1)
    positions = jnp.where(jnp.isfinite(scenes.positions), scenes.positions, 0)
    return Tables(facts, relations, scenes.relation_slots, positions, scenes.mask)
