"""The config of a run that trains neural modules."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.models.modules.architecture import KIND, ModulesArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Weight


class MapSource(Section, frozen=True):
    """A `[[data]]` table: questions, and the images or the HDF5 features that they are about.

    Attributes:
        scenes, masks: the truth, for the `steps` and `concepts` objectives.
        held_out: how many of the last images are kept for validation, or `true` for all.
    """

    questions: Path
    images: Path | None = None
    features: Path | None = None
    scenes: Path | None = None
    masks: Path | None = None
    held_out: Natural | bool = 0

    def __post_init__(self) -> None:
        if bool(self.images) == bool(self.features):
            raise ValueError("give `images` or `features`")


class ModulesObjectives(Section, frozen=True):
    """Attributes:
    steps: the weight of the cross-entropy between each step and the true scene's.
    concepts: of that between the stem's features at each object and its true concepts.
    attention: of TbD's L1 penalty, the sum of a question's attention maps.
    """

    steps: Weight = 0.0
    concepts: Weight = 0.0
    attention: Weight = 0.0

    @property
    def need_truth(self) -> bool:
        return bool(self.steps or self.concepts)


class ModulesConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """Attributes:
    questions: drawn for each image of a batch.
    backbone: a perception model's folder or a ResNet's file. By default the shipped perception.
    parser: a saved parser. It then writes the programs, and is fine-tuned by REINFORCE.
    samples: the programs that it draws for each question.
    cache_gb: memory for feature maps.
    """

    data: Annotated[tuple[MapSource, ...], msgspec.Meta(min_length=1)]
    network: ModulesArchitecture | None = None
    objectives: ModulesObjectives = ModulesObjectives()
    questions: Count = 8
    backbone: Path | None = None
    parser: Path | None = None
    samples: Annotated[int, msgspec.Meta(ge=2, le=64)] = 4
    cache_gb: Weight = 2.0

    def __post_init__(self) -> None:
        if self.start and (self.network or self.backbone):
            raise ValueError("`start` brings its own network and backbone; remove those settings")
        if any(source.features for source in self.data) and (
            self.backbone or any(source.images for source in self.data)
        ):
            raise ValueError("`features` take the place of all `images` and of a `backbone`")
        if self.objectives.need_truth and not all(source.scenes and source.masks for source in self.data):
            raise ValueError("`steps` and `concepts` need `scenes` and `masks` in each [[data]] table")
        if self.parser and (self.objectives.need_truth or not self.start):
            raise ValueError("a `parser` fine-tunes the modules of `start`, from answers alone")
