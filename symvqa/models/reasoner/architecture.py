"""The parts and sizes of a reasoner."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "reasoner"

_Size = Annotated[int, msgspec.Meta(ge=4, le=4096)]


class ReasonerArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The parts and sizes of a reasoner."""

    semantics: Literal["meanfield", "additive", "minmax", "probabilistic"] = "meanfield"
    """What it is trained and run under. `probabilistic` is only how older saved runs spell `meanfield`."""
    scoring: Literal["normalised", "unnormalised", "calibrated"] = "calibrated"
    """A concept's score: a cosine, a dot product, or a cosine with a learned magnitude and bias."""
    weights: bool = False
    """Whether a BiLSTM over the program weighs each step. It is slower, and did not help under `meanfield`.
    """
    count: Literal["exact", "sum", "layer", "graph"] = "exact"
    """What answers a question that ends in `count`. `exact` is the executor's own distribution.

    The others give one number, and have a squared loss: the `sum` of the memberships, a `layer` that corrects
    it (for no more objects than in training), or a `graph` that merges the overlapping boxes of `features`.
    """
    features: _Size = 128
    """The length of an object's feature vector. Like the next two, it is from 4 to 4,096."""
    embedding: _Size = 64
    """The length of a concept's vector."""
    memory: _Size = 16
    """The size of the LSTMs."""

    def __post_init__(self) -> None:
        # Models and runs that version 0.1.0 stored have `meanfield` under the name that it had there.
        if self.semantics == "probabilistic":
            msgspec.structs.force_setattr(self, "semantics", "meanfield")


class ReasonerDescription(msgspec.Struct, frozen=True):
    """Attributes:
    inputs: the length of an object's given features, or 0 for patches of an image.
    slots: the most objects in an image.
    """

    architecture: ReasonerArchitecture
    inputs: int
    slots: int
