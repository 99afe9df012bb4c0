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
    """AdamW, with a linear warm-up and then a cosine decay."""

    learning_rate: Weight = 2e-3
    """The peak rate."""
    warmup: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
    """The share of the steps over which the rate rises."""
    weight_decay: Weight = 0.05
    """Only matrices and kernels decay."""
    clip: Annotated[float, msgspec.Meta(gt=0)] = 5.0
    """The bound on the gradient's global norm."""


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
    """A data set that `train` first makes with `symvqa.synthetic.generate`, unless its folder already holds
    it.
    """

    out: Path
    """Its folder. A different generated data set there is an error."""
    scenes: Count
    """How many scenes to make."""
    split: str = "train"
    """The split's name."""
    seed: int = 0
    """Of the scenes and their questions."""
    images: bool = False
    """Whether to render the scenes."""
    image_size: tuple[Count, Count] | None = None
    """The images' width and height, by default 480 and 320."""
    vehicles: bool = False
    """Scenes of vehicles, in place of CLEVR's objects."""
    scene_options: SceneSection = SceneSection()
    """A table with any fields of `symvqa.synthetic.SceneOptions`."""
    question_options: QuestionSection = QuestionSection()
    """A table with any fields of `symvqa.synthetic.QuestionOptions`."""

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
    """The keys that every config has, beside the required `model`, which chooses the rest."""

    steps: Count
    """How many steps to train for."""
    batch: Count = 16
    """Images in a step, or questions for parsers and photographs, over all devices together."""
    seed: Natural = 0
    """Of the initial weights and the batches."""
    domain: str | None = None
    """A shipped name or a TOML file. By default that of `start`, or else `clevr`."""
    start: Path | None = None
    """A saved model to fine-tune. It brings its own domain and sizes."""
    optimizer: Optimizer = Optimizer()
    """The learning rate and its schedule."""
    log_every: Count = 20
    """Steps between the lines of `metrics.jsonl`."""
    checkpoint_every: Count = 200
    """Steps between checkpoints. Each also validates and saves the model."""
    workers: Natural = 0
    """Threads that prepare batches ahead; 0 for one per core."""
    devices: Natural = 0
    """The most devices that each process uses; 0 for all."""
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"
    """Of the networks' matrix products in a step. Weights and the executor stay in float32."""
    generate: tuple[GeneratedData, ...] = ()
    """Data sets to make first."""
