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
    picks = [node for node in _within(root, variables) if node.operation == "pick"]
    if not picks:
        return []
    paths = Counter({root: 1})
    for node in reversed(walk(root)):
        for argument in node.arguments:
            once = node.operation != PREDICATE and (
                argument.type is not Type.OBJECT or node.operation in _READS_ONCE
            )
            paths[argument] = min(2, paths[argument] + paths[node] * (1 if once else 2))
    return [pick for pick in picks if paths[pick] > 1]


def _within(root: Node, variables: set[int]) -> list[Node]:
    # Variables are numbered by height, so those of inner predicates are never among `variables`.
    return [node for node in walk(root) if node.free <= variables]


def is_local(predicate: Node) -> bool:
    """Whether a predicate asks only about the concepts of its own object."""
    if predicate.free:
        return False
    for node in scope(predicate.arguments[1]):
        if node.operation == "query":
            fits = node.detail.exclusive
        elif node.operation in ("==", "!="):
            fits = any(side.type in (Type.CONCEPT, Type.BOOL) for side in node.arguments)
        else:
            fits = node.operation in _LOCAL
        if not fits:
            return False
    return True
