"""With `--json`, `run` and `ask` print one object.

| field | meaning |
|---|---|
| `answer` | Text such as `"yes"`, `"3"` or `"red"`; an Object's index; a Set's members above 0.5; or null |
| `probability` | Of the answer, given the presuppositions. For a Set, of exactly those members |
| `validity` | The probability that the presuppositions hold |
| `distribution` | Each answer's probability, or each index's membership. Those under 5e-7 are left out |
| `status` | `ok`, `no_referent`, `ambiguous`, `undetermined`, `out_of_domain` or `too_many_objects` |
| `objects` | For a Set or an Object, each one's `index`, `id`, `box` and `probability` |
| `method`, `error` | `exact` and 0, `sampled` and the largest standard error, or `approximate` and null |
| `program` | In normal form |
| `cause` | Null, or the `step` whose presupposition fails, the `reason`, and its likeliest `candidates` |
| `trace` | With `--trace`, a list of steps |

| field of a step | meaning |
|---|---|
| `number`, `operation`, `type` | Its place from 1, its operation, and the type of its value |
| `code`, `inputs` | Its text, with `#n` for the value of step n, and the steps that it reads |
| `name`, `spans` | Its `let` name or null, and the `[start, end]` of its words in the program's text |
| `weight` | Null if the operation takes none |
| `answer`, `probability`, `validity`, `distribution`, `method`, `error` | As for a program that ends there |
| `status` | Likewise, or `varies` or `too_slow` if it has no value to show |
| `over_objects` | Whether the distribution is by object |
| `objects` | If so, the likely ones' `index`, `id`, `box`, `description` and `probability` |
| `note` | How to read the value, or why there is none |
| `weakest` | Whether the answer's confidence is lost here |
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import json
import shutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from symvqa.language.errors import InputError, listing
from symvqa.language.printable import printable
from symvqa.language.program import Program

if TYPE_CHECKING:
    from symvqa.explain import Trace
    from symvqa.inference.answering import Answer, Found
    from symvqa.language.ir import Node
    from symvqa.scenes.scenes import Scenes

PHOTOGRAPHS = "to read it as a photograph, give --domain gqa, which has a detector of its own"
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
    from symvqa.inference import causes
    from symvqa.inference.answering import run

    def alone(step: Node) -> Answer:
        options = {"semantics": arguments.semantics, "min_validity": arguments.min_validity}
        return run(Program(step, program.domain), scene, **options)

    if answer.status == "missing_facts":
        raise InputError(lacks(listing(causes.missing_facts(program, scene))))
    content = fields(answer) | {"program": str(program), "cause": None}
    validity = causes.validity_meaning(answer, program)
    if answer.status == "ok":
        return content, "\n".join(filter(None, [answer_lines(answer), validity]))
    if answer.status not in causes.FAILURES:
        hint = f"\nhelp: {PHOTOGRAPHS}" * (answer.status == "out_of_domain")
        return content, f"no answer: {causes.no_answer(answer, program, scene)}{hint}"
    failure = causes.failing_step(program, scene, answer.status, alone)
    step = str(Program(failure.step, program.domain)).replace("\n", "; ")
    lines = [
        f"no answer: {failure.reason}",
        f"the step that fails is `{step}`" + ", whose likeliest objects are:" * bool(failure.candidates),
        *map(_object_line, failure.candidates),
        validity,
    ]
    candidates = [candidate._asdict() for candidate in failure.candidates]
    cause = {"step": step, "reason": failure.reason, "candidates": candidates}
    return content | {"cause": cause}, "\n".join(filter(None, lines))


def conclude(
    content: dict[str, Any], text: str, arguments: argparse.Namespace, traced: Callable[[bool], Trace]
) -> int:
    """Prints a report, then any `--trace`, writes any `--html`, and gives the exit status.

    Args:
        traced: is told whether the trace is for a page.
    """
    # A trace costs several times what the answer did, so the answer does not wait for it.
    trace = functools.cache(lambda: traced(arguments.html is not None))
    if arguments.json and arguments.trace:
        content = content | {"trace": trace().as_json()["steps"]}
    print(json.dumps(content) if arguments.json else printable(text), flush=True)
    if arguments.trace and not arguments.json and trace().steps:
        print(printable(f"\n{table(trace())}"), flush=True)
    if arguments.html is not None:
        from symvqa.datasets.writing import write_text

        write_text(arguments.html, trace().html())
    return int(content["status"] != "ok")


def table(trace: Trace) -> str:
    """As wide as the terminal. In a pipe, lines are seldom folded."""
    return trace.text(shutil.get_terminal_size().columns) if sys.stdout.isatty() else trace.text()


def print_error(error: InputError | OSError) -> None:
    text = (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
    print(printable(f"error: {text}"), file=sys.stderr)


def answer_lines(answer: Answer) -> str:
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
