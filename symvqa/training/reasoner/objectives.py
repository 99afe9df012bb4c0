"""What a reasoner minimises: wrong answers, unfaithful steps and diffuse attention."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.inference.execute import execute
from symvqa.inference.likelihood import log_likelihood
from symvqa.inference.packing import pack_steps
from symvqa.language.ir import Type, scope
from symvqa.language.program import Program
from symvqa.models.reasoner.answering import Posed, in_chunks, learned_counts, setting
from symvqa.models.reasoner.network import Described, Reasoner
from symvqa.scenes.numbers import LEAST
from symvqa.scenes.scenes import Scenes
from symvqa.training.devices import row_by_row
from symvqa.vector.programs import Programs

_COUNT_SPREAD = 0.5
"""The deviation of the normal distribution round a learned count."""


class Probed(NamedTuple):
    """One step of each question, drawn from those that give a set.

    Attributes:
        choices: how many there were, which makes the one an unbiased estimate of the sum over all.
    """

    steps: Programs
    choices: Float[Any, " questions"]


def probed(packed: Programs, programs: Sequence[Program], rng: np.random.Generator) -> Probed:
    sets = [
        [step for step in scope(program.root) if step.type is Type.SET and step.operation != "scene"]
        for program in programs
    ]
    chosen = [
        candidates[int(rng.integers(len(candidates)))] if candidates else program.root
        for candidates, program in zip(sets, programs, strict=True)
    ]
    return Probed(
        pack_steps(packed, programs, chosen), np.array([len(candidates) for candidates in sets], np.float32)
    )


def in_parts(model: Reasoner, work: Callable[..., Any], described: Described, *by_image: Any) -> Any:
    """`work(model, ...)` on each device's own images, a few at a time."""
    return row_by_row(
        lambda reasoner, *rows: in_chunks(reasoner, partial(work, reasoner), *rows),
        model,
        described,
        *by_image,
    )


def question_losses(
    model: Reasoner,
    described: Described,
    asked: Posed,
    answers: Int[Array, " questions"] | None,
    probe: Probed | None,
    truths: Scenes | None,
) -> dict[str, Float[Array, " questions"]]:
    """Each objective that has its inputs. It is 0 for padding, and for an answer that cannot be given."""
    losses = in_parts(model, _terms, described, asked, answers, probe, truths)
    if answers is not None:
        # Masked out here, a chunk's backward pass does not compile the executor's forward one a second time.
        scores = losses.pop("likelihood")
        losses["answers"] = losses.pop("count", 0) - jnp.where(scores > LEAST, scores, 0)
    return losses


def _terms(
    model: Reasoner,
    described: Described,
    asked: Posed,
    answers: Any,
    probe: Probed | None,
    truths: Scenes | None,
) -> dict[str, Any]:
    scenes, index = setting(model, described, asked.programs, asked.real)
    weights = model.weights(asked.tokens) if model.weights and asked.tokens is not None else None
    losses = {}
    if answers is not None:
        uncounted = index if asked.counting is None else jnp.where(asked.counting, -1, index)
        losses["likelihood"] = log_likelihood(asked.programs, scenes, answers, uncounted, weights=weights)
    if answers is not None and asked.counting is not None:
        error = learned_counts(model, described, scenes, asked, index, weights) - answers.astype(jnp.float32)
        losses["count"] = jnp.where(asked.counting & (answers >= 0), error / _COUNT_SPREAD, 0) ** 2 / 2
    if probe is not None:
        found = execute(probe.steps, scenes, index, weights=weights, min_validity=0)
        members = jnp.clip(found.distribution[:, : scenes.objects], 1e-6, 1 - 1e-6)
        there = described.mask[index].astype(jnp.float32) * jnp.where(asked.real, probe.choices, 0)[:, None]
        losses["attention"] = (members * there).sum(1)
        if truths is not None:
            true = execute(probe.steps, truths, index)
            wanted = true.distribution[:, : scenes.objects]
            entropy = -wanted * jnp.log(members) - (1 - wanted) * jnp.log1p(-members)
            losses["steps"] = jnp.where(true.outcome >= 0, (entropy * there).sum(1), 0)
    return losses
