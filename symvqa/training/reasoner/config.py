"""The configs of a reasoner's run, alone or together with a parser."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.models.reasoner.architecture import KIND, ReasonerArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Share, Weight


class ObjectSource(Section, frozen=True):
    """Questions, and their objects: give `features`, or `images` and `scenes`, or `scenes` alone."""

    questions: Path
    """A question file with programs and answers."""
    features: Path | None = None
    """A safetensors file, or GQA's `gqa_objects_info.json` with its `gqa_objects_N.h5` files beside it.

    The safetensors file has `features` (images, objects, size) and `boxes` (images, objects, 4). It may have
    `counts` of each image's objects, and `image_ids` to join with the questions' `image_index` or `image_id`,
    which otherwise go by position.
    """
    images: Path | None = None
    """A folder of images, which are fitted into 480x320.

    A small network reads squares of 48 and 128 pixels round each object's `pixel_coords` or `box`.
    """
    scenes: Path | None = None
    """A scene file. Alone, its probabilities stand in for features.

    With `features` or `images`, it is the truth about the same objects in the same order, and only validation
    and the `steps` objective see its attributes.
    """
    held_out: Natural | bool = 0
    """How many of the last images are kept for validation, or `true` for all."""
    limit: Count | None = None
    """Train on only this many of the first images."""

    def __post_init__(self) -> None:
        if (self.features and self.images) or not (self.features or self.scenes):
            raise ValueError("give `features`, or `images` and `scenes`, or `scenes` alone")


class ReasonerObjectives(Section, frozen=True):
    """The weight of each loss. `steps` and `attention` are estimated from one random step a question."""

    answers: Weight = 1.0
    """-log P(answer)."""
    steps: Weight = 0.0
    """The cross-entropy between each step's set and the one that the true scene gives."""
    attention: Weight = 0.0
    """TbD's L1 penalty: the sum of all steps' memberships."""

    def __post_init__(self) -> None:
        if not self.answers and not self.steps:
            raise ValueError("`answers` or `steps` has to be above 0")


class ReasonerConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """Concepts that are learned from answers, over given objects.

    Validation reports the accuracy of answers and attributes. An answer that its program cannot give teaches
    nothing, and counts as wrong. A program that the semantics cannot run is left out, of validation too.
    """

    data: Annotated[tuple[ObjectSource, ...], msgspec.Meta(min_length=1)]
    """One table for each source."""
    network: ReasonerArchitecture | None = None
    """Not allowed with `start`, which brings its own."""
    objectives: ReasonerObjectives = ReasonerObjectives()
    """The weight of each loss."""
    questions: Count = 16
    """How many are drawn for each image of a batch."""
    curriculum: Share = 0.0
    """The share of the steps that go from the simplest quarter of images and programs to all.

    It did not help on CLEVR, so it is off.
    """
    word_vectors: Path | None = None
    """A GloVe or word2vec text file that initialises the concepts, and sets their size.

    A phrase is the mean of its words.
    """
    cache_gb: Weight = 1.0
    """Memory for objects that have been read. The rest stream from disk."""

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
    """A parser and a reasoner, trained together on questions that need only text and an answer.

    It maximises the sum of P(program | question) P(answer | program, objects) over a beam, and saves
    `parser/` and `reasoner/` in the run's folder. It takes a reasoner's keys too, but has no operation
    weights, learned count or other objective.
    """

    parser: Path
    """The config of a parser, whose programs are the only ones that training sees."""
    after: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.3
    """The share of the steps that first train the parser alone."""
    beam: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    """How many programs are tried for each question."""
    together: bool = True
    """If false, the parser learns nothing from answers, and the concepts see only its best program."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objectives != ReasonerObjectives() or (
            self.network and (self.network.weights or self.network.count != "exact")
        ):
            raise ValueError("joint training has no other objective, operation weights or learned count")
