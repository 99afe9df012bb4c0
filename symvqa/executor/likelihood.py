"""The training signal: log P(answer and presuppositions)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from symvqa.executor.algebra import LOGARITHMIC, PAIRED, Algebra
from symvqa.executor.beliefs import read_beliefs
from symvqa.executor.execute import reading, run_pairing
from symvqa.executor.pairing import Pairing, as_index, check_pair, pair
from symvqa.executor.programs import Programs
from symvqa.executor.promotion import usual_promotion
from symvqa.executor.scenes import Scenes
from symvqa.executor.targets import Targets
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type

LEAST = -1e6
"""The log-likelihood of an answer that cannot be right. It has no gradient."""

_TRUSTED = -18.0
"""Below this log-likelihood, plain probabilities may have underflowed on the way."""


def log_likelihood(
    programs: Programs, scenes: Scenes, answers: Targets | ArrayLike, index: ArrayLike | None = None
) -> Float[Array, "*batch"]:
    """log P(answer and presuppositions) for each question, paired with scenes as in `execute`.

    It is NaN, with no gradient, where `execute` would report invalid input or missing facts.

    Args:
        answers: from `encode`, or an array of `Targets.code`s, such as counts or Bools.

    >>> from symvqa import Scenes, pack
    >>> scene = Scenes.from_logits({"size": [[30.0, -30.0]]})
    >>> float(log_likelihood(pack("exist(select(large))"), scene, True))
    -60.0
    """
    check_pair(programs, scenes)
    if programs.semantics.name != "probabilistic":
        raise InputError("the likelihood needs programs that were packed for the `probabilistic` semantics")
    if not isinstance(answers, Targets):
        if any(isinstance(each, str) for each in jax.tree.leaves(answers)):
            raise InputError("answers in words need `encode(programs, answers)` first")
        codes = jnp.asarray(answers).astype(jnp.int32)
        answers = Targets(codes, jnp.zeros((*codes.shape, 1), jnp.uint32))
    return _log_likelihood(programs, scenes.anonymous(), answers, as_index(index))


def loss(
    programs: Programs, scenes: Scenes, answers: Targets | ArrayLike, index: ArrayLike | None = None
) -> Float[Array, ""]:
    """The mean of `-log_likelihood`."""
    return -log_likelihood(programs, scenes, answers, index).mean()


@jax.jit
@usual_promotion()
def _log_likelihood(programs: Programs, scenes: Scenes, answers: Targets, index: Any) -> Array:
    pairing = pair(programs, scenes, index)
    if answers.shape not in ((), pairing.shape):
        raise InputError(
            f"questions of shape {pairing.shape} do not pair with answers of shape {answers.shape}"
        )
    if not answers.shape:
        answers = jax.tree.map(lambda each: jnp.broadcast_to(each, (*pairing.shape, *each.shape)), answers)
    answers = answers.flat()
    quick, active = _in_algebra(PAIRED, pairing, answers, pairing.in_range & pairing.informed)
    doubtful = active & (quick < _TRUSTED)
    exact = _carefully(pairing.scenes, pairing._replace(shape=(), scenes=None), answers, doubtful)  # type: ignore[arg-type]
    found = jnp.maximum(jnp.where(doubtful, exact, quick), LEAST)
    return jnp.where(active, found, jnp.nan).reshape(pairing.shape)


@jax.custom_vjp
def _carefully(scenes: Scenes, pairing: Pairing, answers: Targets, doubtful: Array) -> Array:
    """The doubtful lanes in logarithms. Its own gradient rule spares the usual case, with none, from all work."""
    careful = partial(_in_logarithms, pairing, answers, doubtful)
    return lax.cond(doubtful.any(), careful, lambda _: jnp.zeros(len(doubtful), jnp.float32), scenes)


@usual_promotion()
def _carefully_backward(kept: Any, given: Array) -> tuple[Any, ...]:
    scenes, pairing, answers, doubtful = kept

    def pull(numbers: dict[str, Array]) -> dict[str, Array]:
        return jax.grad(
            lambda n: (_in_logarithms(pairing, answers, doubtful, replace(scenes, **n)) * given).sum()
        )(numbers)

    numbers = {name: getattr(scenes, name) for name in ("existence", "concepts", "relations")}
    gradients = lax.cond(doubtful.any(), pull, partial(jax.tree.map, jnp.zeros_like), numbers)
    return replace(jax.tree.map(lambda _: None, scenes), **gradients), None, None, None


_carefully.defvjp(lambda *given: (_carefully(*given), given), _carefully_backward)


@usual_promotion()
def _in_logarithms(pairing: Pairing, answers: Targets, doubtful: Array, scenes: Scenes) -> Array:
    return _in_algebra(LOGARITHMIC, pairing._replace(scenes=scenes), answers, doubtful)[0]


def _in_algebra(
    algebra: Algebra, pairing: Pairing, answers: Targets, active: Bool[Array, " lanes"]
) -> tuple[Float[Array, " lanes"], Bool[Array, " lanes"]]:
    beliefs, usable = read_beliefs(algebra, pairing.scenes)
    active &= usable[pairing.scene]
    outcome, (type, first) = run_pairing(algebra, pairing, beliefs, active), reading(pairing)
    weights = outcome.weights
    place = answers.code - jnp.where(type == RUNNABLE.index(Type.NUMBER), first, 0)
    place = jnp.where((type == RUNNABLE.index(Type.OBJECT)) & (place >= pairing.scenes.objects), -1, place)
    chosen = algebra.log(
        algebra.sum(algebra.only(jnp.arange(weights.shape[1])[None] == place[:, None], weights))
    )

    # A Set's members are scored as independent.
    count = pairing.scenes.objects
    objects, yes, no = jnp.arange(count, dtype=jnp.uint32), weights[:, :count], weights[:, count : 2 * count]
    member = answers.members.at[:, objects // 32].get(mode="fill", fill_value=0) >> objects[None] % 32 & 1
    each = algebra.log(jnp.where(member == 1, yes, no)).sum(-1)
    in_scene = member.sum(-1) == lax.population_count(answers.members).sum(-1)
    chosen = jnp.where(type == RUNNABLE.index(Type.SET), jnp.where(in_scene, each, 2 * LEAST), chosen)
    return outcome.log_validity + chosen, active
