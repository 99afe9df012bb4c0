"""The algebra of a semantics that brings its own "and"."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp

from symvqa.vector.algebra import DIRECT, Algebra, Chance, Linear, Logits, Weight
from symvqa.vector.semantics import Semantics


@dataclass(frozen=True)
class Fuzzy(Linear):
    """Degrees of truth that meet by a t-norm. "Or" and "any" follow by De Morgan's laws."""

    conjunction: Callable[[Weight, Weight], Weight]

    def both(self, *chances: Chance) -> Chance:
        yes = functools.reduce(self.conjunction, jnp.broadcast_arrays(*(each.yes for each in chances)))
        return Chance(yes, 1 - yes)

    def all(self, chances: Chance, axis: int = -1) -> Chance:
        # By halves, so that the code grows with the logarithm of the number of objects.
        yes = jnp.moveaxis(chances.yes, axis, 0)
        while half := len(yes) // 2:
            yes = jnp.concatenate([self.conjunction(yes[:half], yes[half : 2 * half]), yes[2 * half :]])
        return Chance(yes[0], 1 - yes[0])


def algebra_of(semantics: Semantics) -> Algebra:
    """What `execute` computes in."""
    if semantics.logits:
        return Logits(sides=1)
    return Fuzzy(1, semantics.conjunction) if semantics.conjunction else DIRECT
