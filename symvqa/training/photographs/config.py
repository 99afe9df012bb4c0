"""The config of a run on photographs."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.training.settings import Count, Natural, Optimizer, Section, Settings

Spread = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class PhotoSource(Section, frozen=True):
    """A `[[data]]` table.

    Attributes:
        questions: with answers. Those that have no program are parsed.
        held_out: how many of the last images are kept for validation, or `true` for all.
        repeats: how many times each question counts.
    """

    questions: Path
    images: Path
    held_out: Natural | bool = 0
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1


class PhotographsConfig(Settings, frozen=True, kw_only=True, tag="photographs"):
    """Without `start` or `frequencies`, a run fine-tunes the shipped model.

    Attributes:
        frequencies: questions whose programs are counted for a new model. They need no images or answers.
        spread, word_spread: how far shared weights, and those of one word, are expected to move.
        detector: OWL-ViT's files, if they are not to come from Hugging Face.
        encodings: a folder that keeps encoded images from one run to the next.
    """

    data: Annotated[tuple[PhotoSource, ...], msgspec.Meta(min_length=1)]
    steps: Count = 300
    batch: Count = 32
    optimizer: Optimizer = Optimizer(learning_rate=0.02, weight_decay=0)
    frequencies: Path | None = None
    spread: Spread = 0.1
    word_spread: Spread = 0.3
    detector: Path | None = None
    encodings: Path | None = None

    def __post_init__(self) -> None:
        if self.start and self.frequencies:
            raise ValueError("`start` brings its own frequencies; remove one of the two")
