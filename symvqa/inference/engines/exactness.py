"""`meanfield` takes the members of a set to be independent of one another and of everything else.

That is true of sets that concepts alone describe, as long as the answer reads them in one go. `count` is then
the Poisson-binomial distribution, and `unique` gives object i the normalised weight p_i ∏_{j≠i} (1 - p_j).
`symvqa check` is conservative: it may call a program approximate that is exact.

Operation weights keep this exactness, with one exception. If two weighted filters, or a union of them, test
the attribute that a later `same`, `distinct`, `repeated`, `commonest` or `rarest` reads, then value and
membership count as independent, even at weights of 1.
"""

from __future__ import annotations

from typing import NamedTuple

from symvqa.language.ir import CONSTANT, Node, Type, scope
from symvqa.language.program import Program
from symvqa.vector.lowering.coverage import first_uncovered

MANY_OBJECTS = 64
"""Past so many, compiling the vector machine pays wherever it is exact."""

_CONCEPTS, _COUNTS = 8, 2
"""The most in one program for which repeats are followed."""

_OF_SETS = frozenset({"scene", "select", "filter", "union", "intersect", "difference"})
_REASONS = {
    "relate": "the objects that it reaches count as independent",
    "same": "the objects that it reaches count as independent",
    "where": "its members count as independent",
}


class Approximation(NamedTuple):
    step: Node
    reason: str


def first_approximation(program: Program) -> Approximation | None:
    """The first step at which `meanfield` may depart from the truth, or None if it never does."""
    if uncovered := first_uncovered(program.nodes):
        return Approximation(uncovered[0], f"it cannot run {uncovered[1]}")
    # What each value depends on: one referent, some counts, or one set that it sums up.
    reads: dict[Node, frozenset[Node]] = {}
    concepts = 0
    for node in scope(program.root):
        concepts += node.operation == CONSTANT and node.type is Type.CONCEPT
        reads[node] = frozenset().union(*(reads.get(argument, ()) for argument in node.arguments))
        if node.operation == CONSTANT or node.type not in (
            Type.SET,
            Type.OBJECT,
            Type.NUMBER,
            Type.BOOL,
            Type.VALUE,
        ):
            continue
        if program.domain.owners:
            return Approximation(node, "a part counts as independent of its owner's other parts")
        if concepts > _CONCEPTS:
            return Approximation(
                node, f"past {_CONCEPTS} concepts, a fact that is used twice may count twice"
            )
        if reason := _reason(node, reads[node]):
            return Approximation(node, reason)
        if node.operation in ("unique", "pick", "count", "exist", "all"):
            reads[node] = frozenset([node])
    return None


def _reason(step: Node, reads: frozenset[Node]) -> str | None:
    operation, kinds = step.operation, {source.operation for source in reads}
    types = {argument.type for argument in step.arguments}
    if operation in _OF_SETS or operation in ("unique", "pick", "count", "exist", "all"):
        return "its set counts as independent of the referent that it is made from" if reads else None
    if operation == "*":
        return None if _counts(step) == 0 else "a count that is multiplied counts as several independent ones"
    if operation in ("+", "-") or types == {Type.NUMBER}:
        return None if _counts(step) <= _COUNTS else f"past {_COUNTS} counts, they count as independent"
    if operation == "not" or (operation in ("verify", "choose") and len(reads) == 1):
        return None
    if operation == "query":
        return None if step.detail.exclusive else "its values count as independent of the referent"
    about_one = len(reads) == 1 and kinds <= {"unique", "pick"}
    if operation in ("and", "or"):
        return None if about_one and _is_plain(step) else "its two sides count as independent"
    if operation in ("==", "!="):
        named = Type.CONCEPT in types and any(side.operation == "query" for side in step.arguments)
        return None if about_one and named else "its two sides count as independent"
    return _REASONS.get(operation, "the facts that it reads count as independent")


def _is_plain(formula: Node) -> bool:
    return all(node.operation != "choose" for node in scope(formula))


def _counts(number: Node) -> int:
    """It is asked of each sum in turn, so it goes no deeper than one that passes the limit."""
    times = dict.fromkeys(scope(number), 0)
    for node in times:
        times[node] = (node.operation == "count") + sum(times[argument] for argument in node.arguments)
    return times[number]
