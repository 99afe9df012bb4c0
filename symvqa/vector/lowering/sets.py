"""Sets and Bools as formulas: hops from one object to others, and facts about a referent."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.vector.instructions import FIRST_CONCEPT_ROW, Kind
from symvqa.vector.lowering import formulas
from symvqa.vector.lowering.circuit import EXISTS, LARGEST_FORMULA, Emitter
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, Literal, both, either, literal, negate
from symvqa.vector.lowering.referents import ITSELF, Referent, Referents


class Meaning(NamedTuple):
    """What a derived fact stands for, where later steps can do better than treat it as independent.

    `ABOUT`: the referent meets the formula. `ANY`: some object does. `OTHER`: the object is not the
    referent, which meets the formula.
    """

    kind: Kind
    referent: Referent | None = None
    formula: Formula = ALWAYS


def relation_slot(relation: Relation) -> int:
    """Where the machine keeps a stored relation: each is followed by its converse."""
    return 2 * relation.index + relation.flipped


def orphan_row(domain: Domain) -> int:
    """The fact that an entity lacks only an owner, given that it does not exist."""
    return FIRST_CONCEPT_ROW + len(domain.outcomes)


def owned_sorts(domain: Domain, relation: Relation) -> list[Concept]:
    """The sorts of entity that the relation reaches from their owners."""
    return [sort for sort, owning in domain.owners if relation_slot(owning) == relation_slot(relation)]


class Sets:
    def __init__(self, circuit: Emitter, domain: Domain) -> None:
        self.circuit = circuit
        self.domain = domain
        self.referents = Referents(circuit)

    def meaning(self, formula: Formula, kind: Kind) -> Meaning | None:
        """What a literal's fact stands for, if it is of this kind."""
        found = self.circuit.meanings.get(formula.fact) if isinstance(formula, Literal) else None
        return found if isinstance(found, Meaning) and found.kind is kind else None

    def join(self, conjunctive: bool, given: Iterable[Formula]) -> Formula:
        """Connect formulas, making one fact of those about one referent and of those about existence."""
        joined = formulas.join(conjunctive, given)
        kept = []
        about: dict[Referent | None, list[Formula]] = {}
        for part in formulas.parts(joined, conjunctive):
            found = self.meaning(part, Kind.ABOUT) or self.meaning(part, Kind.ANY)
            affirmed = isinstance(part, Literal) and part.mask == 1
            if found and found.referent and found.formula.size < LARGEST_FORMULA:
                about.setdefault(found.referent, []).append(
                    found.formula if affirmed else negate(found.formula)
                )
            elif (
                found
                and not found.referent
                and affirmed != conjunctive
                and found.formula.size < LARGEST_FORMULA
            ):
                about.setdefault(None, []).append(found.formula)
            else:
                kept.append(part)
        if all(len(group) == 1 for group in about.values()):
            return joined
        for referent, group in about.items():
            if referent:
                kept.append(self.holds(referent, formulas.join(conjunctive, group)))
            else:
                some = self.any(either(*group))
                kept.append(negate(some) if conjunctive else some)
        return formulas.join(conjunctive, kept)

    def holds(self, referent: Referent, formula: Formula) -> Formula:
        if referent is ITSELF:
            return formula
        members = self.members(referent)
        if isinstance(members, Literal):
            formula = formulas.given(formula, members)
        formula = self.referents.settle(referent, formula)
        if formula in (ALWAYS, NEVER):
            return formula
        if self.circuit.knows(Meaning(Kind.ABOUT, referent, negate(formula))):
            return negate(self.holds(referent, negate(formula)))
        return self.circuit.derived(
            Meaning(Kind.ABOUT, referent, formula),
            lambda: self.circuit.emit(Kind.ABOUT, **self.referents.joint(referent, formula)),
        )

    def any(self, members: Formula) -> Formula:
        if members == NEVER:
            return NEVER
        return self.circuit.derived(
            Meaning(Kind.ANY, formula=members), lambda: self.circuit.emit(Kind.ANY, members)
        )

    def members(self, referent: Referent) -> Formula:
        """The set that holds just the referent."""
        return negate(self._other(referent, ALWAYS))

    def within_referent(self, members: Formula) -> tuple[Referent, Formula] | None:
        """For a set that can hold only a referent, that referent and what it takes for it to be a member."""
        for part in formulas.parts(members):
            found = self.meaning(part, Kind.OTHER)
            if found and found.referent and found.formula == ALWAYS and part == self.members(found.referent):
                assert isinstance(part, Literal)
                return found.referent, formulas.given(members, part)
        return None

    def relate(self, source: Referent | Formula, relation: Relation) -> Formula:
        if relation.order:
            everything = (1 << len(relation.order.values)) - 1
            pairs = []
            for position in range(len(relation.order.values)):
                earlier = (1 << position) - 1
                passed = everything & ~(2 * earlier + 1) if relation.flipped else earlier
                pairs.append(
                    (self.having(relation.order, 1 << position), self.having(relation.order, passed))
                )
            return self._matching(source, pairs)
        slot, exists = relation_slot(relation), EXISTS
        # The source exists, so what it owns needs only its own confidence, which these two make up.
        if sorts := owned_sorts(self.domain, relation):
            owned = either(*map(self.circuit.concept, sorts)) if self.domain.owners[1:] else ALWAYS
            exists = either(EXISTS, both(owned, literal(orphan_row(self.domain))))
        if isinstance(source, Referent):
            return both(exists, self._hop(Kind.FOLLOW, source, relation=slot))
        return both(exists, self.circuit.result(Kind.HOP_ANY, source, relation=slot))

    def foremost(self, members: Formula, relation: Relation) -> Formula:
        """The member ahead of all others in an attribute's order. One with no value is behind none."""
        assert relation.order
        attribute, cases = relation.order, []
        everything = (1 << len(attribute.values)) - 1
        for position in range(len(attribute.outcomes)):
            earlier = (1 << position) - 1
            behind = everything & ~(2 * earlier + 1) if relation.flipped else earlier
            rivals = both(
                members, negate(self.having(attribute, behind if position < len(attribute.values) else 0))
            )
            cases.append(
                both(
                    self.having(attribute, 1 << position), negate(self.circuit.result(Kind.OTHER_ANY, rivals))
                )
            )
        return both(members, either(*cases))

    def same(self, source: Referent | Formula, attribute: Attribute) -> Formula:
        sorts = self.each_value(self.domain.sort)
        if not attribute.exclusive:
            pairs = [both(sort, value) for sort in sorts for value in self.each_value(attribute)]
            return self._matching(source, zip(pairs, pairs, strict=True))
        window = self.window(attribute)
        if isinstance(source, Referent):
            alike = either(*(both(sort, self.holds(source, sort)) for sort in sorts))
            return both(EXISTS, alike, self._hop(Kind.SAME, source, **window))
        within = [
            both(sort, self.circuit.result(Kind.SAME_ANY, both(source, sort), **window)) for sort in sorts
        ]
        return both(EXISTS, either(*within))

    def weighted(self, members: Formula, applies: Formula) -> Formula:
        """The objects that a hop reaches where it applies, and the scene where it does not."""
        if applies == ALWAYS:
            return members
        assert isinstance(EXISTS, Literal)
        reached, default = formulas.given(members, EXISTS), self.having(self.domain.sort, 1)
        # A hop to what the source owns says in its own way that those exist.
        if EXISTS not in formulas.parts(members):
            return either(both(negate(applies), EXISTS, default), both(applies, members))
        if default == ALWAYS:
            return both(EXISTS, either(negate(applies), reached))
        return both(EXISTS, either(both(negate(applies), default), both(applies, reached)))

    def window(self, attribute: Attribute) -> dict[str, int]:
        """The fields that read which values objects have. Those count as independent of their membership."""
        return self.circuit.window(attribute) | {"values": len(attribute.values)}

    def _hop(self, kind: Kind, source: Referent, **fields: int) -> Formula:
        return self.circuit.derived(
            (kind, source, *fields.values()), lambda: self.referents.emit(kind, source, **fields)
        )

    def each_value(self, attribute: Attribute) -> list[Formula]:
        return [self.having(attribute, 1 << position) for position in range(len(attribute.values))]

    def having(self, attribute: Attribute, mask: int) -> Formula:
        return self.circuit.concept(Concept(attribute.name, attribute, mask))

    def _matching(self, source: Referent | Formula, pairs: Iterable[tuple[Formula, Formula]]) -> Formula:
        """The objects that meet a pair's first formula while some other source meets its second."""
        other: Callable[[Formula], Formula] = (
            (lambda theirs: self._other(source, theirs))
            if isinstance(source, Referent)
            else (lambda theirs: self.circuit.result(Kind.OTHER_ANY, both(source, theirs)))
        )
        return both(EXISTS, either(*(both(ours, other(theirs)) for ours, theirs in pairs if theirs != NEVER)))

    def _other(self, referent: Referent, formula: Formula) -> Formula:
        return self.circuit.derived(
            Meaning(Kind.OTHER, referent, formula),
            lambda: self.circuit.emit(Kind.OTHER, **self.referents.joint(referent, formula)),
        )
