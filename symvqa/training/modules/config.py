"""The config of a run that trains neural modules."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.models.modules.architecture import KIND, ModulesArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Weight


class MapSource(Section, frozen=True):
    """Questions, and either the `images` or the `features` that they are about."""

    questions: Path
    """A question file with answers."""
    images: Path | None = None
    """A folder of images."""
    features: Path | None = None
    """IEP's HDF5 file of feature maps, in place of a backbone. `eval --images` takes one too."""
    scenes: Path | None = None
    """The true scenes, for the `steps` and `concepts` objectives."""
    masks: Path | None = None
    """A folder of the objects' masks, which those two also need."""
    held_out: Natural | bool = 0
    """How many of the last images are kept for validation, or `true` for all."""

    def __post_init__(self) -> None:
        if bool(self.images) == bool(self.features):
            raise ValueError("give `images` or `features`")


class ModulesObjectives(Section, frozen=True):
    """The weight of each loss that is added to -log P(answer)."""

    steps: Weight = 0.0
    """The cross-entropy of each step against the true scene, where an object is a spot at its mask's centre.

    IEP's modules have no attention map, so their first channel is supervised as the set.
    """
    concepts: Weight = 0.0
    """The cross-entropy of a linear read-out of each object's concepts from the stem, for TbD and IEP alike.
    """
    attention: Weight = 0.0
    """For TbD only: its L1 penalty, the sum of a question's attention maps. The paper's is 3.2e-5 a question.
    """

    @property
    def need_truth(self) -> bool:
        return bool(self.steps or self.concepts)


class ModulesConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """TbD's or IEP's neural modules, over the feature maps of a frozen backbone."""

    data: Annotated[tuple[MapSource, ...], msgspec.Meta(min_length=1)]
    """One table for each source."""
    network: ModulesArchitecture | None = None
    """Not allowed with `start`, which brings its own."""
    objectives: ModulesObjectives = ModulesObjectives()
    """The weight of each further loss."""
    questions: Count = 8
    """How many are drawn for each image of a batch."""
    backbone: Path | None = None
    """A perception model's folder, or the safetensors file of a timm or torchvision ResNet.

    The default is the shipped perception. It is saved with the model.
    """
    parser: Path | None = None
    """With `start`: a saved parser, which then writes the programs.

    It is fine-tuned with the modules by REINFORCE, from answers alone, and saved in `parser/`.
    """
    samples: Annotated[int, msgspec.Meta(ge=2, le=64)] = 4
    """How many programs that parser samples for each question."""
    cache_gb: Weight = 2.0
    """Memory for feature maps."""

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
