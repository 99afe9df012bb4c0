"""A scene's objects in words."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from symvqa.inference.answering import found, rounded
from symvqa.language.domain import NONE, Attribute
from symvqa.language.text import number_text
from symvqa.scenes.measurements import measured

FAINT = 0.005
"""A probability that is shown as 0.00. Such objects and answers are left out of what people read."""

_NOUNS = ("name", "class", "category", "kind", "type", "part", "shape")
_ADJECTIVES = 3
_SETTINGS = ("location", "scene weather", "hposition", "vposition")
"""GQA gives these to every object. They describe one only when the program asks about them."""


@dataclass(frozen=True)
class Thing:
    """An object of the scene.

    Attributes:
        description: its likeliest attributes, such as `large red metal cube`.
        noun: what the description calls it.
        confidence: that it exists.
        attributes: the likeliest value of each attribute that it has.
    """

    index: int
    id: Any
    box: tuple[float, ...] | None
    description: str
    noun: str
    confidence: float
    attributes: dict[str, str]

    def __str__(self) -> str:
        named = "" if self.id is None else f", id {json.dumps(self.id, ensure_ascii=False)}"
        return f"object {self.index}: {self.description}{named}"


def things_of(scene: Any, named: Collection[int] = ()) -> list[Thing]:
    """The objects that may exist, given `as_probabilities`. Descriptions prefer the `named` attributes."""
    domain, things = scene.domain, []
    naming = (domain.open.names, *_NOUNS) if domain.open else _NOUNS
    if scene.refusal is not None and scene.refusal:
        return []
    for index in np.flatnonzero(scene.mask & (scene.existence >= FAINT)).tolist():
        row = scene.concepts[index]
        sort = _likeliest(domain.sort, row)
        values = {
            attribute: value
            for attribute in domain.attributes[:-1]
            if scene.knows.attributes[attribute.index]
            and attribute.sort in (None, sort)
            and (
                value := _measured(scene, attribute, index)
                if attribute.numeric
                else _likeliest(attribute, row)
            )
        }
        image = values.pop(domain.images, None) if domain.images else None
        nouns = [value for name in naming for value in values if value.name == name][:1]
        others = [
            value
            for value in values
            if value not in nouns and (value.index in named or not (value.name in _SETTINGS or value.numeric))
        ]
        others.sort(key=lambda attribute: attribute.index not in named)
        # English puts size before the other adjectives.
        others = sorted(
            others[:_ADJECTIVES], key=lambda attribute: (attribute.name != "size", attribute.index)
        )
        noun = values[nouns[0]] if nouns else sort
        numbers = [f"{other.name} {values[other]}" for other in others if other.numeric or other.whole]
        words = [values[other] for other in others if not (other.numeric or other.whole)]
        words += [noun, *(f"({note})" for note in (*numbers, image) if note)]
        _, id, box, confidence = found(scene, 0, index, rounded(scene.existence[index]))
        attributes = {attribute.name: value for attribute, value in values.items()}
        things.append(Thing(index, id, box, " ".join(words), noun, confidence, attributes))
    return things


def _measured(scene: Any, attribute: Attribute, index: int) -> str:
    number = measured(scene.measurements[index : index + 1], scene.domain.measurements.index(attribute))[0]
    return "" if number is None else number_text(number)


def _likeliest(attribute: Attribute, row: np.ndarray) -> str:
    weights = row[attribute.columns]
    if attribute.exclusive:
        value = attribute.outcomes[weights.argmax()]
        return "" if attribute.optional and value == NONE else value
    places = np.argsort(-weights, kind="stable")[:_ADJECTIVES]
    return ", ".join(attribute.outcomes[place] for place in places if weights[place] > 0.5)
