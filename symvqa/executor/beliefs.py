"""A flat batch of scenes as checked and normalised chances, and the crisp worlds that they stand for."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from symvqa.executor.algebra import DIRECT, IMPOSSIBLE, Algebra, Chance, largest
from symvqa.executor.scenes import Scenes
from symvqa.language.domain import Attribute, Domain
from symvqa.language.limits import TOLERANCE


class Beliefs(NamedTuple):
    """Shaped as in `Scenes`, with the concepts of each attribute apart."""

    existence: Chance
    attributes: list[Chance]
    relations: Chance


def read_beliefs(algebra: Algebra, scenes: Scenes) -> tuple[Beliefs, Bool[Array, " scenes"]]:
    """The chances, and for each scene whether its numbers are usable. Those that are not do no harm."""
    mask, usable = scenes.mask, []

    def cleaned(numbers: Array, there: Array, filler: float) -> Array:
        fine = ~jnp.isnan(numbers) if scenes.logits else jnp.abs(numbers - 0.5) <= 0.5 + TOLERANCE
        usable.append((fine | ~there).all(range(1, numbers.ndim)))
        numbers = jnp.where(fine & there, numbers, filler)
        return jnp.clip(numbers, IMPOSSIBLE, -IMPOSSIBLE) if scenes.logits else in_unit_interval(numbers)

    def bernoulli(numbers: Array, there: Array) -> Chance:
        if scenes.logits:
            numbers = cleaned(numbers, there, IMPOSSIBLE)
            return Chance(algebra.of_logit(numbers), algebra.of_logit(-numbers))
        numbers = cleaned(numbers, there, 0)
        return Chance(algebra.of_plain(numbers), algebra.of_plain(1 - numbers))

    def categorical(numbers: Array) -> Chance:
        numbers = cleaned(numbers, mask[..., None], 1 / numbers.shape[-1])
        if scenes.logits:
            weights = algebra.of_log(jax.nn.log_softmax(numbers))
        else:
            total = numbers.sum(-1, keepdims=True)
            usable.append((jnp.abs(total - 1) <= TOLERANCE + 1e-6).all((1, 2)))
            weights = algebra.of_plain(numbers / jnp.maximum(total, 0.5))
        return Chance(weights, algebra.sum_of_others(weights))

    def attribute(of: Attribute) -> Chance:
        numbers = scenes.concepts[..., of.columns]
        return categorical(numbers) if of.exclusive else bernoulli(numbers, mask[..., None])

    pairs = mask[:, None, :, None] & mask[:, None, None, :] & ~jnp.eye(scenes.objects, dtype=bool)[None, None]
    beliefs = Beliefs(
        bernoulli(scenes.existence, mask),
        [attribute(each) for each in scenes.domain.attributes],
        bernoulli(scenes.relations, pairs),
    )
    usable.append((jnp.isfinite(scenes.positions) | ~mask[..., None]).all((1, 2)))
    return beliefs, jnp.stack(usable).all(0)


def in_unit_interval(numbers: Float[Array, "..."]) -> Float[Array, "..."]:
    """Clips what rounding has pushed out of range, and leaves the gradient whole."""
    return lax.stop_gradient(jnp.clip(numbers, 0, 1)) + (numbers - lax.stop_gradient(numbers))


def likeliest_world(beliefs: Beliefs, domain: Domain) -> Beliefs:
    def likeliest(chance: Chance, exclusive: bool = False) -> Chance:
        return DIRECT.certain(largest(chance.yes) if exclusive else chance.yes > 0.5)

    attributes = [
        likeliest(c, each.exclusive) for c, each in zip(beliefs.attributes, domain.attributes, strict=True)
    ]
    return Beliefs(likeliest(beliefs.existence), attributes, likeliest(beliefs.relations))


def sampled_world(beliefs: Beliefs, domain: Domain, key: Array) -> Beliefs:
    keys = iter(jax.random.split(key, len(beliefs.attributes) + 2))

    def draw(chance: Chance, exclusive: bool = False) -> Chance:
        if not exclusive:
            return DIRECT.certain(jax.random.uniform(next(keys), chance.yes.shape, jnp.float32) < chance.yes)
        upper = chance.yes.cumsum(-1)
        level = jax.random.uniform(next(keys), (*upper.shape[:-1], 1), jnp.float32) * upper[..., -1:]
        return DIRECT.certain(largest(level < upper))

    attributes = [
        draw(c, each.exclusive) for c, each in zip(beliefs.attributes, domain.attributes, strict=True)
    ]
    return Beliefs(draw(beliefs.existence), attributes, draw(beliefs.relations))
