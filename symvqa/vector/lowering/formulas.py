"""Boolean formulas over independent categorical facts, kept in negation normal form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Literal(NamedTuple):
    """That a fact has one of the outcomes in `mask`. `full` is the mask of all its outcomes."""

    fact: int
    mask: int
    full: int

    @property
    def facts(self) -> frozenset[int]:
        return frozenset((self.fact,))

    @property
    def size(self) -> int:
        return 1


class Junction(NamedTuple):
    """All of the parts, or any of them."""

    conjunctive: bool
    parts: frozenset[Formula]
    facts: frozenset[int]
    size: int


Formula = Literal | Junction

ALWAYS = Junction(True, frozenset(), frozenset(), 0)
NEVER = Junction(False, frozenset(), frozenset(), 0)


def literal(fact: int, mask: int = 0b01, full: int = 0b11) -> Formula:
    """By default, that a yes-or-no fact holds."""
    return NEVER if not mask else ALWAYS if mask == full else Literal(fact, mask, full)


def negate(formula: Formula) -> Formula:
    if isinstance(formula, Literal):
        return Literal(formula.fact, formula.full ^ formula.mask, formula.full)
    return Junction(
        not formula.conjunctive, frozenset(map(negate, formula.parts)), formula.facts, formula.size
    )


def both(*formulas: Formula) -> Formula:
    return join(True, formulas)


def either(*formulas: Formula) -> Formula:
    return join(False, formulas)


def parts(formula: Formula, conjunctive: bool = True) -> Iterable[Formula]:
    """The conjuncts, or the disjuncts."""
    flat = isinstance(formula, Junction) and formula.conjunctive == conjunctive
    return formula.parts if flat else (formula,)  # type: ignore[union-attr]


def join(conjunctive: bool, formulas: Iterable[Formula]) -> Formula:
    """A flat junction in which each fact has at most one literal.

    >>> red, blue = literal(0, 0b001, 0b111), literal(0, 0b010, 0b111)
    >>> both(red, red) == red, both(red, blue) == NEVER, either(red, blue).mask
    (True, True, 3)
    """
    literals: dict[int, Literal] = {}
    nested: set[Formula] = set()
    facts: set[int] = set()
    size = 1
    for formula in formulas:
        for part in parts(formula, conjunctive):
            if isinstance(part, Junction):
                if not part.parts:
                    return part
                nested.add(part)
                facts |= part.facts
                size += part.size
            elif earlier := literals.get(part.fact):
                mask = earlier.mask & part.mask if conjunctive else earlier.mask | part.mask
                if mask in (0, part.full):
                    return ALWAYS if mask else NEVER
                literals[part.fact] = Literal(part.fact, mask, part.full)
            else:
                literals[part.fact] = part
    joined = frozenset((*literals.values(), *nested))
    if len(joined) == 1:
        return next(iter(joined))
    if not joined:
        return ALWAYS if conjunctive else NEVER
    return Junction(conjunctive, joined, frozenset(facts.union(literals)), size + len(literals))


def given(formula: Formula, known: Literal) -> Formula:
    """The formula without the literals that `known` settles."""
    if isinstance(formula, Literal):
        if formula.fact != known.fact:
            return formula
        shared = formula.mask & known.mask
        return NEVER if not shared else ALWAYS if shared == known.mask else formula
    if known.fact not in formula.facts:
        return formula
    return join(formula.conjunctive, [given(part, known) for part in formula.parts])


def simplify(formula: Formula) -> Formula:
    """A conjunction without what its own literals settle."""
    literals = [part for part in parts(formula) if isinstance(part, Literal)]
    rest = join(True, [part for part in parts(formula) if not isinstance(part, Literal)])
    for known in literals:
        rest = given(rest, known)
    return both(*literals, rest)


def split(formula: Formula, fact: int) -> list[tuple[Literal, Formula]]:
    """Disjoint cases of a fact that the formula mentions, and what is left of the formula in each."""
    mentions = set(_literals_of(formula, fact))
    full = next(iter(mentions)).full
    classes = [full]
    for mention in mentions:
        classes = [
            part
            for category in classes
            for part in (category & mention.mask, category & ~mention.mask)
            if part
        ]
    cases: dict[Formula, int] = {}
    # Rarer cases first: then formulas of one shape give the same instructions, whatever their concepts.
    for mask in sorted(classes, key=int.bit_count):
        rest = given(formula, Literal(fact, mask, full))
        cases[rest] = cases.get(rest, 0) | mask
    return [(Literal(fact, mask, full), rest) for rest, mask in cases.items()]


def _literals_of(formula: Formula, fact: int) -> Iterator[Literal]:
    if isinstance(formula, Literal):
        if formula.fact == fact:
            yield formula
    elif fact in formula.facts:
        for part in formula.parts:
            yield from _literals_of(part, fact)


def independent_groups(junction: Junction) -> list[tuple[list[Formula], set[int]]]:
    """The parts in groups that share no fact, each with the facts that its parts share."""
    groups: list[tuple[list[Formula], set[int], set[int]]] = []
    for part in junction.parts:
        members, facts, shared = [part], set(part.facts), set[int]()
        for group in [group for group in groups if not group[1].isdisjoint(part.facts)]:
            groups.remove(group)
            members += group[0]
            shared |= group[2] | (group[1] & part.facts)
            facts |= group[1]
        groups.append((members, facts, shared))
    return [(members, shared) for members, _, shared in groups]


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """The first and last position of each stretch of set bits.

    >>> list(runs(0b110111))
    [(0, 2), (4, 5)]
    """
    while mask:
        lowest = mask & -mask
        beyond = (mask + lowest) & ~mask
        yield lowest.bit_length() - 1, beyond.bit_length() - 2
        mask &= -beyond
