"""Which parts of a program are run once for each object: `where` bodies, and picks that are shared."""

from __future__ import annotations

from collections import Counter

from symvqa.language.ir import CONSTANT, PREDICATE, VARIABLE, Node, Type, scope, walk

_READS_ONCE = frozenset({"query", "verify", "related", "choose", "==", "!="})
_LOCAL = frozenset({CONSTANT, VARIABLE, "verify", "and", "or", "not"})


def shared_picks(root: Node, variables: set[int]) -> list[Node]:
    """The picks, among those that need only `variables`, whose one choice reaches the answer in several ways.

    A distribution over objects is exact for a pick that is read once. The others have to be
    fixed to each object in turn, or else each use would choose afresh.
    """
    picks = [each for each in _within(root, variables) if each.operation == "pick"]
    if not picks:
        return []
    paths = Counter({root: 1})
    for each in reversed(walk(root)):
        for argument in each.arguments:
            once = each.operation != PREDICATE and (
                argument.type is not Type.OBJECT or each.operation in _READS_ONCE
            )
            paths[argument] = min(2, paths[argument] + paths[each] * (1 if once else 2))
    return [pick for pick in picks if paths[pick] > 1]


def _within(root: Node, variables: set[int]) -> list[Node]:
    # Variables are numbered by height, so those of inner predicates are never among `variables`.
    return [each for each in walk(root) if each.free <= variables]


def is_local(predicate: Node) -> bool:
    """Whether a predicate asks only about the concepts of its own object."""
    if predicate.free:
        return False
    for each in scope(predicate.arguments[1]):
        if each.operation == "query":
            fits = each.detail.exclusive
        elif each.operation in ("==", "!="):
            fits = any(side.type in (Type.CONCEPT, Type.BOOL) for side in each.arguments)
        else:
            fits = each.operation in _LOCAL
        if not fits:
            return False
    return True
