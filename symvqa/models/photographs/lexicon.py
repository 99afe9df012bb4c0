"""The tables of `lexicon.toml`: what some words mean in a picture."""

from __future__ import annotations

from pathlib import Path

import msgspec

from symvqa.datasets.files import typed
from symvqa.language.text import read_toml


class Lexicon(msgspec.Struct):
    adjectives: str
    withheld: list[str]
    settings: dict[str, dict[str, str]]
    prompts: dict[str, str]
    extents: dict[str, tuple[float, float]]
    colours: dict[str, str]
    layouts: dict[str, str]


def listed(words: str) -> list[str]:
    return [" ".join(word.split()) for word in words.split(",")]


def spoken(word: str) -> str:
    """A domain's word as English, which has no `traffic_light`."""
    return word.replace("_", " ")


LEXICON: Lexicon = typed(read_toml(Path(__file__).with_name("lexicon.toml")), Lexicon)
ADJECTIVES = listed(LEXICON.adjectives)
