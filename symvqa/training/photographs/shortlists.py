"""Questions restated over a short list of names each.

The vector machine's work grows with the values of an attribute that is queried, and GQA has 1,624 names. A
question needs only its answer and the likeliest rivals, so the rest are merged where its program cannot tell
them apart.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.ir import Node, node
from symvqa.language.program import Program
from symvqa.models.photographs.evidence import Evidence
from symvqa.models.photographs.names import OFTEN

ROOM = 64


def shortened(domain: Domain) -> Domain:
    """With nameless values in place of its names, if those are many."""
    first, *others = domain.attributes
    if not first.exclusive or (spare := len(first.values) - ROOM) <= 0:
        return domain
    nameless = replace(first, values=tuple(f"name {at}" for at in range(ROOM)))
    return replace(domain, attributes=(nameless, *(replace(a, column=a.column - spare) for a in others)))


def shortlisted(
    program: Program, evidence: Evidence, code: int, short: Domain
) -> tuple[Program, Evidence, int]:
    """A question, with its answer's `Targets.code`, over its domain as `shortened` gives it."""
    first, proposed, valued = program.domain.attributes[0], evidence.proposed, evidence.valued
    if not (spare := len(first.values) - len(short.attributes[0].values)):
        return program, evidence, code
    nouns = {n.detail for n in program.nodes if isinstance(n.detail, Concept) and n.detail.attribute == first}
    kinds, fits = np.zeros(len(first.values), int), np.full(len(first.values) + 1, -np.inf)
    for noun in sorted(nouns, key=lambda noun: noun.mask):
        kinds *= 2
        kinds[noun.positions] += 1
        kinds = np.unique(kinds, return_inverse=True)[1]
    np.maximum.at(fits, proposed.names, proposed.naming[..., 0] + OFTEN * proposed.naming[..., 1])
    if named := program.root.detail == first and code < len(first.values):
        fits[code + 1] = np.inf
    listed = np.argsort(-fits[1:], kind="stable")[: ROOM - kinds.max() - 1]
    places = kinds + len(listed)
    places[listed] = np.arange(len(listed))

    def meaning(given: Any) -> Any:
        if isinstance(given, Concept):
            mask = (
                sum(1 << at for at in set(places[given.positions].tolist())) if given in nouns else given.mask
            )
            return Concept(given.name, meaning(given.attribute), mask)
        if isinstance(given, Relation):
            return replace(given, order=meaning(given.order))
        return short.attributes[given.index] if isinstance(given, Attribute) else given

    def moved(columns: np.ndarray) -> np.ndarray:
        return np.where(columns > 0, columns - spare, columns)

    made: dict[Node, Node] = {}
    for step in program.nodes:
        made[step] = node(
            step.operation, tuple(made[a] for a in step.arguments), step.type, meaning(step.detail)
        )
    evidence = evidence._replace(
        proposed=proposed._replace(
            names=np.append(0, places + 1)[proposed.names], column=moved(proposed.column)
        ),
        valued=valued._replace(column=moved(valued.column), none=moved(valued.none)),
    )
    return Program(made[program.root], short), evidence, int(places[code]) if named else code
