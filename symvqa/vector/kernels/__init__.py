"""The kernel of each instruction kind. It gives its result, and with it any presupposition."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from symvqa.vector.instructions import Kind
from symvqa.vector.kernels import hops, numbers, referents, sets, values, variety
from symvqa.vector.step import Operands

Kernels = Mapping[Kind, Callable[[Operands], Any]]

KERNELS: Kernels = {
    Kind.SLOT: sets.slot,
    Kind.LOAD: Operands.loaded,
    Kind.MASK: sets.mask,
    Kind.TERM: sets.term,
    Kind.BOUND: referents.bound,
    Kind.FOLLOW: hops.follow,
    Kind.SAME: hops.same,
    Kind.HOP_ANY: hops.hop_any,
    Kind.SAME_ANY: hops.same_any,
    Kind.OTHER_ANY: sets.other_any,
    Kind.UNIQUE: referents.unique,
    Kind.PICK: referents.pick,
    Kind.MOST: referents.most,
    Kind.NEAREST: referents.nearest,
    Kind.SOLE: referents.sole,
    Kind.WEIGH: referents.weigh,
    Kind.OTHER: sets.other,
    Kind.DECIDE: sets.decide,
    Kind.ANY: sets.any_member,
    Kind.ABOUT: sets.about,
    Kind.VALUE: values.value,
    Kind.DISTINCT: variety.distinct,
    Kind.TALLY: numbers.tally,
    Kind.FREQUENCY: variety.frequency,
    Kind.REPEATED: variety.repeated,
    Kind.EQUAL: values.equal,
    Kind.RANGE: numbers.in_range,
    Kind.PUT: values.put,
    Kind.NORMALISE: values.normalise,
    Kind.ANSWER: values.answer,
}
