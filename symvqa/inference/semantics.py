"""The built-in semantics, by name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from symvqa.language.errors import Unsupported, unknown
from symvqa.language.ir import Node
from symvqa.language.program import Program
from symvqa.language.text import fold
from symvqa.vector.baselines.semantics import Additive, MinMax
from symvqa.vector.semantics import Semantics, sampled

if TYPE_CHECKING:
    from symvqa.vector.lowering.lowered import Lowered

MIN_VALIDITY = 1e-3


@dataclass(frozen=True)
class Probabilistic(Semantics):
    """The true probabilities. The vector machine serves it only where `meanfield` gives them."""

    name: str = "probabilistic"

    exact = True

    def lower(self, program: Program, step: Node | None = None) -> Lowered:
        from symvqa.vector.lowering.lowered import placeholder

        try:
            return super().lower(program, step)
        except Unsupported:
            part = Program(step or program.root, program.domain)
            return placeholder(self._scope(program.domain, {}), part, self.weights_of(program))

    def can_run(self, program: Program) -> bool:
        return True

    def on_the_machine(self) -> Semantics:
        return Semantics("meanfield", weighted=self.weighted)


PROBABILISTIC, MEANFIELD = Probabilistic(), Semantics("meanfield")

SEMANTICS = {
    semantics.name: semantics
    for semantics in (
        PROBABILISTIC,
        MEANFIELD,
        Semantics("crisp", hardened=True),
        Semantics("threshold", folded=False),
        sampled(),
        Additive(),
        MinMax(),
    )
}


def find_semantics(semantics: Semantics | str, weighted: bool = False) -> Semantics:
    if weighted:
        return replace(find_semantics(semantics), weighted=True)
    if isinstance(semantics, Semantics):
        return semantics
    if fold(semantics) not in SEMANTICS:
        raise unknown("semantics", semantics, SEMANTICS)
    return SEMANTICS[fold(semantics)]


def has_evidence(program: Program) -> bool:
    """Evidence may well be unlikely, so `MIN_VALIDITY` does not apply to such a program.

    `given(s, count(s) == 2)` is "the two ...", which is no evidence but a description, as `unique` is.
    """
    givens = (step.arguments for step in program.steps if step.operation == "given")
    return any(
        test.operation != "=="
        or (test.arguments[0].operation, *test.arguments[0].arguments) != ("count", value)
        for value, test in givens
    )
