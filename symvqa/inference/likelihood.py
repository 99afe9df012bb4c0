"""The training signal: log P(answer and presuppositions)."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from symvqa.inference.targets import Targets
from symvqa.inference.vector_loss import score_packed
from symvqa.language.errors import InputError
from symvqa.scenes.lanes import as_array
from symvqa.scenes.scenes import Scenes
from symvqa.vector.pairing import check_pair
from symvqa.vector.programs import Programs


def log_likelihood(
    programs: Programs,
    scenes: Scenes,
    answers: Targets | ArrayLike,
    index: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
) -> Float[Array, "*batch"]:
    """log P(answer and presuppositions) for each question, paired with scenes as in `execute`.

    It is NaN, with no gradient, where `execute` would report invalid input or missing facts.

    Args:
        answers: from `encode`, or an array of `Targets.code`s, such as counts or Bools.
        weights: as in `execute`.

    >>> from symvqa import Scenes, pack
    >>> scene = Scenes.from_logits({"size": [[30.0, -30.0]]})
    >>> float(log_likelihood(pack("exist(select(large))").specialised(), scene, True))
    -60.0
    """
    return score_packed(False, *_checked(programs, scenes, answers, index), as_array(weights))


def loss(
    programs: Programs,
    scenes: Scenes,
    answers: Targets | ArrayLike,
    index: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
) -> Float[Array, ""]:
    """The mean of `-log_likelihood`. Its gradient is quicker than that of the same mean written out."""
    return score_packed(True, *_checked(programs, scenes, answers, index), as_array(weights))


def _checked(programs: Programs, scenes: Scenes, answers: Any, index: Any) -> tuple[Any, ...]:
    check_pair(programs, scenes)
    if programs.semantics.name not in ("probabilistic", "meanfield") and not programs.semantics.logits:
        raise InputError(
            "the likelihood needs programs that were packed for `probabilistic`, `additive` or `minmax`"
        )
    if not isinstance(answers, Targets):
        if any(isinstance(each, str) for each in jax.tree.leaves(answers)):
            raise InputError("answers in words need `encode(programs, answers)` first")
        codes = jnp.asarray(answers).astype(jnp.int32)
        answers = Targets(codes, jnp.zeros((*codes.shape, 1), jnp.uint32))
    return programs, scenes.anonymous(), answers, as_array(index)
