"""The kernel of each instruction kind. It gives its result, and with it any presupposition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from symvqa.vector.instructions import Kind
from symvqa.vector.kernels import logits, numbers, referents, sets, values, variety
from symvqa.vector.step import Step

Kernel = Callable[[Step], Any]

KERNELS: dict[Kind, Kernel] = {
    Kind.TERM: sets.term,
    Kind.MASK: sets.mask,
    Kind.HOP: sets.hop,
    Kind.HOP_ANY: sets.hop_any,
    Kind.SAME: sets.same,
    Kind.SAME_ANY: sets.same_any,
    Kind.ANY: sets.any_member,
    Kind.ABOUT: sets.about,
    Kind.OTHER: sets.other,
    Kind.OTHER_ANY: sets.other_any,
    Kind.SLOT: sets.slot,
    Kind.DECIDE: sets.decide,
    Kind.LOAD: sets.load,
    Kind.UNIQUE: referents.unique,
    Kind.PICK: referents.pick,
    Kind.MOST: referents.most,
    Kind.NEAREST: referents.nearest,
    Kind.BOUND: referents.bound,
    Kind.WEIGH: referents.weigh,
    Kind.RANGE: numbers.in_range,
    Kind.SOLE: referents.sole,
    Kind.DISTINCT: variety.distinct,
    Kind.REPEATED: variety.repeated,
    Kind.EQUAL: values.equal,
    Kind.TALLY: numbers.tally,
    Kind.TALLY_PAIR: numbers.tally_pair,
    Kind.TALLY_SAME: numbers.tally_same,
    Kind.VALUE: values.value,
    Kind.ANSWER: values.answer,
    Kind.PUT: values.put,
    Kind.NORMALISE: values.normalise,
    Kind.FREQUENCY: values.frequency,
    Kind.WEIGHT: sets.weight,
    Kind.SCORE: logits.score,
    Kind.BEST: logits.best_score,
    Kind.MERGE: logits.merge,
    Kind.ATTEND: logits.attend,
    Kind.SHIFT: logits.shift,
    Kind.MATCH: logits.match_values,
    Kind.POOL: logits.pool,
    Kind.SUM: logits.add_up,
    Kind.COMPARE: logits.compare,
    Kind.CLASSIFY: logits.classify,
    Kind.AGREE: logits.agree,
    Kind.OFFER: logits.offer,
    Kind.READ: logits.read,
}
