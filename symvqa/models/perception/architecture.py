"""The sizes of a perception model."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "perception"

_Side = Annotated[int, msgspec.Meta(ge=32, le=2048, multiple_of=32)]


class PerceptionArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The sizes and heads of a perception model."""

    width: _Side = 480
    """Of the frame that images are fitted into: a multiple of 32, up to 2,048."""
    height: _Side = 320
    """Likewise. Objects whose centres are under 16 pixels apart in the frame may merge."""
    slots: Annotated[int, msgspec.Meta(ge=2, le=256)] = 16
    """Candidate objects in an image. It has to exceed the largest number of objects."""
    channels: Annotated[int, msgspec.Meta(ge=4, le=256)] = 32
    """Of the first layers. Later ones have up to four times as many."""
    features: Annotated[int, msgspec.Meta(ge=16, le=2048, multiple_of=16)] = 192
    """The length of an object's feature vector."""
    crop: Annotated[int, msgspec.Meta(ge=16, le=256, multiple_of=16)] = 48
    """The side of the patch that is resampled round each candidate."""
    object_size: Annotated[float, msgspec.Meta(ge=4, le=2048)] = 56.0
    """A typical object's side, in pixels of the frame.

    If the data has no boxes, every box is a square of this side. Super-CLEVR's files have none: give a large
    vehicle's size, a 4:3 frame and 12 `slots`.
    """
    scoring: Literal["linear", "normalised", "unnormalised", "calibrated"] = "linear"
    """A linear layer over the features, or concept embeddings as in a reasoner's `scoring`."""
    shapeblind: tuple[str, ...] = ()
    """Attributes that are scored from pixel colours alone, such as `["color"]`.

    An object's patch is cut into 8x8 cells, each is scored by its colour, and the object's features only
    weigh the cells. This suits a flat colour, and not a pattern such as stripes.
    """
    part_slots: Annotated[int, msgspec.Meta(ge=1, le=32)] = 6
    """In Super-CLEVR, the parts kept for each object: those likeliest to be painted or hidden."""
    pose: Literal["direct", "nemo"] = "direct"
    """In Super-CLEVR, the source of pose and occlusion. Both are trained, so `model.json` may be edited
    later.
    """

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
