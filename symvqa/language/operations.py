"""The table of operations: each one's signature, documentation and reduction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from symvqa.language import expansions
from symvqa.language.domain import Attribute, Concept, named_slot
from symvqa.language.ir import CONSTANT, RUNNABLE, Node, Type, walk
from symvqa.language.program import Program

SET, OBJECT, NUMBER, BOOL, VALUE = Type.SET, Type.OBJECT, Type.NUMBER, Type.BOOL, Type.VALUE
CONCEPT, RELATION, ATTRIBUTE = Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE


class Signature(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type


@dataclass(frozen=True)
class Operation:
    """One row of the table.

    Attributes:
        usage: how it is written.
        signatures: the first that fits is used. An Object fits a Set parameter.
        reduce: takes a `Primitives` and the arguments.
        repeats: whether the last parameter may be given any number of times.
        presupposes: what must hold for it to have a value.
        weighted: whether a weight says how far it applies.
        expand: takes a function that applies operations, and the arguments. If it gives a node, that stands
            for the call.
    """

    name: str
    usage: str
    signatures: tuple[Signature, ...]
    meaning: str
    reduce: Callable[..., Any] = expansions.never_reduced
    repeats: bool = False
    presupposes: str | None = None
    weighted: bool = False
    expand: Callable[..., Node | None] | None = None

    def parameters(self, signature: Signature, count: int) -> tuple[Type, ...]:
        """A signature's parameter types for a call with `count` arguments."""
        given = signature.parameters
        return given + given[-1:] * (count - len(given)) if self.repeats else given


OPERATIONS: dict[str, Operation] = {}


def _row(
    name: str,
    usage: str,
    types: list[tuple[Type, ...]],
    meaning: str,
    *reduce: Callable[..., Any],
    **more: Any,
) -> None:
    signatures = tuple(Signature(kind[:-1], kind[-1]) for kind in types)
    OPERATIONS[name] = Operation(name, usage, signatures, meaning, *reduce, **more)  # type: ignore[arg-type]


_EQUATABLE: list[tuple[Type, ...]] = [
    (NUMBER, NUMBER, BOOL), (OBJECT, OBJECT, BOOL), (BOOL, BOOL, BOOL), (VALUE, VALUE, BOOL),
    (VALUE, CONCEPT, BOOL), (CONCEPT, VALUE, BOOL), (VALUE, Type.LABEL, BOOL), (Type.LABEL, VALUE, BOOL),
]  # fmt: skip
_ORDERED: list[tuple[Type, ...]] = [(NUMBER, NUMBER, BOOL)]
_LOGICAL: list[tuple[Type, ...]] = [(BOOL, BOOL, BOOL), (CONCEPT, CONCEPT, CONCEPT)]

# fmt: off
_row("scene", "scene", [(SET,)],
     "every object",
     lambda p: p.everything())
_row("select", "select(c, ...)", [(CONCEPT, SET)],
     "the objects that have all the concepts",
     lambda p, *cs: p.restrict(p.everything(), cs), repeats=True, weighted=True)
_row("filter", "filter(s, c, ...)", [(SET, CONCEPT, SET)],
     "the members that have all the concepts",
     lambda p, s, *cs: p.restrict(s, cs), repeats=True, weighted=True)
_row("union", "union(s, t, ...)", [(SET, SET, SET)],
     "the objects in any of the sets",
     lambda p, *sets: p.either(*sets), repeats=True)
_row("intersect", "intersect(s, t, ...)", [(SET, SET, SET)],
     "the objects in all of the sets",
     lambda p, *sets: p.both(*sets), repeats=True)
_row("difference", "difference(s, t)", [(SET, SET, SET)],
     "the members of `s` that are not in `t`",
     lambda p, s, t: p.both(s, p.negate(t)))
_row("unique", "unique(s)", [(SET, OBJECT)],
     '"the": the only member',
     lambda p, s: p.unique(s), presupposes="exactly one member")
_row("pick", "pick(s)", [(SET, OBJECT)],
     "any one member, each equally likely",
     lambda p, s: p.pick(s), presupposes="at least one member")
_row("relate", "relate(o, r)", [(OBJECT, RELATION, SET), (SET, RELATION, SET)],
     "the objects that are `r` of the object, or of any member of a set",
     lambda p, source, r: p.relate(source, r), weighted=True)
_row("inverse", "inverse(r)", [(RELATION, RELATION)],
     "the relation turned round",
     lambda p, r: r.inverse)
_row("same", "same(o, attribute)", [(OBJECT, ATTRIBUTE, SET), (SET, ATTRIBUTE, SET)],
     "the other objects that share a value with the object, or with some other member of a set",
     lambda p, source, attribute: p.same(source, attribute), weighted=True)
_row("count", "count(s)", [(SET, NUMBER)],
     "how many members there are",
     lambda p, s: p.count(s))
_row("+", "a + b", [(NUMBER, NUMBER, NUMBER)], "the sum", lambda p, a, b: p.add(a, b, 1))
_row("-", "a - b", [(NUMBER, NUMBER, NUMBER)], "the difference", lambda p, a, b: p.add(a, b, -1))
_row("exist", "exist(s)", [(SET, BOOL)],
     "whether there is a member",
     lambda p, s: p.exist(s))
_row("all", "all(s, c)", [(SET, CONCEPT, BOOL), (SET, Type.PREDICATE, BOOL)],
     "whether every member has the concept, or with `x => b` makes the Bool hold; true of an empty set",
     lambda p, s, c: p.negate(p.exist(p.both(s, p.negate(c)))), expand=expansions.for_all)
_row("verify", "verify(o, c)", [(OBJECT, CONCEPT, BOOL)],
     "whether the object has the concept",
     lambda p, o, c: p.holds(o, c))
_row("related", "related(a, r, b)", [(OBJECT, RELATION, OBJECT, BOOL)],
     "whether `a` is `r` of `b`",
     lambda p, a, r, b: p.holds(a, p.relate(b, r)))
_row("query", "query(o, attribute)", [(OBJECT, ATTRIBUTE, VALUE)],
     "the object's value",
     lambda p, o, attribute: p.query(o, attribute),
     presupposes="exactly one value, if the attribute is not exclusive or a Number is wanted")
_row("==", "a == b", _EQUATABLE,
     "whether two numbers, objects, Bools or values are the same; a value may be named (`== red`)",
     lambda p, a, b: p.equal(a, b))
_row("!=", "a != b", _EQUATABLE, "the opposite of `==`", lambda p, a, b: p.negate(p.equal(a, b)))
_row("<", "a < b", _ORDERED, "less than", lambda p, a, b: p.less(a, b))
_row("<=", "a <= b", _ORDERED, "at most", lambda p, a, b: p.negate(p.less(b, a)))
_row(">", "a > b", _ORDERED, "more than", lambda p, a, b: p.less(b, a))
_row(">=", "a >= b", _ORDERED, "at least", lambda p, a, b: p.negate(p.less(a, b)))
_row("and", "a and b", _LOGICAL, "both, of Bools or of concepts", lambda p, a, b: p.both(a, b))
_row("or", "a or b", _LOGICAL, "either, of Bools or of concepts", lambda p, a, b: p.either(a, b))
_row("not", "not a", [(BOOL, BOOL), (CONCEPT, CONCEPT)],
     "the opposite, of a Bool or of a concept",
     lambda p, a: p.negate(a))
_row("where", "where(s, x => b)", [(SET, Type.PREDICATE, SET)],
     "the members for which the Bool holds; a presupposition that fails inside counts as false",
     lambda p, s, predicate: p.where(s, predicate))
_row("most", "most(s, r)", [(SET, RELATION, OBJECT)],
     "the member that no other member is `r` of: the leftmost, the largest",
     lambda p, s, r: p.most(s, r), presupposes="exactly one such member")
_row("nearest", "nearest(s, o)", [(SET, OBJECT, OBJECT)],
     "the member, other than `o`, that is closest to `o`",
     lambda p, s, o: p.nearest(s, o), presupposes="exactly one closest member")
_row("distinct", "distinct(s, attribute)", [(SET, ATTRIBUTE, NUMBER)],
     "how many different values the members have",
     lambda p, s, attribute: p.distinct(s, attribute))
_row("repeated", "repeated(s, attribute)", [(SET, ATTRIBUTE, BOOL)],
     "whether two members have a value in common",
     lambda p, s, attribute: p.repeated(s, attribute))
_row("commonest", "commonest(s, attribute)", [(SET, ATTRIBUTE, VALUE)],
     "the value that the most members have",
     lambda p, s, attribute: p.by_frequency(s, attribute, commonest=True), presupposes="a value, and no tie")
_row("rarest", "rarest(s, attribute)", [(SET, ATTRIBUTE, VALUE)],
     "of the values that members have, the one that the fewest have",
     lambda p, s, attribute: p.by_frequency(s, attribute, commonest=False), presupposes="a value, and no tie")
_row("which", "which(label: b, ...)", [(Type.OPTION, Type.OPTION, VALUE)],
     "the label whose Bool holds",
     lambda p, *options: p.which(options), repeats=True, presupposes="exactly one Bool that holds")
_row("choose", "choose(o, c, d, ...)", [(OBJECT, CONCEPT, CONCEPT, VALUE)],
     "the concept, of those given, that the object has",
     lambda p, o, *cs: p.which([p.holds(o, c) for c in cs]),
     repeats=True, presupposes="exactly one of the concepts")

CORE = frozenset(OPERATIONS)
"""The operations so far are those of the English parser and the question generator. No `def` replaces one."""

_ARITHMETIC: list[tuple[Type, ...]] = [(NUMBER, NUMBER, NUMBER)]
_AGGREGATE: list[tuple[Type, ...]] = [(SET, ATTRIBUTE, NUMBER)]
_ANY_TYPE = sorted(RUNNABLE, key=lambda type: type is SET)

_row("*", "a * b", _ARITHMETIC, "the product", lambda p, a, b: p.multiply(a, b))
_row("/", "a / b", _ARITHMETIC, "the exact quotient",
     lambda p, a, b: p.divide(a, b, remainder=False), presupposes="a divisor that is not zero")
_row("%", "a % b", _ARITHMETIC, "the remainder, which has the divisor's sign",
     lambda p, a, b: p.divide(a, b, remainder=True), presupposes="a divisor that is not zero")
_row("sum", "sum(s, attribute)", _AGGREGATE, "the total of the members' numbers",
     lambda p, s, attribute: p.total(s, attribute, mean=False))
_row("mean", "mean(s, attribute)", _AGGREGATE, "their mean",
     lambda p, s, attribute: p.total(s, attribute, mean=True), presupposes="a member that has a number")
_row("min", "min(s, attribute)", _AGGREGATE, "the least of them",
     lambda p, s, attribute: p.extreme(s, attribute, greatest=False),
     presupposes="a member that has a number")
_row("max", "max(s, attribute)", _AGGREGATE, "the greatest of them",
     lambda p, s, attribute: p.extreme(s, attribute, greatest=True), presupposes="a member that has a number")
_row("object", "object(i)", [(NUMBER, OBJECT)], "the object in slot `i`, from 0",
     lambda p, i: p.in_slot(i), presupposes="an object in that slot")
_row("farthest", "farthest(s, o)", [(SET, OBJECT, OBJECT)],
     "the member, other than `o`, that is farthest from `o`",
     lambda p, s, o: p.farthest(s, o), presupposes="exactly one farthest member")
_row("nth", "nth(s, k, r)", [(SET, NUMBER, RELATION, OBJECT)],
     "the member that `k - 1` other members are `r` of: the second from the left",
     presupposes="exactly one such member", expand=expansions.nth)
_row("reach", "reach(s, r)", [(SET, RELATION, SET)],
     "the objects that one or more steps of `r` lead to",
     lambda p, s, r: p.reach(s, r))
_row("any", "any(s, x => b)", [(SET, Type.PREDICATE, BOOL), (SET, CONCEPT, BOOL)],
     "whether the Bool holds for some member, or some member has a concept", expand=expansions.for_any)
_row("implies", "implies(a, b)", _LOGICAL, "`not a or b`", expand=expansions.implies)
_row("if", "if(b, x, y)", [(BOOL, type, type, type) for type in _ANY_TYPE],
     "`x` if the Bool holds, and otherwise `y`",
     lambda p, b, x, y: p.branch(b, x, y), presupposes="a value in the branch that is taken")
_row("given", "given(x, b)", [(type, BOOL, type) for type in _ANY_TYPE],
     "`x`, with the Bool as evidence",
     lambda p, x, b: p.given(x, b), presupposes="the evidence to hold")

REGIONS = {"left_half": (0, False), "right_half": (0, True), "top_half": (1, False), "bottom_half": (1, True)}
"""Each one's axis, and whether it lies past the middle."""

for _name, _half in REGIONS.items():
    _row(_name, _name, [(CONCEPT,)], f"having its centre in the {_name.replace('_', ' ')} of the picture",
         lambda p, half=_half: p.half(half[0], later=half[1]))
# fmt: on


def presupposes(step: Node) -> bool:
    """Whether a node can fail to have a value."""
    if step.operation == "query" and step.type is NUMBER:
        attribute = step.detail
        return attribute.optional or (
            not attribute.numeric and len(attribute.numbers) < len(attribute.values)
        )
    if step.operation == "query":
        return not step.detail.exclusive
    return step.operation in OPERATIONS and OPERATIONS[step.operation].presupposes is not None


def named_sorts(selection: Node, sort: Attribute) -> Concept:
    """The sorts that a `select` ranges over: those that its concepts name, or else the default one.

    A concept names a sort by being one, or by belonging to an attribute of that sort. A negated
    concept names none, so `select(not wheel)` stays among objects.
    """
    mask = 0
    for node in walk(selection, lambda node: node.operation != "not"):
        if node.operation == CONSTANT:
            attribute = node.detail.attribute
            if attribute == sort:
                mask |= node.detail.mask
            elif attribute.sort:
                mask |= 1 << sort.values.index(attribute.sort)
    return Concept(sort.name, sort, mask or 1)


def named_slots(program: Program) -> frozenset[int]:
    """By `named_slot`, what a program needs a scene to know."""
    domain = program.domain
    named: list[Any] = [domain.sort, *(relation for _, relation in domain.owners)]
    for node in program.nodes:
        if node.operation == CONSTANT and node.type in (CONCEPT, RELATION, ATTRIBUTE):
            named.append(node.detail.attribute if node.type is CONCEPT else node.detail)
        elif node.operation in ("nearest", "farthest"):
            named.append(None)
    return frozenset(named_slot(domain, thing) for thing in named)


def names_a_region(program: Program) -> bool:
    return any(node.operation in REGIONS for node in program.nodes)
