"""Operations that others can say. The checker writes them out, so every semantics runs them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from symvqa.language.errors import ProgramError
from symvqa.language.ir import CONSTANT, Node, Type, constant, predicate

Call = Callable[..., Node]
"""Applies the operation of some name to arguments."""


def never_reduced(*_: Any) -> NoReturn:
    raise AssertionError("the checker expands this operation")


def for_any(call: Call, members: Node, test: Node) -> Node:
    return call("exist", call("where" if test.type is Type.PREDICATE else "filter", members, test))


def for_all(call: Call, members: Node, test: Node) -> Node | None:
    """A member for which a presupposition fails is a counterexample, as it is no member of the `where`."""
    if test.type is not Type.PREDICATE:
        return None
    return call("not", call("exist", call("difference", members, call("where", members, test))))


def implies(call: Call, premise: Node, conclusion: Node) -> Node:
    return call("or", call("not", premise), conclusion)


def nth(call: Call, members: Node, rank: Node, relation: Node) -> Node:
    if rank.operation != CONSTANT:
        before = call("-", rank, constant(1, Type.NUMBER))
    elif not isinstance(rank.detail, int) or rank.detail < 1:
        raise ProgramError(
            "`nth` counts in whole numbers from 1", help="from the other end, use `inverse(r)`"
        )
    elif rank.detail == 1:
        return call("most", members, relation)
    else:
        before = constant(rank.detail - 1, Type.NUMBER)

    def has_the_rank(member: Node) -> Node:
        return call("==", call("count", call("intersect", members, call("relate", member, relation))), before)

    return call("unique", call("where", members, predicate(has_the_rank)))
