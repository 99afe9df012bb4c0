"""Concept scoring: from features of objects and of pairs to logits."""

from __future__ import annotations

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from symvqa.language.domain import Domain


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
