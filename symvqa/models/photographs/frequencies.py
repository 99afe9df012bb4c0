"""How often people name things, give them attributes and relate them, counted from questions' programs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from symvqa.language.domain import UNLISTED, Concept
from symvqa.language.program import Program
from symvqa.models.photographs.mentions import Mention, Mentions, Use

_DOUBTED = 0.3
"""What a fact counts for if a question asks whether it holds; one that it takes for granted counts 1."""


class Frequencies(msgspec.Struct, frozen=True):
    """Attributes:
    values: a name, a value and their count.
    triples: a subject, a stored relation, its object and their count. A thing with no name is "".
    detected: how often the detector would give each name, out of as many things as `names` counts.
    leanings: how far its logit for each value is above that for others, on any box.
    """

    names: dict[str, float] = {}
    values: list[tuple[str, str, float]] = []
    triples: list[tuple[str, str, str, float]] = []
    detected: dict[str, float] = {}
    leanings: dict[str, float] = {}


def count_frequencies(programs: Iterable[Program]) -> Frequencies:
    """A thing's name, its values and its relations, as each program has them.

    >>> from symvqa import parse
    >>> found = count_frequencies([parse("the(red and hat) | relate(on) | filter(tag) | exist", "gqa")])
    >>> found.values, found.triples
    ([('hat', 'red', 1.0)], [('tag', 'on', 'hat', 0.1)])
    """
    names, values, triples = (defaultdict[Any, float](float) for _ in range(3))
    for program in programs:
        mentions = Mentions([program])
        for mention in mentions.sets:
            name, weight = _name(mention), _weight(mention.usage.use)
            # Whether a thing exists is mostly asked of a few that are often absent, such as fences.
            if weight == 1:
                names[name] += weight
            for relation, other in mention.links:
                if not relation.flipped and not relation.order:
                    stored = program.domain.relations[relation.index].name
                    triples[name, stored, _name(other)] += min(weight, _weight(other.usage.use)) ** 2
            for value in _said(mention, mentions) if name else ():
                values[name, value.name] += _weight(mentions.concepts[value].use)
    return Frequencies(
        {name: round(count, 1) for name, count in sorted(names.items()) if name and count},
        _rows(values),
        _rows(triples),
    )


def _rows(counts: dict[Any, float]) -> list[Any]:
    return [(*words, round(count, 1)) for words, count in sorted(counts.items()) if UNLISTED not in words]


def _weight(use: Use) -> float:
    return _DOUBTED if use in (Use.TESTED, Use.CHOSEN) else 1


def _name(mention: Mention) -> str:
    nouns: list[Concept] = [clause[0] for clause in mention.clauses if clause[0].attribute.index == 0]
    return nouns[0].name if nouns else ""


def _said(mention: Mention, mentions: Mentions) -> list[Concept]:
    """The values that describe a thing, and those that are asked of it if they can be of no other."""
    said = {concept for clause in mention.clauses for concept in clause}
    if mention.presupposed and sum(other.presupposed and not other.links for other in mentions.sets) < 2:
        said |= mentions.concepts.keys() - {
            c for other in mentions.sets for part in other.clauses for c in part
        }
    return [concept for concept in said if concept.attribute.index and concept.mask.bit_count() == 1]
