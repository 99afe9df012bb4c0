"""The shapes of packed programs. The executor compiles once for each layout and batch size."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest
from operator import or_
from typing import Any, NamedTuple

from symvqa.language import limits
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.scenes.batch import bucket
from symvqa.vector.instructions import (
    CLEVR_KINDS,
    COMMON_KINDS,
    LOGIT_KINDS,
    Instruction,
    Kind,
    Unit,
    kinds_in,
)
from symvqa.vector.lowering.lowered import Lowered


class Level(NamedTuple):
    """For the units at one depth of `where`: the shared picks and bodies of each, and their kinds' `bits`."""

    picks: int = 0
    bodies: int = 0
    kinds: int = 0


class Plan(NamedTuple):
    """Where a level's instructions lie.

    Attributes:
        starts: each kind's first word in a round, and its first register among those that the round writes.
        words: in a round.
        registers: how many rows a round writes, and how many distributions.
    """

    rounds: int
    starts: dict[Kind, tuple[int, int]]
    words: int
    registers: tuple[int, int]

    def word(self, instruction: Instruction) -> int:
        """Its first, counting through the rounds."""
        kind, round, slot, _ = instruction
        return round * self.words + self.starts[kind][0] + slot * kind.words


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The shape that packed programs are padded to. The defaults hold any CLEVR program.

    Every question takes the time of the whole layout. `pack` enlarges it for long programs, for `where`, and
    for operations beyond CLEVR's. `a | b` holds whatever either does.

    If most of 64 or more programs need only the default, `pack` sets `outliers`, and the rest run apart from
    them inside each call. They still set the size of every packed program, so `run` and `symvqa eval` put
    them in batches of their own.

    Attributes:
        steps: rounds of the machine. One runs up to three hops and reads out an answer.
        masks: sets of values that a program, or the body of a `where`, tests for.
        window: values of an attribute that is read as a whole, or labels of a `which`.
        counts: counts that are added or compared in one number.
        labels: bytes of text in a program's labels.
        attributes: attributes that a program names.
        relations: stored relations that a program names.
        weights: source operations in a program that has weights, or 0 if none has.
        outliers: whether the programs that need more than the default run apart.
        levels: the kinds of instruction at each depth of `where`. By default there is one level, with CLEVR's
            kinds, or for several steps with all common ones.

    >>> from symvqa import pack
    >>> layout = pack(["leftmost(scene)", "count(scene)"]).layout | Layout(steps=4)
    >>> pack(["exist(scene)"], layout=layout).layout == layout
    True
    """

    steps: int = 1
    masks: int = 8
    window: int = 8
    counts: int = 2
    labels: int = 64
    attributes: int = 4
    relations: int = 4
    weights: int = 0
    outliers: bool = False
    levels: tuple[Level, ...] = ()

    def __post_init__(self) -> None:
        if self.window < 8 or self.steps < 1:
            raise InputError("a layout has a window of at least 8, and at least one step")
        if not self.levels:
            object.__setattr__(
                self, "levels", (Level(kinds=COMMON_KINDS if self.steps > 1 else CLEVR_KINDS),)
            )

    def __or__(self, other: Layout) -> Layout:
        sizes = {name: max(getattr(self, name), getattr(other, name)) for name in _SIZES}
        levels = [
            Level(max(ours.picks, theirs.picks), max(ours.bodies, theirs.bodies), ours.kinds | theirs.kinds)
            for ours, theirs in zip_longest(self.levels, other.levels, fillvalue=Level())
        ]
        return Layout(**sizes, outliers=self.outliers or other.outliers, levels=tuple(levels))

    @property
    def loops(self) -> int:
        """How many times over the innermost unit is run for each object."""
        return len(self.levels) - 1 + sum(level.picks for level in self.levels)

    @property
    def bodies(self) -> int:
        """Of the innermost `where`s, for one program."""
        return math.prod(level.bodies for level in self.levels[:-1])

    @property
    def words(self) -> int:
        """About how many numbers a packed program takes."""
        unit = self.steps * max(self.plan(depth).words for depth in range(len(self.levels)))
        return (1 + self.bodies * (len(self.levels) - 1)) * (
            unit + self.masks * self.window // 4
        ) + self.weights

    def check_passes(self, objects: int) -> None:
        if objects**self.loops > limits.PASSES:
            raise InputError(
                f"{self.loops} nested `where`s and shared `pick`s over {objects} object slots need "
                f"{objects**self.loops:,} passes; the limit is {limits.PASSES:,}"
            )

    def plan(self, depth: int) -> Plan:
        starts, words, registers = {}, 0, [0, 0]
        for kind in kinds_in(self.levels[depth].kinds):
            starts[kind] = words, registers[kind.distributes]
            words += kind.slots * kind.words
            registers[kind.distributes] += kind.slots
        return Plan(self.steps, starts, words, (registers[0], registers[1]))

    def width(self, objects: int) -> int:
        """The outcomes that any distribution can have. Both sides of a row fit too."""
        return max(self.window, max(2, self.counts) * objects + 1)

    def check_holds(self, needed: Layout) -> None:
        joined = self | needed
        if name := next(
            (name for name in (*_SIZES, "levels") if getattr(joined, name) != getattr(self, name)), None
        ):
            lacking = "more operations" if name == "levels" else f"{name}={getattr(needed, name)}"
            raise InputError(
                f"these programs need a layout with {lacking}, which the pinned one lacks; "
                "pin the layout of all your programs, packed together"
            )

    def rounded_up(self) -> Layout:
        """One of a few layouts that holds this one, so that other programs are likely to fit it too."""
        least, (top, *inner) = Layout(weights=24), self.levels
        rounded = [name for name in _SIZES if name != "weights" or self.weights]
        sizes: dict[str, Any] = {name: bucket(getattr(self, name), getattr(least, name)) for name in rounded}
        # Steps cost time, so they are rounded to three binary digits.
        unit = 1 << max(0, self.steps.bit_length() - 3)
        sizes["steps"] = -(-self.steps // unit) * unit
        if top.kinds & LOGIT_KINDS:
            return dataclasses.replace(self, **sizes)
        kinds = top.kinds | (COMMON_KINDS if top.kinds & ~CLEVR_KINDS else CLEVR_KINDS)
        return dataclasses.replace(self, **sizes, levels=(top._replace(kinds=kinds), *inner))


_SIZES = [field.name for field in dataclasses.fields(Layout) if field.name not in ("outliers", "levels")]


def label_text(program: Lowered) -> bytes:
    # No label has a double quote.
    return '"'.join(program.labels).encode()


def needed_layout(programs: Iterable[Lowered], domain: Domain) -> Layout:
    """The smallest layout that holds the programs."""
    programs = list(programs)
    units: list[Unit] = []
    levels: list[Level] = []
    layer = [program.unit for program in programs]
    while layer:
        units += layer
        kinds = reduce(or_, (unit.kinds for unit in layer))
        levels.append(
            Level(max(unit.picks for unit in layer), max(len(unit.bodies) for unit in layer), kinds)
        )
        layer = [body for unit in layer for body in unit.bodies]
    if math.prod(level.bodies for level in levels[:-1]) > limits.BODIES:
        raise InputError(f"nested `where`s need room for more than {limits.BODIES} bodies")
    sort, relations = (
        domain.sort,
        range(len(domain.attributes), len(domain.attributes) + len(domain.relations)),
    )
    named = {program.named for program in programs}
    return Layout(
        steps=max(1, *(unit.rounds for unit in units)),
        masks=max(len(unit.masks) for unit in units),
        window=max(Layout.window, *(unit.values for unit in units)),
        counts=max(unit.counts for unit in units),
        labels=max(len(label_text(program)) for program in programs),
        attributes=max(sum(slot < sort.index for slot in slots) for slots in named) + (len(sort.values) > 1),
        relations=max(sum(slot in relations for slot in slots) for slots in named),
        weights=max(len(program.weights) for program in programs),
        levels=tuple(levels),
    )
