"""The config of a perception run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.models.perception.architecture import KIND, PerceptionArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Share, Weight


class ImageSource(Section, frozen=True):
    """A `[[data]]` table.

    Attributes:
        folder: may hold `*`, for data sets that were made in parts.
        scenes, images, questions: within each folder. An empty `scenes` or `questions` means none.
        share: of each batch, against the other tables'. By default, in proportion to the number of images.
        held_out: how many of the last images are kept for validation and calibration.
        limit: train on only so many of the first images.
    """

    folder: Path
    scenes: str = "scenes.json"
    images: str = "images"
    questions: str = "questions.json"
    share: Weight | None = None
    held_out: Natural = 0
    limit: Count | None = None


class PerceptionObjectives(Section, frozen=True):
    """The weight of each loss, and how many of an image's questions a step draws."""

    labels: Weight = 1.0
    answers: Weight = 0.0
    questions: Count = 16


class Augmentation(Section, frozen=True):
    """The share of images that get each change.

    Attributes:
        jitter: a slight shift, zoom and change of light.
        reframe: cropping or padding to another shape. Images with questions are spared.
        compress: JPEG or a palette.
        corrupt: blur or noise, from slight to ruinous. This is what calibrates a model on bad images.
        foreign: replacement by something that is not of the domain, which the model learns to refuse.
            Above 0, the model also gets an inspector, which learns from distorted thumbnails.
        recolor: other hues, or none. Such an image teaches nothing that is `colored`, and no answers.
        colored: the attributes and relations that another colour would make untrue.
        colorblind: those that only recoloured images teach, so that colour never predicts them.
    """

    jitter: Share = 0.7
    reframe: Share = 0.15
    compress: Share = 0.2
    corrupt: Share = 0.25
    foreign: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.05
    recolor: Annotated[float, msgspec.Meta(ge=0, le=0.9)] = 0.0
    colored: tuple[str, ...] = ("color",)
    colorblind: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.colorblind and not self.recolor:
            raise ValueError("only recoloured images teach what is `colorblind`; set `recolor` above 0")


class PerceptionConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """Attributes:
    cache_gb: memory for decoded images. Those that do not fit are read from disk again.
    """

    data: Annotated[tuple[ImageSource, ...], msgspec.Meta(min_length=1)]
    network: PerceptionArchitecture | None = None
    objectives: PerceptionObjectives = PerceptionObjectives()
    augmentation: Augmentation = Augmentation()
    cache_gb: Weight = 1.0

    def __post_init__(self) -> None:
        if self.start and self.network:
            raise ValueError("`start` brings its own network; remove the [network] table")
        if self.inspector_only and not (self.start and self.augmentation.foreign):
            raise ValueError(
                "`labels` or `answers` has to be above 0; "
                "to train only an inspector, give a `start` and keep `foreign` above 0"
            )
        if self.augmentation.recolor and not self.objectives.labels:
            raise ValueError("recoloured images teach no answers; remove `recolor`, or set `labels` above 0")
        shares = [source.share for source in self.data]
        if None in shares and set(shares) != {None}:
            raise ValueError("give every [[data]] table a `share`, or none")
        if set(shares) == {0}:
            raise ValueError("some `share` has to be above 0")

    @property
    def inspector_only(self) -> bool:
        return not (self.objectives.labels or self.objectives.answers)
