"""Beliefs, laid out as the machine reads them."""

from __future__ import annotations

from operator import itemgetter
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.scenes.scenes import Scenes
from symvqa.vector.algebra import LOGARITHMIC, Algebra, Chance, Logits
from symvqa.vector.beliefs import Beliefs
from symvqa.vector.instructions import CERTAIN, FIRST_CONCEPT_ROW


class Tables(NamedTuple):
    """The rows that instructions read.

    Attributes:
        facts: always, never, existence and each concept. If the domain has owners, `orphan_row` follows.
        relations: each stored relation, followed by its converse.
        slots: which objects are not padding.
        weights: of each lane's steps.
        modules: for each scene and module, a scale and a shift of each fact and stored relation.
    """

    facts: Float[Array, "sides*rows*scenes objects"]
    relations: Float[Array, "sides*scenes*relations objects*objects"]
    relation_slots: Int[Array, "scenes stored"] | None
    positions: Float[Array, "scenes objects 3"]
    slots: Bool[Array, "scenes objects"]
    weights: Float[Array, "sides*lanes*steps objects"] | None = None
    modules: Float[Array, "scenes*modules*rows 2"] | None = None

    def weighted(self, algebra: Algebra, weights: Float[Array, "lanes steps #objects"] | None) -> Tables:
        if weights is None:
            return self
        rows = jnp.broadcast_to(weights, (*weights.shape[:2], self.slots.shape[1])).reshape(
            -1, self.slots.shape[1]
        )
        if isinstance(algebra, Logits):
            return self._replace(weights=rows)
        stored = algebra.store(Chance(algebra.of_plain(rows), algebra.of_plain(1 - rows)))
        return self._replace(weights=stored.reshape(-1, rows.shape[1]))


def reading(algebra: Algebra) -> Algebra:
    """The algebra of the beliefs that `tabulate` takes."""
    return LOGARITHMIC if isinstance(algebra, Logits) else algebra


def tabulate(algebra: Algebra, beliefs: Beliefs, scenes: Scenes) -> Tables:
    if isinstance(algebra, Logits):
        return _tabulate_logits(beliefs, scenes)
    existence, (count, objects) = beliefs.existence, scenes.mask.shape
    relations = _with_converses(
        algebra.store(beliefs.relations).reshape(algebra.sides, count, -1, objects, objects)
    )
    supported = algebra.certain(jnp.ones(count * objects, bool))
    for sort, relation in scenes.domain.owners:
        stored = relation.index if scenes.relation_slots is None else scenes.relation_slots[:, relation.index]
        owners = algebra.load(relations[:, :, :, int(not relation.flipped)][:, jnp.arange(count), stored])
        owned = algebra.any(algebra.both(owners, existence.map(lambda side: side.reshape(count, 1, objects))))
        of_sort = beliefs.attributes[-1].map(itemgetter(sort.positions[0]))
        supported = algebra.both(supported, algebra.either(~of_sort, owned.map(jnp.ravel)))
        existence = algebra.both(beliefs.existence, supported)

    constants = algebra.certain(jnp.broadcast_to(jnp.array([[True], [False]]), (2, count * objects)))
    rows = [constants, existence.map(lambda side: side[None]), *beliefs.attributes]
    if scenes.domain.owners:
        rows.append(_orphans(algebra, beliefs.existence, supported).map(lambda side: side[None]))
    facts = algebra.store(Chance(*map(jnp.concatenate, zip(*rows, strict=True)))).reshape(-1, objects)
    positions = jnp.where(jnp.isfinite(scenes.positions), scenes.positions, 0)
    return Tables(facts, relations.reshape(-1, objects**2), scenes.relation_slots, positions, scenes.mask)


def _orphans(algebra: Algebra, own: Chance, supported: Chance) -> Chance:
    """That an entity lacks only an owner, given that it does not exist."""
    orphan = algebra.times(own.yes, supported.no)
    absent = algebra.plus(orphan, own.no)
    given = Chance(algebra.over(orphan, absent), algebra.over(own.no, absent))
    # The quotients add up to 1, or to 0 for an entity that certainly exists.
    return given.where(algebra.plain(algebra.plus(*given)) > 0.5, algebra.certain(False))


def _tabulate_logits(beliefs: Beliefs, scenes: Scenes) -> Tables:
    """From beliefs in logarithms, each fact's log-odds. Scenes with `modules` give their concepts' as is."""
    tables, (count, objects) = tabulate(LOGARITHMIC, beliefs, scenes), scenes.mask.shape
    facts, relations = (jnp.subtract(*jnp.split(each, 2)) for each in (tables.facts, tables.relations))
    modules = None
    if scenes.modules is not None:
        scores = jnp.nan_to_num(jnp.moveaxis(scenes.concepts, 2, 0).reshape(-1, objects))
        facts = jnp.concatenate([facts[: FIRST_CONCEPT_ROW * count], scores])
        unchanged = jnp.broadcast_to(
            jnp.array([[[[1, 0]]]], jnp.float32), (*scenes.modules.shape[:2], FIRST_CONCEPT_ROW, 2)
        )
        modules = jnp.concatenate([unchanged, scenes.modules], 2).reshape(-1, 2)
    facts, relations = (jnp.clip(each, -CERTAIN, CERTAIN) for each in (facts, relations))
    return tables._replace(facts=facts, relations=relations, modules=modules)


def _with_converses(
    edges: Float[Array, "*batch objects objects"],
) -> Float[Array, "*batch 2 objects objects"]:
    # A choice, since XLA takes five times as long over a transpose that feeds a concatenation.
    edges = edges[..., None, :, :]
    return jnp.where(jnp.arange(2)[:, None, None] == 0, edges, edges.swapaxes(-1, -2))
