"""The training signal: log P(answer and presuppositions)."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from symvqa.executor.algebra import LOGARITHMIC, PAIRED, Algebra
from symvqa.executor.beliefs import read_beliefs
from symvqa.executor.execute import outcomes, reading, run_pairing
from symvqa.executor.pairing import Pairing, as_index, check_pair, pair
from symvqa.executor.programs import Programs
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

    # The checkpoint spares the usual case, in which nothing is doubtful, from filling in residuals.
    @jax.checkpoint
    def careful(scenes: Scenes) -> Array:
        return _in_algebra(LOGARITHMIC, pairing._replace(scenes=scenes), answers, doubtful)[0]

    exact = lax.cond(doubtful.any(), careful, lambda _: jnp.zeros_like(doubtful, jnp.float32), pairing.scenes)
    found = jnp.maximum(jnp.where(doubtful, exact, quick), LEAST)
    return jnp.where(active, found, jnp.nan).reshape(pairing.shape)


def _in_algebra(
    algebra: Algebra, pairing: Pairing, answers: Targets, active: Bool[Array, " lanes"]
) -> tuple[Float[Array, " lanes"], Bool[Array, " lanes"]]:
    beliefs, usable = read_beliefs(algebra, pairing.scenes)
    active &= usable[pairing.scene]
    outcome, (type, first) = run_pairing(algebra, pairing, beliefs, active), reading(pairing)
    weights = outcomes(algebra, outcome, type)
    place = answers.code - jnp.where(type == RUNNABLE.index(Type.NUMBER), first, 0)
    chosen = algebra.log(
        algebra.sum(algebra.only(jnp.arange(weights.shape[1])[None] == place[:, None], weights))
    )

    # A Set's members are scored as independent.
    objects, row = jnp.arange(pairing.scenes.objects, dtype=jnp.uint32), algebra.load(outcome.row)
    member = answers.members.at[:, objects // 32].get(mode="fill", fill_value=0) >> objects[None] % 32 & 1
    each = algebra.log(jnp.where(member == 1, row.yes, row.no)).sum(-1)
    in_scene = member.sum(-1) == lax.population_count(answers.members).sum(-1)
    chosen = jnp.where(type == RUNNABLE.index(Type.SET), jnp.where(in_scene, each, 2 * LEAST), chosen)
    return outcome.log_validity + chosen, active
