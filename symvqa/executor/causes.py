"""Why a question has no answer."""

from __future__ import annotations

from typing import NamedTuple

from symvqa.executor.answering import Answer, Found, found, run
from symvqa.executor.lowering.lower import lower
from symvqa.executor.scenes import Scenes
from symvqa.executor.semantics import Semantics
from symvqa.language.ir import Node, Program, Type, scope
from symvqa.language.operations import OPERATIONS, presupposes

_STEPS_TRIED, _CANDIDATES = 64, 3


class Failure(NamedTuple):
    """The step whose presupposition fails, and the objects that it likeliest has to choose from."""

    step: str
    needs: str
    candidates: list[Found]


def missing_facts(program: Program, scene: Scenes) -> list[str]:
    """What a program names and a single scene does not know."""
    domain = program.domain
    names = [
        *(f"`{each.name}`" for each in domain.attributes),
        *(f"`{each.name}`" for each in domain.relations),
    ]
    return [[*names, "positions"][slot] for slot in sorted(lower(program).named) if not scene.known[slot]]


def failing_step(program: Program, scene: Scenes, semantics: Semantics | str, min_validity: float) -> Failure:
    """The first step that is too unlikely to have a value by itself, or else the least likely one."""

    def alone(step: Node) -> Answer:
        return run(Program(step, program.domain), scene, semantics=semantics, min_validity=min_validity)

    steps = [each for each in scope(program.root) if presupposes(each)] or [program.root]
    validities = {}
    for step in steps[:_STEPS_TRIED] + steps[_STEPS_TRIED:][-1:]:
        answer = alone(step)
        validities[step] = answer.validity if answer.status == "ok" else -1
        if answer.status != "ok":
            break
    step = min(validities, key=validities.__getitem__)
    source = step.arguments[0]
    members = alone(source).distribution if source.type in (Type.SET, Type.OBJECT) else {}
    candidates = [
        found(scene, 0, int(index), weight) for index, weight in list(members.items())[:_CANDIDATES]
    ]
    needs = OPERATIONS[step.operation].presupposes or "its presuppositions to hold"
    return Failure(str(Program(step, program.domain)).replace("\n", "; "), needs, candidates)
