"""The attributes of a photograph's objects, from the detector's embeddings of their boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from symvqa.datasets.gqa.vocabulary import SCENE_WEATHER
from symvqa.language.domain import Attribute, Concept
from symvqa.models.photographs.features import Boxes, PhotoFeatures
from symvqa.models.photographs.priors import FITTED, PRIORS, listed, sigmoid, softmax
from symvqa.scenes.geometry import centres

_ASKED = 0.5
"""A value's prior once a program has named it: people ask about what may well be so."""

_SURE = 0.98
_BLUR = 0.05

# For each place: the axis, and the range of centres along it.
_PLACES = {
    "hposition": {"left": (0, -1, 0.4), "right": (0, 0.6, 2)},
    "vposition": {"top": (1, -1, 0.35), "middle": (1, 0.35, 0.65), "bottom": (1, 0.65, 2)},
}


def describe(
    photo: PhotoFeatures, at: Boxes, attribute: Attribute, asked: Sequence[Concept], beings: np.ndarray
) -> Float[np.ndarray, "boxes outcomes"]:
    """An attribute's columns. `beings` is that each box is a person or an animal."""
    name, values = attribute.name, attribute.values
    if not attribute.exclusive:
        return photo.holds(values, at)
    if attribute.optional and set(values) <= set(_PLACES.get(name, ())):
        chances = np.column_stack([_placed(photo.boxes[at], *_PLACES[name][value]) for value in values])
    elif name in PRIORS.settings:
        words = [listed(PRIORS.settings[name].get(value, value)) for value in values]
        best = np.array([photo.logits(word).max() for word in words])
        chances = _SURE * np.tile(softmax(FITTED.value[0] * best), (len(at), 1))
    elif name == SCENE_WEATHER:
        sky = np.full(len(at), photo.logits(["sky"]).argmax())
        chances = _SURE * _values(photo, sky, attribute, asked)
    else:
        chances = _SURE * _values(photo, at, attribute, asked)
        if attribute.optional and name not in PRIORS.universal:
            chances *= photo.holds(values, at).max(1, keepdims=True)
        if attribute.optional and name in PRIORS.of_beings:
            chances *= np.clip(2 * beings, 0.01, 1)[:, None]
    total = chances.sum(1, keepdims=True)
    return np.column_stack([chances, np.maximum(0, 1 - total)]) if attribute.optional else chances / total


def _values(photo: PhotoFeatures, at: Boxes, attribute: Attribute, asked: Sequence[Concept]) -> np.ndarray:
    features = photo.value(attribute.values, at)
    prior = softmax(FITTED.value[1] * np.log([PRIORS.often.get(value, 1) for value in attribute.values]))
    raised = np.ones(len(prior))
    for concept in asked:
        if concept.attribute == attribute and (share := prior[concept.positions].sum()) < _ASKED:
            raised[concept.positions] = _ASKED / (1 - _ASKED) * (1 - share) / share
    return softmax(features @ FITTED.value + np.log(raised))


def _placed(boxes: Float[np.ndarray, "boxes 4"], axis: int, start: float, end: float) -> np.ndarray:
    along = centres(boxes)[:, axis]
    return sigmoid((end - along) / _BLUR) - sigmoid((start - along) / _BLUR)
