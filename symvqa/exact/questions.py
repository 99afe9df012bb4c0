"""What is asked of a grounded program. Each question is some named roots, with their `log_scale`s."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from symvqa.exact.booleans import Boolean
from symvqa.exact.grounding import Grounded, Reading, only
from symvqa.language.text import Rational

Roots = dict[Any, tuple[Boolean, float]]

Evidence = Rational | Collection[int] | None
"""A `Targets.code` or a number, a Set's members, or just that there is an answer."""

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


def evidence(grounded: Grounded, answer: Evidence) -> Roots:
    """That the presuppositions hold, with the answer if there is one."""
    booleans = grounded.booleans
    if isinstance(answer, Collection):
        return exactly(grounded, dict.fromkeys(answer, booleans.true))
    given = booleans.true if answer is None else grounded.cases.get(answer, booleans.false)
    return {EXACTLY: (grounded.valid & given, grounded.log_scale)}


def reading_for(answer: Evidence) -> Reading:
    """As little of a Number as some `evidence` needs."""
    return only(answer) if isinstance(answer, Rational) else lambda *_: {}
