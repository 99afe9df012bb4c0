"""The true answer distribution of a small scene, from the reference interpreter on every world."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.errors import InputError
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.language.reference import Evaluated, Reference
from symvqa.scenes.measurements import measured
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.scenes import Scenes

WORLDS = 2**20


def worlds(scene: Scenes) -> Iterator[tuple[CrispScene, float]]:
    """Each crisp scene that a single soft one stands for, with its probability."""
    domain, count = scene.domain, scene.objects
    plain = as_probabilities(scene.reshape(()))
    # A fact's outcome sets one bit in one of the rows: existence, then columns, then each relation's rows.
    facts: list[list[tuple[int, int, float]]] = []

    def add_bernoulli(row: int, chances: Any) -> None:
        facts.extend([(row, 1 << index, p), (row, 0, 1 - p)] for index, p in enumerate(chances.tolist()))

    add_bernoulli(0, plain.existence)
    for attribute in domain.attributes:
        chances = plain.concepts[:, attribute.columns].T
        if attribute.exclusive:
            start, rows = 1 + attribute.column, chances.T.tolist()
            present = np.flatnonzero(scene.mask).tolist()
            facts += [[(start + k, 1 << index, p) for k, p in enumerate(rows[index])] for index in present]
        else:
            for position, row in enumerate(chances):
                add_bernoulli(1 + attribute.column + position, row)
    first = 1 + len(domain.outcomes)
    # A symmetric relation's facts are those above the diagonal.
    edges = plain.relations.copy()
    for index in (relation.index for relation in domain.relations if relation.symmetric):
        edges[index] = np.triu(edges[index])
    for position, row in enumerate(edges.reshape(-1, count)):
        add_bernoulli(first + position, row)

    facts = [[outcome for outcome in fact if outcome[2] > 0] for fact in facts]
    if math.prod(map(len, facts)) > WORLDS:
        raise InputError(f"the scene has more than {WORLDS:,} worlds")
    certain = [0] * (first + plain.relations.size // count)
    for ((place, bit, _),) in (fact for fact in facts if len(fact) == 1):
        certain[place] |= bit
    positions, more = np.asarray(scene.positions).tolist(), _certain_fields(plain)
    for outcomes in itertools.product(*(fact for fact in facts if len(fact) > 1)):
        rows = certain.copy()
        for place, bit, _ in outcomes:
            rows[place] |= bit
        relations = [rows[start : start + count] for start in range(first, len(rows), count)]
        yield (
            CrispScene.from_facts(domain, rows[0], rows[1:first], relations, positions, **more),
            math.prod(o[2] for o in outcomes),
        )


def _certain_fields(scene: Any) -> dict[str, Any]:
    found = {} if scene.places is None else {"places": scene.places.tolist()}
    if (words := scene.measurements) is not None:
        listed = enumerate(scene.domain.measurements)
        found["measurements"] = {attribute.index: measured(words, place) for place, attribute in listed}
    return found


def true_outcome(program: Program, weighted: Sequence[tuple[CrispScene, float]]) -> Evaluated:
    """The outcome over some `worlds`, with its distribution in the form of `Answer.distribution`."""
    reference, validity = Reference(program), 0.0
    weights: dict[Any, float] = defaultdict(float)
    for world, weight in weighted:
        outcome = reference(world)
        validity += weight * outcome.validity
        for answer, share in outcome.distribution.items():
            named = (
                answer
                if program.type is Type.SET
                else [answer if program.type is Type.OBJECT else answer_text(answer)]
            )
            for name in named:
                weights[name] += weight * outcome.validity * share
    return Evaluated({name: weight / validity for name, weight in weights.items()}, validity)


def distance(first: dict[Any, float], second: dict[Any, float]) -> float:
    """The total-variation distance between two distributions.

    >>> distance({"yes": 1.0}, {"yes": 0.75, "no": 0.25})
    0.25
    """
    return sum(abs(first.get(name, 0) - second.get(name, 0)) for name in first.keys() | second.keys()) / 2
