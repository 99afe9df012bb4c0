"""The training signal: log P(answer and presuppositions)."""

from __future__ import annotations

from typing import Any

from jaxtyping import Array, ArrayLike, Float

from symvqa.inference.engines.exact_choice import score_exactly
from symvqa.inference.engines.vector_loss import score_packed
from symvqa.inference.targets import Targets, as_targets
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

    The presuppositions count because otherwise nothing would keep validity from falling to zero in training.
    A Set has to have exactly the given members, which `meanfield` scores as independent.

    By default it is exact, or the call is refused. It is NaN, with no gradient, where `execute` would report
    invalid input or missing facts. A fact of probability exactly 0 has a gradient of at most 1e15, and under
    `meanfield` none.

    Args:
        answers: from `encode`, or an array of numbers, Bools or other `Targets.code`s.
        weights: as in `execute`.

    >>> from symvqa import Scenes, pack
    >>> scene = Scenes.from_logits({"size": [[30.0, -30.0]]})
    >>> float(log_likelihood(pack("exist(select(large))"), scene, True))
    -60.0
    """
    return _scored(False, programs, scenes, answers, index, weights)


def loss(
    programs: Programs,
    scenes: Scenes,
    answers: Targets | ArrayLike,
    index: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
) -> Float[Array, ""]:
    """The mean of `-log_likelihood`."""
    return _scored(True, programs, scenes, answers, index, weights)


def _scored(mean: bool, programs: Programs, scenes: Scenes, answers: Any, index: Any, weights: Any) -> Array:
    check_pair(programs, scenes, weights)
    if not programs.semantics.has_a_likelihood:
        raise InputError(
            "the likelihood needs programs that were packed for `probabilistic`, `meanfield`, `additive` or "
            "`minmax`; to train through another semantics, differentiate `execute`'s distribution"
        )
    arguments = as_targets(programs, answers), as_array(index), as_array(weights)
    if not programs.semantics.exact:
        return score_packed(mean, programs, scenes.for_the_machine(), *arguments)
    scores = score_exactly(programs, scenes, *arguments)
    return -scores.mean() if mean else scores
