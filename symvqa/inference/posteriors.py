"""What an answer says about the scene."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symvqa.exact.booleans import OverBudget
from symvqa.exact.questions import Evidence
from symvqa.exact.solving import Budget, Solver
from symvqa.inference.engines.exact_host import applying_weights, too_hard
from symvqa.language.program import Program
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.scenes import Scenes


class Posterior(NamedTuple):
    """Attributes:
    scene: each fact's probability given the answer, in NumPy arrays. The facts are no longer independent.
    probability: of the answer and the presuppositions, beforehand.
    error: 0 if it is exact. If it is sampled, a bound on each fact's standard error.
    """

    scene: Scenes
    probability: float
    error: float


def posterior_given(
    program: Program, scene: Scenes, answer: Evidence, weights: Any, budget: Budget
) -> Posterior:
    """Given a `Targets.code`, a Set's members, or else just the presuppositions."""
    prior = as_probabilities(scene.reshape(()))
    solver = Solver(scene.anonymous().map(np.asarray).flat().with_a_slot(), budget, [0])
    try:
        log_probability, shifts, error = solver.condition(program, applying_weights(program, weights), answer)
    except OverBudget:
        raise too_hard(program, int(prior.mask.sum()), "even by sampling") from None
    numbers = {name: getattr(prior, name).astype(float) for name in ("existence", "concepts", "relations")}
    for (kind, number), shift in shifts.items() if scene.objects else ():
        if kind == "existence":
            numbers["existence"] += shift[..., 1]
        elif kind == "attribute":
            attribute = scene.domain.attributes[number]
            numbers["concepts"][:, attribute.columns] += shift if attribute.exclusive else shift[..., 1]
        elif kind == "relation":
            slot = number if prior.relation_slots is None else prior.relation_slots[number]
            symmetric = scene.domain.relations[number].symmetric
            numbers["relations"][slot] += shift[..., 1] + shift[..., 1].T * symmetric
    clipped = {name: array.clip(0, 1).astype(np.float32) for name, array in numbers.items()}
    return Posterior(replace(prior, **clipped), math.exp(log_probability), error)
