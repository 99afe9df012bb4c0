"""The config of a run on photographs."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.training.settings import Count, Natural, Optimizer, Section, Settings, Weight

Spread = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class PhotoSource(Section, frozen=True):
    """Questions about a folder of photographs."""

    questions: Path
    """A question file with answers. The shipped parser reads those that have no program."""
    images: Path
    """The folder of photographs."""
    held_out: Natural | bool = 0
    """How many of the last images are kept for validation, or `true` for all."""
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    """How many times each question counts."""


class ScorerOptimizer(Optimizer, frozen=True):
    """The scorer has few weights, and a prior in place of their decay."""

    learning_rate: Weight = 0.02
    weight_decay: Weight = 0.0


class PhotographsConfig(Settings, frozen=True, kw_only=True, tag="photographs"):
    """The scorer of photographs, trained from answers.

    Without `start` or `frequencies`, a run fine-tunes the shipped scorer, and `domain` defaults to `gqa`.
    """

    data: Annotated[tuple[PhotoSource, ...], msgspec.Meta(min_length=1)]
    """One table for each source."""
    steps: Count = 300
    """Optional for this model."""
    batch: Count = 32
    """Questions in a step."""
    optimizer: ScorerOptimizer = ScorerOptimizer()
    """As for every model, but `learning_rate` is 0.02 and `weight_decay` is 0 by default."""
    frequencies: Path | None = None
    """In place of `start`: a question file, whose programs give a new scorer its word frequencies."""
    spread: Spread = 0.1
    """The standard deviation of a Gaussian prior round the starting weights, for those that words share."""
    word_spread: Spread = 0.3
    """The same, for each word's own weights."""
    detector: Path | None = None
    """A folder with OWL-ViT's files, for offline use. To use the model offline, copy them into its folder."""
    encodings: Path | None = None
    """A folder that keeps encoded images from one run to the next."""

    def __post_init__(self) -> None:
        if self.start and self.frequencies:
            raise ValueError("`start` brings its own frequencies; remove one of the two")
