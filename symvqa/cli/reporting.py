"""One answer, as `run` and `ask` print it."""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from symvqa.language.errors import InputError, listing

if TYPE_CHECKING:
    from symvqa.executor.answering import Answer, Found
    from symvqa.executor.scenes import Scenes
    from symvqa.language.ir import Program

UNSEEN = "the program needs {}, which the perception model was not trained on"

_SHOWN = 10

REFUSALS = {
    "out_of_domain": "the picture is not like those that the perception model was trained on",
    "too_many_objects": "the picture has more objects than the perception model has room for",
}


def fields(answer: Answer) -> dict[str, Any]:
    """What every answer has, for JSON."""
    from symvqa.executor.answering import Answer

    plain = {each.name: getattr(answer, each.name) for each in dataclasses.fields(Answer)}
    return plain | {"objects": [each._asdict() for each in answer.objects]}


def report(
    answer: Answer,
    program: Program,
    scene: Scenes,
    arguments: argparse.Namespace,
    lacks: Callable[[str], str],
) -> tuple[dict[str, Any], str]:
    """The answer, or why there is none, for JSON and as text. `lacks` words the error for missing facts."""
    from symvqa.executor.causes import failing_step, missing_facts

    if answer.status == "missing_facts":
        raise InputError(lacks(listing(missing_facts(program, scene))))
    content = fields(answer) | {"program": str(program), "cause": None}
    if answer.status == "ok":
        return content, _answer_lines(answer)
    if answer.status in REFUSALS:
        return content, f"no answer: {REFUSALS[answer.status]}"
    failure = failing_step(program, scene, arguments.semantics, arguments.min_validity)
    lines = [
        f"no answer: {answer.status.replace('_', ' ')} (validity {answer.validity:.3g})",
        f"`{failure.step}` needs {failure.needs}",
        *(["its likeliest objects:", *map(_object_line, failure.candidates)] if failure.candidates else []),
    ]
    cause = {"step": failure.step, "candidates": [each._asdict() for each in failure.candidates]}
    return content | {"cause": cause}, "\n".join(lines)


def _answer_lines(answer: Answer) -> str:
    lines = [f"{answer.answer}  (probability {answer.probability:.3f}, validity {answer.validity:.3g})"]
    lines += map(_object_line, answer.objects)
    shown = {each.index for each in answer.objects}
    others = [
        (name, weight) for name, weight in answer.distribution.items() if weight >= 5e-4 and name not in shown
    ]
    if len(others) > 1 or (others and not isinstance(answer.answer, str)):
        lines += [
            f"  {weight:.3f}  {name if isinstance(name, str) else f'object {name}'}"
            for name, weight in others[:_SHOWN]
        ]
    return "\n".join(lines)


def _object_line(found: Found) -> str:
    details = [
        f"{name} {json.dumps(value, ensure_ascii=False)}"
        for name, value in (("id", found.id), ("box", found.box))
        if value is not None
    ]
    return "  ".join([f"  {found.probability:.3f}", f"object {found.index}", *details])
