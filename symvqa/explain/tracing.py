"""A program's run on one scene, step by step."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, ArrayLike

from symvqa.datasets.inputs.images import ImageLike
from symvqa.exact.booleans import time_limit
from symvqa.exact.numbers import TooManyValues
from symvqa.explain import page, terminal
from symvqa.explain.drawing import Drawing, draw
from symvqa.explain.facts import Fact, decisive_facts
from symvqa.explain.steps import Step, described_steps, with_weakest
from symvqa.explain.things import FAINT, Thing, things_of
from symvqa.inference.answering import Answer, describe, run
from symvqa.inference.causes import no_answer
from symvqa.inference.engines.exact_host import TooHard
from symvqa.inference.joint import NOT_UNDERSTOOD, Reply
from symvqa.inference.result import Status
from symvqa.inference.semantics import MIN_VALIDITY, find_semantics
from symvqa.inference.steps import run_steps
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import Node, Type
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_SECONDS = 12
"""For the true probabilities of all the steps together."""

MOST_STEPS = 200
"""Of a longer program, a trace has the first and the last hundred steps."""


@dataclass(frozen=True, repr=False)
class Trace:
    """How a program came to its answer, in plain Python. Made by `trace`.

    Attributes:
        rivals: other programs that the question may mean, with their probabilities.
        cause: why there is no answer.
        objects: by index, those that may exist.
        omitted: how many steps are left out of the middle.
        verdict: a sentence on where confidence was lost.
        facts: most decisive first, or None if they were not sought or would take too long to find.
    """

    question: str | None
    program: str | None
    rivals: list[tuple[str, float]]
    semantics: str
    answer: Answer
    cause: str | None
    objects: dict[int, Thing]
    steps: list[Step]
    omitted: int
    verdict: str
    facts: list[Fact] | None
    drawing: Drawing = field(compare=False)

    @property
    def caveat(self) -> str | None:
        """A sentence on the steps whose figures are sampled, if any are."""
        if not (sampled := [step for step in self.steps if step.method == "sampled"]):
            return None
        numbers, error = (
            ", ".join(f"#{step.number}" for step in sampled),
            max(step.error or 0 for step in sampled),
        )
        return f"The figures of {numbers} are sampled with a standard error of at most {error}."

    def text(self, width: int = 160) -> str:
        """A table of the steps, for a terminal."""
        return terminal.table(self, width)

    def html(self) -> str:
        """A whole page, which loads nothing."""
        return page.document(self.question or self.program or "Trace", page.view(self, "trace", level=1))

    def as_json(self) -> dict[str, Any]:
        """What `json.dumps` takes. Each step also lists its `objects`, and the drawing is left out."""
        objects = {index: dataclasses.asdict(thing) for index, thing in self.objects.items()}

        def listed(step: Step) -> list[dict[str, Any]]:
            members = [(objects[at], p) for at, p in step.likely if step.over_objects and at in objects]
            return [
                {k: thing[k] for k in ("index", "id", "box", "description")} | {"probability": p}
                for thing, p in members
            ]

        fields = {name: value for name, value in vars(self).items() if name != "drawing"}
        return fields | {
            "answer": self.answer.answer,
            **{
                name: getattr(self.answer, name)
                for name in ("probability", "validity", "distribution", "status", "method", "error")
            },
            "objects": list(objects.values()),
            "steps": [dataclasses.asdict(step) | {"objects": listed(step)} for step in self.steps],
            "facts": None if self.facts is None else [dataclasses.asdict(fact) for fact in self.facts],
        }

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return page.embedded(self)


@time_limit(_SECONDS)
def trace(
    program: ProgramLike | None,
    scene: Scenes,
    *,
    image: ImageLike | None = None,
    points: ArrayLike | None = None,
    question: str | None = None,
    weights: ArrayLike | None = None,
    semantics: Semantics | str = "probabilistic",
    min_validity: float = MIN_VALIDITY,
    key: Array | None = None,
    answer: Answer | None = None,
    facts: bool = True,
) -> Trace:
    """Run a program on one scene as `run` does, keeping the value of each step.

    Args:
        program: None for a question that was not understood.
        image: a path, a Pillow image or an array, on which the scene's boxes lie.
        points: `[objects, 2]`, where objects that have no box are in the image.
        answer: to show in place of the program's own, such as the `Reply` of several programs.
        facts: whether to find those that the answer depends on most.
    """
    if not isinstance(scene, Scenes) or np.prod(scene.shape) != 1:
        raise InputError("a trace is of one scene, such as `read_scenes(path)[0]`")
    if np.ndim(weights) > 1:  # type: ignore[arg-type]
        raise InputError("`weights` has a number for each step of the program")
    scene, chosen = scene.reshape(()), find_semantics(semantics)
    parsed = None if program is None else checked([program], scene.domain)[0].over(scene.domain)
    plain = as_probabilities(scene)
    things = things_of(plain, named_slots(parsed) if parsed else ())
    steps: list[Step] = []
    verdict, found = "", None
    if parsed is None:
        answer = answer or Answer(None, None, 0.0, {}, NOT_UNDERSTOOD, [])
    elif not parsed.steps:
        answer = answer or run(parsed, scene, semantics=chosen, min_validity=min_validity)
    else:
        given = (
            None if weights is None else np.ravel(np.asarray(weights, float))[: len(parsed.steps)].tolist()
        )
        wanted = list(range(len(parsed.steps)))
        wanted[MOST_STEPS // 2 : -MOST_STEPS // 2] = []
        options: dict[str, Any] = {"semantics": chosen, "min_validity": min_validity, "key": key}
        rows = None if given is None else [given]
        try:
            positions, result = run_steps([parsed], scene, weights=rows, positions=[wanted], **options)[0]
        except TooManyValues:
            # A long sum can be compared although it cannot be listed.
            listed = [at for at in wanted if at == wanted[-1] or not _is_made_of_numbers(parsed.steps[at])]
            positions, result = run_steps([parsed], scene, weights=rows, positions=[listed], **options)[0]
        answers = dict.fromkeys(wanted) | dict(zip(positions, describe(result, plain), strict=True))
        steps, verdict = with_weakest(parsed, described_steps(parsed, answers, given or ()))
        answer, last = answer or answers[wanted[-1]], jax.tree.map(lambda array: array[-1], result)
        if facts and things and last.status <= Status.UNDETERMINED and _has_gradient(parsed):
            with suppress(TooHard):
                found = decisive_facts(parsed, plain, last, given, min_validity)
    assert answer is not None
    candidates = answer.candidates if isinstance(answer, Reply) else []
    return Trace(
        question=question,
        program=None if parsed is None else str(parsed),
        rivals=[(str(program), p) for program, p in candidates if program != parsed and p >= FAINT],
        semantics=chosen.name,
        answer=answer,
        cause=no_answer(answer, parsed, scene),
        objects={thing.index: thing for thing in things},
        steps=steps,
        omitted=len(parsed.steps) - len(steps) if parsed else 0,
        verdict=verdict,
        facts=found,
        drawing=draw(plain, things, image, points),
    )


def _is_made_of_numbers(step: Node) -> bool:
    return step.type is Type.NUMBER and step.operation not in ("query", "count", "distinct", "min", "max")


def _has_gradient(program: Program) -> bool:
    """Whether the default semantics runs it. Only `additive` takes a weight above 1."""
    return all(step.type is not Type.SET or (step.detail or 0) <= 1 for step in program.steps)
