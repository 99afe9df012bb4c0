"""One answer, as `run` and `ask` print it."""

from __future__ import annotations

import argparse
import dataclasses
import json
import shutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from symvqa.language.errors import InputError, listing
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.explain import Trace
    from symvqa.inference.answering import Answer, Found
    from symvqa.language.program import Program
    from symvqa.scenes.scenes import Scenes

PHOTOGRAPHS = "for a photograph, use `symvqa run` with --domain gqa, which has a detector of its own"
_SHOWN = 10


def fields(answer: Answer) -> dict[str, Any]:
    """What every answer has, for JSON."""
    from symvqa.inference.answering import Answer

    plain = {field.name: getattr(answer, field.name) for field in dataclasses.fields(Answer)}
    return plain | {"objects": [entity._asdict() for entity in answer.objects]}


def report(
    answer: Answer,
    program: Program,
    scene: Scenes,
    arguments: argparse.Namespace,
    lacks: Callable[[str], str],
) -> tuple[dict[str, Any], str]:
    """The answer, or why there is none, for JSON and as text. `lacks` words the error for missing facts."""
    from symvqa.inference.causes import REFUSALS, failing_step, missing_facts, no_answer

    if answer.status == "missing_facts":
        raise InputError(lacks(listing(missing_facts(program, scene))))
    content = fields(answer) | {"program": str(program), "cause": None}
    if answer.status == "ok":
        return content, _answer_lines(answer)
    headline = f"no answer: {no_answer(answer, program, scene)}"
    if answer.status in REFUSALS:
        return content, headline + f"\nhelp: {PHOTOGRAPHS}" * (answer.status == "out_of_domain")
    failure = failing_step(program, scene, arguments.semantics, arguments.min_validity)
    lines = [
        headline,
        f"`{failure.step}` needs {failure.needs}",
        *(["its likeliest objects:", *map(_object_line, failure.candidates)] if failure.candidates else []),
    ]
    cause = {"step": failure.step, "candidates": [candidate._asdict() for candidate in failure.candidates]}
    return content | {"cause": cause}, "\n".join(lines)


def conclude(
    content: dict[str, Any], text: str, arguments: argparse.Namespace, traced: Callable[[bool], Trace]
) -> int:
    """Prints a report with any `--trace`, writes any `--html`, and gives the exit status.

    Args:
        traced: is told whether the trace is for a page.
    """
    if arguments.trace or arguments.html is not None:
        trace = traced(arguments.html is not None)
        if arguments.html is not None:
            from symvqa.datasets.writing import write_text

            write_text(arguments.html, trace.html())
        if arguments.trace:
            content = content | {"trace": trace.as_json()["steps"]}
            text = f"{table(trace)}\n\n{text}" if trace.steps else text
    print(json.dumps(content) if arguments.json else printable(text))
    return int(content["status"] != "ok")


def table(trace: Trace) -> str:
    """As wide as the terminal. In a pipe, lines are seldom folded."""
    return trace.text(shutil.get_terminal_size().columns) if sys.stdout.isatty() else trace.text()


def print_error(error: InputError | OSError) -> None:
    text = (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
    print(printable(f"error: {text}"), file=sys.stderr)


def _answer_lines(answer: Answer) -> str:
    figures = f"probability {answer.probability:.3f}, validity {answer.validity:.3g}{answer.caveat}"
    lines = [f"{answer.answer}  ({figures})"]
    lines += map(_object_line, answer.objects)
    shown = {entity.index for entity in answer.objects}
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
