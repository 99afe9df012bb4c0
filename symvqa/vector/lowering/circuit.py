"""Formulas to instructions that give their exact probability, object by object."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence

from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.vector.instructions import (
    EXISTENCE_ROW,
    FALSE,
    FIRST_CONCEPT_ROW,
    MEMBER_OPERANDS,
    NEGATED,
    REGISTER,
    TRUE,
    WEIGHED,
    Kind,
)
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Junction, Literal, literal, negate
from symvqa.vector.lowering.writer import FIRST_PLACEHOLDER, Writer

EXISTS = literal(EXISTENCE_ROW)

REPEATED_FACTS = 8
"""Facts that are conditioned on, one inside another. Any further repeats count as independent."""

LARGEST_FORMULA = 200
"""A formula with more literals and connectives than this becomes one new fact, to bound lowering's work."""

FIRST_WEIGHT = 1 << 23
"""That a step applies to an object is a fact too, numbered from here by the step."""

FIRST_DERIVED = 1 << 24
"""A scene's fact is numbered by its first row, and facts that instructions give are numbered from here."""


class Emitter(Writer):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        self.meanings: dict[int, Hashable] = {}
        self._rows: dict[Formula, int] = {ALWAYS: TRUE, NEVER: FALSE}
        self._derived: dict[Hashable, int] = {}
        self._emitters: dict[int, Callable[[Literal], int]] = {}
        self._products: dict[Formula, list[int]] = {}
        self._fresh = itertools.count()
        self._categorical = {
            FIRST_CONCEPT_ROW + attribute.column for attribute in domain.attributes if attribute.exclusive
        }

    def emit(self, kind: Kind, members: Formula = ALWAYS, /, **fields: int) -> int:
        """Write an instruction and give the operand of its result."""
        return self.write(kind, self.conjuncts(members, REPEATED_FACTS), **fields)

    def row(self, formula: Formula, budget: int = REPEATED_FACTS) -> int:
        """The operand that holds a formula's probability."""
        if formula not in self._rows:
            if isinstance(formula, Literal):
                operand = self._literal(formula)
            elif relaxation(formula)[1]:
                operand = self.write(Kind.TERM, [self.conjunct(formula, budget)])
            elif not formula.conjunctive:
                operand = self.row(negate(formula), budget) ^ NEGATED
            else:
                operand = self._conjoined(self.conjuncts(formula, budget))
            self._rows[formula] = operand
        return self._rows[formula]

    def concept(self, concept: Concept) -> Formula:
        attribute = concept.attribute
        first = FIRST_CONCEPT_ROW + attribute.column
        if not attribute.exclusive:
            return formulas.either(*(literal(first + position) for position in concept.positions))
        return literal(first, concept.mask, (1 << len(attribute.outcomes)) - 1)

    def derived(self, meaning: Hashable, emit: Callable[[], int]) -> Formula:
        """A yes-or-no fact, whose instruction is written when it is first needed."""
        return literal(self.derived_outcome(meaning, lambda of: emit() ^ (of.mask != 1)))

    def derived_outcome(self, meaning: Hashable, emit: Callable[[Literal], int]) -> int:
        """The number of a fact with any outcomes, for which `emit` gives the operand of a literal."""
        if meaning not in self._derived:
            fact = self._derived[meaning] = FIRST_DERIVED + len(self._derived)
            self.meanings[fact], self._emitters[fact] = meaning, emit
        return self._derived[meaning]

    def knows(self, meaning: Hashable) -> bool:
        return meaning in self._derived

    def result(self, kind: Kind, members: Formula = ALWAYS, /, **fields: int) -> Formula:
        """An instruction's row as a fact."""
        operand = self.emit(kind, members, **fields)
        return self.derived(operand, lambda: operand)

    def opaque(self, formula: Formula) -> Formula:
        """A new fact with the formula's probability, independent of everything else."""
        operands = self.conjuncts(formula)
        if len(operands) > MEMBER_OPERANDS - 2:
            operands = [self.row(formula)]
        fact = self.derived(("opaque", next(self._fresh)), lambda: self._conjoined(operands))
        self._products[fact] = operands
        return fact

    def _conjoined(self, operands: list[int]) -> int:
        alone = len(operands) == 1 and (operands[0] & REGISTER or operands[0] >> 2 < FIRST_PLACEHOLDER)
        return operands[0] if alone and not operands[0] >> WEIGHED else self.write(Kind.TERM, operands)

    def window(self, attribute: Attribute, mask: int = -1) -> dict[str, int]:
        """The fields by which an instruction reads an attribute."""
        return self._window(FIRST_CONCEPT_ROW + attribute.column, len(attribute.outcomes), mask)

    def mixture(self, cases: Sequence[tuple[int, Formula]], budget: int = REPEATED_FACTS) -> int:
        """The sum over disjoint cases, given as operands, of each case times a formula."""
        prepared = [(case, self.conjuncts(formula, budget)) for case, formula in cases]
        total = TRUE
        for case, operands in prepared:
            total = self.write(Kind.TERM, operands, x=case, y=total)
        return total

    def _literal(self, of: Literal) -> int:
        fact, mask, full = of
        if fact >= FIRST_DERIVED:
            return self._emitters[fact](of)
        if fact >= FIRST_WEIGHT:
            return self.write(Kind.TERM, [FALSE | fact - FIRST_WEIGHT + 1 << WEIGHED]) ^ (mask == 1)
        if fact >= FIRST_PLACEHOLDER:
            return self.write(Kind.TERM, [fact << 2]) ^ (mask != 1)
        if fact not in self._categorical:
            return fact << 2 | (mask != 1)
        for side, negated in ((mask, 0), (full ^ mask, NEGATED)):
            if side.bit_count() == 1:
                return (fact + side.bit_length() - 1) << 2 | negated
        return self.write(Kind.MASK, [], **self._window(fact, full.bit_length(), mask))

    def conjunct(self, formula: Formula, budget: int = REPEATED_FACTS) -> int:
        """As `row`, for an operand of the members, which may also have a weight or be a placeholder."""
        tested, step = relaxation(formula)
        if (
            isinstance(tested, Literal)
            and FIRST_PLACEHOLDER <= tested.fact < FIRST_WEIGHT
            and tested.mask == 1
        ):
            return tested.fact << 2
        return self.row(tested, budget) | step << WEIGHED

    def conjuncts(self, formula: Formula, budget: int = REPEATED_FACTS) -> list[int]:
        """Operands that are independent of one another and whose conjunction is the formula."""
        if not isinstance(formula, Junction) or not formula.conjunctive:
            # An opaque conjunction takes no instruction of its own.
            return list(self._products.get(formula) or [self.conjunct(formula, budget)])
        if formula.size <= len(formula.facts) + 1:
            return [operand for part in formula.parts for operand in self.conjuncts(part, budget)]
        operands = []
        for group, shared in formulas.independent_groups(formula):
            if shared and budget:
                operands += self._expand(formulas.join(True, group), shared, budget)
            else:
                operands += [self.conjunct(part, budget) for part in group]
        return operands

    def _expand(self, formula: Formula, shared: set[int], budget: int) -> list[int]:
        """Condition on the repeated fact that leaves the least to do."""
        if formula in self._rows:
            return [self._rows[formula]]
        best: list[tuple[Literal, Formula]] = []
        for fact in sorted(shared)[: 2 * REPEATED_FACTS]:
            cases = formulas.split(formula, fact)
            if len(cases) == 1:
                return self.conjuncts(cases[0][1], budget)
            if len(cases) == 2:
                # A fact that every branch has in common factors out, with no sum.
                for (case, rest), (_, otherwise) in itertools.permutations(cases):
                    if otherwise == NEVER:
                        return [self.conjunct(case, budget), *self.conjuncts(rest, budget)]
                    if otherwise == ALWAYS:
                        return [self.conjunct(formulas.either(negate(case), rest), budget)]
            if not best or _work(cases) < _work(best):
                best = cases
        self._rows[formula] = self.mixture([(self.row(case), rest) for case, rest in best], budget - 1)
        return [self._rows[formula]]


def relaxation(formula: Formula) -> tuple[Formula, int]:
    """For "a step does not apply, or F", F and the step, counted from 1. Otherwise the formula and 0."""
    if isinstance(formula, Junction) and not formula.conjunctive:
        for part in formula.parts:
            if isinstance(part, Literal) and FIRST_WEIGHT <= part.fact < FIRST_DERIVED and part.mask != 1:
                rest = formulas.either(*formula.parts - {part})
                if part.fact not in rest.facts:
                    return rest, part.fact - FIRST_WEIGHT + 1
    return formula, 0


def _work(cases: list[tuple[Literal, Formula]]) -> int:
    """An estimate of what is left: each case costs an instruction, and each repeat in it costs more."""
    return sum(1 + 2 * max(0, rest.size - len(rest.facts) - 1) for _, rest in cases)
