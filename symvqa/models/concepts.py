"""Concept scoring: from features of objects and of pairs to logits."""

from __future__ import annotations

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from symvqa.language.domain import Domain
from symvqa.vector.baselines.instructions import Module

Scoring = Literal["normalised", "unnormalised", "calibrated"]

TEMPERATURE = 0.25
_PACE = 8.0
"""How much faster than other weights a magnitude or bias moves. Each is one number with far to go."""


class LinearConcepts(nnx.Module):
    """A linear score for each of a domain's outcomes, and for each of its stored relations."""

    def __init__(self, domain: Domain, features: int, pair_features: int, *, rngs: nnx.Rngs) -> None:
        zeros = nnx.initializers.zeros
        self.concepts = nnx.Linear(features, len(domain.outcomes), kernel_init=zeros, rngs=rngs)
        self.relations = nnx.Linear(
            pair_features, max(1, len(domain.relations)), kernel_init=zeros, rngs=rngs
        )

    def __call__(
        self,
        objects: Float[Array, "*batch objects features"],
        pairs: Float[Array, "*batch objects objects _"],
    ) -> tuple[Float[Array, "*batch objects columns"], Float[Array, "*batch relations objects objects"]]:
        return self.concepts(objects), jnp.moveaxis(self.relations(pairs), -1, -3)


class ConceptEmbeddings(nnx.Module):
    """Scores a unit embedding e of each object, or pair, against a vector c for each concept, or relation.

    `normalised` gives e·c/‖c‖ / 0.25, `unnormalised` e·c / 0.25, and `calibrated` (w e·c/‖c‖ + b) / 0.25,
    with a magnitude w that starts at 1 and a bias b that starts at 0.

    Args:
        domain: whose concepts and relations are scored.
        features: the length of an object's features.
        pair_features: the length of a pair's.
        size: the length of e and c.
        scoring: one of the three forms above.
        per_module: whether each kind of step has its own w and b. The executor then applies `modules()`.
        rngs: for the initial weights.

    Attributes:
        vectors: a row for each of the domain's outcomes, and then for each of its stored relations.
    """

    def __init__(
        self,
        domain: Domain,
        features: int,
        pair_features: int,
        *,
        size: int = 64,
        scoring: Scoring = "calibrated",
        per_module: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.columns, self.scoring, self.per_module = len(domain.outcomes), scoring, per_module
        count = self.columns + max(1, len(domain.relations))
        self.of_objects = nnx.Linear(features, size, rngs=rngs)
        self.of_pairs = nnx.Linear(pair_features, size, rngs=rngs)
        self.vectors = nnx.Param(jax.random.normal(rngs.params(), (count, size), jnp.float32) / size**0.5)
        # One axis, since only matrices decay.
        learned = (len(Module) if per_module else 1) * count * 2
        self.calibration = nnx.Param(jnp.zeros(learned, jnp.float32)) if scoring == "calibrated" else None

    def __call__(
        self,
        objects: Float[Array, "*batch objects features"],
        pairs: Float[Array, "*batch objects objects _"],
        relations: Int[Array, "*batch relations"] | None = None,
    ) -> tuple[Float[Array, "*batch objects columns"], Float[Array, "*batch relations objects objects"]]:
        """The logits of every concept, and of the stored relations that are asked for (by default, all)."""
        vectors = self.vectors[...] if self.scoring == "unnormalised" else unit(self.vectors[...])
        scale, shift = jnp.ones(len(vectors), jnp.float32), jnp.zeros(len(vectors), jnp.float32)
        if not self.per_module:
            scale, shift = self.modules()[0].T
        vectors, columns = vectors * scale[:, None] / TEMPERATURE, self.columns
        concepts = unit(self.of_objects(objects)) @ vectors[:columns].T
        if relations is None:
            relations = jnp.broadcast_to(
                jnp.arange(len(vectors) - columns), (*pairs.shape[:-3], len(vectors) - columns)
            )
        edges = jnp.einsum("...ijd,...rd->...rij", unit(self.of_pairs(pairs)), vectors[columns + relations])
        return concepts + jnp.broadcast_to(shift[:columns], concepts.shape), edges + shift[
            columns + relations, None, None
        ]

    def modules(self) -> Float[Array, "modules facts 2"]:
        """The scale and shift of each logit, as `Scenes.modules` takes them."""
        shape = (len(Module), len(self.vectors[...]), 2)
        learned = (
            jnp.zeros(shape) if self.calibration is None else self.calibration[...].reshape(-1, *shape[1:])
        )
        magnitude, bias = _PACE * jnp.moveaxis(jnp.broadcast_to(learned, shape).astype(jnp.float32), -1, 0)
        return jnp.stack([jnp.exp(magnitude), bias / TEMPERATURE], -1)

    def norms(self) -> Float[Array, " facts"]:
        """The length that each vector has in scoring, averaged over modules."""
        lengths = jnp.linalg.norm(self.vectors[...], axis=-1) if self.scoring == "unnormalised" else 1
        return lengths * self.modules()[..., 0].mean(0)

    def start_from(self, vectors: Float[np.ndarray, "facts size"]) -> None:
        """Take the directions of word vectors. A row of zeros leaves its concept as it is."""
        given = jnp.asarray(vectors, jnp.float32)
        self.vectors.set_value(jnp.where(given.any(-1, keepdims=True), unit(given), self.vectors[...]))


def unit(vectors: Float[Array, "*batch size"]) -> Float[Array, "*batch size"]:
    return vectors * jax.lax.rsqrt((vectors**2).sum(-1, keepdims=True) + 1e-8)
