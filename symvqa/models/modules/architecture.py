"""The sizes of a network of neural modules."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "modules"


class ModulesArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The kind and sizes of the neural modules."""

    modules: Literal["tbd", "iep"] = "tbd"
    """TbD's attention modules, or IEP's residual blocks."""
    channels: Annotated[int, msgspec.Meta(ge=4, le=512)] = 32
    """The modules' width."""
    kernel: Literal[1, 3] = 3
    """The side of their convolutions. 1 needs TbD's modules and `referent = "pooled"`."""
    referent: Literal["published", "pooled"] = "published"
    """With `pooled`, TbD's `relate` and `same` compare each cell with the referent's mean features."""
    most: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    """The largest count that can be an answer."""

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
