"""The part of a training config that every model shares."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from symvqa.synthetic.camera import HEIGHT, WIDTH
from symvqa.synthetic.options import SceneOptions, VehicleOptions
from symvqa.synthetic.questions.options import QuestionOptions

Count = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
Natural = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e30)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a config. A field of type `Path` is relative to the config's folder."""


class Optimizer(Section, frozen=True):
    """AdamW. The rate rises for the share `warmup` of the steps, then falls along a cosine."""

    learning_rate: Weight = 2e-3
    warmup: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
    weight_decay: Weight = 0.05
    clip: Annotated[float, msgspec.Meta(gt=0)] = 5.0


def _section_of(options: type) -> Any:
    """A table with the fields of a dataclass. Those that it leaves out are unset, and keep their defaults."""
    kinds: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(options)}
    fields = [(name, kind | msgspec.UnsetType, msgspec.UNSET) for name, kind in kinds.items()]
    return msgspec.defstruct(options.__name__, fields, bases=(Section,), frozen=True)


class SceneSection(_section_of(SceneOptions)):  # type: ignore[misc]
    """The fields of `symvqa.synthetic.SceneOptions`."""


class QuestionSection(_section_of(QuestionOptions)):  # type: ignore[misc]
    """The fields of `symvqa.synthetic.QuestionOptions`."""


class GeneratedData(Section, frozen=True):
    """A `[[generate]]` table: a data set that `train` first makes, unless its folder already holds it.

    The fields are the arguments of `symvqa.synthetic.generate`.

    Attributes:
        vehicles: scenes of vehicles, as `VehicleOptions` give, in place of CLEVR's objects.
    """

    out: Path
    scenes: Count
    split: str = "train"
    seed: int = 0
    images: bool = False
    image_size: tuple[Count, Count] | None = None
    vehicles: bool = False
    scene_options: SceneSection = SceneSection()
    question_options: QuestionSection = QuestionSection()

    def __post_init__(self) -> None:
        if self.image_size and not self.images:
            raise ValueError("`image_size` has no effect without `images = true`")
        self.options()  # Each class of options checks itself.

    def options(self) -> dict[str, Any]:
        """The keyword arguments of `generate`."""
        scenes, questions = (
            {key: value for key, value in msgspec.structs.asdict(table).items() if value is not msgspec.UNSET}
            for table in (self.scene_options, self.question_options)
        )
        return {
            "split": self.split,
            "seed": self.seed,
            "images": self.images,
            "image_size": self.image_size or (WIDTH, HEIGHT),
            "scene_options": (VehicleOptions if self.vehicles else SceneOptions)(**scenes),
            "question_options": QuestionOptions(**questions),
        }


class Settings(Section, frozen=True, kw_only=True, tag_field="model"):
    """Each model's config is a subclass, with its name as the tag.

    Attributes:
        domain: a shipped name or a TOML file. By default that of `start`, or else CLEVR.
        start: a saved model to fine-tune.
        workers: threads that prepare batches; 0 for one per core.
        devices: the most that each process uses; 0 for all.
        generate: data sets to make first.
        precision: of the networks' matrix products in a step.
    """

    steps: Count
    batch: Count = 16
    seed: Natural = 0
    domain: str | None = None
    start: Path | None = None
    optimizer: Optimizer = Optimizer()
    log_every: Count = 20
    checkpoint_every: Count = 200
    workers: Natural = 0
    devices: Natural = 0
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"
    generate: tuple[GeneratedData, ...] = ()
