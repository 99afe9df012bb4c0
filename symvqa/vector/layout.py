"""The shapes of packed programs. The executor compiles once for each layout and batch size."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from symvqa.language import limits
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.scenes.batch import bucket
from symvqa.vector.instructions import GROUPS, LOGIT_KINDS, Kind, Unit
from symvqa.vector.lowering.lowered import Lowered


class Level(NamedTuple):
    """For the units at one depth of `where`, how many shared picks and bodies each may have."""

    picks: int = 0
    bodies: int = 0


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Room for programs. The defaults hold any of CLEVR's, and `a | b` holds whatever either does.

    Attributes:
        steps: instructions in a unit.
        masks: sets of values that a unit tests for.
        window: values of an attribute that is read as a whole, or labels of a `which`.
        counts: counts that are added or compared in one number.
        groups: how many of the groups of instruction kinds are compiled.
        labels: bytes of text in a program's labels.
        attributes: attributes that a program names.
        relations: stored relations that a program names.
        weights: source operations in a program that has weights, or 0 if none has.
        logits: 1 under `additive` and `minmax`, which have their own kinds of instruction.
    """

    steps: int = 24
    masks: int = 8
    window: int = 8
    counts: int = 2
    groups: int = 1
    labels: int = 64
    attributes: int = 4
    relations: int = 4
    weights: int = 0
    logits: int = 0
    levels: tuple[Level, ...] = (Level(),)

    def __or__(self, other: Layout) -> Layout:
        sizes = {name: max(getattr(self, name), getattr(other, name)) for name in _SIZES}
        pairs = zip_longest(self.levels, other.levels, fillvalue=Level())
        return Layout(**sizes, levels=tuple(Level(*map(max, *pair)) for pair in pairs))

    def __post_init__(self) -> None:
        if self.window < 8 or not 1 <= self.groups <= len(GROUPS):
            raise InputError(f"a layout has a window of at least 8, and from 1 to {len(GROUPS)} groups")

    @property
    def kinds(self) -> tuple[Kind, ...]:
        usual = frozenset().union(*GROUPS[: self.groups], [Kind.WEIGHT] if self.weights else [])
        return tuple(sorted(LOGIT_KINDS if self.logits else usual))

    def width(self, objects: int) -> int:
        """The outcomes that any distribution can have. Both sides of a row fit too."""
        return max(self.window, max(2, self.counts) * objects + 1)

    def check_holds(self, needed: Layout) -> None:
        for name in (*_SIZES, "levels"):
            if getattr(self | needed, name) != getattr(self, name):
                raise InputError(
                    f"these programs need a layout with {name}={getattr(needed, name)}, but the pinned "
                    f"one has {getattr(self, name)}; pin the layout of all your programs, packed together"
                )

    def rounded_up(self) -> Layout:
        """One of a few layouts that holds this one, so that other programs are likely to fit it too."""
        least = Layout(weights=Layout.steps)
        rounded = [
            name
            for name in _SIZES
            if name not in ("groups", "logits") and (name != "weights" or self.weights)
        ]
        sizes: dict[str, Any] = {name: bucket(getattr(self, name), getattr(least, name)) for name in rounded}
        return dataclasses.replace(self, **sizes)


_SIZES = [field.name for field in dataclasses.fields(Layout) if field.name != "levels"]


def label_text(program: Lowered) -> bytes:
    # No label has a double quote.
    return '"'.join(program.labels).encode()


def needed_layout(programs: Iterable[Lowered], domain: Domain) -> Layout:
    """The least room that holds the programs."""
    programs = list(programs)
    units: list[Unit] = []
    levels: list[Level] = []
    layer = [program.unit for program in programs]
    while layer:
        units += layer
        levels.append(Level(max(unit.picks for unit in layer), max(len(unit.bodies) for unit in layer)))
        layer = [body for unit in layer for body in unit.bodies]
    if math.prod(level.bodies for level in levels[:-1]) > limits.BODIES:
        raise InputError(f"nested `where`s need room for more than {limits.BODIES} bodies")
    kinds = {instruction.kind for unit in units for instruction in unit.instructions}
    sort, relations = (
        domain.sort,
        range(len(domain.attributes), len(domain.attributes) + len(domain.relations)),
    )
    named = {program.named for program in programs}
    return Layout(
        steps=max(len(unit.instructions) for unit in units),
        masks=max(len(unit.masks) for unit in units),
        window=max(Layout.window, *(unit.values for unit in units)),
        counts=max(unit.counts for unit in units),
        groups=max((number for number, group in enumerate(GROUPS, 1) if group & kinds), default=1),
        labels=max(len(label_text(program)) for program in programs),
        attributes=max(sum(slot < sort.index for slot in each) for each in named) + (len(sort.values) > 1),
        relations=max(sum(slot in relations for slot in each) for each in named),
        weights=max(len(program.weights) for program in programs),
        logits=int(bool(kinds & LOGIT_KINDS)),
        levels=tuple(levels),
    )
