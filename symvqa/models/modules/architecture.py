"""The sizes of a network of neural modules."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "modules"


class ModulesArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[network]` table of a config.

    Attributes:
        modules: TbD's attention modules, or IEP's residual blocks.
        kernel: the side of the modules' convolutions.
        referent: how TbD's `relate` and `same` see their object: as published, or as its mean features.
        most: the largest count that can be an answer.
    """

    modules: Literal["tbd", "iep"] = "tbd"
    channels: Annotated[int, msgspec.Meta(ge=4, le=512)] = 32
    kernel: Literal[1, 3] = 3
    referent: Literal["published", "pooled"] = "published"
    most: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10

    def __post_init__(self) -> None:
        if self.modules == "iep" and self.referent == "pooled":
            raise ValueError("`referent` is for TbD's modules")
        if self.kernel == 1 and self.referent == "published":
            raise ValueError('with `kernel = 1` a relation needs TbD\'s modules and `referent = "pooled"`')


class ModulesDescription(msgspec.Struct, frozen=True):
    """What `model.json` says of a model.

    Attributes:
        features: the rows, columns and channels of the maps that it reads.
        backbone: what makes them from images. None if they came from a file.
        inspects: whether it refuses the images that its backbone finds foreign.
    """

    architecture: ModulesArchitecture
    features: tuple[int, int, int]
    backbone: Literal["perception", "resnet"] | None
    inspects: bool
