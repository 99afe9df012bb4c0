"""Beliefs, laid out as the machine reads them."""

from __future__ import annotations

from operator import itemgetter
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.scenes.scenes import Scenes
from symvqa.vector.algebra import Algebra, Chance
from symvqa.vector.beliefs import Beliefs
from symvqa.vector.xla import stored, transposed


class Tables(NamedTuple):
    """The rows that instructions read.

    Attributes:
        facts: always, never, existence and each concept. If the domain has owners, `orphan_row` follows.
        plain: `facts` as plain probabilities.
        by_object: their first side, object by object, and then room for a window.
        relations: for each of the algebra's sides, the plain probabilities of each stored relation, followed
            by those of its converse.
        slots: which objects are not padding.
        weights: 1, and then the weight of each of a question's steps.
        modules: for each scene and module, a scale and a shift of each fact and stored relation.
    """

    facts: Float[Array, "2*rows*scenes objects"]
    plain: Float[Array, "2*rows*scenes objects"]
    by_object: Float[Array, "scenes*objects columns"]
    relations: tuple[Float[Array, "scenes*relations objects*objects"], ...]
    relation_slots: Int[Array, "scenes stored"] | None
    positions: Float[Array, "scenes objects 3"]
    slots: Bool[Array, "scenes objects"]
    weights: Float[Array, "questions steps #objects"] | None = None
    modules: Float[Array, "scenes*modules*rows 2"] | None = None

    @property
    def scenes(self) -> int:
        return len(self.slots)

    def weighted(self, weights: Float[Array, "questions steps #objects"] | None) -> Tables:
        if weights is None:
            return self
        return self._replace(weights=jnp.pad(weights, ((0, 0), (1, 0), (0, 0)), constant_values=1))


def tabulate(algebra: Algebra, beliefs: Beliefs, scenes: Scenes, window: int) -> Tables:
    existence, (count, objects) = beliefs.existence, scenes.mask.shape
    edges = beliefs.relations.map(lambda side: side.reshape(count, -1, objects, objects))
    supported = algebra.certain(jnp.ones(count * objects, bool))
    for sort, relation in scenes.domain.owners:
        place = relation.index if scenes.relation_slots is None else scenes.relation_slots[:, relation.index]
        owners = edges.map(itemgetter((jnp.arange(count), place))).map(algebra.of_plain)
        owners = owners if relation.flipped else owners.map(jnp.matrix_transpose)
        owned = algebra.any(algebra.both(owners, existence.map(lambda side: side.reshape(count, 1, objects))))
        of_sort = beliefs.attributes[-1].map(itemgetter(sort.positions[0]))
        supported = algebra.both(supported, algebra.either(~of_sort, owned.map(jnp.ravel)))
        existence = algebra.sharpened(algebra.both(beliefs.existence, supported))

    constants = algebra.certain(jnp.broadcast_to(jnp.array([[True], [False]]), (2, count * objects)))
    rows = [constants, existence.map(lambda side: side[None]), *beliefs.attributes]
    if scenes.domain.owners:
        rows.append(_orphans(algebra, beliefs.existence, supported).map(lambda side: side[None]))
    facts = jnp.concatenate([row[side] for side in (0, 1) for row in rows])
    facts = stored(facts)
    plain = facts if algebra.sides == 1 else stored(algebra.plain(facts))
    return Tables(
        facts.reshape(-1, objects),
        plain.reshape(-1, objects),
        jnp.pad(transposed(plain[: len(plain) // 2]), ((0, 0), (0, window))),
        tuple(map(with_converses, edges[: algebra.sides])),
        scenes.relation_slots,
        jnp.where(jnp.isfinite(scenes.positions), scenes.positions, 0),
        scenes.mask,
    )


def _orphans(algebra: Algebra, confidence: Chance, supported: Chance) -> Chance:
    """That an entity lacks only an owner, given that it does not exist."""
    orphan = algebra.times(confidence.yes, supported.no)
    absent = algebra.plus(orphan, confidence.no)
    given = Chance(algebra.over(orphan, absent), algebra.over(confidence.no, absent))
    # The quotients add up to 1, or to 0 for an entity that certainly exists.
    return algebra.sharpened(given.where(algebra.plain(algebra.plus(*given)) > 0.5, algebra.certain(False)))


def with_converses(
    edges: Float[Array, "scenes stored objects objects"],
) -> Float[Array, "scenes*2*stored objects*objects"]:
    # A choice, since XLA takes five times as long over a transpose that feeds a concatenation.
    edges = edges[..., None, :, :]
    both = jnp.where(jnp.arange(2)[:, None, None] == 0, edges, edges.swapaxes(-1, -2))
    return both.reshape(-1, edges.shape[-1] ** 2)
