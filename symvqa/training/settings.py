"""The part of a training config that every model shares."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import msgspec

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


class Settings(Section, frozen=True, kw_only=True, tag_field="model"):
    """Each model's config is a subclass, with its name as the tag.

    Attributes:
        domain: a shipped name or a TOML file. By default that of `start`, or else CLEVR.
        start: a saved model to fine-tune.
        workers: threads that prepare batches; 0 for one per core.
        devices: the most that each process uses; 0 for all.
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
