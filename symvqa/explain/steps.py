"""A trace has a step for each source operation, with `def`s expanded and equal subexpressions merged.

Each runs under the same semantics and weights as the whole program, and a `validity` column appears if any
presupposition is uncertain. When one fails, the steps before it keep their values. The verdict says "there is
probably no" if it has some chance of holding, and "there may be no" if that is over a half.

In the body of `where(s, x => ...)`, a step that uses `x` has a value for each member of `s`. A Bool shows the
members for which it holds. A Set that follows from `x` by `relate`, `same`, `filter` and set operations with
fixed sets shows its union over the members. Any other step has the status `varies`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from symvqa.explain.things import FAINT
from symvqa.inference.answering import Answer
from symvqa.inference.causes import FAILURES
from symvqa.language import wording
from symvqa.language.frontend.listing import Listing
from symvqa.language.ir import OPTION, PREDICATE, VARIABLE, Node, Type, is_step, node
from symvqa.language.operations import OPERATIONS, presupposes
from symvqa.language.printer import print_expression
from symvqa.language.program import Program

VARIES = "varies"
"""The status of a step in a `where` that has another value for each member, or of a long sum."""


@dataclass(frozen=True)
class Step:
    """One source operation. From `answer` to `error` it is as the `Answer` of a program that ends here.

    Attributes:
        number: its place in `Program.steps`, from 1.
        code: as written, with `#n` for the value of step n.
        name: the one that a `let` gave it.
        spans: where the words that ask for it start and end in the program's text.
        inputs: the numbers of the steps that it reads.
        weight: None if the operation takes none.
        over_objects: whether `distribution` is by object index.
        note: how to read the value, or why there is none.
        weakest: whether this is where the answer's confidence was lost, or where it fails or goes wrong.
    """

    number: int
    operation: str
    code: str
    name: str | None
    spans: list[tuple[int, int]]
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
        return sorted(shown, key=lambda item: (-round(item[1], 3), item[0])) if self.over_objects else shown


def described_steps(
    program: Program, listing: Listing, answers: Mapping[int, Answer | None], weights: Sequence[float]
) -> list[Step]:
    """From `step_answers`."""
    numbers = {step: number for number, step in enumerate(program.steps, 1)}
    variables, failed, steps = _variable_names(program, listing), dict[int, int](), []
    for position, answer in answers.items():
        step, number = program.steps[position], position + 1
        inputs = [numbers[source] for source in _inputs(step)]
        by_hand = step.detail if step.type is Type.SET and step.detail is not None else 1.0
        weight = by_hand * (weights[position] if position < len(weights) else 1.0)
        cause = min((failed[source] for source in inputs if source in failed), default=None)
        if answer and answer.status in FAILURES:
            failed[number] = cause or number
        free = " and ".join(f"`{variables[step][variable]}`" for variable in sorted(step.free, reverse=True))
        steps.append(
            Step(
                number=number,
                operation=step.operation,
                code=print_expression(_outline(step, numbers, variables), program.domain).replace("\n", "; "),
                name=listing.names.get(step),
                spans=listing.spans.get(step, []),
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
                note=f"no value, since #{cause} has none"
                if cause and number in failed
                else _note(Program(step, program.domain), answer, free),
            )
        )
    return steps


def marked(text: str, steps: Sequence[Step]) -> Iterator[tuple[str, list[int]]]:
    """A program's text in pieces, each with the numbers of the steps that it asks for."""
    numbers, done = defaultdict(list), 0
    for step in steps:
        for span in step.spans:
            numbers[span].append(step.number)
    for start, end in sorted(numbers):
        yield from ((text[done:start], []), (text[start:end], numbers[start, end]))
        done = end
    yield text[done:], []


def numbered(numbers: Sequence[int]) -> str:
    """Steps' numbers, in few characters.

    >>> numbered([1, 2]), numbered([3, 4, 5, 6]), numbered([3, 7, 9])
    ('#1,2', '#3-6', '#3,..,9')
    """
    if len(numbers) <= 2:
        return "#" + ",".join(map(str, numbers))
    return f"#{numbers[0]}{'-' if numbers[-1] - numbers[0] < len(numbers) else ',..,'}{numbers[-1]}"


def _inputs(step: Node) -> list[Node]:
    given = (
        argument.arguments[-1] if argument.operation in (PREDICATE, OPTION) else argument
        for argument in step.arguments
    )
    return list(filter(is_step, dict.fromkeys(given)))


def _variable_names(program: Program, listing: Listing) -> dict[Node, dict[int, str]]:
    """For each node, what the variables that it can use are called."""
    names: dict[Node, dict[int, str]] = {program.root: {}}
    for whole in reversed(program.nodes):
        if whole.operation == PREDICATE:
            number = whole.arguments[0].detail
            names[whole] = names[whole] | {number: listing.names.get(whole, f"x{number}")}
        names |= dict.fromkeys(whole.arguments, names[whole])
    return names


def _outline(whole: Node, numbers: Mapping[Node, int], variables: Mapping[Node, Mapping[int, str]]) -> Node:
    """With a name in place of each step and variable that it reads, and without its weight."""

    def named(argument: Node) -> Node:
        if argument.operation in (PREDICATE, OPTION):
            return _outline(argument, numbers, variables)
        if argument.operation == VARIABLE:
            return node(VARIABLE, (), Type.OBJECT, variables[whole][argument.detail])
        return node(f"#{numbers[argument]}", (), argument.type) if argument in numbers else argument

    detail = None if whole.type is Type.SET else whole.detail
    return node(whole.operation, tuple(map(named, whole.arguments)), whole.type, detail)


def _note(alone: Program, answer: Answer | None, variables: str) -> str | None:
    step = alone.root
    if answer is None:
        return f"has a value for each {variables}" if variables else "may have too many values to list"
    if answer.status == "ok":
        reading = "each {} for which it holds" if step.type is Type.BOOL else "for any {}"
        return reading.format(variables) if variables else None
    if answer.status not in FAILURES:
        return f"not run: {answer.status.replace('_', ' ')}"
    if not presupposes(step):
        return "no value: what it takes for granted is too unlikely"
    return f"no value: {wording.failure(step, alone.domain, answer.status, answer.validity)}"
