"""A flat batch of scenes as normalised chances, and the crisp worlds that they stand for."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from symvqa.language.domain import Attribute, Domain
from symvqa.language.limits import TOLERANCE
from symvqa.scenes.batch import bucket
from symvqa.scenes.numbers import IMPOSSIBLE, are_fine
from symvqa.scenes.scenes import Scenes
from symvqa.vector.algebra import LINEAR, Algebra, Chance, safe_log
from symvqa.vector.logarithms import faint_exp
from symvqa.vector.xla import greatest, largest, matched, stored, total


class Beliefs(NamedTuple):
    """Objects, and pairs of them, lie along one long axis, which is what XLA vectorises."""

    existence: Chance
    """`[scenes * objects]`"""
    attributes: list[Chance]
    """`[values, scenes * objects]`"""
    relations: Chance
    """`[scenes, relations, objects * objects]`, as plain probabilities under any algebra."""


def in_memory(scenes: Scenes) -> Scenes:
    """Otherwise XLA assembles them from the caller's arrays again in each loop that reads them."""
    return replace(scenes, concepts=stored(scenes.concepts), relations=stored(scenes.relations))


def are_usable(scenes: Scenes) -> Bool[Array, " scenes"]:
    """Whether each scene has no NaN, and its probabilities are probabilities."""
    faults = [~jnp.isfinite(scenes.positions)]
    faults += [
        ~are_fine(numbers.reshape(len(scenes), -1), scenes.logits)
        for numbers in (scenes.existence, scenes.concepts, scenes.relations)
    ]
    for attribute in scenes.domain.attributes:
        if attribute.exclusive and not scenes.logits:
            mass = total(scenes.concepts[..., attribute.columns], -1)
            faults.append(scenes.mask & (jnp.abs(mass - 1) > TOLERANCE + 1e-6))
    # Summed as floats, or XLA would fuse the search for faults into each question's look-up of its scene.
    return sum(fault.reshape(len(scenes), -1).astype(jnp.float32).sum(1) for fault in faults) == 0  # type: ignore[return-value]


def cleaned(numbers: Array, scenes: Scenes) -> Array:
    """Numbers that do no harm, even if the scene is not usable."""
    numbers = jnp.where(are_fine(numbers, scenes.logits), numbers, 0)
    return _clipped(numbers, IMPOSSIBLE, -IMPOSSIBLE) if scenes.logits else in_unit_interval(numbers)


def read_beliefs(algebra: Algebra, scenes: Scenes) -> Beliefs:
    """Logarithms are precise on both sides of a chance, even where one of them is nearly 0."""
    linear, there = algebra.sides == 1, scenes.mask.ravel()

    def plain(numbers: Array) -> Chance:
        if linear or not scenes.logits:
            return LINEAR.to_chance(jax.nn.sigmoid(numbers) if scenes.logits else numbers)
        # Unlike that of `jax.nn.sigmoid`, this gradient does not round to zero for a large logit.
        positive = numbers >= 0
        odds = faint_exp(jnp.where(positive, -numbers, numbers))
        lesser = stored(odds / (1 + odds))
        return Chance(1 - lesser, lesser).where(positive, Chance(lesser, 1 - lesser))

    def bernoulli(numbers: Array) -> Chance:
        if linear or not scenes.logits:
            return Chance(algebra.of_chance(plain(numbers)), algebra.of_chance(~plain(numbers)))
        return Chance(jax.nn.log_sigmoid(numbers), jax.nn.log_sigmoid(-numbers))

    def categorical(numbers: Float[Array, "attributes values objects"]) -> Chance:
        if not linear:
            return Chance(*_log_softmax(numbers if scenes.logits else stored(safe_log(numbers))))
        weights = stored(jnp.exp(numbers - greatest(numbers, 1))) if scenes.logits else numbers
        return algebra.to_chance(algebra.over(weights, total(weights, 1)[:, None]))

    concepts = stored(cleaned(scenes.concepts.reshape(len(there), -1).T, scenes))
    chances: dict[Attribute, Chance] = {}
    # Attributes of about one size are normalised together, so that the code does not grow with their number.
    groups: dict[int, list[Attribute]] = defaultdict(list)
    for attribute in scenes.domain.attributes:
        if not attribute.exclusive:
            chances[attribute] = bernoulli(concepts[attribute.columns])
        elif len(attribute.outcomes) == 1:
            chances[attribute] = algebra.certain(jnp.ones((1, len(there)), bool))
        else:
            groups[bucket(len(attribute.outcomes), 4)].append(attribute)
    for size, group in groups.items():
        never = 2 * IMPOSSIBLE if scenes.logits else 0
        given = [
            concepts[attribute.columns] if scenes.logits else jnp.where(there, concepts[attribute.columns], 1)
            for attribute in group
        ]
        found = categorical(
            stored(
                jnp.stack(
                    [jnp.pad(rows, ((0, size - len(rows)), (0, 0)), constant_values=never) for rows in given]
                )
            )
        )
        for place, attribute in enumerate(group):
            chances[attribute] = found.map(itemgetter((place, slice(len(attribute.outcomes)))))
    return Beliefs(
        bernoulli(cleaned(scenes.existence.ravel(), scenes)),
        [chances[attribute] for attribute in scenes.domain.attributes],
        plain(cleaned(scenes.relations.ravel(), scenes)).map(
            lambda side: stored(side).reshape(len(scenes), -1, scenes.objects**2)
        ),
    )


@jax.custom_jvp
def _log_softmax(scores: Float[Array, "attributes values objects"]) -> tuple[Array, Array]:
    """Of each value and of its absence, from the odds against the likeliest, which stay precise."""
    top, behind = largest(scores, 1), scores - greatest(scores, 1)
    second = greatest(jnp.where(top, -jnp.inf, behind), 1)
    rivals = stored(jnp.exp(jnp.where(top, -jnp.inf, behind - second)))
    against = stored(second + jnp.log(total(rivals, 1)[:, None]))
    log_total = stored(jnp.log1p(faint_exp(against)))
    no = jnp.where(top, against - log_total, jnp.log1p(-rivals * stored(faint_exp(second - log_total))))
    return stored(behind - log_total), stored(no)


@_log_softmax.defjvp
def _log_softmax_tangent(values: tuple[Array], tangents: tuple[Array]) -> Any:
    top, (yes, no) = largest(values[0], 1), _log_softmax(*values)
    plain, absent = stored(faint_exp(yes)), stored(faint_exp(no))

    def summed(terms: Array) -> Array:
        return matched(total(terms, 1)[:, None], top)

    behind = stored(jnp.where(top, 0, tangents[0] - summed(jnp.where(top, tangents[0], 0))))
    of_yes = stored(behind - summed(plain * behind))
    return (yes, no), (of_yes, of_yes * jnp.where(absent > 0, -plain / jnp.where(absent > 0, absent, 1), 0))


def _clipped(numbers: Array, least: float, most: float) -> Array:
    return jnp.where(numbers < least, least, jnp.where(numbers > most, most, numbers))


@jax.custom_jvp
def in_unit_interval(numbers: Float[Array, "..."]) -> Float[Array, "..."]:
    """Clips what rounding has pushed out of range, and leaves the gradient whole."""
    return jnp.clip(numbers, 0, 1)


in_unit_interval.defjvp(lambda values, tangents: (in_unit_interval(*values), tangents[0]))


def likeliest_world(beliefs: Beliefs, domain: Domain) -> Beliefs:
    def likeliest(chance: Chance, exclusive: bool = False) -> Chance:
        return LINEAR.certain(largest(chance.yes, 0) if exclusive else chance.yes > 0.5)

    attributes = [
        likeliest(chance, attribute.exclusive)
        for chance, attribute in zip(beliefs.attributes, domain.attributes, strict=True)
    ]
    return Beliefs(likeliest(beliefs.existence), attributes, likeliest(beliefs.relations))


def sampled_world(beliefs: Beliefs, domain: Domain, key: Array) -> Beliefs:
    keys = iter(jax.random.split(key, len(beliefs.attributes) + 2))

    def draw(chance: Chance, exclusive: bool = False) -> Chance:
        if not exclusive:
            return LINEAR.certain(jax.random.uniform(next(keys), chance.yes.shape, jnp.float32) < chance.yes)
        upper = chance.yes.cumsum(0)
        level = jax.random.uniform(next(keys), upper.shape[1:], jnp.float32) * upper[-1]
        return LINEAR.certain(largest(jnp.where(level < upper, jnp.float32(1), 0), 0))

    attributes = [
        draw(chance, attribute.exclusive)
        for chance, attribute in zip(beliefs.attributes, domain.attributes, strict=True)
    ]
    existence, edges = draw(beliefs.existence), draw(beliefs.relations).yes > 0
    # Both directions of a symmetric relation take one draw.
    objects = math.isqrt(edges.shape[-1])
    pairs = np.arange(objects**2, dtype=np.int32).reshape(objects, objects)
    for index in (relation.index for relation in domain.relations if relation.symmetric):
        edges = edges.at[:, index].set(edges[:, index, np.minimum(pairs, pairs.T).ravel()])
    return Beliefs(existence, attributes, LINEAR.certain(edges))
