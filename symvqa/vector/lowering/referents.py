"""Objects: how each is chosen, and joint probabilities with its own description."""

from __future__ import annotations

from typing import NamedTuple

from symvqa.language.domain import Attribute
from symvqa.vector.instructions import FIRST_CONCEPT_ROW, NEGATED, TRUE, Kind
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.circuit import Emitter, relaxation
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Literal, both, negate


class Referent(NamedTuple):
    """An Object. For any formula F about it, P(it is object i, and F) = factor_i * P(description and F)_i.

    That is what makes a question about an attribute exact even when the description mentions it.
    """

    kind: Kind
    description: Formula
    x: int = TRUE
    relation: int = 0
    loop: int = 0


class Referents:
    """Writes what is asked of referents. The first instruction to choose one has its presupposition."""

    def __init__(self, circuit: Emitter) -> None:
        self.circuit = circuit
        self._chosen: dict[tuple[Referent, bool], int] = {}
        self._claims: dict[Referent, int] = {}

    def introduce(self, referent: Referent, claim: int) -> Referent:
        # What it is chosen from is written now, or a long chain of referents would be written by recursion.
        self.circuit.conjuncts(referent.description)
        if claim:
            self._claims.setdefault(referent, claim)
        return referent

    def finish(self) -> None:
        """Writes the presuppositions of those that nothing has read."""
        for referent, claim in self._claims.items():
            if claim and referent.kind is Kind.UNIQUE:
                self.emit(Kind.VALUE, referent)
            elif claim:
                self._choose(referent, False)

    def row(self, referent: Referent, *, factor: bool = False) -> int:
        """The distribution over objects, or with `factor` that over each one's chance of being a member."""
        if (referent, factor) not in self._chosen:
            self._chosen[referent, factor] = self._choose(referent, factor)
        return self._chosen[referent, factor]

    def emit(self, kind: Kind, referent: Referent, **fields: int) -> int:
        """An instruction that starts from a referent. It does the work of `unique` itself."""
        if referent.kind is Kind.UNIQUE:
            return self.circuit.emit(
                kind, referent.description, unique=1, claim=self._claim(referent), **fields
            )
        return self.circuit.emit(kind, self.circuit.derived(referent, lambda: self.row(referent)), **fields)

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
        factor = self.row(referent, factor=True)
        return {
            "x": factor,
            "y": row(both(description, formula)),
            "z": row(both(description, negate(formula))),
        }

    def value(self, referent: Referent, attribute: Attribute) -> int:
        """The distribution of an exclusive attribute, summed over the cases that the description has."""
        circuit, fact, total = self.circuit, FIRST_CONCEPT_ROW + attribute.column, TRUE
        if fact not in referent.description.facts:
            return self.emit(Kind.VALUE, referent, **circuit.window(attribute))
        test, *more = (part for part in formulas.parts(referent.description) if fact in part.facts)
        tested, step = relaxation(test)
        if not more and isinstance(tested, Literal) and tested.mask.bit_count() == 1:
            told = {"known": tested.mask.bit_length(), "step": step}
            return self.emit(Kind.VALUE, referent, **circuit.window(attribute), **told)
        for case, rest in formulas.split(referent.description, fact):
            if rest != NEVER:
                members = both(self._factor(referent), rest)
                total = circuit.emit(Kind.VALUE, members, onto=total, **circuit.window(attribute, case.mask))
        return total

    def narrowed(self, referent: Referent, formula: Formula) -> Formula:
        """What has, for each object, the probability that it is the referent and meets the formula."""
        return both(self._factor(referent), referent.description, formula)

    def _factor(self, referent: Referent) -> Formula:
        return self.circuit.derived(("factor", referent), lambda: self.row(referent, factor=True))

    def _choose(self, referent: Referent, factor: bool) -> int:
        kind, description, x, relation, loop = referent
        fields = {"x": x, "relation": relation, "loop": loop, "factor": int(factor)}
        return self.circuit.emit(kind, description, claim=self._claim(referent), **fields)

    def _claim(self, referent: Referent) -> int:
        if claim := self._claims.get(referent, 0):
            self._claims[referent] = 0
        return claim


ITSELF = Referent(Kind.BOUND, ALWAYS, loop=-1)
"""The variable of a predicate that looks at nothing but its own concepts, and so is a plain formula."""
