"""Joint inference: an answer from several programs that a question may mean.

A program's weight is its probability times that of its presuppositions in the scene, so a reading on which
"the cube" refers to nothing gives way to one on which it does.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symvqa.inference.answering import Answer, rounded, run
from symvqa.inference.engines.exact_host import exact_results
from symvqa.inference.origins import Origin
from symvqa.inference.semantics import MIN_VALIDITY, find_semantics
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

NOT_UNDERSTOOD = "not_understood"


class Candidate(NamedTuple):
    program: Program
    probability: float


class Reading(NamedTuple):
    """What a question may mean, likeliest first. If there are no candidates, `doubt` says why."""

    candidates: Sequence[Candidate]
    doubt: str | None = None


@dataclass(frozen=True)
class Reply(Answer):
    """An answer to a question in English. Its status may also be `not_understood`.

    Attributes:
        program: the likeliest of the programs that give the answer.
        candidates: every program that was tried, with its probability given the scene, likeliest first.
        doubt: why the question was not understood.
    """

    program: Program | None
    candidates: list[Candidate]
    doubt: str | None = None


def reply(
    readings: Sequence[Reading],
    scenes: Scenes,
    index: Sequence[int] | np.ndarray,
    semantics: Semantics | str = "probabilistic",
    min_validity: float = MIN_VALIDITY,
) -> list[Reply]:
    """Answer each reading on the scene at its `index`."""
    readings = [_defined(reading, find_semantics(semantics)) for reading in readings]
    programs = [candidate.program for reading in readings for candidate in reading.candidates]
    places = np.repeat(index, [len(reading.candidates) for reading in readings])
    options: dict[str, Any] = {"semantics": semantics, "min_validity": min_validity}
    answers = iter(run(programs, scenes.flat(), places, **options) if programs else ())
    exact = find_semantics(semantics).exact
    replies = [
        _mixed(
            reading,
            [next(answers) for _ in reading.candidates],
            min_validity,
            partial(_of_set, scenes, place, exact),
        )
        for reading, place in zip(readings, index, strict=True)
    ]
    for found, place in zip(replies, index, strict=True):
        found.remember(Origin(found.program, scenes, int(place), options))
    return replies


def _defined(reading: Reading, semantics: Semantics) -> Reading:
    """Without the rivals that a semantics cannot run. No rival stands in for the likeliest program."""
    kept = [candidate for candidate in reading.candidates if semantics.can_run(candidate.program)]
    if len(kept) == len(reading.candidates):
        return reading
    if not kept or kept[0] is not reading.candidates[0]:
        return Reading((), f"`{semantics.name}` cannot run `{reading.candidates[0].program}`")
    total = sum(candidate.probability for candidate in kept)
    return Reading([Candidate(candidate.program, candidate.probability / total) for candidate in kept])


def _mixed(
    reading: Reading, answers: list[Answer], min_validity: float, of_set: Callable[..., float]
) -> Reply:
    candidates = list(reading.candidates)
    if not candidates:
        return Reply(None, None, 0.0, {}, NOT_UNDERSTOOD, [], None, [], reading.doubt)
    joint = [
        candidate.probability * answer.validity for candidate, answer in zip(candidates, answers, strict=True)
    ]
    validity = rounded(sum(joint))
    weights = [weight * (answer.status == "ok") for weight, answer in zip(joint, answers, strict=True)]
    if (
        len(candidates) == 1
        or (answers[0].status != "ok" and sum(weights) <= min_validity)
        or not any(weights)
    ):
        fields: dict[str, Any] = vars(answers[0]) | {"validity": validity}
        return Reply(**fields, program=candidates[0].program, candidates=candidates)

    # Memberships, indices and texts do not add up with one another.
    kinds = [
        candidate.program.type if candidate.program.type in (Type.SET, Type.OBJECT) else None
        for candidate in candidates
    ]
    kind = kinds[int(np.argmax(weights))]
    shares = np.array([weight * (other is kind) for weight, other in zip(weights, kinds, strict=True)])
    shares /= shares.sum()
    totals: dict[Any, float] = defaultdict(float)
    for share, answer in zip(shares, answers, strict=True):
        for outcome, probability in answer.distribution.items() if share else ():
            totals[outcome] += share * probability
    distribution = {
        total: rounded(totals[total]) for total in sorted(totals, key=lambda outcome: -totals[outcome])
    }

    chosen: Any
    if kind is Type.SET:
        chosen = sorted(index for index, membership in totals.items() if membership > 0.5)
        support = shares * [
            of_set(program, answer, chosen) if share else 0.0
            for (program, _), answer, share in zip(candidates, answers, shares, strict=True)
        ]
    else:
        chosen = next(iter(distribution))
        support = shares * [answer.distribution.get(chosen, 0.0) for answer in answers]
    members = chosen if kind is Type.SET else [chosen] if kind else []
    known = {entity.index: entity for answer in answers for entity in answer.objects}
    objects = [
        known[member]._replace(probability=distribution[member]) for member in members if member in known
    ]
    weighed = [
        candidate._replace(probability=rounded(share))
        for candidate, share in zip(candidates, shares, strict=True)
    ]
    program = candidates[int(np.argmax(support))].program
    weighed.sort(key=lambda candidate: -candidate.probability)
    least_sure = max(answers, key=lambda answer: math.inf if answer.error is None else answer.error)
    how: dict[str, Any] = {"method": least_sure.method, "error": least_sure.error}
    return Reply(
        chosen, rounded(support.sum()), validity, distribution, "ok", objects, program, weighed, **how
    )


def _of_set(
    scenes: Scenes, place: int, exact: bool, program: Program, answer: Answer, members: list[int]
) -> float:
    """The probability that a program gives a Set. Unless it is to be exact, members count as independent."""
    if exact:
        return float(
            exact_results(
                [program.over(scenes.domain)], scenes, np.array([place]), None, 0, None, members=[members]
            ).probability[0]
        )
    others = [1 - chance for index, chance in answer.distribution.items() if index not in members]
    return float(np.prod([*others, *(answer.distribution.get(index, 0.0) for index in members)]))
