"""Which concepts to say of an object or of a set."""

from collections.abc import Hashable, Sequence
from functools import cache
from random import Random
from typing import TypeVar

from symvqa.synthetic.questions.facts import SceneFacts, listed
from symvqa.synthetic.questions.options import Redundancy
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, ATTRIBUTES, DIRECTIONS, VALUES, Subprogram, Unfit

T = TypeVar("T")

_SUBSETS = range(1 << len(ATTRIBUTES))
# How often a set is described by 0, 1, 2, 3 and 4 concepts, for each choice of attributes.
_WEIGHT_BY_SIZE = (10, 10, 3, 1, 2)
_TRIES = 6


class DescriptionSampler:
    """Random choices about one scene. `hidden` always names attributes that must go unsaid."""

    def __init__(self, facts: SceneFacts, rng: Random, redundancy: Redundancy) -> None:
        self.facts, self.rng, self.redundancy = facts, rng, redundancy
        self.random = rng.random
        self._candidates: dict[Hashable, list[tuple[int, list[int]]]] = {}

    def choose(self, options: Sequence[T]) -> T:
        # Cheaper than `Random.choice`, and drafting is mostly choosing.
        return options[int(self.random() * len(options))]

    def shuffled(self, objects: int) -> list[int]:
        return sorted(listed(objects), key=lambda _: self.random())

    def direction(self, anchor: Subprogram) -> str:
        """A direction from an object, seldom one in which there is nothing or everything."""
        index, others = anchor.value.bit_length() - 1, self.facts.everything & ~anchor.value
        for _ in range(_TRIES // 2):
            direction = self.choose(DIRECTIONS)
            if self.facts.rows[direction][index] not in (0, others):
                break
        return direction

    def separate(
        self, target: int, ruled_out: int, left_in: Sequence[int], hidden: tuple[str, ...]
    ) -> list[str] | None:
        """Concepts of an object that fit none of `ruled_out`, and some of each set in `left_in`."""
        subsets = self._separating(target, ruled_out, left_in, hidden)
        return self._concepts(target, subsets) if subsets else None

    def single_out(self, pool: Subprogram, hidden: tuple[str, ...]) -> list[str]:
        """Concepts that leave one member of the pool, and would leave more without any of its hops."""
        key = (pool.value, pool.unhopped, hidden)
        if (candidates := self._candidates.get(key)) is None:
            candidates = self._candidates[key] = []
            left_in = [members & ~pool.value for members in pool.unhopped]
            for target in listed(pool.value) if all(left_in) else ():
                if subsets := self._separating(target, pool.value & ~(1 << target), left_in, hidden):
                    candidates.append((target, subsets))
        if not candidates:
            raise Unfit("no description that is allowed singles out an object and needs every hop")
        return self._concepts(*self.choose(candidates))

    def narrow(
        self, pool: Subprogram, hidden: tuple[str, ...], *, least: int = 0, bare: bool = True
    ) -> list[str]:
        """Concepts that leave at least `least` members of the pool. Only if `bare` may there be none."""
        facts, subsets = self.facts, _weighted(hidden, bare)
        for _ in range(_TRIES):
            inside = pool.value and (least or self.random() < 0.6)
            model = self.choose(listed(pool.value if inside else facts.everything))
            concepts = [facts.concepts[model][position] for position in listed(self.choose(subsets))]
            if concepts and not least and self.random() < 0.25:
                # A near miss, so that empty sets are described like the others.
                position = self.choose(range(len(concepts)))
                concepts[position] = self.choose(VALUES[ATTRIBUTE_OF[concepts[position]]])
            kept = facts.everything
            for concept in concepts:
                kept &= facts.holders[concept]
            found = pool.value & kept
            if found.bit_count() >= least and all(members & kept != found for members in pool.unhopped):
                return concepts
        raise Unfit("no description that is allowed leaves enough objects and needs every hop")

    def _separating(
        self, target: int, ruled_out: int, left_in: Sequence[int], hidden: tuple[str, ...]
    ) -> list[int]:
        lookalikes, subsets = self.facts.lookalikes[target], _allowed(hidden)
        if lookalikes[subsets[-1]] & ruled_out:
            return []
        subsets = [subset for subset in subsets if not lookalikes[subset] & ruled_out]
        for objects in left_in:
            subsets = [subset for subset in subsets if lookalikes[subset] & objects]
        return subsets

    def _concepts(self, target: int, subsets: list[int]) -> list[str]:
        """What to say of an object, of the subsets of its attributes that would do."""
        if self.redundancy == "rd":
            subset = min(self.choose(subsets), self.choose(subsets), key=int.bit_count)
        else:
            size = (min if self.redundancy == "rd-" else max)(map(int.bit_count, subsets))
            subset = self.choose([subset for subset in subsets if subset.bit_count() == size])
        return [self.facts.concepts[target][position] for position in listed(subset)]


@cache
def unhidden(hidden: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(attribute for attribute in ATTRIBUTES if attribute not in hidden)


@cache
def _allowed(hidden: tuple[str, ...]) -> list[int]:
    return [subset for subset in _SUBSETS if all(ATTRIBUTES[at] not in hidden for at in listed(subset))]


@cache
def _weighted(hidden: tuple[str, ...], bare: bool) -> list[int]:
    subsets = [description for description in _allowed(hidden) if description or bare] or [0]
    return [subset for subset in subsets for _ in range(_WEIGHT_BY_SIZE[subset.bit_count()])]
