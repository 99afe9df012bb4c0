"""Learning from answers alone: programs are tried on the scene, and rewarded by the answer's probability.

The gradient of either estimator is a weighted sum of the gradients of programs' log-likelihoods. So the
weights are worked out here, and the compiled step is the very one that trains from programs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, Int

from symvqa.datasets.scene_files import SceneFile
from symvqa.inference.answering import run
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.answers import answer_spelling
from symvqa.language.domain import Domain
from symvqa.models.parser.network import Tokens
from symvqa.models.parser.parser import Parser
from symvqa.models.parser.search import search
from symvqa.scenes.scenes import Scenes
from symvqa.training.devices import Devices, local_rows, summed, whole
from symvqa.training.parser.config import Answers
from symvqa.training.parser.data import Answered

_WORDIEST = 3
"""Symbols for each word. An untrained parser writes longer programs, which are slow to run."""

Table = Float[np.ndarray, "questions programs"]


class Rewarded(NamedTuple):
    """Programs. A reward is the probability that one's presuppositions hold and it gives the true answer."""

    programs: Int[np.ndarray, "questions programs steps"]
    log_probabilities: Table
    rewards: Table


def scenes_of(records: Sequence[dict[str, Any]], domain: Domain) -> Scenes:
    return SceneFile(list(records), domain).scenes(range(len(records))).anonymous()


def attempt(
    parser: Parser,
    questions: Sequence[Answered],
    tokens: Tokens,
    config: Answers,
    rng: np.random.Generator,
    devices: Devices,
) -> Rewarded:
    """A program that leaves out one of its question's concepts gets nothing, as it is right only by luck."""
    key = jax.random.key(int(rng.integers(2**31))) if config.estimator == "reinforce" else None
    floor = config.floor if key is None else 0.0
    found = search(*nnx.split(parser.network), devices.divided(tokens), config.programs, key, floor)
    (rows, scores), mine = map(whole, found), local_rows(len(questions))
    tried = [
        (question, place, program)
        for question, answered in enumerate(questions)
        if mine[question]
        for place, program in parser.programs(
            answered.tokens, rows[question].tolist(), scores[question].tolist()
        )
        if np.count_nonzero(rows[question, place]) <= _WORDIEST * len(answered.tokens)
        and MEANFIELD.can_run(program)
    ]
    scenes = scenes_of([question.scene for question in questions], parser.domain)
    answers = (
        run(
            [program for *_, program in tried],
            scenes,
            np.array([at for at, *_ in tried]),
            semantics=MEANFIELD,
        )
        if tried
        else []
    )
    rewards, spell = np.zeros(scores.shape), answer_spelling(parser.domain)
    for (question, place, _), answer in zip(tried, answers, strict=True):
        truth = spell(questions[question].answer)
        if isinstance(answer.answer, list):
            chance = (answer.probability or 0.0) * (spell(answer.answer) == truth)
        else:
            chance = sum(
                probability for outcome, probability in answer.distribution.items() if spell(outcome) == truth
            )
        rewards[question, place] = answer.validity * chance
    return Rewarded(rows, scores, summed(rewards))


def program_weights(tried: Rewarded, estimator: str) -> Table:
    """What multiplies the gradient of each program's log-likelihood.

    For the marginal likelihood it is the program's probability given the answer. For REINFORCE it is the
    sample's reward less the mean of the others', over the number of samples.

    >>> tried = Rewarded(np.zeros((1, 2, 1)), np.log([[0.6, 0.2]]), np.array([[0.5, 1.0]]))
    >>> [program_weights(tried, kind).round(2).tolist() for kind in ("marginal", "reinforce")]
    [[[0.6, 0.4]], [[-0.25, 0.25]]]
    """
    rewards = tried.rewards
    if estimator == "reinforce":
        return (rewards - rewards.mean(-1, keepdims=True)) / (rewards.shape[-1] - 1)
    joint = rewards * np.exp(tried.log_probabilities.astype(np.float64))
    return joint / np.maximum(joint.sum(-1, keepdims=True), np.finfo(np.float64).tiny)


def resampled(weights: Table, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and new weights of as many programs as there are questions, with the same expected sum.

    Most weights are near zero, so this loses little and spares the gradients of all the others.
    """
    count, sizes = len(weights), np.abs(weights).ravel().cumsum()
    marks = (np.arange(count) + rng.random(count)) / count * sizes[-1]
    rows, columns = np.unravel_index(np.searchsorted(sizes, marks), weights.shape)
    return rows, columns, np.sign(weights[rows, columns]) * sizes[-1] / count
