"""What a trace holds, and its forms for terminals, pages and JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from symvqa.explain import page, terminal
from symvqa.explain.drawing import Drawing
from symvqa.explain.facts import Fact
from symvqa.explain.steps import Step
from symvqa.explain.things import Thing
from symvqa.explain.values import TOO_SLOW
from symvqa.inference.answering import Answer
from symvqa.language.errors import listing


class Correction(NamedTuple):
    """What is known of a wrong answer.

    Attributes:
        answer: the right one, in words.
        objects: those that were seen wrongly.
        steps: by number, what the steps that differ would have given had they not been, in words.
    """

    answer: str
    objects: list[int]
    steps: dict[int, str]


@dataclass(frozen=True, repr=False, kw_only=True)
class Trace:
    """How a program came to its answer, in plain Python. Made by `trace`.

    Attributes:
        program: its normal form.
        source: its text as it was typed, which `Step.spans` are places in.
        rivals: other programs that the question may mean, with their probabilities.
        cause: why there is no answer.
        validity_meaning: what the answer's validity is the probability of, if it is in doubt.
        objects: by index, those that may exist.
        steps: a `Step` for each operation.
        omitted: how many steps are left out of the middle.
        verdict: where confidence was lost, or where the program fails or goes wrong.
        doubts: that step's uncertain outcomes and their probabilities, most influential first.
        facts: most decisive first. It is None with `facts=False`, or past the time limit.
    """

    question: str | None
    program: str | None = None
    source: str | None = None
    rivals: list[tuple[str, float]]
    semantics: str
    answer: Answer
    cause: str | None = None
    validity_meaning: str | None = None
    objects: dict[int, Thing]
    steps: list[Step] = field(default_factory=list)
    omitted: int = 0
    verdict: str = ""
    doubts: list[tuple[str | int, float]] = field(default_factory=list)
    facts: list[Fact] | None = None
    sought_facts: bool = False
    correction: Correction | None = None
    drawing: Drawing = field(compare=False)

    STEP_VALIDITY: ClassVar[str] = (
        "A step's validity is the probability that it has a value at all: that each `the` or `unique` so far "
        "finds just one object, and the like. Its other figures assume so."
    )

    @property
    def caveat(self) -> str | None:
        """Which of the steps' figures are not exact, and which steps have none for lack of time."""
        sampled = [step for step in self.steps if step.method == "sampled"]
        slow = [step for step in self.steps if step.status == TOO_SLOW.status]
        error, said = max((step.error or 0 for step in sampled), default=0), []
        if sampled:
            said.append(
                f"The figures of {_named(sampled)} are sampled with a standard error of at most {error}."
            )
        if any(step.method == "approximate" for step in self.steps):
            said.append(f"The figures are approximate: they are those of the semantics `{self.semantics}`.")
        if slow:
            said.append(f"{_named(slow)} would take too long to run alone.")
        return " ".join(said) or None

    def blaming(
        self, number: int | None, verdict: str, doubts: Sequence[tuple[str | int, float]] = ()
    ) -> Trace:
        """With another verdict, on the step of that number."""
        steps = [replace(step, weakest=step.number == number) for step in self.steps]
        return replace(self, steps=steps, verdict=verdict, doubts=list(doubts))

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
            "facts": None
            if self.facts is None
            else [dataclasses.asdict(fact) | {"sampled": fact.sampled} for fact in self.facts],
        }

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return page.embedded(self)


def _named(steps: list[Step]) -> str:
    return listing([f"#{step.number}" for step in steps])
