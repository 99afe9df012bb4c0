"""log P(answer and presuppositions) on the vector machine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import custom_vjp_primal_tree_values
from jaxtyping import Array, Float, Int, UInt32

from symvqa.inference.targets import Targets
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.numbers import LEAST
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.sharding import with_automatic_axes
from symvqa.vector.algebra import LOGARITHMIC, PAIRED, Algebra, Logits
from symvqa.vector.beliefs import read_beliefs
from symvqa.vector.loops import Runner
from symvqa.vector.pairing import Pairing, pair
from symvqa.vector.programs import Programs
from symvqa.vector.reductions import total
from symvqa.vector.tables import reading, tabulate
from symvqa.vector.tiles import Outcome

_TRUSTED = -18.0
"""Below this log-likelihood, plain probabilities may have underflowed on the way."""


class _Wanted(NamedTuple):
    """Each lane's answer, and how much its log-likelihood counts.

    Attributes:
        place: in its outcome. It is -1 for a Set, and -2 if there can be no such answer.
    """

    place: Int[Array, " lanes"]
    members: UInt32[Array, "lanes words"]
    weight: Float[Array, " lanes"]


@partial(jax.jit, static_argnums=0)
@usual_promotion()
def score_packed(mean: bool, *arguments: Any) -> Array:
    """From programs, scenes, targets, an index and weights, the loss or else each log-likelihood."""
    return with_automatic_axes(partial(_whole, mean), *arguments)


def _whole(
    mean: bool, programs: Programs, scenes: Scenes, answers: Targets, index: Any, weights: Any
) -> Array:
    pairing = pair(programs, scenes, index, weights)
    if answers.shape not in ((), pairing.shape):
        raise InputError(
            f"questions of shape {pairing.shape} do not pair with answers of shape {answers.shape}"
        )
    if not answers.shape:
        answers = jax.tree.map(lambda each: jnp.broadcast_to(each, (*pairing.shape, *each.shape)), answers)
    values = pairing.on_each_device(partial(_share, mean), _wanted(pairing, answers.flat()))
    return -values.sum() if mean else values[: len(pairing.scene)].reshape(pairing.shape)


def _share(mean: bool, pairing: Pairing, wanted: _Wanted, _: None) -> Array:
    """Some lanes' log-likelihoods, or their part of the mean."""
    numbers = {
        name: getattr(pairing.scenes, name) for name in ("existence", "concepts", "relations", "modules")
    }
    numbers = {
        name: each for name, each in (numbers | {"weights": pairing.weights}).items() if each is not None
    }
    pairing = jax.tree.map(lax.stop_gradient, pairing._replace(shape=(), weights=None))
    return _mean(numbers, pairing, wanted)[None] if mean else _each(numbers, pairing, wanted)


def _wanted(pairing: Pairing, answers: Targets) -> _Wanted:
    (type, first), objects = pairing.reading(), pairing.scenes.objects
    number, is_object, is_set = (
        type == RUNNABLE.index(each) for each in (Type.NUMBER, Type.OBJECT, Type.SET)
    )
    place = answers.code - jnp.where(number, first, 0)
    place = jnp.where((place < 0) | (is_object & (place >= objects)), -2, place)
    slots = np.packbits(np.arange(32 * answers.members.shape[1]) < objects, bitorder="little").view("<u4")
    place = jnp.where(is_set, jnp.where((answers.members & ~slots).any(1), -2, -1), place)
    members = answers.members[:, : -(-objects // 32)]
    return _Wanted(place, members, jnp.full(len(place), 1 / len(place), jnp.float32))


def _score(
    algebra: Algebra, objects: int, floor: float, outcome: Outcome, wanted: _Wanted
) -> tuple[Array, Array]:
    """The weighted total of the log-likelihoods that are above a floor, and all of them."""
    weights, slots = outcome.weights, jnp.arange(objects, dtype=jnp.uint32)
    chosen = algebra.sum(algebra.only(jnp.arange(weights.shape[1]) == wanted.place[:, None], weights))
    # A Set's members are scored as independent.
    member = wanted.members.at[:, slots // 32].get(mode="fill", fill_value=0) >> slots % 32 & 1
    of_set = algebra.log(jnp.where(member == 1, weights[:, :objects], weights[:, objects : 2 * objects]))
    values = outcome.log_validity + jnp.where(wanted.place == -1, total(of_set, 1), algebra.log(chosen))
    return jnp.where(values > floor, wanted.weight * values, 0).sum(), values


def _evaluate(
    numbers: dict[str, Any], pairing: Pairing, wanted: _Wanted, varying: Collection[str] = ()
) -> tuple[Float[Array, " lanes"], dict[str, Array]]:
    """The log-likelihoods, and the gradient of their weighted total by the `varying` numbers.

    Plain probabilities go first. Only if some lanes are too unlikely for them do those run in logarithms.
    """

    def attempt(algebra: Algebra, floor: float, active: Array) -> Any:
        def scored(own: dict[str, Any]) -> Any:
            weights = (fields := numbers | own).pop("weights", None)
            scenes = replace(pairing.scenes, **fields)
            beliefs, usable = read_beliefs(reading(algebra), scenes)
            tables = tabulate(algebra, beliefs, scenes).weighted(algebra, weights)
            runner = Runner(algebra, pairing.programs, tables)
            lanes = runner.lanes(pairing.program, pairing.scene, active & usable[pairing.scene])
            whole, values = runner.score(lanes, partial(_score, algebra, scenes.objects, floor), wanted)
            return whole, (values, lanes.active)

        own = {name: numbers[name] for name in varying}
        return jax.grad(scored, has_aux=True)(own) if own else ({}, scored(own)[1])

    asked = pairing.in_range & pairing.informed
    if pairing.programs.semantics.logits:
        gradients, (values, active) = attempt(Logits(sides=1, training=True), LEAST, asked)
        return jnp.where(active, jnp.maximum(values, LEAST), jnp.nan), gradients
    gradients, (values, active) = attempt(PAIRED, _TRUSTED, asked)
    doubtful = active & ~(values > _TRUSTED)

    def carefully(values: Array, gradients: dict[str, Array]) -> Any:
        more, (exact, _) = attempt(LOGARITHMIC, LEAST, doubtful)
        return jnp.where(doubtful, jnp.maximum(exact, LEAST), values), jax.tree.map(jnp.add, gradients, more)

    values, gradients = lax.cond(doubtful.any(), carefully, lambda *kept: kept, values, gradients)
    return jnp.where(active, values, jnp.nan), gradients


@jax.custom_vjp
@usual_promotion()
def _each(numbers: dict[str, Array], pairing: Pairing, wanted: _Wanted) -> Array:
    return _evaluate(numbers, pairing, wanted)[0]


def _each_forward(*given: Any) -> tuple[Array, Any]:
    values = custom_vjp_primal_tree_values(given)
    return _each(*values), (values, _varying(given[0]))


@usual_promotion()
def _each_backward(kept: Any, given: Array) -> tuple[Any, ...]:
    (numbers, pairing, wanted), varying = kept
    gradients = _evaluate(numbers, pairing, wanted._replace(weight=given), varying)[1]
    return dict.fromkeys(numbers) | gradients, None, None


@jax.custom_vjp
def _mean(numbers: dict[str, Array], pairing: Pairing, wanted: _Wanted) -> Array:
    """The weights of a mean are known beforehand, so its value and its gradient come from one pass."""
    return _weighted(_each(numbers, pairing, wanted), wanted)


def _weighted(values: Float[Array, " lanes"], wanted: _Wanted) -> Array:
    return jnp.where(wanted.weight > 0, wanted.weight * values, 0).sum()


@usual_promotion()
def _mean_forward(*given: Any) -> tuple[Array, Any]:
    numbers, pairing, wanted = custom_vjp_primal_tree_values(given)
    values, gradients = _evaluate(numbers, pairing, wanted, _varying(given[0]))
    return _weighted(values, wanted), dict.fromkeys(numbers) | gradients


@usual_promotion()
def _mean_backward(gradients: Any, given: Array) -> tuple[Any, ...]:
    return jax.tree.map(lambda each: given * each, gradients), None, None


def _varying(numbers: dict[str, Any]) -> dict[str, None]:
    return dict.fromkeys(name for name, each in numbers.items() if each.perturbed)


_each.defvjp(_each_forward, _each_backward, symbolic_zeros=True)
_mean.defvjp(_mean_forward, _mean_backward, symbolic_zeros=True)
