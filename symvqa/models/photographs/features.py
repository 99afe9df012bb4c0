"""What the detector's scores and the pixels of one photograph say about words.

Raw scores are not comparable: a clear boat gets 0.04 in one picture, and an absent chair 0.15 in another. So
most features are differences, from other words on the same box or from the picture's own level.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import PIL.Image
import PIL.ImageColor
from jaxtyping import Float, Int

from symvqa.models.photographs.lexicon import LEXICON, listed, spoken
from symvqa.models.photographs.names import Names
from symvqa.models.photographs.network import PatchFeatures
from symvqa.scenes.geometry import areas, centres, overlaps

Boxes = Int[np.ndarray, " boxes"]
"""Some of the detector's boxes, by their patches."""

SAME_THING, ONE_PLACE = 0.5, 0.8
"""The IoU above which two boxes are one thing, if they have one name and whatever their names."""

_THUMBNAIL, _COLOUR_NOISE, _EVERYDAY = 128, 9.0, 200


class PhotoFeatures:
    """One encoded photograph.

    Attributes:
        boxes: corners, as shares of the picture.
        size: its width and height in pixels.
        english: the names that a box is measured against, in any domain.
    """

    def __init__(self, patches: PatchFeatures, picture: PIL.Image.Image, english: Names) -> None:
        self.patches, self.boxes, self.size = patches, patches.boxes.clip(0, 1), picture.size
        self.english, self._picture = english, picture
        self._named, self._peaks = dict[Names, np.ndarray](), dict[Names, np.ndarray]()

    def logits(self, words: Sequence[str], at: Boxes | None = None) -> Float[np.ndarray, "boxes words"]:
        patches = self.patches if at is None else PatchFeatures(*(patch[at] for patch in self.patches))
        return patches.logits(self.english.priors.embed([spoken(word) for word in words]))

    def named(self, names: Names) -> Float[np.ndarray, "patches names"]:
        """The logits of some names, above what the best box of an everyday name scores here."""
        if names not in self._named:
            self._named[names] = self.patches.logits(names.embeddings) - self.level
        return self._named[names]

    @cached_property
    def level(self) -> float:
        """Most names are absent from any one picture, so the median is that of an absent one."""
        everyday = np.argsort(-self.english.frequency, kind="stable")[:_EVERYDAY]
        return float(np.median(self.patches.logits(self.english.embeddings[everyday]).max(0)))

    def peaks(self, names: Names) -> Float[np.ndarray, " names"]:
        """The best box's score for each name."""
        if names not in self._peaks:
            self._peaks[names] = self.named(names).max(0)
        return self._peaks[names]

    @cached_property
    def within(self) -> Float[np.ndarray, "patches patches"]:
        """At `[i, j]`, the share of box j that is in box i."""
        spans = np.maximum(overlaps(self.boxes), 0)
        return spans[..., 0] * spans[..., 1] / (areas(self.boxes) + 1e-9)

    @cached_property
    def iou(self) -> Float[np.ndarray, "patches patches"]:
        return (
            self.within * self.within.T / (self.within + self.within.T - self.within * self.within.T + 1e-9)
        )

    def distinct(
        self, scores: Float[np.ndarray, " patches"], names: Int[np.ndarray, " patches"], most: int
    ) -> Boxes:
        """The best boxes, without those that repeat a better one."""
        kept, left = list[int](), np.argsort(-scores, kind="stable")
        while left.size and len(kept) < most:
            best, left = left[0], left[1:]
            left = left[self.iou[best, left] <= np.where(names[left] == names[best], SAME_THING, ONE_PLACE)]
            kept.append(best)
        return np.array(kept, int)

    def colours(self, at: Boxes) -> Float[np.ndarray, "2 boxes colours"]:
        """The share of each of the lexicon's colours at the middle of each box, and in and around it."""
        boxes, along = self.boxes[at], (np.arange(_THUMBNAIL, dtype=np.float32) + 0.5) / _THUMBNAIL
        spread = (
            np.multiply.outer(np.array([0.2, 0.7], np.float32), boxes[:, 2:] - boxes[:, :2])
            + 0.3 / _THUMBNAIL
        )
        weights = np.exp(-0.5 * ((along - centres(boxes)[..., None]) / spread[..., None]) ** 2)
        weights = (weights / weights.sum(-1, keepdims=True)).astype(np.float32)
        rows = weights[:, :, 1] @ self._colours.reshape(_THUMBNAIL, -1)
        return (weights[:, :, None, 0] @ rows.reshape(2, len(at), _THUMBNAIL, -1))[:, :, 0]

    @cached_property
    def _colours(self) -> Float[np.ndarray, "rows columns colours"]:
        pixels = _opponent(
            np.asarray(self._picture.resize((_THUMBNAIL, _THUMBNAIL), PIL.Image.Resampling.BOX))
        )
        fits = (pixels @ _SAMPLES.T - 0.5 * (_SAMPLES**2).sum(1)) / _COLOUR_NOISE**2
        fits = np.maximum.reduceat(np.exp(np.maximum(fits - fits.max(-1, keepdims=True), -20)), _STARTS, -1)
        return fits.astype(np.float32)


def _opponent(rgb: np.ndarray) -> Float[np.ndarray, "*pixels 3"]:
    """Lightness and two hues. Lightness counts for less, since shade changes it."""
    axes = np.array([[0.1, 0.17, 0.04], [0.45, -0.45, 0], [0.2, 0.25, -0.45]], np.float32)
    return rgb.astype(np.float32) @ axes.T


_SHADES = [list(map(PIL.ImageColor.getrgb, listed(shades))) for shades in LEXICON.colours.values()]
_SAMPLES = _opponent(np.concatenate(_SHADES))
_STARTS = np.cumsum([0, *map(len, _SHADES[:-1])])


def stacked(*features: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), -1, dtype=np.float32)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)
