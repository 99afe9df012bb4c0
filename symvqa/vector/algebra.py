"""How probabilities are held and combined. Every kernel is written once, against this interface."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.reductions import conjunction, greatest, largest, matched, total

Weight = Float[Array, "..."]
"""A probability in an algebra's own form."""

T = TypeVar("T")


# Dividing by less, or taking the logarithm of less, could overflow float32 in the gradient.
_LEAST_DIVISOR, _LEAST_LOGARITHM = 1e-15, 1e-30


class Chance(NamedTuple):
    """The weights that something holds and that it does not. `1 - p` would lose a small one of them."""

    yes: Weight
    no: Weight

    def __invert__(self) -> Chance:
        return Chance(self.no, self.yes)

    def map(self, function: Callable[[Weight], Weight]) -> Chance:
        return Chance(function(self.yes), function(self.no))

    def where(self, condition: Bool[Array, "..."], otherwise: Chance) -> Chance:
        return Chance(
            jnp.where(condition, self.yes, otherwise.yes), jnp.where(condition, self.no, otherwise.no)
        )


@dataclass(frozen=True)
class Algebra(abc.ABC):
    """A semiring of weights, and how many sides of a `Chance` a register holds."""

    sides: int
    zero: ClassVar[Any]
    one: ClassVar[Any]

    @property
    def tied(self) -> bool:
        """Whether a stored chance has two sides, of which only one needs to be sent a gradient."""
        return False

    @abc.abstractmethod
    def times(self, left: Weight, right: Weight) -> Weight: ...

    @abc.abstractmethod
    def plus(self, left: Weight, right: Weight) -> Weight: ...

    @abc.abstractmethod
    def over(self, left: Weight, right: Weight) -> Weight:
        """The quotient, or zero where the divisor is too small to tell from zero."""

    @abc.abstractmethod
    def sum(self, weights: Weight, axis: int = -1) -> Weight: ...

    @abc.abstractmethod
    def product(self, weights: Weight, axis: int = -1) -> Weight: ...

    @abc.abstractmethod
    def log(self, weights: Weight) -> Float[Array, "..."]: ...

    @abc.abstractmethod
    def plain(self, weights: Weight) -> Float[Array, "..."]: ...

    @abc.abstractmethod
    def of_log(self, logarithms: Float[Array, "..."]) -> Weight: ...

    @abc.abstractmethod
    def of_plain(self, probabilities: Float[Array, "..."]) -> Weight: ...

    @abc.abstractmethod
    def of_logit(self, logits: Float[Array, "..."]) -> Weight: ...

    def store(self, chance: Chance) -> Weight:
        """A chance as one array, with its sides along the first axis."""
        return jnp.stack(chance[: self.sides])

    def load(self, stored: Weight) -> Chance:
        return Chance(stored[0], stored[1] if self.sides == 2 else 1 - stored[0])

    def only(self, condition: Bool[ArrayLike, "..."], weights: Weight) -> Weight:
        return jnp.where(condition, matched(weights, condition), jnp.float32(self.zero))

    def certain(self, holds: Bool[Array, "..."] | bool) -> Chance:
        one, zero = jnp.float32(self.one), jnp.float32(self.zero)
        return Chance(jnp.where(holds, one, zero), jnp.where(holds, zero, one))

    def both(self, *chances: Chance) -> Chance:
        """The conjunction of independent events."""

        def pair(a: Chance, b: Chance) -> Chance:
            yes = self.times(a.yes, b.yes)
            return Chance(yes, self.plus(a.no, self.times(a.yes, b.no)) if self.sides == 2 else 1 - yes)

        return functools.reduce(pair, chances)

    def either(self, left: Chance, right: Chance) -> Chance:
        return ~self.both(~left, ~right)

    @abc.abstractmethod
    def all(self, chances: Chance, axis: int = -1) -> Chance:
        """The conjunction along an axis."""

    def any(self, chances: Chance, axis: int = -1) -> Chance:
        return ~self.all(~chances, axis)

    def dot(self, left: Weight, right: Weight, axis: int = -1) -> Weight:
        return self.sum(self.times(left, right), axis)

    def sum_of_others(self, weights: Weight, axis: int = -1) -> Weight:
        """At each place of an axis, the sum of all the other places."""
        whole = matched(jnp.expand_dims(self.sum(weights, axis), axis), weights)
        if self.sides == 1:
            return whole - weights
        # Taking a weight from the whole cancels only when it is the largest, so that one is left out instead.
        top = largest(weights, axis)
        lesser = self.only(~top, weights)
        return jnp.where(
            top, matched(jnp.expand_dims(self.sum(lesser, axis), axis), top), self._without(whole, lesser)
        )

    @abc.abstractmethod
    def _without(self, whole: Weight, part: Weight) -> Weight:
        """The difference, for a part that is at most half of the whole."""


@dataclass(frozen=True)
class Linear(Algebra):
    """Plain probabilities."""

    zero, one = 0.0, 1.0

    def times(self, left: Weight, right: Weight) -> Weight:
        return matched(left, right) * matched(right, left)

    def plus(self, left: Weight, right: Weight) -> Weight:
        return left + right

    def over(self, left: Weight, right: Weight) -> Weight:
        usable = right > _LEAST_DIVISOR
        return self.times(left, jnp.where(usable, 1 / jnp.where(usable, right, 1), 0))

    def sum(self, weights: Weight, axis: int = -1) -> Weight:
        return total(weights, axis)

    def product(self, weights: Weight, axis: int = -1) -> Weight:
        return conjunction(weights, weights, axis)[0]

    def log(self, weights: Weight) -> Float[Array, "..."]:
        return safe_log(weights)

    def plain(self, weights: Weight) -> Float[Array, "..."]:
        return weights

    def of_log(self, logarithms: Float[Array, "..."]) -> Weight:
        return jnp.exp(logarithms)

    def of_plain(self, probabilities: Float[Array, "..."]) -> Weight:
        return probabilities

    def of_logit(self, logits: Float[Array, "..."]) -> Weight:
        # Unlike that of `jax.nn.sigmoid`, this gradient does not round to zero for a large logit.
        positive = logits >= 0
        small = jnp.exp(jnp.where(positive, -logits, logits))
        return jnp.where(positive, 1, small) / (1 + small)

    def store(self, chance: Chance) -> Weight:
        # Either side's gradient stands for both, so it is sent to the lesser one, which has the precision.
        lesser = jnp.where(chance.yes <= chance.no, chance.yes, -chance.no)
        return super().store(tie(*chance, lesser) if self.tied else chance)

    def all(self, chances: Chance, axis: int = -1) -> Chance:
        every = conjunction(*chances, axis)
        return Chance(every[0], every[1] if self.sides == 2 else 1 - every[0])

    @property
    def tied(self) -> bool:
        return self.sides == 2

    def _without(self, whole: Weight, part: Weight) -> Weight:
        return whole - part


@dataclass(frozen=True)
class Logarithmic(Algebra):
    """Logarithms, which neither underflow nor lose the gradient of a very unlikely answer."""

    zero, one = IMPOSSIBLE, 0.0

    def times(self, left: Weight, right: Weight) -> Weight:
        return jnp.maximum(left + right, IMPOSSIBLE)

    def plus(self, left: Weight, right: Weight) -> Weight:
        return jnp.logaddexp(left, right)

    def over(self, left: Weight, right: Weight) -> Weight:
        return self.only((left > IMPOSSIBLE / 2) & (right > IMPOSSIBLE / 2), left - right)

    def sum(self, weights: Weight, axis: int = -1) -> Weight:
        top = greatest(weights, axis)
        return jnp.log(total(jnp.exp(weights - top), axis)) + top.squeeze(axis)

    def product(self, weights: Weight, axis: int = -1) -> Weight:
        return jnp.maximum(total(weights, axis), IMPOSSIBLE)

    def log(self, weights: Weight) -> Float[Array, "..."]:
        return weights

    def plain(self, weights: Weight) -> Float[Array, "..."]:
        return jnp.exp(jnp.minimum(weights, 1))

    def of_log(self, logarithms: Float[Array, "..."]) -> Weight:
        return jnp.maximum(logarithms, IMPOSSIBLE)

    def of_plain(self, probabilities: Float[Array, "..."]) -> Weight:
        return safe_log(probabilities)

    def of_logit(self, logits: Float[Array, "..."]) -> Weight:
        return jax.nn.log_sigmoid(logits)

    def all(self, chances: Chance, axis: int = -1) -> Chance:
        # It fails at the first one that does.
        failing = self.times(
            chances.no,
            lax.pad(
                jnp.cumsum(chances.yes, axis),
                jnp.float32(0),
                [
                    (1, -1, 0) if each == axis % chances.yes.ndim else (0, 0, 0)
                    for each in range(chances.yes.ndim)
                ],
            ),
        )
        return Chance(self.product(chances.yes, axis), self.sum(failing, axis))

    def _without(self, whole: Weight, part: Weight) -> Weight:
        return whole + jnp.log1p(-jnp.exp(jnp.minimum(part - whole, -0.5)))


@dataclass(frozen=True)
class Logits(Logarithmic):
    """Distributions are logarithms, and a row is one side of logits, as under `additive` and `minmax`.

    Attributes:
        training: whether to keep soft what those methods harden when they answer.
    """

    training: bool = False


DIRECT = Linear(sides=1)
"""The quickest. Its error is absolute, about 1e-7, which suits answers."""

PAIRED = Linear(sides=2)
"""Its error is relative, until products underflow, which suits most likelihoods."""

LOGARITHMIC = Logarithmic(sides=2)


@jax.custom_jvp
def tie(yes: Weight, no: Weight, change: Weight) -> Chance:
    """Probabilities that add up to one, and that vary as `change` does and against it."""
    return Chance(yes, no)


tie.defjvp(lambda values, tangents: (tie(*values), Chance(tangents[2], -tangents[2])))


def safe_log(probabilities: Float[Array, "..."]) -> Float[Array, "..."]:
    """The logarithm, with a finite value and no gradient at zero."""
    usable = probabilities > _LEAST_LOGARITHM
    return jnp.where(usable, jnp.log(jnp.where(usable, probabilities, 1)), IMPOSSIBLE)


def at_most_certain(logarithms: Float[Array, "..."]) -> Float[Array, "..."]:
    """Caps log-probabilities that rounding has left just above zero, and leaves the gradient whole."""
    return logarithms - lax.stop_gradient(jnp.maximum(logarithms, 0))


def before(combine: Callable[[T, T], T], identity: T, items: T, *, reverse: bool = False) -> T:
    """At each place of the first axis, the earlier items combined, or in `reverse` the later ones."""
    start = jax.tree.map(lambda value, item: jnp.full(item.shape[1:], value, item.dtype), identity, items)
    return lax.scan(lambda so_far, item: (combine(so_far, item), so_far), start, items, reverse=reverse)[1]


def others(combine: Callable[[T, T], T], identity: T, items: T, axis: int = -1) -> T:
    """At each place of an axis, the combination of all the other items. It divides by nothing."""
    items = jax.tree.map(lambda item: jnp.moveaxis(item, axis, 0), items)
    joined = combine(before(combine, identity, items), before(combine, identity, items, reverse=True))
    return jax.tree.map(lambda item: jnp.moveaxis(item, 0, axis), joined)
