"""Attributes that are read from the colours of an object's pixels, so that its shape cannot predict them."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import located
from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.describer import SWATCHES, ObjectFeatures

_HIDDEN = 32


class Colorimeter(nnx.Module):
    """Scores each swatch of a patch alone, and averages. An object's features only choose where to look."""

    def __init__(self, architecture: PerceptionArchitecture, domain: Domain, *, rngs: nnx.Rngs) -> None:
        with located("`shapeblind` in [network]"):
            attributes = {domain.find(Attribute, name) for name in architecture.shapeblind}
        self.columns = tuple(
            sorted(attribute.column + at for attribute in attributes for at in range(len(attribute.outcomes)))
        )
        zeros = nnx.initializers.zeros
        self.where = nnx.Linear(architecture.features, SWATCHES**2, kernel_init=zeros, rngs=rngs)
        self.first, self.second = nnx.Linear(3, _HIDDEN, rngs=rngs), nnx.Linear(_HIDDEN, _HIDDEN, rngs=rngs)
        self.head = nnx.Linear(_HIDDEN, len(self.columns), rngs=rngs)

    def __call__(
        self, objects: ObjectFeatures, concepts: Float[Array, "batch objects columns"]
    ) -> Float[Array, "batch objects columns"]:
        """The logits of `concepts`, with its own columns replaced."""
        assert objects.swatches is not None
        levels = objects.swatches / 64 - 1.75
        gray = levels.mean(-1, keepdims=True)
        # Light and shade vary more than hue does, and would drown it without a gain.
        hidden = jax.nn.relu(self.second(jax.nn.relu(self.first(gray + 3 * (levels - gray)))))
        pooled = jnp.einsum("bos,bosh->boh", jax.nn.softmax(self.where(objects.features)), hidden)
        return concepts.at[..., np.array(self.columns)].set(self.head(pooled))
