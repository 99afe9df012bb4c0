"""Which concepts to say of an object or of a set."""

from collections.abc import Sequence
from functools import cache
from random import Random
from typing import TypeVar

from symvqa.language.crisp_scene import members
from symvqa.synthetic.questions.facts import Facts
from symvqa.synthetic.questions.options import Redundancy
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, ATTRIBUTES, VALUES, Term, Unfit

T = TypeVar("T")

_SUBSETS = range(1 << len(ATTRIBUTES))
_POSITIONS = [tuple(members(subset)) for subset in _SUBSETS]
# How often a set is described by 0, 1, 2, 3 and 4 concepts, for each choice of attributes.
_WEIGHT_BY_SIZE = (10, 10, 3, 1, 2)
_TRIES = 6


class Describer:
    """Random choices about one scene. `hidden` always names attributes that must go unsaid."""

    def __init__(self, facts: Facts, rng: Random, redundancy: Redundancy) -> None:
        self.facts, self.rng, self.redundancy = facts, rng, redundancy
        self.random = rng.random

    def choose(self, options: Sequence[T]) -> T:
        # Three times as fast as `Random.choice`, and drafting is mostly choosing.
        return options[int(self.random() * len(options))]

    def shuffled(self, objects: int) -> list[int]:
        return sorted(members(objects), key=lambda _: self.random())

    def separate(
        self, target: int, ruled_out: int, left_in: Sequence[int], hidden: tuple[str, ...]
    ) -> list[str] | None:
        """Concepts of an object that fit none of `ruled_out`, and some of each set in `left_in`."""
        lookalikes = self.facts.lookalikes[target]
        fitting = [subset for subset in _allowed(hidden) if not lookalikes[subset] & ruled_out]
        for objects in left_in:
            fitting = [subset for subset in fitting if lookalikes[subset] & objects]
        if not fitting:
            return None
        if self.redundancy == "rd":
            subset = min(self.choose(fitting), self.choose(fitting), key=int.bit_count)
        else:
            size = (min if self.redundancy == "rd-" else max)(map(int.bit_count, fitting))
            subset = self.choose([each for each in fitting if each.bit_count() == size])
        return [self.facts.concepts[target][position] for position in _POSITIONS[subset]]

    def single_out(self, pool: Term, hidden: tuple[str, ...]) -> list[str]:
        """Concepts that leave one member of the pool, and would leave more without any of its hops."""
        for target in self.shuffled(pool.value):
            others = ~(1 << target)
            left_in = [each & others for each in pool.unhopped]
            if (found := self.separate(target, pool.value & others, left_in, hidden)) is not None:
                return found
        raise Unfit("no description that is allowed singles out an object and needs every hop")

    def narrow(self, pool: Term, hidden: tuple[str, ...], *, least: int = 0, bare: bool = True) -> list[str]:
        """Concepts that leave at least `least` members of the pool. Only if `bare` may there be none."""
        facts, subsets = self.facts, _weighted(hidden, bare)
        for _ in range(_TRIES):
            inside = pool.value and (least or self.random() < 0.6)
            model = self.choose(list(members(pool.value if inside else facts.everything)))
            concepts = [facts.concepts[model][position] for position in _POSITIONS[self.choose(subsets)]]
            if concepts and not least and self.random() < 0.25:
                # A near miss, so that empty sets are described like the others.
                position = self.choose(range(len(concepts)))
                concepts[position] = self.choose(VALUES[ATTRIBUTE_OF[concepts[position]]])
            kept = facts.everything
            for concept in concepts:
                kept &= facts.holders[concept]
            found = pool.value & kept
            if found.bit_count() >= least and all(each & kept != found for each in pool.unhopped):
                return concepts
        raise Unfit("no description that is allowed leaves enough objects and needs every hop")


@cache
def unhidden(hidden: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(attribute for attribute in ATTRIBUTES if attribute not in hidden)


@cache
def _allowed(hidden: tuple[str, ...]) -> list[int]:
    return [each for each in _SUBSETS if all(ATTRIBUTES[at] not in hidden for at in _POSITIONS[each])]


@cache
def _weighted(hidden: tuple[str, ...], bare: bool) -> list[int]:
    subsets = [each for each in _allowed(hidden) if each or bare] or [0]
    return [each for each in subsets for _ in range(_WEIGHT_BY_SIZE[each.bit_count()])]
