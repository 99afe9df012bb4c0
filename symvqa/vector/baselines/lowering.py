"""Lowering for `additive` (CCO) and `minmax` (NS-CL): each source operation, as written, on logits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, NoReturn

from symvqa.language.domain import Attribute, Concept, Domain, Relation, named_slot
from symvqa.language.errors import ProgramError
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, Node, scope
from symvqa.language.operations import OPERATIONS, named_sorts
from symvqa.vector.baselines.instructions import Attend, Merge, Module
from symvqa.vector.instructions import (
    CLEVR_LOGIT_KINDS,
    EXISTENCE_ROW,
    FALSE,
    FIRST_CONCEPT_ROW,
    LOGIT_KINDS,
    NEGATED,
    TRUE,
    Kind,
    Readout,
)
from symvqa.vector.lowering import numbers
from symvqa.vector.lowering.circuit import Emitter
from symvqa.vector.lowering.formulas import Literal
from symvqa.vector.lowering.numbers import CountTerm, Number
from symvqa.vector.lowering.sets import relation_slot

_EXISTS = EXISTENCE_ROW << 2

Scored = Callable[[Module], int]
"""A formula over concepts. Its row waits for the step that reads it, whose module calibrates it."""


class Attention(NamedTuple):
    """An Object: the register of its distribution over objects."""

    register: int


class Scores(NamedTuple):
    """A Value: the register of a logit for each outcome."""

    register: int
    names: tuple[str, ...]
    referent: Attention | None = None


class LogitScope:
    """Its public methods from `everything` on are the language's `Primitives`. A row is an operand."""

    def __init__(self, domain: Domain, name: str, weights: Mapping[Node, int], *, additive: bool) -> None:
        self.domain, self.name, self.weights = domain, name, weights
        self.circuit, self.additive = Emitter(domain), additive
        self.facts: dict[Scored | int, int] = {}
        self.named = {domain.sort.index, *(named_slot(domain, relation) for _, relation in domain.owners)}

    def lower(self, root: Node) -> Any:
        values: dict[Node, Any] = {}
        for self.node in scope(root):
            given = [values.get(argument) for argument in self.node.arguments]
            if self.node.operation == CONSTANT:
                values[self.node] = self.constant(self.node.detail)
            elif self.node.operation in (OPTION, PREDICATE):
                values[self.node] = given[0]
            else:
                values[self.node] = OPERATIONS[self.node.operation].reduce(self, *given)
        result, reading = values[root], Readout[root.type.name]
        if isinstance(result, Number):
            self.circuit.finish(reading, x=self.total(result), subtracted=result.subtracted)
        elif isinstance(result, Scores):
            self.circuit.finish(reading, onto=result.register)
        else:
            self.circuit.finish(reading, x=getattr(result, "register", result))
        self.circuit.unit.kinds = self.circuit.unit.kinds & LOGIT_KINDS | CLEVR_LOGIT_KINDS
        return result

    def constant(self, value: Any) -> Any:
        if isinstance(value, Attribute | Relation):
            self.named.add(named_slot(self.domain, value))
        return (
            self.concept(value)
            if isinstance(value, Concept)
            else Number(value)
            if isinstance(value, int)
            else value
        )

    def concept(self, concept: Concept) -> Scored:
        self.named.add(concept.attribute.index)
        if concept.mask.bit_count() != 1:
            window = self.circuit.window(concept.attribute, concept.mask)
            return lambda module: self.circuit.emit(Kind.BEST, **window, module=module)
        row = FIRST_CONCEPT_ROW + concept.attribute.column + concept.mask.bit_length() - 1
        self.facts[scored := lambda module: self.circuit.emit(Kind.SCORE, x=row << 2, module=module)] = (
            row << 2
        )
        return scored

    def row(self, value: Any, module: Module = Module.FILTER) -> int:
        if isinstance(value, Attention):
            return self.circuit.emit(Kind.ATTEND, x=value.register, how=Attend.MEMBERS)
        return value(module) if callable(value) else value

    def merge(self, members: int, scores: Scored | int, *, first: bool) -> int:
        """A step's scores, as far as its weight says, into the set that it was given."""
        how = (Merge.SCALED if first else Merge.ADDED) if self.additive else Merge.LESSER
        fields = {"x": members, "how": how, "step": self.weights.get(self.node, -1) + 1}
        module = Module.SELECT if first else Module.FILTER
        if scores in self.facts:
            return self.circuit.emit(Kind.MERGE, **fields, y=self.facts[scores], module=module + 1)
        return self.circuit.emit(Kind.MERGE, **fields, y=self.row(scores, module))

    def total(self, number: Number) -> int:
        """The register of a number's counts, without its constant."""
        self.circuit.unit.counts, total = max(self.circuit.unit.counts, number.counts), TRUE
        for term, times in number.terms:
            assert isinstance(term.formula, Literal)
            total = self.circuit.emit(Kind.SUM, x=term.formula.fact, y=total, times=times)
        return total

    def beyond(self, source: Any, attribute: Attribute, backward: bool) -> int:
        """The objects whose value comes after that of the source, or of some member."""
        values = [self.concept(attribute.concept(position)) for position in range(len(attribute.values))]
        values, cases = values[::-1] if backward else values, [FALSE]
        for at in range(1, len(values)):
            earlier = self.either(*values[:at])
            passed = (
                self.holds(source, earlier)
                if isinstance(source, Attention)
                else self.exist(self.both(source, earlier))
            )
            cases.append(self.both(values[at], passed))
        return self.either(*cases)

    def undefined(self, *_: Any, **__: Any) -> NoReturn:
        raise ProgramError(
            f"`{self.name}` does not define `{self.node.operation}` as it is used here",
            help="the default semantics does",
        )

    def everything(self) -> int:
        sort = self.domain.sort
        return self.both(_EXISTS, self.concept(named_sorts(self.node, sort))) if sort.values[1:] else _EXISTS

    def restrict(self, members: Any, concepts: Sequence[Scored]) -> int:
        first = self.node.operation == "select" or self.node.arguments[0].operation == "scene"
        members = self.row(members)
        for concept in concepts:
            members = self.merge(members, concept, first=first)
            first = False
        return members

    def both(self, *given: Any) -> Any:
        if all(map(callable, given)):
            return lambda module: self.both(*(scored(module) for scored in given))
        return reduce(lambda a, b: self.circuit.emit(Kind.MERGE, x=a, y=b), map(self.row, given))

    def either(self, *given: Any) -> Any:
        return self.negate(self.both(*map(self.negate, given)))

    def negate(self, value: Any) -> Any:
        return (lambda module: value(module) ^ NEGATED) if callable(value) else self.row(value) ^ NEGATED

    def unique(self, members: Any) -> Attention:
        return Attention(
            self.circuit.emit(
                Kind.ATTEND, x=self.row(members), how=Attend.SOFTMAX if self.additive else Attend.PEAK
            )
        )

    pick = unique

    def most(self, members: Any, relation: Relation) -> Attention:
        return self.unique(self.both(members, self.negate(self.relate(self.row(members), relation.inverse))))

    def relate(self, source: Any, relation: Relation) -> int:
        if relation.order:
            return self.merge(_EXISTS, self.beyond(source, relation.order, relation.flipped), first=True)
        module = Module.VERIFY if self.node.operation == "related" else Module.FILTER
        one = isinstance(source, Attention)
        fields = {"x": source.register if one else source, "referent": int(one)}
        reached = self.circuit.emit(Kind.SHIFT, **fields, relation=relation_slot(relation), module=module)
        return self.merge(_EXISTS, reached, first=True)

    def same(self, source: Any, attribute: Attribute) -> int:
        source = source if isinstance(source, Attention) else self.unique(source)
        window = self.circuit.window(attribute)
        alike = self.circuit.emit(
            Kind.MATCH, x=source.register, **window, values=len(attribute.values), module=Module.QUERY
        )
        return self.merge(_EXISTS, alike, first=True)

    def exist(self, members: Any) -> int:
        return self.circuit.emit(Kind.POOL, y=self.row(members))

    def holds(self, referent: Attention, formula: Any) -> int:
        module = Module.QUERY if self.node.operation == "choose" else Module.VERIFY
        return self.circuit.emit(Kind.POOL, x=referent.register, y=self.row(formula, module))

    def count(self, members: Any) -> Number:
        return Number(0, ((CountTerm(Literal(self.row(members), 1, 3)), 1),))

    def add(self, left: Number, right: Number, sign: int) -> Number:
        return numbers.add(left, right, sign)

    def multiply(self, left: Number, right: Number) -> Number:
        return numbers.multiply(left, right)

    def less(self, left: Number, right: Number, *, equal: bool = False) -> int:
        difference = numbers.add(right, left, -1)
        return self.circuit.emit(
            Kind.COMPARE, x=self.total(difference), constant=difference.constant, equal=int(equal)
        )

    def equal(self, left: Any, right: Any) -> int:
        if isinstance(left, Number):
            return self.less(left, right, equal=True)
        if isinstance(left, Attention):
            return self.holds(left, right)
        if not isinstance(left, Scores):
            left, right = right, left
        if not isinstance(left, Scores):
            return self.either(self.both(left, right), self.both(self.negate(left), self.negate(right)))
        if callable(right) and left.referent:
            return self.holds(left.referent, right)
        if isinstance(right, str):
            return self.circuit.emit(
                Kind.AGREE, onto=left.register, place=left.names.index(right), values=len(left.names)
            )
        if not isinstance(right, Scores) or left.names != right.names:
            self.undefined()
        return self.circuit.emit(
            Kind.AGREE, onto=left.register, against=right.register, values=len(left.names)
        )

    def query(self, referent: Attention, attribute: Attribute) -> Scores:
        window = self.circuit.window(attribute)
        register = self.circuit.emit(Kind.CLASSIFY, x=referent.register, **window, module=Module.QUERY)
        return Scores(register, attribute.values, referent)

    def which(self, options: Sequence[int]) -> Scores:
        self.circuit.unit.values, total = max(self.circuit.unit.values, len(options)), TRUE
        for position, option in enumerate(options):
            total = self.circuit.emit(Kind.OFFER, x=option, onto=total, place=position)
        return Scores(total, self.node.detail)

    nearest = where = distinct = repeated = by_frequency = undefined
