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

from symvqa.inference.answering import Answer, describe, rounded
from symvqa.inference.exact_results import exact_results
from symvqa.inference.origins import Origin
from symvqa.inference.steps import execute_all
from symvqa.language.forms import checked
from symvqa.language.ir import Program, Type
from symvqa.scenes.scenes import Scenes
from symvqa.vector.lowering.lower import is_defined
from symvqa.vector.semantics import MIN_VALIDITY, Semantics, find_semantics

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
    readings = [_defined(each, find_semantics(semantics)) for each in readings]
    programs = [each.program for reading in readings for each in reading.candidates]
    places = np.repeat(index, [len(reading.candidates) for reading in readings])
    answers = iter(run_all(programs, scenes, places, semantics, min_validity))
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
    options = {"semantics": semantics, "min_validity": min_validity}
    return Origin([each.program for each in replies], scenes, index, None, options).of(replies)


def run_one(
    program: Program, scene: Scenes, semantics: Semantics | str, min_validity: float = MIN_VALIDITY
) -> Answer:
    return run_all([program], scene.flat(), np.zeros(1, np.int32), semantics, min_validity)[0]


def _defined(reading: Reading, semantics: Semantics) -> Reading:
    """Without the rivals that a semantics cannot run. No rival stands in for the likeliest program."""
    kept = [each for each in reading.candidates if is_defined(each.program, semantics)]
    if len(kept) == len(reading.candidates):
        return reading
    if not kept or kept[0] is not reading.candidates[0]:
        return Reading((), f"`{semantics.name}` cannot run `{reading.candidates[0].program}`")
    total = sum(each.probability for each in kept)
    return Reading([Candidate(each.program, each.probability / total) for each in kept])


def run_all(
    programs: Sequence[Program],
    scenes: Scenes,
    index: np.ndarray,
    semantics: Semantics | str = "probabilistic",
    min_validity: float = MIN_VALIDITY,
) -> list[Answer]:
    """As `run`, in batches whose size does not depend on the number of programs."""
    if not programs:
        return []
    own = [each.over(scenes.domain) for each in checked(programs, scenes.domain)]
    return describe(execute_all(own, scenes, index, find_semantics(semantics), min_validity), scenes)


def _mixed(
    reading: Reading, answers: list[Answer], min_validity: float, of_set: Callable[..., float]
) -> Reply:
    candidates = list(reading.candidates)
    if not candidates:
        return Reply(None, None, 0.0, {}, NOT_UNDERSTOOD, [], None, [], reading.doubt)
    joint = [each.probability * answer.validity for each, answer in zip(candidates, answers, strict=True)]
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
        each.program.type if each.program.type in (Type.SET, Type.OBJECT) else None for each in candidates
    ]
    kind = kinds[int(np.argmax(weights))]
    shares = np.array([weight * (own is kind) for weight, own in zip(weights, kinds, strict=True)])
    shares /= shares.sum()
    totals: dict[Any, float] = defaultdict(float)
    for share, answer in zip(shares, answers, strict=True):
        for outcome, probability in answer.distribution.items() if share else ():
            totals[outcome] += share * probability
    distribution = {each: rounded(totals[each]) for each in sorted(totals, key=lambda each: -totals[each])}

    chosen: Any
    if kind is Type.SET:
        chosen = sorted(each for each, membership in totals.items() if membership > 0.5)
        support = shares * [
            of_set(program, answer, chosen) if share else 0.0
            for (program, _), answer, share in zip(candidates, answers, shares, strict=True)
        ]
    else:
        chosen = next(iter(distribution))
        support = shares * [answer.distribution.get(chosen, 0.0) for answer in answers]
    members = chosen if kind is Type.SET else [chosen] if kind else []
    known = {each.index: each for answer in answers for each in answer.objects}
    objects = [known[each]._replace(probability=distribution[each]) for each in members if each in known]
    weighed = [
        each._replace(probability=rounded(share)) for each, share in zip(candidates, shares, strict=True)
    ]
    program = candidates[int(np.argmax(support))].program
    weighed.sort(key=lambda each: -each.probability)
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
