"""Why a question has no answer."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from symvqa.exact.booleans import time_limit
from symvqa.inference.answering import Answer, Found, found
from symvqa.inference.engines.exact_host import TooHard
from symvqa.inference.joint import NOT_UNDERSTOOD, Reply
from symvqa.language import wording
from symvqa.language.errors import listing
from symvqa.language.ir import Node, Type, unconditional
from symvqa.language.operations import named_slots, names_a_region, presupposes
from symvqa.language.program import Program
from symvqa.scenes.numbers import are_placed
from symvqa.scenes.scenes import Scenes

_STEPS_TRIED, _CANDIDATES, _SECONDS = 64, 3, 4

FAILURES = ("no_referent", "ambiguous", "undetermined")
"""The statuses of a program whose presuppositions are too unlikely."""

SURE = 0.9995
"""A validity that reads as 1."""

REFUSALS = {
    "out_of_domain": "the picture is not like those that the perception model was trained on: it shows "
    "something else, or is gray, in BGR order, normalised, cropped, turned or too small",
    "too_many_objects": "the picture has more objects than the perception model has room for",
}


class Failure(NamedTuple):
    """The step whose presupposition fails, what is wrong there, and the objects that it likeliest has."""

    step: Node
    reason: str
    candidates: list[Found]


def no_answer(answer: Answer, program: Program | None, scene: Scenes) -> str:
    """Why a program did not run. One that ran to one of the `FAILURES` has a `failing_step`."""
    if answer.status == NOT_UNDERSTOOD or program is None:
        doubt = answer.doubt if isinstance(answer, Reply) else None
        return f"not understood: {doubt or 'there is no program'}"
    if answer.status == "missing_facts":
        return f"the program needs {listing(missing_facts(program, scene))}, which the scene lacks"
    if answer.status == "invalid_input":
        return "the scene has numbers that are not probabilities, or a weight is out of range"
    return REFUSALS.get(answer.status, answer.status.replace("_", " "))


def validity_meaning(answer: Answer, program: Program | None) -> str | None:
    """What an answer's validity says, where it is in doubt."""
    if program is None or answer.status not in ("ok", *FAILURES) or answer.validity >= SURE:
        return None
    meaning = f"the probability that {wording.requirements(program.root, program.domain)}"
    if isinstance(answer, Reply) and len(answer.candidates) > 1:
        meaning += ", or what another reading needs"
    if answer.status == "ok":
        return f"validity is {meaning}; the answer assumes so"
    return f"the validity, {answer.validity:.3g}{answer.caveat}, is too low to answer; it is {meaning}"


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


def failing_step(
    program: Program, scene: Scenes, status: str, alone: Callable[[Node], Answer | None]
) -> Failure:
    """The first step that is too unlikely to have a value by itself, or else the least likely one.

    For an `if`, it is that of the branch that is likeliest to be taken, if that fails by itself.

    Args:
        status: the program's, one of the `FAILURES`.
        alone: gives a step's answer as a program of its own, or None if that is not known.
    """
    # A presupposition that fails inside a `where`, or in a branch, need not fail the program.
    steps = [node for node in unconditional(program.root) if presupposes(node)] or [program.root]
    step, chance, members = steps[-1], 1.0, {}
    # The search only explains an answer that is known already, so it gives up soon.
    with time_limit(_SECONDS), suppress(TooHard):
        for tried in steps[:_STEPS_TRIED] + steps[_STEPS_TRIED:][-1:]:
            if (answer := alone(tried)) is None:
                continue
            has_members = tried.arguments[0].type in (Type.SET, Type.OBJECT)
            source = alone(tried.arguments[0]) if has_members else None
            own = answer.validity / (source.validity if source and source.validity else 1)
            if answer.status != "ok" or own < chance:
                step, chance, members = tried, own, source.distribution if source else {}
            if answer.status != "ok":
                status = answer.status
                break
        if step.operation == "if" and (condition := alone(step.arguments[0])):
            branch = step.arguments[1 if condition.answer == "yes" else 2]
            if (taken := alone(branch)) and taken.status in FAILURES:
                return failing_step(Program(branch, program.domain), scene, taken.status, alone)
    candidates = [
        found(scene, 0, int(index), weight) for index, weight in list(members.items())[:_CANDIDATES]
    ]
    return Failure(step, wording.failure(step, program.domain, status, chance), candidates)
