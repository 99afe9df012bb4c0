"""The algebra of the loss, in which a very unlikely answer keeps its probability and its gradient."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.algebra import LEAST_LOGARITHM, Algebra, Chance, Weight, safe_log
from symvqa.vector.xla import greatest, matched, stored, total

_FAINT, _FAINTEST = -62.0, -78.0
"""Logarithms below the first are squeezed in above the second when they become plain probabilities."""


@dataclass(frozen=True)
class Logarithmic(Algebra):
    """Logarithms, which neither underflow nor lose the gradient of a very unlikely answer."""

    sides, zero, one = 2, IMPOSSIBLE, 0.0

    def times(self, left: Weight, right: Weight) -> Weight:
        return matched(left, right) + matched(right, left)

    def plus(self, *terms: Weight) -> Weight:
        top = functools.reduce(jnp.maximum, lax.stop_gradient(terms))
        return top + jnp.log(functools.reduce(jnp.add, (jnp.exp(term - top) for term in terms)))

    def minus(self, whole: Weight, part: Weight) -> Weight:
        return whole + _log_of_opposite(jnp.where(part < whole, part - whole, 0))

    def over(self, left: Weight, right: Weight) -> Weight:
        return self.only((left > IMPOSSIBLE / 2) & (right > IMPOSSIBLE / 2), self.times(left, -right))

    def sum(self, weights: Weight, axis: int = -1) -> Weight:
        top = greatest(weights, axis)
        return jnp.log(total(stored(jnp.exp(weights - top)), axis)) + top.squeeze(axis)

    def product(self, weights: Weight, axis: int = -1) -> Weight:
        return total(weights, axis)

    def log(self, weights: Weight) -> Float[Array, "..."]:
        return weights

    def plain(self, weights: Weight) -> Float[Array, "..."]:
        return faint_exp(weights)

    def of_log(self, logarithms: Float[Array, "..."]) -> Weight:
        return logarithms

    def of_plain(self, probabilities: Float[Array, "..."]) -> Weight:
        return safe_log(probabilities)

    def to_chance(self, weights: Weight) -> Chance:
        yes = self.plain(weights)
        return Chance(
            yes, jnp.where(weights > -0.03, -weights * (1 + weights * (1 / 2 + weights / 6)), 1 - yes)
        )

    def of_chance(self, plain: Chance) -> Weight:
        yes, no = plain
        return jnp.where((no < 0.01) & (yes > 0.5), _log_near_certainty(no), safe_log(yes))

    def conjoined_plain(self, plain: Chance, axis: int) -> Weight:
        return _log_of_conjunction(axis, plain.yes, lax.stop_gradient(plain.no))

    def all(self, chances: Chance, axis: int = -1) -> Chance:
        # It fails at the first one that does.
        padding = [
            (1, -1, 0) if at == axis % chances.yes.ndim else (0, 0, 0) for at in range(chances.yes.ndim)
        ]
        earlier = lax.pad(jnp.cumsum(chances.yes, axis), jnp.float32(0), padding)
        return Chance(self.product(chances.yes, axis), self.sum(self.times(chances.no, earlier), axis))


LOGARITHMIC = Logarithmic()


def _log_near_certainty(no: Float[Array, "..."]) -> Weight:
    """log(1 - no), for less than 0.01, where the difference has lost digits."""
    return -no * (1 + no * (1 / 2 + no / 3))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _log_of_conjunction(axis: int, yes: Float[Array, "..."], no: Float[Array, "..."]) -> Weight:
    # Fourth roots do not underflow, and are much quicker than a logarithm of each.
    root, near = stored(jnp.sqrt(jnp.sqrt(yes)).prod(axis)), stored(total(_log_near_certainty(no), axis))
    return stored(jnp.where(near > -0.01, near, 4 * safe_log(root)))


@_log_of_conjunction.defjvp
def _log_of_conjunction_tangent(axis: int, values: Any, tangents: Any) -> tuple[Array, Array]:
    yes, possible = values[0], values[0] > LEAST_LOGARITHM
    changes = tangents[0] * jnp.where(possible, 1 / jnp.where(possible, yes, 1), 0)
    return _log_of_conjunction(axis, *values), stored(total(stored(changes), axis))


@jax.custom_jvp
def _log_of_opposite(logarithms: Weight) -> Weight:
    return safe_log(-jnp.expm1(logarithms))


@_log_of_opposite.defjvp
def _log_of_opposite_tangent(values: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    opposite = _log_of_opposite(*values)
    odds = jnp.exp(jnp.where(opposite > IMPOSSIBLE / 2, values[0] - opposite, IMPOSSIBLE))
    return opposite, -odds * tangents[0]


@jax.custom_jvp
def faint_exp(logarithms: Float[Array, "..."]) -> Float[Array, "..."]:
    """`exp`, except that nothing possible underflows. What is too small keeps its order and its gradient.

    >>> jnp.log(faint_exp(jnp.array([-60.0, -120.0, -600.0]))).round().tolist()
    [-60.0, -75.0, -78.0]
    """
    room, excess = _FAINT - _FAINTEST, jnp.maximum(_FAINT - logarithms, 0)
    squeezed = jnp.clip(logarithms, _FAINT, -_FAINT) - room * excess / (room + excess)
    return jnp.where(logarithms > IMPOSSIBLE / 2, jnp.exp(squeezed), 0)


@faint_exp.defjvp
def _faint_exp_tangent(values: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    plain = faint_exp(*values)
    return plain, plain * tangents[0]
