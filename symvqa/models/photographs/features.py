"""What the detector's scores of one photograph say about words, as probabilities.

Raw scores are not comparable: a clear boat gets 0.04 in one picture, and an absent chair 0.15 in another. So
every feature here is a difference, from other words on the same box or from the picture's own level.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from symvqa.models.photographs.network import PatchFeatures
from symvqa.models.photographs.priors import (
    ADJECTIVES,
    COMMON,
    FITTED,
    PRIORS,
    listed,
    sigmoid,
    softmax,
    spoken,
    stacked,
)
from symvqa.scenes.geometry import areas, overlaps

Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts width"]]
Boxes = Int[np.ndarray, " boxes"]
"""Some of the detector's boxes, by their patches."""

SAME_THING, _NESTED = 0.5, 0.9
"""Boxes of one name are one thing if their IoU is above the first, or one's share in the other the second."""


class PhotoFeatures:
    """One encoded photograph.

    Attributes:
        boxes: corners, as shares of the picture.
        size: its width and height in pixels.
    """

    def __init__(self, patches: PatchFeatures, size: tuple[int, int], embed: Embed) -> None:
        self.patches, self.boxes, self.size, self.embed = patches, patches.boxes.clip(0, 1), size, embed

    def logits(self, words: Sequence[str], at: Boxes | None = None) -> Float[np.ndarray, "boxes words"]:
        patches = self.patches if at is None else PatchFeatures(*(patch[at] for patch in self.patches))
        return patches.logits(self.embed([spoken(word) for word in words]))

    @cached_property
    def common(self) -> Float[np.ndarray, "patches common"]:
        return self.logits(COMMON)

    @cached_property
    def level(self) -> float:
        """What the best box of an ordinary name scores here. Most are absent from any one picture."""
        return float(np.median(self.common.max(0)))

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        sizes, shared = areas(self.boxes) + 1e-9, np.maximum(overlaps(self.boxes), 0).prod(-1)
        return shared / (sizes[:, None] + sizes - shared), shared / np.minimum(sizes[:, None], sizes)

    @property
    def iou(self) -> Float[np.ndarray, "patches patches"]:
        return self._pairs[0]

    def distinct(self, scores: np.ndarray, names: np.ndarray, apart: float, most: int) -> Boxes:
        """The best boxes, without those that repeat a better one or overlap it by more than `apart`."""
        iou, nested = self._pairs
        kept, left = list[int](), np.argsort(-scores, kind="stable")
        while left.size and len(kept) < most:
            best, left = left[0], left[1:]
            same = (iou[best, left] > SAME_THING) | (nested[best, left] > _NESTED)
            left = left[~((iou[best, left] > apart) | (same & (names[left] == names[best])))]
            kept.append(best)
        return np.array(kept, int)

    def presence(self, score: np.ndarray, margin: np.ndarray) -> np.ndarray:
        """Features of a name's being in the picture, from its best box's score and lead over other names."""
        return stacked(score - self.level, margin, 1)

    def instance(self, scores: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Features of each box after the best one's having a name too, given that the best has it."""
        return stacked(scores[1:] - scores[0], scores[1:] - self.level, np.minimum(margins[1:], 0), 1)

    def value(self, words: Sequence[str], at: Boxes) -> Float[np.ndarray, "boxes words features"]:
        """Features of each of an attribute's values being a box's."""
        prompts = [PRIORS.prompts.get(word, word) for word in words]
        return stacked(self.logits(prompts, at), np.log([PRIORS.often.get(word, 1) for word in words]))

    def quality(self, words: Sequence[str], at: Boxes) -> Float[np.ndarray, "boxes words features"]:
        """Features of each word's holding of a box, by itself."""
        return stacked(self.logits(words, at) - self.logits(ADJECTIVES, at).mean(1, keepdims=True), 1)

    def action(self, phrases: Sequence[str], at: Boxes) -> Float[np.ndarray, "phrases boxes boxes features"]:
        """Features of a relation's holding of two boxes that lie as it needs."""
        fits = self.quality(phrases, at)[..., 0].T
        return stacked(fits[:, :, None] + fits[:, None, :], 1)

    def holds(self, words: Sequence[str], at: Boxes) -> Float[np.ndarray, "boxes words"]:
        return sigmoid(self.quality(words, at) @ FITTED.quality)

    def kinds(self, at: Boxes) -> dict[str, Float[np.ndarray, " boxes"]]:
        """That each box is a being, is worn, and so on."""
        names = softmax(FITTED.naming[0] * self.common[at])
        return {kind: names[:, among].sum(1) for kind, among in _KINDS.items()}


_KINDS = {kind: np.isin(COMMON, listed(words)) for kind, words in PRIORS.kinds.items()}
