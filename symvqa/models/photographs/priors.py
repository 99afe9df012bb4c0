"""The tables of `priors.toml`, and the weights that are fitted in `benchmarks/photographs`."""

from __future__ import annotations

from pathlib import Path

import msgspec
import numpy as np

from symvqa.datasets.documents import read_json
from symvqa.datasets.files import typed
from symvqa.language.text import read_toml


class Priors(msgspec.Struct):
    common: str
    adjectives: str
    universal: list[str]
    of_beings: list[str]
    withheld: list[str]
    settings: dict[str, dict[str, str]]
    often: dict[str, float]
    unsaid: dict[str, str]
    prompts: dict[str, str]
    kinds: dict[str, str]
    layouts: dict[str, str]


class Calibration(msgspec.Struct):
    """The weights of small linear models. Each is named for the method that gives its features."""

    naming: list[float]
    presence: list[float]
    instance: list[float]
    value: list[float]
    quality: list[float]
    action: list[float]


def listed(words: str) -> list[str]:
    return [" ".join(word.split()) for word in words.split(",")]


def spoken(word: str) -> str:
    """A domain's word as English, which has no `traffic_light`."""
    return word.replace("_", " ")


def stacked(*features: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), -1)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)


PRIORS: Priors = typed(read_toml(Path(__file__).with_name("priors.toml")), Priors)
COMMON, ADJECTIVES = listed(PRIORS.common), listed(PRIORS.adjectives)
CALIBRATION = Path(__file__).with_name("calibration.json")
FITTED: Calibration = typed(read_json(CALIBRATION), Calibration)
