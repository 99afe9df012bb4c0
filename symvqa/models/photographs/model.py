"""A scorer with its frequencies, as a folder holds them."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

import msgspec
from flax import nnx

from symvqa.datasets.documents import PathLike, read_json
from symvqa.datasets.files import typed
from symvqa.datasets.writing import write_bytes
from symvqa.language.errors import located
from symvqa.models.photographs.frequencies import Frequencies
from symvqa.models.photographs.scorer import Scorer, Vocabulary
from symvqa.models.saving import describe_model, load_weights, save_model

KIND, FREQUENCIES = "photographs", "frequencies.json"


class PhotoModel:
    """The frequencies are those that the scorer's evidence is made from."""

    def __init__(self, scorer: Scorer, frequencies: Frequencies) -> None:
        self.scorer, self.frequencies = scorer, frequencies

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.scorer.vocabulary.words, 1)}

    def save(self, folder: PathLike) -> None:
        write_bytes(Path(folder, FREQUENCIES), msgspec.json.encode(self.frequencies) + b"\n")
        save_model(folder, self.scorer, KIND, self.scorer.vocabulary, self.scorer.domain)

    @staticmethod
    def load(folder: PathLike) -> PhotoModel:
        vocabulary, domain = describe_model(folder, KIND, Vocabulary)
        with located(path := Path(folder, FREQUENCIES)):
            frequencies = typed(read_json(path), Frequencies)
        return PhotoModel(
            load_weights(folder, lambda: Scorer(vocabulary, domain, rngs=nnx.Rngs(0))), frequencies
        )
