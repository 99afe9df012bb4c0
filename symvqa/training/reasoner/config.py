"""The configs of a reasoner's run, alone or together with a parser."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.models.reasoner.architecture import KIND, ReasonerArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Share, Weight


class ObjectSource(Section, frozen=True):
    """A `[[data]]` table: questions, and the objects that they are about.

    Attributes:
        features: a safetensors file, or GQA's `gqa_objects_info.json`.
        images: a folder, with `scenes` to say where the objects are.
        scenes: with either of those, the truth about the same objects in the same order, for validation and
            the `steps` objective. By itself, a scene file whose facts stand in for features.
        held_out: how many of the last images are kept for validation, or `true` for all.
        limit: train on only so many of the first images.
    """

    questions: Path
    features: Path | None = None
    images: Path | None = None
    scenes: Path | None = None
    held_out: Natural | bool = 0
    limit: Count | None = None

    def __post_init__(self) -> None:
        if (self.features and self.images) or not (self.features or self.scenes):
            raise ValueError("give `features`, or `images` and `scenes`, or `scenes` alone")


class ReasonerObjectives(Section, frozen=True):
    """Attributes:
    answers: the weight of -log P(answer).
    steps: of the cross-entropy between each step's set and the true scene's.
    attention: of the sum of all steps' memberships.
    """

    answers: Weight = 1.0
    steps: Weight = 0.0
    attention: Weight = 0.0

    def __post_init__(self) -> None:
        if not self.answers and not self.steps:
            raise ValueError("`answers` or `steps` has to be above 0")


class ReasonerConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """Attributes:
    questions: drawn for each image of a batch.
    curriculum: the share of the steps that go from few objects and short programs to all.
    word_vectors: a GloVe text file for the concepts to start from. It sets their size.
    cache_gb: memory for the patches of images.
    """

    data: Annotated[tuple[ObjectSource, ...], msgspec.Meta(min_length=1)]
    network: ReasonerArchitecture | None = None
    objectives: ReasonerObjectives = ReasonerObjectives()
    questions: Count = 16
    curriculum: Share = 0.0
    word_vectors: Path | None = None
    cache_gb: Weight = 1.0

    def __post_init__(self) -> None:
        if self.start and (self.network or self.word_vectors):
            raise ValueError("`start` brings its own network and vectors; remove those settings")
        if (
            self.network
            and self.network.count == "graph"
            and not all(source.features for source in self.data)
        ):
            raise ValueError("the `graph` count needs the boxes that come with `features`")


class JointConfig(ReasonerConfig, frozen=True, kw_only=True, tag="joint"):
    """Attributes:
    parser: the config of a parser, whose programs are the only ones that are seen.
    after: the share of the steps that first train the parser alone.
    beam: programs that are tried for each question.
    together: if not, the parser learns nothing from answers, and the concepts see only its best program.
    """

    parser: Path
    after: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.3
    beam: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    together: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objectives != ReasonerObjectives() or (
            self.network and (self.network.weights or self.network.count != "exact")
        ):
            raise ValueError("joint training has no other objective, operation weights or learned count")
