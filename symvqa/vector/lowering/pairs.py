"""Tallies. Two conjunctions lie side by side, so that the machine sees which facts depend on each other."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from symvqa.language.domain import Attribute, Domain
from symvqa.vector.instructions import (
    FACT_OPERANDS,
    FIRST_CONCEPT_ROW,
    NEGATED,
    REGISTER,
    REGISTER_OPERANDS,
    TRUE,
    WEIGHED,
    Kind,
    Link,
)
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.circuit import Emitter, relaxation
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Literal
from symvqa.vector.lowering.writer import FIRST_PLACEHOLDER

_UNWEIGHED = (1 << WEIGHED) - 1


def tally(circuit: Emitter, members: Formula, others: Formula, **fields: int) -> int:
    """For two sets of which one is empty."""
    second = circuit.fitted(circuit.conjuncts(others))
    return circuit.write(Kind.TALLY, circuit.conjuncts(members), others=second, **fields)


def tally_disjoint(circuit: Emitter, members: Formula, others: Formula, **fields: int) -> int:
    if {members, others} & {ALWAYS, NEVER}:
        return tally(circuit, members, others, **fields)
    first, second = ([circuit.held(circuit.row(formula))] for formula in (members, others))
    links = Link.DISJOINT << 2 * FACT_OPERANDS
    return circuit.write(Kind.TALLY, first, others=circuit.fitted(second), links=links, **fields)


def tally_linked(circuit: Emitter, members: Formula, others: Formula, **fields: int) -> int | None:
    """For conjunctions that test any fact that they share alike, or for single values. Otherwise None."""
    sides = [[(part, relaxation(part)[0]) for part in formulas.parts(side)] for side in (members, others)]
    for side, formula in zip(sides, (members, others), strict=True):
        repeats = sum(len(part.facts) for part, _ in side) > len(formula.facts)
        if repeats or not all(isinstance(tested, Literal) for _, tested in side):
            return None
    for (part, ours), (rival, theirs) in itertools.product(*sides):
        assert isinstance(ours, Literal) and isinstance(theirs, Literal)
        simple = ours == theirs or ours.mask.bit_count() == theirs.mask.bit_count() == 1
        if part != rival and (shared := part.facts & rival.facts) and not (simple and shared == ours.facts):
            return None
    operands = [[circuit.conjunct(part) for part, _ in side] for side in sides]
    common = [
        operand
        for operand in operands[0]
        if operand in operands[1] and not operand & REGISTER and operand >> 2 < FIRST_PLACEHOLDER
    ]
    if circuit.domain.sort.values[1:] and common[1:]:
        # Both sets test the sort as well as existence, which would leave too little room.
        held = circuit.write(Kind.TERM, common)
        operands = [[held, *(operand for operand in side if operand not in common)] for side in operands]

    def of_bank(bank: int, room: int) -> tuple[list[int], list[int], int] | None:
        first, second = (
            sorted(operand for operand in side if operand & REGISTER == bank) for side in operands
        )
        return aligned(first, second, room, circuit.domain)

    facts, registers = of_bank(0, FACT_OPERANDS), of_bank(REGISTER, REGISTER_OPERANDS)
    if not facts or not registers:
        return None
    links = facts[2] | registers[2] << 2 * FACT_OPERANDS
    sets = {"members": facts[0] + registers[0], "others": facts[1] + registers[1]}
    return circuit.place(Kind.TALLY, {**sets, "links": links, **fields})


def attribute_at(row: int, domain: Domain) -> Attribute:
    return domain.attributes[
        bisect_right(domain.attributes, row - FIRST_CONCEPT_ROW, key=attrgetter("column")) - 1
    ]


def fact_of(operand: int, domain: Domain) -> int:
    """The fact that an operand tests. The values of an exclusive attribute are one fact, at its first row."""
    row = (operand & _UNWEIGHED) >> 2
    if operand & REGISTER:
        return -row
    if not FIRST_CONCEPT_ROW <= row < FIRST_CONCEPT_ROW + len(domain.outcomes):
        return row
    attribute = attribute_at(row, domain)
    return FIRST_CONCEPT_ROW + attribute.column if attribute.exclusive else row


def aligned(
    first: Sequence[int], second: Sequence[int], room: int, domain: Domain
) -> tuple[list[int], list[int], int] | None:
    """Each set's operands, with those about one fact at the same place, and the `Link`s of the places.

    It is None if they do not fit, if two may overlap in part, or if a register has two weights.
    """
    if max(len(first), len(second)) > room:
        return None
    places = {fact_of(operand, domain): place for place, operand in enumerate(first)}
    placed: list[int | None] = [None] * room
    apart, links = [], 0
    for operand in second:
        if (place := places.get(fact_of(operand, domain))) is None:
            apart.append(operand)
            continue
        difference = (first[place] ^ operand) & _UNWEIGHED
        weighed = (first[place] | operand) >> WEIGHED and operand & REGISTER and first[place] != operand
        if weighed or (difference > NEGATED and (first[place] | operand) & NEGATED):
            return None
        link = Link.DISJOINT if difference else Link.IDENTICAL if first[place] == operand else Link.SAME_FACT
        placed[place], links = operand, links | link << 2 * place
    others = [(apart.pop() if apart else TRUE) if operand is None else operand for operand in placed]
    return [*first, *[TRUE] * (room - len(first))], others, links
