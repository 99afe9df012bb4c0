"""Programs' texts as calls. Texts that differ only in what their filters and hops name are parsed once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.errors import InputError
from symvqa.language.frontend.checker import functions_of, parse, prelude
from symvqa.vector.packing.calls import LONGEST, Calls, CallTable

_WORDS = r"\([a-z0-9_]+(?:, *[a-z0-9_]+)*\)"
_PHRASE = re.compile(
    rf"((?:\| *filter|\bselect){_WORDS}(?: *\| *filter{_WORDS})*|(?:\bthe|\| *relate){_WORDS})"
)
_BOUND = re.compile(r"\blet\s+(\w+)", re.IGNORECASE)
_HIDING = re.compile(r"""[^\w\s|(),;=<>!+-]|=>|\bdef\b|\bplaceholder""", re.IGNORECASE)
"""Quotes, comments, variables and definitions, any of which can change what a phrase means."""

_MOST_CHARACTERS = 2000
_PLACEHOLDERS = Attribute("placeholder", (), -1, 0)


class _Placeholders(CallTable):
    """The word of placeholder k is `-1 - k`."""

    def described(self, concepts: Sequence[Any]) -> int | None:
        placeholder = concepts and isinstance(concepts[0], Concept) and concepts[0].attribute is _PLACEHOLDERS
        return -concepts[0].mask if placeholder else super().described(concepts)

    def related(self, relation: Any) -> int | None:
        return (
            relation.index
            if isinstance(relation, Relation) and relation.name == "placeholder"
            else super().related(relation)
        )


def calls_in(texts: Sequence[str], domain: Domain) -> Calls:
    lexicon, functions = _Placeholders(domain), functions_of(domain)
    placeholders = {
        f"placeholder{at}": (Concept("placeholder", _PLACEHOLDERS, at + 1), Relation("placeholder", -1 - at))
        for at in range(LONGEST)
    }
    with_placeholders = replace(domain, names={**domain.names, **placeholders})
    verbs = {"filter", "relate"}
    if len(domain.sort.values) == 1:
        verbs |= {"select", "the"} if functions["the"] is prelude()["the"] else {"select"}

    @cache
    def read(phrase: str) -> tuple[str, int]:
        """What stands for a phrase, and its word. A phrase that cannot be a placeholder stands for itself."""
        start = phrase.partition("(")[0]
        verb, words = start.lstrip("| "), re.findall(r"(\w+)[,)]", phrase)
        meanings = [found[0] if len(found := domain.meanings(word)) == 1 else None for word in words]
        word = lexicon.related(meanings[0]) if verb == "relate" else lexicon.described(meanings)
        fits = verb in verbs and word is not None and (len(words) == 1 or verb in ("filter", "select"))
        return (start + "(placeholder{})", word or 0) if fits else (phrase, 0)

    groups: dict[tuple[str, ...], list[tuple[int, ...]]] = defaultdict(list)
    for position, text in enumerate(texts):
        if len(text) <= _MOST_CHARACTERS:
            parts, words = _PHRASE.split(text), [position]
            for at in range(1, len(parts), 2):
                parts[at], word = read(parts[at])
                words.append(word)
            groups[tuple(parts)].append(tuple(words))

    found, lengths = [], np.zeros(len(texts), np.intp)
    for pieces, members in groups.items():
        plain = " ".join(pieces[::2])
        if _HIDING.search(plain) or any(domain.meanings(name.casefold()) for name in _BOUND.findall(plain)):
            continue
        text = "".join(piece.format(at // 2) for at, piece in enumerate(pieces))
        try:
            rows = np.array(
                lexicon.rows_of(parse(text, with_placeholders, functions=functions)), np.int32
            ).reshape(-1, 4)
        except InputError:
            continue
        given = np.array(members, np.int32)
        filled, placeholder = np.tile(rows, (len(given), 1, 1)), rows[:, 1] < 0
        filled[:, placeholder, 1] = given[:, -rows[placeholder, 1]]
        found.append((given[:, :1], filled))
        lengths[given[:, 0]] = len(rows)
    starts, whole = np.cumsum(lengths) - lengths, np.zeros((lengths.sum(), 4), np.int32)
    for positions, filled in found:
        whole[starts[positions] + np.arange(filled.shape[1])] = filled
    return Calls(lexicon, whole, lengths)
