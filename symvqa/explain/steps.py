"""A program's steps with their values, and the one at which confidence is lost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from symvqa.explain.things import FAINT
from symvqa.inference.answering import Answer
from symvqa.language.ir import OPTION, PREDICATE, Node, Type, is_step, node, unconditional
from symvqa.language.operations import OPERATIONS, presupposes
from symvqa.language.printer import print_expression
from symvqa.language.program import Program

VARIES = "varies"
"""The status of a step in a `where` that has another value for each member, or of a long sum."""

_FAILED = {
    "no_referent": "nothing fits",
    "ambiguous": "several fit",
    "undetermined": "no sampled world has that",
}


@dataclass(frozen=True)
class Step:
    """One source operation. From `answer` to `error` it is as the `Answer` of a program that ends here.

    Attributes:
        number: its place in `Program.steps`, from 1.
        code: as written, with `#n` for the value of step n.
        inputs: the numbers of the steps that it reads.
        weight: None if the operation takes none.
        over_objects: whether `distribution` is by object index.
        note: how to read the value, or why there is none.
        weakest: whether this is where the answer's confidence was lost.
    """

    number: int
    operation: str
    code: str
    type: str
    inputs: list[int]
    weight: float | None
    answer: str | int | list[int] | None
    probability: float | None
    validity: float | None
    distribution: dict[str | int, float]
    status: str
    method: str | None
    error: float | None
    over_objects: bool
    note: str | None
    weakest: bool = False

    @property
    def likely(self) -> list[tuple[str | int, float]]:
        """The part of the distribution that is worth showing."""
        shown = [item for item in self.distribution.items() if item[1] >= FAINT]
        # Objects whose probabilities read the same go by index.
        return (
            sorted(shown, key=lambda relation: (-round(relation[1], 3), relation[0]))
            if self.over_objects
            else shown
        )


def described_steps(
    program: Program, answers: Mapping[int, Answer | None], weights: Sequence[float]
) -> list[Step]:
    """From the answers of the steps at some positions. Those that have no stand-in have None."""
    numbers = {step: number for number, step in enumerate(program.steps, 1)}
    failed: dict[int, int] = {}
    steps = []
    for position, answer in answers.items():
        step, number = program.steps[position], position + 1
        inputs = [numbers[source] for source in _inputs(step)]
        by_hand = step.detail if step.type is Type.SET and step.detail is not None else 1.0
        weight = by_hand * (weights[position] if position < len(weights) else 1.0)
        cause = min((failed[source] for source in inputs if source in failed), default=None)
        if answer and answer.status in _FAILED:
            failed[number] = cause or number
        steps.append(
            Step(
                number=number,
                operation=step.operation,
                code=print_expression(_outline(step, numbers), program.domain).replace("\n", "; "),
                type=step.type.value,
                inputs=inputs,
                weight=round(weight, 6) if OPERATIONS[step.operation].weighted else None,
                answer=answer.answer if answer else None,
                probability=answer.probability if answer else None,
                validity=answer.validity if answer else None,
                distribution=answer.distribution if answer else {},
                status=answer.status if answer else VARIES,
                method=answer.method if answer else None,
                error=answer.error if answer else None,
                over_objects=bool(answer) and (step.type in (Type.SET, Type.OBJECT) or bool(step.free)),
                note=_note(step, answer, cause),
            )
        )
    return steps


def _inputs(step: Node) -> list[Node]:
    given = (
        argument.arguments[-1] if argument.operation in (PREDICATE, OPTION) else argument
        for argument in step.arguments
    )
    return list(filter(is_step, dict.fromkeys(given)))


def _outline(whole: Node, numbers: Mapping[Node, int]) -> Node:
    """With a name in place of each step that it reads, and without its weight."""

    def named(argument: Node) -> Node:
        if argument.operation in (PREDICATE, OPTION):
            return _outline(argument, numbers)
        return node(f"#{numbers[argument]}", (), argument.type) if argument in numbers else argument

    detail = None if whole.type is Type.SET else whole.detail
    return node(whole.operation, tuple(map(named, whole.arguments)), whole.type, detail)


def _note(step: Node, answer: Answer | None, cause: int | None) -> str | None:
    variables = " and ".join(f"x{variable}" for variable in sorted(step.free))
    if answer is None:
        return f"has a value for each {variables}" if variables else "may have too many values to list"
    if answer.status == "ok":
        reading = "the objects {} for which it holds" if step.type is Type.BOOL else "for any {}"
        return reading.format(variables) if variables else None
    if answer.status not in _FAILED:
        return f"not run: {answer.status.replace('_', ' ')}"
    if cause:
        return f"no value, since #{cause} has none"
    if not presupposes(step):
        return "no value: its presuppositions are too unlikely together"
    return f"no value: it needs {OPERATIONS[step.operation].presupposes}, and {_FAILED[answer.status]}"


def with_weakest(program: Program, steps: list[Step]) -> tuple[list[Step], str]:
    """Marks the step at which confidence is lost, if any is, and says what happens there.

    A step's confidence is that its presuppositions hold and its likeliest value is right. Doubt that a
    later step resolves does not count. The weakest step is the one that falls furthest below its inputs.
    """
    if not steps or steps[-1].status not in ("ok", *_FAILED):
        return steps, ""
    if steps[-1].status == "ok":
        falls = _falls(steps)
        weakest = max(steps, key=lambda step: falls[step.number][0] - falls[step.number][1])
        before, after = falls[weakest.number]
        if before - after < FAINT:
            return steps, "No step loses confidence."
        text = f"Confidence is lost at #{weakest.number}, where it falls from {before:.2f} to {after:.2f}."
        if presupposes(program.steps[weakest.number - 1]) and (weakest.validity or 1) < 1 - FAINT:
            text += f" It needs {OPERATIONS[weakest.operation].presupposes}."
    else:
        # A presupposition that fails inside a `where`, or in a branch, need not fail the program.
        outermost = set(unconditional(program.root))
        weakest = next(
            step for step in steps if step.status != "ok" and program.steps[step.number - 1] in outermost
        )
        text = f"The program fails at #{weakest.number}, which has {weakest.note}."
    return [replace(step, weakest=step is weakest) for step in steps], text


def _falls(steps: list[Step]) -> dict[int, tuple[float, float]]:
    """By number, the confidence that lasts to the answer, before and after each step."""
    inherited: dict[int, float] = {}
    for step in steps:
        if step.probability is None or step.validity is None:
            inherited[step.number] = min((inherited.get(source, 1.0) for source in step.inputs), default=1.0)
        else:
            inherited[step.number] = step.probability * step.validity
    later: dict[int, float] = {}
    lasting: dict[int, float] = {}
    for step in reversed(steps):
        lasting[step.number] = max(
            inherited[step.number], later.get(step.number, inherited[steps[-1].number])
        )
        later |= {source: min(later.get(source, 1.0), lasting[step.number]) for source in step.inputs}
    # The doubts of several inputs multiply, which is no fault of the step that joins them.
    return {
        step.number: (math.prod(lasting.get(source, 1.0) for source in step.inputs), lasting[step.number])
        for step in steps
    }
