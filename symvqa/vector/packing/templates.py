"""A shape's code, and the words of it that each of its programs fills in.

Lowering takes a placeholder for one fact, independent of all others. That is right for a program unless two
things that an instruction brings together test one attribute, other than where the machine sees to that
itself: across the two sets of a tally, and between a referent's description and the value that is asked
of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from symvqa.language.domain import named_slot
from symvqa.vector.instructions import FACT_OPERANDS, FIRST_CONCEPT_ROW, NEGATED, TRUE, Instruction, Kind
from symvqa.vector.lowering.lowered import Lowered
from symvqa.vector.lowering.pairs import aligned, attribute_at, fact_of
from symvqa.vector.lowering.writer import FIRST_PLACEHOLDER
from symvqa.vector.packing.calls import FILTER, Calls, CallTable

_FORGETTING = (Kind.FOLLOW, Kind.SAME, Kind.HOP_ANY, Kind.SAME_ANY, Kind.VALUE, Kind.TALLY)
"""Lowering takes their results to be independent of the facts that they read."""

_FACT_LINKS = (1 << 2 * FACT_OPERANDS) - 1


class Filled(NamedTuple):
    """
    Attributes:
        sites: the words that differ between programs, each as its instruction and its place in that.
        fits: whether the template is right for each program.
        clashes: the `_bit`s of the facts that keep a program from fitting, as far as they are known.
        named: by `named_slot`, what each program's placeholders name.
    """

    sites: list[tuple[Instruction, int]]
    words: Int[np.ndarray, "programs sites"]
    fits: Bool[np.ndarray, " programs"]
    clashes: Int[np.ndarray, " programs"]
    named: Bool[np.ndarray, "programs slots"]


class Filler:
    """For a lexicon that has all its descriptions."""

    def __init__(self, lexicon: CallTable, *, folded: bool) -> None:
        self._folded = folded
        self._domain = domain = lexicon.domain
        self._descriptions = list(lexicon.descriptions)
        # The last row is for a placeholder that a program does not have.
        self._named = np.zeros((len(self._descriptions) + 1, named_slot(domain, None) + 1), bool)
        self._tested, self._excess = np.zeros((2, len(self._named)), np.int64)
        for number, operands in enumerate(self._descriptions):
            facts = [fact_of(operand, domain) for operand in operands]
            # One operand of a set is its existence.
            excess = [fact for at, fact in enumerate(facts) if fact in facts[:at] or at >= FACT_OPERANDS - 1]
            self._tested[number], self._excess[number] = (
                sum(set(map(_bit, listed))) for listed in (facts, excess)
            )
            self._named[number, [attribute_at(fact, domain).index for fact in facts]] = True
        self._set, self._sets = cache(self._fill_set), cache(self._fill_sets)

    def __call__(
        self, template: Lowered, words: Int[np.ndarray, "programs placeholders"], hops: np.ndarray
    ) -> Filled:
        """`hops` says which placeholders are relations."""
        descriptions, relations = words[:, ~hops], words[:, hops]
        clashes, named = np.bitwise_or.reduce(self._excess[descriptions], 1), self._named[descriptions].any(1)
        named[
            np.nonzero(relations >= 0)[0], len(self._domain.attributes) + relations[relations >= 0] // 2
        ] = True
        for pair in set(self._meetings(template)):
            first, second = (
                self._tested[words[:, fact - FIRST_PLACEHOLDER]] if fact >= FIRST_PLACEHOLDER else _bit(fact)
                for fact in pair
            )
            clashes |= first & second
        fits, sites, columns = clashes == 0, [], [np.zeros((len(words), 0), np.int32)]
        for instruction in template.unit.instructions:
            for places, filled, fitting in self._substitutions(instruction, words):
                sites += [(instruction, place) for place in places]
                columns.append(filled)
                fits &= fitting
        return Filled(sites, np.concatenate(columns, 1, dtype=np.int32), fits, clashes, named)

    def spelt_out(self, calls: Calls, clashes: Int[np.ndarray, " programs"]) -> Calls:
        """The programs that have clashes, with the filters of those facts as part of their shapes."""
        lengths = calls.lengths * (clashes != 0)
        rows, lexicon = calls.rows[np.repeat(clashes != 0, calls.lengths)], calls.lexicon
        filters = np.flatnonzero(rows[:, 0] == FILTER)
        clashing = filters[self._tested[rows[filters, 1]] & np.repeat(clashes, lengths)[filters] != 0]
        words, places = np.unique(rows[clashing, 1], return_inverse=True)
        heads = [lexicon.naming(self._descriptions[word]) for word in words.tolist()]
        rows[clashing, 0], rows[clashing, 1] = np.array(heads, np.int32)[places], 0
        return Calls(lexicon, rows, lengths)

    def _meetings(self, template: Lowered) -> Iterator[tuple[int, int]]:
        """The pairs of facts, one or both placeholders, that have to be about different attributes."""
        reach: dict[int, set[int]] = {}
        for instruction in template.unit.instructions:
            kind, words = instruction.kind, instruction.words
            sets = [{fact_of(operand, self._domain) for operand in side} for side in _sets(instruction)]
            operands, direct = (
                set(compress(words, kind.operands)),
                {op for side in _sets(instruction) for op in side},
            )
            shared = set[int]().union(
                *(reach.get(op & ~NEGATED) or {fact_of(op, self._domain)} for op in operands - direct)
            )
            shared = {fact for fact in shared if fact > 0}
            asked = {words[kind.fields["row"]]} if kind in (Kind.MASK, Kind.VALUE) else set()
            groups = [shared | facts for facts in sets] + [shared | asked]
            if kind is Kind.VALUE and (not words[kind.fields["unique"]] or words[kind.fields["known"]]):
                groups.append(shared | asked | sets[0])
            for group in groups:
                yield from (
                    pair
                    for pair in combinations(sorted(group), 2)
                    if pair[0] >= FIRST_CONCEPT_ROW and pair[1] >= FIRST_PLACEHOLDER
                )
            reach[instruction.operand] = set() if kind in _FORGETTING else set[int]().union(*groups)

    def _substitutions(
        self, instruction: Instruction, words: np.ndarray
    ) -> Iterator[tuple[list[int], np.ndarray, np.ndarray | bool]]:
        kind, sets, fields = instruction.kind, _sets(instruction), instruction.kind.fields
        if (
            "relation" in fields
            and (placeholder := instruction.words[fields["relation"]] // 2 - len(self._domain.relations) - 1)
            >= 0
        ):
            yield [fields["relation"]], words[:, placeholder, None], True
        placeholders = [
            [(op >> 2) - FIRST_PLACEHOLDER for op in side if op >> 2 >= FIRST_PLACEHOLDER] for side in sets
        ]
        if not any(placeholders):
            return
        fixed = [tuple(op for op in side if op >> 2 < FIRST_PLACEHOLDER) for side in sets]
        places = [
            fields[name] + at for name in ("members", "others")[: len(sets)] for at in range(FACT_OPERANDS)
        ]
        if kind is Kind.TALLY:
            places.append(fields["links"])
            links, split = instruction.words[fields["links"]] & ~_FACT_LINKS, len(placeholders[0])
            found = _for_each_distinct(
                words[:, placeholders[0] + placeholders[1]],
                len(places),
                lambda given: self._sets(*fixed, given[:split], given[split:], links),
            )
        else:
            asks = kind is Kind.VALUE and not instruction.words[fields["known"]]
            places += [fields["known"]] if asks else []
            row = instruction.words[fields["row"]] if asks else None
            found = _for_each_distinct(
                words[:, placeholders[0]], len(places), lambda given: self._set(fixed[0], given, row)
            )
        yield places, found, found[:, 0] >= 0

    def _operands(self, fixed: tuple[int, ...], descriptions: tuple[int, ...]) -> list[int]:
        return [*fixed, *(operand for number in descriptions for operand in self._descriptions[number])]

    def _fill_set(
        self, fixed: tuple[int, ...], descriptions: tuple[int, ...], asked: int | None
    ) -> list[int] | None:
        """A set's facts and then, if the attribute at a row is `asked`, the value that they tell."""
        if len(operands := self._operands(fixed, descriptions)) > FACT_OPERANDS:
            return None
        told = [
            (op >> 2) - asked + 1
            for op in operands[len(fixed) :]
            if asked and self._folded and fact_of(op, self._domain) == asked
        ]
        return (
            operands + [TRUE] * (FACT_OPERANDS - len(operands)) + ([] if asked is None else told[:1] or [0])
        )

    def _fill_sets(
        self,
        ours: tuple[int, ...],
        theirs: tuple[int, ...],
        first: tuple[int, ...],
        second: tuple[int, ...],
        links: int,
    ) -> list[int] | None:
        found = aligned(
            self._operands(ours, first), self._operands(theirs, second), FACT_OPERANDS, self._domain
        )
        return None if found is None else [*found[0], *found[1], found[2] | links]


def _sets(instruction: Instruction) -> list[list[int]]:
    """The facts of each of its sets."""
    starts = (
        instruction.kind.fields[name] for name in ("members", "others") if name in instruction.kind.fields
    )
    return [[op for op in instruction.words[start : start + FACT_OPERANDS] if op != TRUE] for start in starts]


def _bit(fact: int) -> int:
    """Facts that share one are only taken to meet when they do not."""
    return 1 << fact % 63


def _for_each_distinct(
    rows: np.ndarray, width: int, fill: Callable[[tuple[int, ...]], list[int] | None]
) -> np.ndarray:
    numbers: dict[tuple[int, ...], int] = {}
    places = [numbers.setdefault(row, len(numbers)) for row in zip(*rows.T.tolist(), strict=True)]
    return np.array([fill(row) or [-1] * width for row in numbers], np.int32)[places]
