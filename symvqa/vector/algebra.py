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
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.xla import largest, matched, product, total

Weight = Float[Array, "..."]
"""A probability in an algebra's own form."""

T = TypeVar("T")


# Dividing by less, or taking the logarithm of less, could overflow float32 in the gradient.
_LEAST_DIVISOR, LEAST_LOGARITHM = 1e-15, 1e-35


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

    sides: ClassVar[int]
    zero: ClassVar[Any]
    one: ClassVar[Any]

    @abc.abstractmethod
    def times(self, left: Weight, right: Weight) -> Weight: ...

    @abc.abstractmethod
    def plus(self, *terms: Weight) -> Weight: ...

    @abc.abstractmethod
    def minus(self, whole: Weight, part: Weight) -> Weight: ...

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
    def to_chance(self, weights: Weight) -> Chance:
        """The plain probabilities of an event and of its opposite."""

    @abc.abstractmethod
    def of_chance(self, plain: Chance) -> Weight:
        """The weight of an event, from the plain probabilities of it and of its opposite."""

    def opposite(self, weights: Weight) -> Weight:
        return self.minus(jnp.float32(self.one), weights)

    def sharpened(self, chance: Chance) -> Chance:
        """With a nearly certain side taken from the other, since a sum rounds its distance from 1 away."""
        if self.sides == 1:
            return chance

        def sharp(side: Weight, opposite: Weight) -> Weight:
            rest = self.plain(opposite)
            return jnp.where(rest < 0.01, self.of_chance(Chance(1 - rest, rest)), side)

        return Chance(sharp(*chance), sharp(*~chance))

    def negated_if(self, negated: Int[Array, "..."], rows: Weight) -> Weight:
        """Of registers that hold one side. Arithmetic vectorises here, where a choice does not."""
        flip = negated.astype(jnp.float32)
        return flip + (1 - 2 * flip) * rows

    def meet(self, left: Weight, right: Weight) -> Weight:
        """That two independent events both hold."""
        return self.times(left, right)

    def conjoined(self, weights: Weight, axis: int) -> Weight:
        """That independent events all hold."""
        return self.product(weights, axis)

    def conjoined_plain(self, plain: Chance, axis: int) -> Weight:
        """The same, from plain probabilities."""
        return self.conjoined(plain.yes, axis)

    def relaxed(self, plain: Chance, applies: Float[Array, "..."]) -> Chance:
        """That an event holds or else does not matter, given that it `applies`. All are plain."""
        applies = matched(applies, plain.yes)
        return Chance(1 - applies + applies * plain.yes, applies * plain.no)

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
            yes = self.meet(a.yes, b.yes)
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
        # Taking a weight from the whole cancels only when it is the largest, so that one is left out instead.
        top = largest(weights, axis)
        lesser = self.only(~top, weights)
        rest = matched(jnp.expand_dims(self.sum(lesser, axis), axis), top)
        return jnp.where(top, rest, self.minus(whole, lesser))


@dataclass(frozen=True)
class Linear(Algebra):
    """Plain probabilities. It is the quickest, and its error is absolute, about 1e-7, which suits answers."""

    sides, zero, one = 1, 0.0, 1.0

    def times(self, left: Weight, right: Weight) -> Weight:
        return matched(left, right) * matched(right, left)

    def plus(self, *terms: Weight) -> Weight:
        return functools.reduce(jnp.add, terms)

    def minus(self, whole: Weight, part: Weight) -> Weight:
        return whole - part

    def over(self, left: Weight, right: Weight) -> Weight:
        usable = right > _LEAST_DIVISOR
        return self.times(left, jnp.where(usable, 1 / jnp.where(usable, right, 1), 0))

    def sum(self, weights: Weight, axis: int = -1) -> Weight:
        return total(weights, axis)

    def product(self, weights: Weight, axis: int = -1) -> Weight:
        return product(weights, axis)

    def log(self, weights: Weight) -> Float[Array, "..."]:
        return safe_log(weights)

    def plain(self, weights: Weight) -> Float[Array, "..."]:
        return weights

    def of_log(self, logarithms: Float[Array, "..."]) -> Weight:
        return jnp.exp(logarithms)

    def of_plain(self, probabilities: Float[Array, "..."]) -> Weight:
        return probabilities

    def to_chance(self, weights: Weight) -> Chance:
        return Chance(weights, 1 - weights)

    def of_chance(self, plain: Chance) -> Weight:
        return plain.yes

    def all(self, chances: Chance, axis: int = -1) -> Chance:
        return self.to_chance(self.conjoined(chances.yes, axis))


@dataclass(frozen=True)
class Fuzzy(Linear):
    """Degrees of truth that meet by a t-norm. "Or" and "any" follow by De Morgan's laws."""

    conjunction: Callable[[Weight, Weight], Weight]

    def meet(self, left: Weight, right: Weight) -> Weight:
        return self.conjunction(*jnp.broadcast_arrays(left, right))

    def conjoined(self, weights: Weight, axis: int) -> Weight:
        # By halves, so that the code grows with the logarithm of the number of objects.
        yes = jnp.moveaxis(weights, axis, 0)
        while half := len(yes) // 2:
            yes = jnp.concatenate([self.conjunction(yes[:half], yes[half : 2 * half]), yes[2 * half :]])
        return yes[0]

    def relaxed(self, plain: Chance, applies: Float[Array, "..."]) -> Chance:
        return self.either(~self.to_chance(applies), plain)


LINEAR = Linear()


def safe_log(probabilities: Float[Array, "..."]) -> Float[Array, "..."]:
    """The logarithm, with a finite value and no gradient at zero."""
    usable = probabilities > LEAST_LOGARITHM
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
