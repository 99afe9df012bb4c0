"""Objects: how each is chosen, and joint probabilities with its own description."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from symvqa.language.domain import Attribute
from symvqa.vector.instructions import FACTOR, FIRST_CONCEPT_ROW, NEGATED, TRUE, Kind
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.circuit import FIRST_DERIVED, FIRST_WEIGHT, Circuit
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Literal, both, negate


class Referent(NamedTuple):
    """An Object. For any formula F about it, P(it is object i, and F) = factor_i * P(description and F)_i.

    That is what makes a question about an attribute exact even when the description mentions it.
    """

    kind: Kind
    description: Formula
    x: int = TRUE
    a: int = 0


def choose(circuit: Circuit, referent: Referent, flags: int) -> int:
    return circuit.emit(referent.kind, referent.description, x=referent.x, a=referent.a, b=flags)


class Referents:
    """Writes what is asked of referents."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._rows: dict[Referent, int] = {}

    def introduce(self, referent: Referent, flags: int) -> Referent:
        if flags or referent not in self._rows:
            self._rows[referent] = choose(self.circuit, referent, flags)
        return referent

    def row(self, referent: Referent) -> int:
        """The distribution over objects."""
        return self._rows[self.introduce(referent, 0)]

    def settle(self, referent: Referent, formula: Formula) -> Formula:
        """The formula without what the description already tells."""
        for part in formulas.parts(referent.description):
            if isinstance(part, Literal):
                formula = formulas.given(formula, part)
        return formula

    def joint(self, referent: Referent, formula: Formula) -> dict[str, int]:
        """Operands with P(it is i, and the formula) = x * y, and P(it is i, and not) = x * z."""
        formula, description, row = self.settle(referent, formula), referent.description, self.circuit.row
        if formula.facts.isdisjoint(description.facts):
            return {"x": self.row(referent), "y": row(formula), "z": row(formula) ^ NEGATED}
        factor = choose(self.circuit, referent, FACTOR)
        return {
            "x": factor,
            "y": row(both(description, formula)),
            "z": row(both(description, negate(formula))),
        }

    def by_value(self, referent: Referent, attribute: Attribute) -> list[dict[str, int]]:
        """Fields for cases that add up to P(it is i and has value v) = x_i * mask_v * P(v)_i."""
        circuit, cases = self.circuit, value_cases(referent.description, attribute)
        if cases[0][0] == -1:
            return [{"x": self.row(referent), **circuit.window(attribute)}]
        factor = self._factor(referent)
        return [
            {"x": circuit.row(both(factor, rest)), **circuit.window(attribute, mask)} for mask, rest in cases
        ]

    def narrowed(self, referent: Referent, formula: Formula) -> Formula:
        """What has, for each object, the probability that it is the referent and meets the formula."""
        return both(self._factor(referent), referent.description, formula)

    def _factor(self, referent: Referent) -> Formula:
        return self.circuit.derived((FACTOR, referent), lambda: choose(self.circuit, referent, FACTOR))


def value_cases(formula: Formula, attribute: Attribute) -> list[tuple[int, Formula]]:
    """Masks of an exclusive attribute's values, each with what else makes the formula hold."""
    fact = FIRST_CONCEPT_ROW + attribute.column
    if not attribute.exclusive or fact not in formula.facts:
        return [(-1, formula)]
    cases = [(case.mask, rest) for case, rest in formulas.split(formula, fact) if rest != NEVER]
    return cases or [(-1, NEVER)]


def is_weighted(cases: list[tuple[int, Formula]], attribute: Attribute) -> bool:
    """Whether there are two cases, as a weighted filter leaves them: the value fits, or the filter is off."""
    if len(cases) != 2 or cases[0][0] | cases[1][0] != (1 << len(attribute.outcomes)) - 1:
        return False

    def applied(formula: Formula) -> Formula:
        weights = (
            Literal(fact, 0b01, 0b11) for fact in formula.facts if FIRST_WEIGHT <= fact < FIRST_DERIVED
        )
        return reduce(formulas.given, weights, formula)

    return any(applied(rest) == NEVER for _, rest in cases)


ITSELF = Referent(Kind.NOTHING, ALWAYS)
"""The variable of a predicate that looks at nothing but its own concepts, and so is a plain formula."""
