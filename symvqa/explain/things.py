"""A scene's objects in words."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from symvqa.executor.answering import found, rounded
from symvqa.executor.beliefs import host_beliefs
from symvqa.executor.scenes import Scenes
from symvqa.language.domain import NONE, Attribute

FAINT = 0.005
"""A probability that is shown as 0.00. Such objects and answers are left out of what people read."""

_NOUNS = ("name", "class", "category", "kind", "type", "part", "shape")
_ADJECTIVES = 3


@dataclass(frozen=True)
class Thing:
    """An object of the scene.

    Attributes:
        description: its likeliest attributes, such as `large red metal cube`.
        confidence: that it exists.
        attributes: the likeliest value of each attribute that it has.
    """

    index: int
    id: Any
    box: tuple[float, ...] | None
    description: str
    confidence: float
    attributes: dict[str, str]

    def __str__(self) -> str:
        named = "" if self.id is None else f", id {json.dumps(self.id, ensure_ascii=False)}"
        return f"object {self.index}: {self.description}{named}"


def as_probabilities(scene: Scenes) -> Any:
    """One scene in NumPy arrays, with normalised probabilities whatever it held."""
    beliefs, _ = host_beliefs(scene)
    return replace(
        jax.tree.map(np.asarray, scene),
        existence=beliefs.existence.yes,
        concepts=np.concatenate([each.yes for each in beliefs.attributes]).T,
        relations=beliefs.relations.yes.reshape(scene.relations.shape),
        logits=False,
        modules=None,
    )


def things_of(scene: Any, named: Collection[int] = ()) -> list[Thing]:
    """The objects that may exist, given `as_probabilities`. Descriptions prefer the `named` attributes."""
    domain, things = scene.domain, []
    if scene.refusal is not None and scene.refusal:
        return []
    for index in np.flatnonzero(scene.mask & (scene.existence >= FAINT)).tolist():
        row = scene.concepts[index]
        sort = _likeliest(domain.sort, row)
        values = {
            each: value
            for each in domain.attributes[:-1]
            if scene.known[each.index] and each.sort in (None, sort) and (value := _likeliest(each, row))
        }
        nouns = [each for name in _NOUNS for each in values if each.name == name][:1]
        others = sorted(
            (each for each in values if each not in nouns), key=lambda each: each.index not in named
        )
        # English puts size before the other adjectives.
        others = sorted(others[:_ADJECTIVES], key=lambda each: (each.name != "size", each.index))
        words = [*(values[each] for each in others), values[nouns[0]] if nouns else sort]
        _, id, box, confidence = found(scene, 0, index, rounded(scene.existence[index]))
        attributes = {each.name: value for each, value in values.items()}
        things.append(Thing(index, id, box, " ".join(words), confidence, attributes))
    return things


def _likeliest(attribute: Attribute, row: np.ndarray) -> str:
    weights = row[attribute.columns]
    if attribute.exclusive:
        value = attribute.outcomes[weights.argmax()]
        return "" if attribute.optional and value == NONE else value
    places = np.argsort(-weights, kind="stable")[:_ADJECTIVES]
    return " ".join(attribute.outcomes[each] for each in places if weights[each] > 0.5)
