"""Which members are nearest to an object, or farthest from it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from symvqa.exact.booleans import Boolean, Cases, OverBudget, in_order
from symvqa.exact.facts import Facts
from symvqa.exact.table import Key
from symvqa.language.limits import TIE

_UNKNOWN_POSITIONS = 32
"""The most objects whose distances can all be compared as facts."""


def unrivalled(facts: Facts, members: Cases, anchor: int, *, far: bool) -> Cases:
    """The members, other than an anchor, that no other such member is closer to it than, or farther."""
    search = _by_comparisons if facts.table.positions is None else _by_distance
    others = {index: member for index, member in members.items() if index != anchor}
    found = search(facts, others, anchor, far)
    return in_order({index: case for index, case in found if case != facts.booleans.false})


def _by_distance(facts: Facts, members: Cases, anchor: int, far: bool) -> Iterator[tuple[int, Boolean]]:
    booleans, positions = facts.booleans, facts.table.positions
    assert positions is not None
    distances = ((positions - positions[anchor]) ** 2).sum(1)
    ranks, margin = (-distances, 1 / (1 + TIE)) if far else (distances, 1 + TIE)
    order = [index for index in np.argsort(ranks, kind="stable").tolist() if index in members]
    unbeaten, passed = booleans.true, 0
    for index in booleans.metered(order):
        while ranks[order[passed]] * margin < ranks[index]:
            unbeaten = booleans.ite(members[order[passed]], booleans.false, unbeaten)
            passed += 1
        if unbeaten == booleans.false:
            return
        yield index, members[index] & unbeaten


def _by_comparisons(facts: Facts, members: Cases, anchor: int, far: bool) -> Iterator[tuple[int, Boolean]]:
    """Where positions are not known, each comparison of two distances is a fact."""
    booleans, size = facts.booleans, facts.table.scenes.objects
    if size > _UNKNOWN_POSITIONS:
        raise OverBudget
    block = facts.table.block(Key("closer"))

    def beats(rival: int, index: int) -> Boolean:
        farther, closer = (rival, index) if far else (index, rival)
        return facts.shared_flag(max(index, rival), block, (anchor * size + farther) * size + closer)

    for index, member in members.items():
        rivals = {rival: beats(rival, index) for rival in members if rival != index}
        yield (
            index,
            booleans.ite(booleans.any(booleans.intersection(rivals, members)), booleans.false, member),
        )
