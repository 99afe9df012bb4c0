"""Values: distributions over an attribute's outcomes, or over labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from symvqa.language.domain import Attribute
from symvqa.vector.instructions import TRUE, Kind
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.formulas import ALWAYS, Formula, Literal, both, either, literal, negate
from symvqa.vector.lowering.numbers import outcome_row
from symvqa.vector.lowering.referents import Referent
from symvqa.vector.lowering.sets import Sets


class Query(NamedTuple):
    """A referent's value, unevaluated so that comparing it with a concept is a fact about the referent."""

    referent: Referent
    of: Attribute


class Distribution(NamedTuple):
    register: int
    of: Attribute | tuple[str, ...]


Value = Query | Distribution


def _matchable(value: Value) -> tuple[str, ...]:
    return value.of.values if isinstance(value.of, Attribute) else value.of


class Values:
    def __init__(self, sets: Sets) -> None:
        self.sets = sets
        self.circuit = sets.circuit
        self._queried: dict[Query, int] = {}

    def distribution(self, value: Value) -> int:
        if isinstance(value, Distribution):
            return value.register
        if value not in self._queried:
            self._queried[value] = self.sets.referents.value(*value)
        return self._queried[value]

    def which(self, options: Sequence[Formula], of: Attribute | tuple[str, ...], claim: int) -> Distribution:
        circuit, denied, total = self.circuit, [negate(option) for option in options], TRUE
        circuit.unit.values = max(circuit.unit.values, len(options))
        for position, option in enumerate(options):
            alone = self.sets.join(True, [option, *denied[:position], *denied[position + 1 :]])
            total = circuit.emit(Kind.PUT, alone, onto=total, place=position)
        return Distribution(
            circuit.emit(Kind.NORMALISE, self.sets.join(True, denied), onto=total, claim=claim), of
        )

    def by_frequency(self, members: Formula, attribute: Attribute, claim: int, rarest: bool) -> Distribution:
        fields = self.sets.window(attribute) | {"claim": claim, "rarest": int(rarest)}
        return Distribution(self.circuit.emit(Kind.FREQUENCY, members, **fields), attribute)

    def equal(self, left: Value, right: Value) -> Formula:
        names = _matchable(left)
        if left == right:
            return self.among(left, (1 << len(names)) - 1)
        if left.of == right.of:
            first, second = sorted((self.distribution(left), self.distribution(right)))
            return self.circuit.result(Kind.EQUAL, onto=first, against=second, values=len(names))
        shared = [name for name in names if name in _matchable(right)]
        return either(*(both(self.named(left, name), self.named(right, name)) for name in shared))

    def named(self, value: Value, name: str) -> Formula:
        return self.among(value, 1 << _matchable(value).index(name))

    def described(self, value: Value, concept: Formula) -> Formula:
        """That a value is one of those that a formula over its attribute allows."""
        assert isinstance(value.of, Attribute)
        attribute, mask = value.of, 0
        for position, holds in enumerate(self.sets.each_value(attribute)):
            remaining = formulas.given(concept, holds) if isinstance(holds, Literal) else concept
            for fact in remaining.facts:
                remaining = formulas.given(remaining, Literal(fact, 0b10, 0b11))
            mask |= (remaining == ALWAYS) << position
        return self.among(value, mask)

    def among(self, value: Value, mask: int) -> Formula:
        outcomes = value.of.outcomes if isinstance(value.of, Attribute) else value.of
        full = (1 << len(outcomes)) - 1
        if isinstance(value, Query):
            return self.sets.holds(value.referent, self.sets.having(value.of, mask))
        register = value.register
        fact = self.circuit.derived_outcome(value, lambda of: outcome_row(self.circuit, of, register))
        return literal(fact, mask, full)
