"""A flat batch of scenes as checked and normalised chances, and the crisp worlds that they stand for."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from symvqa.language.domain import Domain
from symvqa.language.limits import TOLERANCE
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.scenes import Scenes
from symvqa.vector.algebra import DIRECT, Algebra, Chance
from symvqa.vector.reductions import greatest, largest, total


class Beliefs(NamedTuple):
    """Objects, and pairs of them, lie along one long axis, which is what XLA vectorises."""

    existence: Chance
    """`[scenes * objects]`"""
    attributes: list[Chance]
    """`[values, scenes * objects]`"""
    relations: Chance
    """`[scenes, relations, objects * objects]`"""


@usual_promotion()
def read_beliefs(algebra: Algebra, scenes: Scenes) -> tuple[Beliefs, Bool[Array, " scenes"]]:
    """The chances, and for each scene whether its numbers are usable. Those that are not do no harm."""
    count, there = len(scenes), scenes.mask.ravel()
    faults = [~jnp.isfinite(scenes.positions.reshape(count, -1))]

    def cleaned(numbers: Array) -> Array:
        numbers = jnp.where(fine(numbers), numbers, 0)
        return jnp.clip(numbers, IMPOSSIBLE, -IMPOSSIBLE) if scenes.logits else in_unit_interval(numbers)

    def fine(numbers: Array) -> Array:
        return ~jnp.isnan(numbers) if scenes.logits else jnp.abs(numbers - 0.5) <= 0.5 + TOLERANCE

    def bernoulli(numbers: Array) -> Chance:
        if scenes.logits:
            return Chance(algebra.of_logit(numbers), algebra.of_logit(-numbers))
        return Chance(algebra.of_plain(numbers), algebra.of_plain(1 - numbers))

    def categorical(numbers: Array) -> Chance:
        if scenes.logits:
            weights = algebra.of_log(numbers - greatest(numbers, 0))
        else:
            faults.append(there & (jnp.abs(total(numbers, 0) - 1) > TOLERANCE + 1e-6))
            weights = algebra.of_plain(jnp.where(there, numbers, 1))
        weights = algebra.over(weights, algebra.sum(weights, 0))
        return Chance(weights, algebra.sum_of_others(weights, 0))

    concepts = cleaned(scenes.concepts.reshape(len(there), -1).T)
    beliefs = Beliefs(
        bernoulli(cleaned(scenes.existence.ravel())),
        [
            (categorical if each.exclusive else bernoulli)(concepts[each.columns])
            for each in scenes.domain.attributes
        ],
        bernoulli(cleaned(scenes.relations.reshape(count, -1, scenes.objects**2))),
    )
    faults += [
        ~fine(each.reshape(count, -1)) for each in (scenes.existence, scenes.concepts, scenes.relations)
    ]
    # Summed as floats, or XLA would fuse the search for faults into each question's look-up of its scene.
    counts = [each.reshape(count, -1).astype(jnp.float32).sum(1) for each in faults]
    return beliefs, reduce(jnp.add, counts) == 0


def in_unit_interval(numbers: Float[Array, "..."]) -> Float[Array, "..."]:
    """Clips what rounding has pushed out of range, and leaves the gradient whole."""
    return lax.stop_gradient(jnp.clip(numbers, 0, 1)) + (numbers - lax.stop_gradient(numbers))


def likeliest_world(beliefs: Beliefs, domain: Domain) -> Beliefs:
    def likeliest(chance: Chance, exclusive: bool = False) -> Chance:
        return DIRECT.certain(largest(chance.yes, 0) if exclusive else chance.yes > 0.5)

    attributes = [
        likeliest(c, each.exclusive) for c, each in zip(beliefs.attributes, domain.attributes, strict=True)
    ]
    return Beliefs(likeliest(beliefs.existence), attributes, likeliest(beliefs.relations))


def sampled_world(beliefs: Beliefs, domain: Domain, key: Array) -> Beliefs:
    keys = iter(jax.random.split(key, len(beliefs.attributes) + 2))

    def draw(chance: Chance, exclusive: bool = False) -> Chance:
        if not exclusive:
            return DIRECT.certain(jax.random.uniform(next(keys), chance.yes.shape, jnp.float32) < chance.yes)
        upper = chance.yes.cumsum(0)
        level = jax.random.uniform(next(keys), upper.shape[1:], jnp.float32) * upper[-1]
        return DIRECT.certain(largest(jnp.where(level < upper, jnp.float32(1), 0), 0))

    attributes = [
        draw(c, each.exclusive) for c, each in zip(beliefs.attributes, domain.attributes, strict=True)
    ]
    return Beliefs(draw(beliefs.existence), attributes, draw(beliefs.relations))
