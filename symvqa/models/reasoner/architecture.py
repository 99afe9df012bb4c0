"""The parts and sizes of a reasoner."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "reasoner"

_Size = Annotated[int, msgspec.Meta(ge=4, le=4096)]


class ReasonerArchitecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[network]` table of a config.

    Attributes:
        scoring: as in `ConceptEmbeddings`.
        weights: whether a BiLSTM over the program gives each operation a weight.
        count: what answers a question that ends in `count`. `exact` is the executor's own.
        features, embedding, memory: the sizes of an object's features, a concept's vector and the LSTMs.
    """

    semantics: Literal["meanfield", "additive", "minmax", "probabilistic"] = "meanfield"
    scoring: Literal["normalised", "unnormalised", "calibrated"] = "calibrated"
    weights: bool = False
    count: Literal["exact", "sum", "layer", "graph"] = "exact"
    features: _Size = 128
    embedding: _Size = 64
    memory: _Size = 16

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
