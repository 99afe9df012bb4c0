"""Why a question has no answer."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from symvqa.exact.booleans import time_limit
from symvqa.inference.answering import Answer, Found, found, run
from symvqa.inference.engines.exact_host import TooHard
from symvqa.inference.joint import NOT_UNDERSTOOD, Reply
from symvqa.language.errors import listing
from symvqa.language.ir import Node, Type, unconditional
from symvqa.language.operations import OPERATIONS, named_slots, names_a_region, presupposes
from symvqa.language.program import Program
from symvqa.scenes.numbers import are_placed
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_STEPS_TRIED, _CANDIDATES, _SECONDS = 64, 3, 4

REFUSALS = {
    "out_of_domain": "the picture is not like those that the perception model was trained on: it shows "
    "something else, or is gray, in BGR order, normalised, cropped, turned or too small",
    "too_many_objects": "the picture has more objects than the perception model has room for",
}


class Failure(NamedTuple):
    """The step whose presupposition fails, and the objects that it likeliest has to choose from."""

    step: str
    needs: str
    candidates: list[Found]


def no_answer(answer: Answer, program: Program | None, scene: Scenes) -> str | None:
    """Why there is no answer, in a few words. It is None if there is one."""
    if answer.status == "ok":
        return None
    if answer.status == NOT_UNDERSTOOD or program is None:
        doubt = answer.doubt if isinstance(answer, Reply) else None
        return f"not understood: {doubt or 'there is no program'}"
    if answer.status == "missing_facts":
        return f"the program needs {listing(missing_facts(program, scene))}, which the scene lacks"
    if answer.status == "invalid_input":
        return "the scene has numbers that are not probabilities, or a weight is out of range"
    return REFUSALS.get(
        answer.status, f"{answer.status.replace('_', ' ')} (validity {answer.validity:.3g}{answer.caveat})"
    )


def missing_facts(program: Program, scene: Scenes) -> list[str]:
    """What a program names and a single scene does not know."""
    domain = program.domain
    names = [
        *(f"`{attribute.name}`" for attribute in domain.attributes),
        *(f"`{relation.name}`" for relation in domain.relations),
    ]
    missing = [[*names, "positions"][slot] for slot in sorted(named_slots(program)) if not scene.known[slot]]
    if names_a_region(program) and not are_placed(scene):
        missing.append("boxes with the picture's `width` and `height`")
    return missing


def failing_step(program: Program, scene: Scenes, semantics: Semantics | str, min_validity: float) -> Failure:
    """The first step that is too unlikely to have a value by itself, or else the least likely one."""

    def alone(step: Node) -> Answer:
        return run(Program(step, program.domain), scene, semantics=semantics, min_validity=min_validity)

    steps = [node for node in unconditional(program.root) if presupposes(node)] or [program.root]
    validities, step, members = {}, steps[-1], {}
    # The search only explains an answer that is known already, so it gives up soon.
    with time_limit(_SECONDS), suppress(TooHard):
        for tried in steps[:_STEPS_TRIED] + steps[_STEPS_TRIED:][-1:]:
            answer = alone(tried)
            validities[tried] = answer.validity if answer.status == "ok" else -1
            if answer.status != "ok":
                break
        step = min(validities, key=validities.__getitem__)
        if step.arguments[0].type in (Type.SET, Type.OBJECT):
            members = alone(step.arguments[0]).distribution
    candidates = [
        found(scene, 0, int(index), weight) for index, weight in list(members.items())[:_CANDIDATES]
    ]
    needs = OPERATIONS[step.operation].presupposes or "its presuppositions to hold"
    return Failure(str(Program(step, program.domain)).replace("\n", "; "), needs, candidates)
