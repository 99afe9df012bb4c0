"""The sizes of a perception model."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "perception"

_Side = Annotated[int, msgspec.Meta(ge=32, le=2048, multiple_of=32)]


class PerceptionArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[network]` table of a config.

    Attributes:
        width, height: the frame that images are fitted into.
        slots: candidates for objects in an image. At least one has to stay empty.
        channels: of the first layers. Later ones have up to four times as many.
        features: the length of an object's feature vector.
        crop: the side of the patch that is resampled round each candidate.
        object_size: in pixels of the frame. Until boxes are learned, each is a square of this side.
        scoring: `LinearConcepts`, or a kind of `ConceptEmbeddings`.
        shapeblind: attributes that are scored from the colours of an object's pixels and nothing else.
        part_slots: in Super-CLEVR's domain, how many parts of each object a scene has.
        pose: there, the source of pose and occlusion. Training teaches both.
    """

    width: _Side = 480
    height: _Side = 320
    slots: Annotated[int, msgspec.Meta(ge=2, le=256)] = 16
    channels: Annotated[int, msgspec.Meta(ge=4, le=256)] = 32
    features: Annotated[int, msgspec.Meta(ge=16, le=2048, multiple_of=16)] = 192
    crop: Annotated[int, msgspec.Meta(ge=16, le=256, multiple_of=16)] = 48
    object_size: Annotated[float, msgspec.Meta(ge=4, le=2048)] = 56.0
    scoring: Literal["linear", "normalised", "unnormalised", "calibrated"] = "linear"
    shapeblind: tuple[str, ...] = ()
    part_slots: Annotated[int, msgspec.Meta(ge=1, le=32)] = 6
    pose: Literal["direct", "nemo"] = "direct"

    def __post_init__(self) -> None:
        if self.slots > self.width * self.height // 64:
            raise ValueError("the frame is too small for so many slots")

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


class SavedArchitecture(PerceptionArchitecture, frozen=True, kw_only=True):
    """What `model.json` says of a model: its sizes, and whether it has an inspector and `VehicleHeads`."""

    inspector: bool = False
    vehicles: bool = False
