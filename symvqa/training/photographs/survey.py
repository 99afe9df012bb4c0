"""The detector's leanings, from photographs with no labels.

It scores some words high on any box, and calls things `fast food` far more often than people do.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from symvqa.models.photographs.features import softmax
from symvqa.models.photographs.frequencies import Frequencies
from symvqa.models.photographs.lexicon import LEXICON
from symvqa.models.photographs.seeing import Photographs

_PHOTOGRAPHS, _BOXES, _SHARP = 400, 20, 1.6


def surveyed(detector: Photographs, images: Sequence[Path]) -> Frequencies:
    """The detector's frequencies, with what it makes of the boxes that stand out in some of the images."""
    english, frequencies = detector.english, detector.model.frequencies
    values = sorted({value for attribute in english.domain.attributes[1:-1] for value in attribute.values})
    called, scores = np.zeros(len(english.words)), []
    for image in images[:: -(-len(images) // _PHOTOGRAPHS)]:
        photo = detector.look(image)
        logits = photo.named(english)
        at = photo.distinct(logits.max(1), logits.argmax(1), _BOXES)
        called += softmax(_SHARP * logits[at]).sum(0)
        scores.append(photo.logits([LEXICON.prompts.get(value, value) for value in values], at).mean(0))
    called *= sum(frequencies.names.values()) / called.sum()
    leanings = np.mean(scores, 0, dtype=float) - np.mean(scores)
    return msgspec.structs.replace(
        frequencies,
        detected=dict(zip(english.words, called.round(1).tolist(), strict=True)),
        leanings=dict(zip(values, leanings.round(2).tolist(), strict=True)),
    )
