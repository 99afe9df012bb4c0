"""What is asked of a grounded program. Each question is some named roots, with their `log_scale`s."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from symvqa.exact.booleans import Boolean
from symvqa.exact.grounding import Grounded

Roots = dict[Any, tuple[Boolean, float]]

VALID, EXACTLY = "valid", "exactly"


def answers(grounded: Grounded) -> Roots:
    """That the presuppositions hold, alone and with each answer's code or each member of a Set."""
    booleans, valid = grounded.booleans, grounded.valid
    roots = booleans.intersection(grounded.cases, dict.fromkeys(grounded.cases, valid)) | {VALID: valid}
    return {name: (root, grounded.log_scale) for name, root in roots.items()}


def exactly(grounded: Grounded, members: Mapping[int, Boolean]) -> Roots:
    """That the presuppositions hold, and a Set has these members and no others."""
    booleans, same = grounded.booleans, grounded.valid
    for index in booleans.metered(sorted(members.keys() | grounded.cases.keys(), reverse=True)):
        differ = grounded.cases.get(index, booleans.false) ^ members.get(index, booleans.false)
        same = booleans.ite(differ, booleans.false, same)
    return {EXACTLY: (same, grounded.log_scale)}


def failures(grounded: Grounded) -> Roots:
    """That a presupposition is the first to fail, by its place and whether it finds several things."""
    booleans, roots = grounded.booleans, {}
    for place, (before, some, several, log_scale) in enumerate(booleans.metered(grounded.presuppositions)):
        roots[place, False] = booleans.ite(some, booleans.false, before), log_scale
        roots[place, True] = before & several, log_scale
    return roots


def evidence(grounded: Grounded, answer: int | Collection[int] | None) -> Roots:
    """That the presuppositions hold, with a code or a Set's members as the answer if there is one."""
    booleans = grounded.booleans
    if isinstance(answer, Collection):
        return exactly(grounded, dict.fromkeys(answer, booleans.true))
    given = booleans.true if answer is None else grounded.cases.get(answer, booleans.false)
    return {EXACTLY: (grounded.valid & given, grounded.log_scale)}
