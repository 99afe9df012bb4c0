"""What packs any of a list of programs on demand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np

from symvqa.language import limits
from symvqa.language.domain import Domain, named_slot
from symvqa.language.errors import InputError, located
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.batch import places_in
from symvqa.scenes.known import Known
from symvqa.vector.layout import Layout, Level, needed_layout
from symvqa.vector.lowering.lowered import Lowered
from symvqa.vector.packing.calls import Calls, CallTable
from symvqa.vector.packing.groups import Group, grouped
from symvqa.vector.packing.shapes import PLACEHOLDERS_PER_STEP, Shape, is_faithful, shapes_of
from symvqa.vector.packing.templates import Filler
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import Semantics

MANY = 64
"""Fewer programs than this are quicker to lower one by one."""

_REMEMBERED, _KEPT_WORDS, _ATTEMPTS = 2**15, 2**22, 5


class Packer:
    """Gives what `pack` would, for any of its programs.

    Args:
        programs: read only if no template stands for them.
        place: says where a program is, for errors.
        calls: gives the programs as calls, if they can be.
        like: for each program, the place of one with its type and answers, and about its layout. Only those
            are read before they are packed.

    Attributes:
        sources: programs that stand for all of them, in their shapes and their choices of answers.
        chosen: each program's source.
    """

    def __init__(
        self,
        programs: Sequence[Program],
        domain: Domain,
        semantics: Semantics,
        layout: Layout | None = None,
        place: Callable[[int], str] = "programs[{}]".format,
        *,
        calls: Callable[[], Calls] | None = None,
        like: np.ndarray | None = None,
    ) -> None:
        if not programs:
            raise InputError("there are no programs")
        self.domain, self.semantics, self._pinned, self._programs, self.place = (
            domain,
            semantics,
            layout,
            programs,
            place,
        )
        self.sources: list[Program] = []
        self.chosen = np.full(len(programs), -1)
        self._templates: list[tuple[Lowered, list[Any]]] = []
        self._words, self._starts = np.zeros(0, np.int32), np.zeros(len(programs), np.intp)
        self._named = np.zeros((0, named_slot(domain, None) + 1), bool)
        # A template's filters are fused, so they are not the steps that weights belong to.
        if calls and like is None and not semantics.weighted and len(programs) >= MANY:
            self._add_templates(calls())
        self._like = np.arange(len(programs)) if like is None else like
        others: dict[Program, int] = {}
        for position in np.unique(self._like[self.chosen < 0]).tolist():
            self.chosen[position] = len(self.sources) + others.setdefault(programs[position], len(others))
        self.chosen = self.chosen[self._like]
        self.sources += others
        self._lowered, self._table = lru_cache(_REMEMBERED)(self._lower), lru_cache(4)(self._pack_sources)
        self._sites = lru_cache(4)(self._locate_sites)

    @cached_property
    def needs(self) -> list[Layout]:
        """The least layout of each source."""
        return [needed_layout([lowered], self.domain) for lowered in self._code]

    @cached_property
    def layout(self) -> Layout:
        """Unless it was pinned, it grows if a program should need more than the one that it is `like`."""
        if self._pinned:
            return self._pinned
        plain = np.array([lowered.unit.plain for lowered in self._code])[self.chosen]
        layout = self.semantics.fitted((reduce(or_, set(self.needs)) | self._naming).rounded_up())
        return replace(layout, outliers=len(plain) >= MANY and bool(0.5 <= plain.mean() < 1))

    def groups(self, positions: np.ndarray, slots: np.ndarray) -> list[Group]:
        """Some programs, by their places in `positions`, in groups that are worth a layout each."""
        if not positions.size:
            return []
        chosen = self.chosen[positions]
        loops = np.array([need.loops for need in self.needs])[chosen]
        # The exact engine takes what is too much for the machine.
        over = (slots.astype(float) ** loops > limits.PASSES) & (not self.semantics.exact)
        for at in np.flatnonzero(over)[:1].tolist():
            with located(self.place(int(positions[at]))):
                self.needs[chosen[at]].check_passes(int(slots[at]))
        return [
            Group(members, self.semantics.fitted((layout | self._naming).rounded_up()), lanes)
            for members, layout, lanes in grouped(self.needs, chosen, max(1, int(np.median(slots))))
        ]

    def pack(self, positions: np.ndarray, layout: Layout | None = None) -> Programs:
        """Some of the programs, as NumPy arrays."""
        chosen, alone = self.chosen[positions], self._like[positions] != positions
        if alone.any() or (table := self._table(layout or self.layout)) is None:
            distinct, places = np.unique(np.where(alone, -1 - positions, chosen), return_inverse=True)
            lowered = [self._code[at] if at >= 0 else self._lowered(-1 - at) for at in distinct.tolist()]
            if not self._pinned:
                grown = (layout or self.layout) | needed_layout(lowered, self.domain).rounded_up()
                layout, self.layout = grown, self.layout if layout else grown
            table = pack_lowered(lowered, self.domain, self.semantics, layout or self.layout), places
        else:
            table = table[0], table[1][chosen]
        packed = table[0].map(lambda array: array[table[1]])
        if self._templates:
            self._fill(packed, positions)
        return packed.with_sources(self._programs, positions)

    @property
    def templated(self) -> np.ndarray:
        """Whether a template stands for each program."""
        return self.chosen < len(self._templates)

    def points_at_objects(self) -> np.ndarray:
        """Whether each program's answer is indices, which mean something only in its own scene."""
        return np.array([source.type in (Type.SET, Type.OBJECT) for source in self.sources])[self.chosen]

    @cached_property
    def _code(self) -> list[Lowered]:
        firsts = np.unique(self.chosen, return_index=True)[1][len(self._templates) :]
        return [lowered for lowered, _ in self._templates] + [
            self._lower(at, self.sources[self.chosen[at]]) for at in firsts.tolist()
        ]

    def _lower(self, position: int, program: Program | None = None) -> Lowered:
        program = program or self._programs[position]
        with located(self.place(position)):
            lowered = self.semantics.lower(program)
            if self._pinned:
                self.semantics.fitted(self._pinned).check_holds(needed_layout([lowered], self.domain))
        return lowered

    def _pack_sources(self, layout: Layout) -> tuple[Programs, np.ndarray] | None:
        """Those that a layout holds, and the place of each among them, unless they are too many to keep."""
        layout = self.semantics.fitted(layout)
        holds = {need: layout | need == layout for need in set(self.needs)}
        held = np.array([holds[need] for need in self.needs])
        if held.sum() * layout.words > _KEPT_WORDS:
            return None
        lowered = [lowered for lowered, kept in zip(self._code, held, strict=True) if kept]
        return pack_lowered(lowered, self.domain, self.semantics, layout), np.where(
            held, held.cumsum() - 1, len(held)
        )

    def _add_templates(self, calls: Calls) -> None:
        slots, filled, start = self._named.shape[1], [self._words], 0
        self._named, clashes = np.zeros((len(self.chosen), slots), bool), np.zeros(len(self.chosen), np.int64)
        # Spelling out one clash can bring more facts together.
        for _ in range(_ATTEMPTS):
            shapes = list(shapes_of(calls, ordered=not self.semantics.folded))
            filler = Filler(calls.lexicon, folded=self.semantics.folded)
            for shape in shapes:
                if (found := self._template(shape, calls.lexicon)) is None:
                    clashes[shape.members] = 0
                    continue
                hops = np.arange(shape.words.shape[1]) % PLACEHOLDERS_PER_STEP == 0
                sites, words, fits, clashes[shape.members], named = filler(found[1], shape.words, hops)
                if (members := shape.members[fits]).size:
                    named[:, list(found[1].named)] = True
                    self.chosen[members], self._named[members] = len(self.sources), named[fits]
                    self._starts[members] = start + len(sites) * np.arange(len(members))
                    filled.append(words[fits].ravel())
                    start += filled[-1].size
                    self.sources.append(found[0])
                    self._templates.append((found[1], sites))
            if not clashes.any():
                break
            calls = filler.spelt_out(calls, clashes)
        self._words = np.concatenate(filled)
        if self._pinned:
            self._pinned.check_holds(self._naming)

    def _template(self, shape: Shape, lexicon: CallTable) -> tuple[Program, Lowered] | None:
        """A shape that is at fault is left for its programs to say so."""
        with suppress(InputError):
            if is_faithful(template := shape.template(lexicon)):
                lowered = self.semantics.on_the_machine().lower(template)
                lowered = lowered._replace(
                    named=frozenset(slot for slot in lowered.named if slot < self._named.shape[1])
                )
                if self._pinned:
                    self._pinned.check_holds(needed_layout([lowered], self.domain))
                return template, lowered
        return None

    @cached_property
    def _naming(self) -> Layout:
        least = Layout(masks=0, counts=0, labels=0, attributes=0, relations=0, levels=(Level(),))
        attributes, relations, _ = Known.of(self._named, self.domain)
        most = int(attributes[:, : self.domain.sort.index].sum(1).max(initial=0)) + (
            len(self.domain.sort.values) > 1
        )
        return replace(least, attributes=most, relations=int(relations.sum(1).max(initial=0)))

    def _fill(self, packed: Programs, positions: np.ndarray) -> None:
        chosen, (sites, sizes) = (
            np.minimum(self.chosen[positions], len(self._templates)),
            self._sites(packed.layout),
        )
        lanes, offsets = places_in(sizes[chosen])
        code: Any = packed.units[0].code.reshape(len(positions), -1)
        code[lanes, sites[(np.cumsum(sizes) - sizes)[chosen][lanes] + offsets]] = self._words[
            self._starts[positions][lanes] + offsets
        ]
        named: Any = packed.named
        named |= self._named[positions]

    def _locate_sites(self, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """The templates' sites end to end, and how many each has. The last is for programs that have none."""
        plan = layout.plan(0)
        # A template that the layout does not hold is in another group's batches.
        sites = [
            plan.word(instruction) + at if instruction.kind in plan.starts else 0
            for _, listed in self._templates
            for instruction, at in listed
        ]
        return np.array(sites, np.intp), np.array([*(len(listed) for _, listed in self._templates), 0])
