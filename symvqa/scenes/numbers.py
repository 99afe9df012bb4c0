"""What the numbers of a scene stand for. These functions take NumPy or JAX arrays alike."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symvqa.language.domain import Domain
from symvqa.language.limits import TOLERANCE
from symvqa.scenes.geometry import sigmoid

if TYPE_CHECKING:
    from symvqa.scenes.scenes import Scenes

IMPOSSIBLE = -1e9
"""Stands for log 0. It is finite so that no sum of logarithms or gradient becomes NaN."""

FAINT = 1e-15
"""Stands for a probability of 0 in a gradient."""

LEAST = -1e6
"""The log-likelihood of an answer that cannot be right. It has no gradient."""


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise NumPy."""
    others = (
        array for array in arrays if array is not None and not isinstance(array, np.ndarray | np.generic)
    )
    return next((array.__array_namespace__() for array in others), np)


def without_padding(
    mask: Any, logits: bool, *, existence: Any, concepts: Any, relations: Any, positions: Any
) -> dict[str, Any]:
    """Whatever stood in the padding, and in an object's relation to itself, becomes impossible."""
    xp, never = namespace(mask, existence, concepts, relations, positions), IMPOSSIBLE if logits else 0.0
    distinct = xp.broadcast_to(~xp.eye(mask.shape[-1], dtype=bool), (*mask.shape, mask.shape[-1]))
    pairs = mask[..., :, None] & mask[..., None, :] & distinct
    return {
        "existence": xp.where(mask, existence, never),
        "concepts": xp.where(mask[..., None], concepts, never),
        "relations": xp.where(pairs[..., None, :, :], relations, never),
        "positions": xp.where(mask[..., None], positions, 0),
    }


def both_ways(relations: Any, domain: Domain, logits: bool) -> Any:
    """Each symmetric relation with one number for both directions: the one that is given, or their mean."""
    symmetric = np.array([relation.symmetric for relation in domain.relations])
    if not symmetric.any():
        return relations
    xp, never, turned = namespace(relations), IMPOSSIBLE if logits else 0, relations.swapaxes(-1, -2)
    joined = xp.where(
        turned <= never, relations, xp.where(relations <= never, turned, relations / 2 + turned / 2)
    )
    return xp.where(xp.broadcast_to(symmetric[:, None, None], relations.shape), joined, relations)


def log_bernoulli(numbers: Any, logits: bool) -> Any:
    """The log-probabilities that facts do not hold and that they do, along a new last axis."""
    xp, numbers = namespace(numbers), _in_range(numbers, logits)
    if logits:
        return -xp.logaddexp(0, xp.stack([numbers, -numbers], -1))
    return _log(xp.stack([1 - numbers, numbers], -1))


def log_categorical(numbers: Any, logits: bool) -> Any:
    """The normalised log-probabilities of the outcomes along the last axis."""
    numbers = _in_range(numbers, logits)
    if not logits:
        xp, total = namespace(numbers), numbers.sum(-1, keepdims=True)
        return _log(xp.where(total > 0, numbers / xp.where(total > 0, total, 1), 1 / numbers.shape[-1]))
    # In two steps, since a logarithm added to a large score would be rounded away.
    scores = numbers - numbers.max(-1, keepdims=True)
    return scores - namespace(scores).log(namespace(scores).exp(scores).sum(-1, keepdims=True))


def are_usable(scenes: Scenes) -> Any:
    """For each of a flat batch of scenes, whether it has no NaN and its probabilities are probabilities."""
    xp = namespace(scenes.existence, scenes.concepts, scenes.relations, scenes.positions)
    fine = [
        are_fine(numbers, scenes.logits) for numbers in (scenes.existence, scenes.concepts, scenes.relations)
    ]
    fine.append(xp.isfinite(scenes.positions))
    for attribute in scenes.domain.attributes:
        if attribute.exclusive and not scenes.logits:
            total = scenes.concepts[..., attribute.columns].sum(-1)
            fine.append(~scenes.mask | (xp.abs(total - 1) <= TOLERANCE + 1e-6))
    return xp.stack([holds.all(tuple(range(1, holds.ndim))) for holds in fine]).all(0)


def are_placed(scenes: Scenes) -> Any:
    """For each of a flat batch of scenes, whether it says where in the picture its objects are."""
    lacking = scenes.mask
    if scenes.places is not None:
        lacking = lacking & namespace(scenes.places).isnan(scenes.places).any(-1)
    return ~lacking.any(-1)


def are_certain(numbers: Any, logits: bool) -> np.ndarray:
    return np.abs(numbers) >= -IMPOSSIBLE if logits else (numbers == 0) | (numbers == 1)


def are_crisp(scenes: Scenes) -> np.ndarray:
    """For each of a flat batch of scenes in NumPy arrays, whether nothing in it is uncertain."""
    crisp = np.ones(len(scenes), bool)
    for numbers in (scenes.existence, scenes.concepts, scenes.relations):
        crisp &= are_certain(numbers, scenes.logits).reshape(len(scenes), -1).all(1)
    return crisp


def as_probabilities(given: Scenes) -> Any:
    """Scenes in NumPy arrays, with normalised probabilities even if they held logits."""
    scenes: Any = given.map(np.asarray)

    def bernoulli(numbers: Any) -> Any:
        numbers = _in_range(numbers, scenes.logits)
        return sigmoid(numbers) if scenes.logits else numbers

    def categorical(numbers: Any) -> Any:
        weights = np.exp(log_categorical(numbers, True)) if scenes.logits else bernoulli(numbers)
        return weights / np.maximum(weights.sum(-1, keepdims=True), 0.5)

    concepts = [
        (categorical if attribute.exclusive else bernoulli)(scenes.concepts[..., attribute.columns])
        for attribute in scenes.domain.attributes
    ]
    return replace(
        scenes,
        existence=bernoulli(scenes.existence),
        concepts=np.concatenate(concepts, -1),
        relations=bernoulli(scenes.relations),
        logits=False,
        modules=None,
    )


def are_fine(numbers: Any, logits: bool) -> Any:
    """Which numbers are logits, or probabilities within the tolerance."""
    xp = namespace(numbers)
    return ~xp.isnan(numbers) if logits else xp.abs(numbers - 0.5) <= 0.5 + TOLERANCE


def _in_range(numbers: Any, logits: bool) -> Any:
    """Numbers that do no harm. Unlike `clip`, this leaves the whole gradient at the ends of the range."""
    xp, (least, most) = namespace(numbers), (IMPOSSIBLE, -IMPOSSIBLE) if logits else (0, 1)
    numbers = xp.where(xp.isnan(numbers), 0, numbers)
    return xp.where(numbers < least, least, xp.where(numbers > most, most, numbers))


def _log(probabilities: Any) -> Any:
    """At zero it has the slope that it has at `FAINT`."""
    xp, possible = namespace(probabilities), probabilities > 0
    return xp.where(
        possible, xp.log(xp.where(possible, probabilities, 1)), IMPOSSIBLE + probabilities / FAINT
    )
