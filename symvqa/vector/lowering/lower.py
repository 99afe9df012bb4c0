"""Lowering's driver: each source operation's reduction, applied in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from symvqa.language.domain import Attribute, Concept, Domain, Relation, named_slot
from symvqa.language.errors import ProgramError
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, VARIABLE, Node, Type, scope
from symvqa.language.operations import OPERATIONS, named_sorts
from symvqa.vector.instructions import FALSE, LOOPS_PER_LEVEL, Kind, Readout
from symvqa.vector.lowering import formulas, numbers, scopes
from symvqa.vector.lowering.circuit import EXISTS, FIRST_DERIVED, FIRST_WEIGHT, LARGEST_FORMULA, Emitter
from symvqa.vector.lowering.formulas import ALWAYS, NEVER, Formula, both, either, literal, negate
from symvqa.vector.lowering.numbers import Number, Numbers
from symvqa.vector.lowering.referents import ITSELF, Referent
from symvqa.vector.lowering.sets import Sets, relation_slot
from symvqa.vector.lowering.values import Query, Value, Values


class Rules(NamedTuple):
    """What lowering takes from a semantics.

    Attributes:
        folded: as in `Semantics`.
        linked: whether two counts may share one tally, which takes a conjunction to be a product.
        weights: each weighted step's place among the program's steps.
    """

    name: str
    folded: bool
    linked: bool
    weights: Mapping[Node, int]


class Scope:
    """Lowers one unit. Its public methods from `everything` on are the language's `Primitives`."""

    def __init__(self, domain: Domain, rules: Rules, outer: Scope | None = None) -> None:
        self.domain, self.rules, self.outer = domain, rules, outer
        self.folded, self.weights = rules.folded, rules.weights
        self.circuit = Emitter(domain)
        self.sets = Sets(self.circuit, domain)
        self.numbers, self.values = (
            Numbers(self.sets, rules.folded and rules.linked),
            Values(self.sets),
        )
        self.level: int = outer.level + 1 if outer else 0
        self.bound: dict[Node, Referent] = dict(outer.bound) if outer else {}
        self.picks: dict[Node, int] = dict(outer.picks) if outer else {}
        self.presupposed: frozenset[Node] = outer.presupposed if outer else frozenset()
        self.slots: dict[tuple[Node, Formula], int] = {}
        self.variable: Node | None = None
        self.named: set[int] = (
            outer.named if outer else {named_slot(domain, relation) for _, relation in domain.owners}
        )
        self.named.add(domain.sort.index)

    def lower(self, root: Node) -> Any:
        unit, nodes = self.circuit.unit, scope(root)
        self.root = root
        self.claims = {node: rank for rank, node in enumerate(nodes, 1) if node not in self.presupposed}
        self.presupposed |= frozenset(nodes)
        self.uses = {(node.operation, node.arguments[0]) for node in self.presupposed if node.arguments}
        visible = {variable.detail for variable in self.bound}
        picks = [pick for pick in scopes.shared_picks(root, visible) if pick not in self.picks]
        if len(picks) >= LOOPS_PER_LEVEL:
            raise ProgramError(f"more than {LOOPS_PER_LEVEL - 1} picks are each used more than once")
        unit.picks = len(picks)
        self.picks |= {pick: self.level * LOOPS_PER_LEVEL + 1 + number for number, pick in enumerate(picks)}
        values: dict[Node, Any] = {}
        for needed in (*map(scope, picks), nodes):
            self.evaluate(needed, values)
        result, circuit, reading = values[root], self.circuit, Readout[root.type.name]
        if root.type is Type.NUMBER:
            answer = {"onto": self.numbers.distribution(result)}
        elif root.type is Type.VALUE:
            answer = {"onto": self.values.distribution(result)}
        elif root.type is Type.BOOL and result in (ALWAYS, NEVER):
            # CLEVR's layout has no row for an answer.
            answer = {"onto": self.numbers.distribution(Number(0)), "negated": int(result == NEVER)}
            reading = Readout.RANGE
        else:
            row = self.sets.referents.row if root.type is Type.OBJECT else circuit.row
            answer = {"x": circuit.held(row(result))}
        self.sets.referents.finish()
        circuit.finish(reading, **answer)
        return result

    def evaluate(self, nodes: list[Node], values: dict[Node, Any]) -> None:
        for node in nodes:
            if node in values:
                continue
            if node.operation == CONSTANT:
                values[node] = self.constant(node.detail)
            elif node.operation == VARIABLE:
                values[node] = self.bound[node]
            elif node.operation in (PREDICATE, OPTION):
                values[node] = node if node.operation == PREDICATE else values[node.arguments[0]]
            else:
                self.node, self.claim = node, self.claims.get(node, 0)
                arguments = [self.argument(node, position, values) for position in range(len(node.arguments))]
                values[node] = OPERATIONS[node.operation].reduce(self, *arguments)

    def constant(self, value: Any) -> Any:
        if isinstance(value, Concept):
            self.named.add(value.attribute.index)
            return self.circuit.concept(value)
        if isinstance(value, Attribute | Relation):
            self.named.add(named_slot(self.domain, value))
        return Number(value) if isinstance(value, int) else value

    def argument(self, node: Node, position: int, values: dict[Node, Any]) -> Any:
        value = values[node.arguments[position]]
        if isinstance(value, Referent):
            operation = OPERATIONS[node.operation]
            wants_set = operation.parameters(operation.signatures[0], position + 1)[position] is Type.SET
            return self.sets.members(value) if wants_set else value
        if not isinstance(value, Formula) or (node.type is Type.CONCEPT and value.size <= LARGEST_FORMULA):
            return value
        # The concepts that a Value is compared with describe its outcomes, not an object.
        if node.operation in ("==", "!=") and node.arguments[position].type is Type.CONCEPT:
            return value
        return self.circuit.opaque(value) if not self.folded or value.size > LARGEST_FORMULA else value

    def introduce(self, kind: Kind, members: Formula, **fields: int) -> Referent:
        return self.sets.referents.introduce(Referent(kind, members, **fields), self.claim)

    def also(self, *operations: str) -> bool:
        """Whether this operation's set goes to one of these too, whose presuppositions then hold of it."""
        return self.folded and any((name, self.node.arguments[0]) in self.uses for name in operations)

    def decided(self, members: Formula) -> Formula:
        return members if self.folded else self.circuit.result(Kind.DECIDE, members)

    def applies(self) -> Formula:
        """That this operation applies to an object."""
        return literal(FIRST_WEIGHT + self.weights[self.node]) if self.node in self.weights else ALWAYS

    def everything(self) -> Formula:
        sort = self.domain.sort
        return both(EXISTS, self.circuit.concept(named_sorts(self.node, sort))) if sort.values[1:] else EXISTS

    def restrict(self, members: Formula, concepts: Sequence[Formula]) -> Formula:
        return self.both(members, either(negate(self.applies()), both(*concepts)))

    def both(self, *given: Formula) -> Formula:
        return self.sets.join(True, given)

    def either(self, *given: Formula) -> Formula:
        return self.sets.join(False, given)

    def negate(self, formula: Formula) -> Formula:
        return negate(formula)

    def unique(self, members: Formula) -> Referent:
        if within := self.sets.within_referent(members):
            return self.introduce(Kind.SOLE, self.sets.referents.narrowed(*within), x=FALSE)
        return self.introduce(Kind.UNIQUE, members)

    def pick(self, members: Formula) -> Referent:
        if self.node not in self.picks:
            return self.introduce(Kind.PICK, members)
        loop, chosen = self.picks[self.node], self.sets.referents.row(self.introduce(Kind.PICK, members))
        if loop // LOOPS_PER_LEVEL == self.level:
            self.circuit.emit(Kind.WEIGH, x=chosen, loop=loop, claim=1)
        return Referent(Kind.BOUND, members, loop=loop)

    def most(self, members: Formula, relation: Relation) -> Referent:
        if relation.order:
            some = self.circuit.row(self.sets.any(members))
            return self.introduce(Kind.SOLE, self.sets.foremost(members, relation), x=some)
        return self.introduce(Kind.MOST, members, relation=relation_slot(relation))

    def nearest(self, members: Formula, anchor: Referent) -> Referent:
        self.named.add(named_slot(self.domain, None))
        return self.introduce(Kind.NEAREST, members, x=self.sets.referents.row(anchor))

    def relate(self, source: Referent | Formula, relation: Relation) -> Formula:
        return self.sets.weighted(self.sets.relate(source, relation), self.applies())

    def same(self, source: Referent | Formula, attribute: Attribute) -> Formula:
        return self.sets.weighted(self.sets.same(source, attribute), self.applies())

    def where(self, members: Formula, predicate: Node) -> Formula:
        variable, body = predicate.arguments
        if scopes.is_local(predicate):
            values: dict[Node, Any] = {variable: ITSELF}
            self.evaluate(scope(body), values)
            return both(members, values[body])
        # The body runs in the outermost unit that binds its variables, so it is repeated least.
        host = self
        while host.outer and host.variable and host.variable.detail not in predicate.free:
            host = host.outer
        description = both(
            *(part for part in formulas.parts(members) if max(part.facts, default=0) < FIRST_DERIVED)
        )
        if (predicate, description) not in host.slots:
            inner = Scope(self.domain, self.rules, host)
            inner.variable = variable
            inner.bound[variable] = Referent(Kind.BOUND, description, loop=inner.level * LOOPS_PER_LEVEL)
            inner.lower(body)
            host.slots[predicate, description] = len(host.circuit.unit.bodies)
            host.circuit.unit.bodies.append(inner.circuit.unit)
        return both(
            members, self.circuit.result(Kind.LOAD, level=host.level, body=host.slots[predicate, description])
        )

    def exist(self, members: Formula) -> Formula:
        if self.node.operation == "exist":
            if self.also("unique", "pick", "most", "nearest"):
                return ALWAYS
            # CLEVR's layout has a tally in any case, and so needs no other instruction for this.
            if self.also("count") or (self.node is self.root and self.numbers.links and not self.outer):
                return self.less(Number(0), self.count(members))
        return self.numbers.exist(self.decided(members))

    def holds(self, referent: Referent, formula: Formula) -> Formula:
        return self.sets.holds(referent, formula)

    def count(self, members: Formula) -> Number:
        return Number(1) if self.also("unique") else self.numbers.count(self.decided(members))

    def distinct(self, members: Formula, attribute: Attribute) -> Number:
        return self.numbers.distinct(members, attribute)

    def repeated(self, members: Formula, attribute: Attribute) -> Formula:
        return self.numbers.repeated(members, attribute)

    def add(self, left: Number, right: Number, sign: int) -> Number:
        return numbers.add(left, right, sign)

    def multiply(self, left: Number, right: Number) -> Number:
        return numbers.multiply(left, right)

    def less(self, left: Number, right: Number) -> Formula:
        return self.numbers.compare(numbers.add(left, right, -1), equal=False)

    def equal(self, left: Any, right: Any) -> Formula:
        if isinstance(left, Number):
            return self.numbers.compare(numbers.add(left, right, -1), equal=True)
        if isinstance(left, Referent):
            apart = both(left.description, right.description) == NEVER
            return NEVER if apart else self.holds(left, self.sets.members(right))
        if not isinstance(left, Value):
            left, right = right, left
        if not isinstance(left, Value):
            return self.either(self.both(left, right), self.both(negate(left), negate(right)))
        if isinstance(right, Value):
            return self.values.equal(left, right)
        return (
            self.values.named(left, right) if isinstance(right, str) else self.values.described(left, right)
        )

    def query(self, referent: Referent, attribute: Attribute) -> Value:
        if attribute.exclusive:
            return Query(referent, attribute)
        return self.which([self.holds(referent, value) for value in self.sets.each_value(attribute)])

    def by_frequency(self, members: Formula, attribute: Attribute, *, commonest: bool) -> Value:
        return self.values.by_frequency(members, attribute, self.claim, not commonest)

    def which(self, options: Sequence[Formula]) -> Value:
        return self.values.which(options, self.node.detail, self.claim)
