"""The parts and sizes of a reasoner."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

KIND = "reasoner"

_Size = Annotated[int, msgspec.Meta(ge=4, le=4096)]


class Architecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[network]` table of a config.

    Attributes:
        scoring: as in `ConceptEmbeddings`.
        weights: whether a BiLSTM over the program gives each operation a weight.
        count: what answers a question that ends in `count`. `exact` is the executor's own.
        features, embedding, memory: the sizes of an object's features, a concept's vector and the LSTMs.
    """

    semantics: Literal["probabilistic", "additive", "minmax"] = "probabilistic"
    scoring: Literal["normalised", "unnormalised", "calibrated"] = "calibrated"
    weights: bool = False
    count: Literal["exact", "sum", "layer", "graph"] = "exact"
    features: _Size = 128
    embedding: _Size = 64
    memory: _Size = 16


class Description(msgspec.Struct, frozen=True):
    """Attributes:
    inputs: the length of an object's given features, or 0 for patches of an image.
    slots: the most objects in an image.
    """

    architecture: Architecture
    inputs: int
    slots: int
