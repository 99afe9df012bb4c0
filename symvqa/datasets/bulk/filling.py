"""Packed templates, and the filling in of each program's own concepts and relations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import msgspec
import numpy as np

from symvqa.datasets.bulk.packer import Packer
from symvqa.datasets.bulk.skeletons import read_skeletons
from symvqa.datasets.bulk.templates import group_rows, is_faithful, make_templates
from symvqa.datasets.files import each_of
from symvqa.language.domain import Domain, named_slot
from symvqa.language.errors import InputError
from symvqa.language.ir import Program
from symvqa.scenes.batch import places_in
from symvqa.vector.instructions import FIELDS, FIRST_CONCEPT_ROW, NEGATED, OPERAND_FIELDS, REGISTER, Kind
from symvqa.vector.layout import Layout, needed_layout
from symvqa.vector.lowering.lower import lower
from symvqa.vector.lowering.lowered import Lowered
from symvqa.vector.lowering.sets import orphan_row
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import Semantics


class TemplatePacker(Packer):
    """For CLEVR's programs. Its `sources` are templates, and then the irregular programs.

    Args:
        nodes: each program's JSON.
        read: gives one program by the usual route, or raises the error that names its fault.
        place: says where a program is.
    """

    def __init__(
        self,
        nodes: Sequence[msgspec.Raw],
        read: Callable[[int], Program],
        domain: Domain,
        semantics: Semantics,
        layout: Layout | None,
        place: Callable[[int], str],
    ) -> None:
        super().__init__(len(nodes), read, domain, semantics, layout)
        self.skeletons = read_skeletons(nodes, domain)
        self.columns = np.tile(np.arange(len(domain.outcomes), dtype=np.int16), (len(nodes), 1))
        # A template's filters are fused, so they are not the steps that weights belong to.
        if semantics.weighted:
            self.skeletons.regular[:] = False
        regular = np.flatnonzero(self.skeletons.regular)
        if regular.size:
            groups = group_rows(self.skeletons.steps[regular])[1]
            order = np.argsort(groups, kind="stable")
            for members in np.split(regular[order], np.flatnonzero(np.diff(groups[order])) + 1):
                self._add_templates(members)
        templates = len(self.sources)
        irregular: dict[Program, int] = {}
        for position in np.flatnonzero(~self.skeletons.regular).tolist():
            self.chosen[position] = templates + irregular.setdefault(read(position), len(irregular))
        self.sources += irregular
        self._templates, self._place = templates, place

    @cached_property
    def _lowered(self) -> list[Lowered]:
        return each_of(self.sources, self._lower, lambda at: self._place(int(np.argmax(self.chosen == at))))

    @cached_property
    def packed(self) -> Programs | None:
        # With no templates to fill in, packing a batch at a time keeps wide masks out of memory.
        if not self._templates:
            return None
        packed = pack_lowered(self._lowered, self.domain, self.semantics, self.layout)
        self._find_blanks(np.asarray(packed.units[0].code[: self._templates]))
        return packed

    def _pack(self, positions: np.ndarray) -> Programs:
        if self.packed is None:
            return super()._pack(positions)
        chosen, columns, count = self.chosen[positions], self.columns[positions], len(positions)
        packed: Any = jax.tree.map(lambda each: each[chosen], self.packed)
        code, masks = packed.units[0][:2]
        values, relations = self.skeletons.values[positions], self.skeletons.relations[positions]

        # What each blank's source stands for. A filter that a chain lacks becomes the row of certainty.
        starts = FIRST_CONCEPT_ROW + np.array([each.column for each in self.domain.attributes], np.int32)
        rows = np.column_stack(
            [
                FIRST_CONCEPT_ROW + columns,
                np.full(count, orphan_row(self.domain)),
                np.where(values < 0, 0, starts + values).reshape(count, -1),
            ]
        )
        fillings = np.column_stack([rows << 2, relations])
        lanes, blanks = self._blanks_of(self.fields, chosen)
        code.reshape(count, -1)[lanes, blanks[0]] = fillings[lanes, blanks[1]] | blanks[2]

        lanes, (slot, column, size) = self._blanks_of(self.masks, chosen)
        owners, offsets = places_in(size)
        lanes, slot, column = lanes[owners], slot[owners], column[owners]
        masks[lanes, slot, columns[lanes, column + offsets] - column] = masks[lanes, slot, offsets]

        named, regular = packed.named, self.skeletons.regular[positions]
        named[:, : values.shape[2]] |= (values >= 0).any(1) & regular[:, None]
        hops = np.array([each.operation == "relate" for each in self.skeletons.functions] + [False])
        lanes, steps = np.nonzero(hops[self.skeletons.steps[positions, :, 0]] & regular[:, None])
        named[lanes, values.shape[2] + relations[lanes, steps] // 2] = True
        return packed

    def _needed(self) -> Layout:
        return needed_layout(self._lowered, self.domain) | self._naming()

    def _distinct(self, positions: np.ndarray) -> tuple[Sequence[Lowered], np.ndarray]:
        used, places = np.unique(self.chosen[positions], return_inverse=True)
        return [self._lowered[each] for each in used], places

    def _add_templates(self, members: np.ndarray) -> None:
        regular, functions, steps, values, relations, hypernyms = self.skeletons
        shape = [
            (functions[f], [i for i in inputs if i >= 0])
            for f, *inputs in steps[members[0]].tolist()
            if f >= 0
        ]
        try:
            made = make_templates(
                shape, values[members, : len(shape)], relations[members, : len(shape)], hypernyms, self.domain
            )
        except InputError:
            regular[members] = False
            return
        self.chosen[members], self.columns[members] = len(self.sources) + made.chosen, made.columns
        self.sources += made.programs
        regular[members] = np.array([is_faithful(each) for each in made.programs])[made.chosen]

    def _naming(self) -> Layout:
        """Room for the attributes and relations that fill the placeholders, which templates do not name."""
        regular, functions, _, values, *_ = self.skeletons
        if not regular.any():
            return Layout()
        domain, used = self.domain, values.max(0).max(0) >= 0
        used[[each.attribute.index for each in functions if each.attribute]] = True
        hops = max(sum(step.operation == "relate" for step in each.steps) for each in self.sources)
        return Layout(
            attributes=int(used.sum()) + (len(domain.sort.values) > 1),
            relations=min(hops + len(domain.owners), len(domain.relations)),
        )

    def _lower(self, program: Program) -> Lowered:
        lowered, last = lower(program, self.semantics), named_slot(self.domain, None)
        return lowered._replace(named=frozenset(slot for slot in lowered.named if slot <= last))

    def _find_blanks(self, code: np.ndarray) -> None:
        """The fields and masks of the templates that differ from program to program, sorted by template."""
        domain, (_, steps, attributes) = self.domain, self.skeletons.values.shape
        sources = np.full(code.shape, -1)
        operands = code[..., OPERAND_FIELDS]
        sources[..., OPERAND_FIELDS] = np.where(operands & REGISTER, -1, (operands >> 2) - FIRST_CONCEPT_ROW)
        hops = np.isin(code[..., 0], (Kind.HOP, Kind.HOP_ANY))
        step = code[..., FIELDS["a"]] // 2 - len(domain.relations) - 1
        sources[..., FIELDS["a"]] = np.where(
            hops & (step >= 0), len(domain.outcomes) + 1 + steps * attributes + step, -1
        )
        template, at, field = np.nonzero(sources >= 0)
        negated = code[template, at, field] & NEGATED
        self.fields = template, np.stack([at * code.shape[2] + field, sources[template, at, field], negated])

        template, at = np.nonzero(code[..., FIELDS["mask"]])
        slot, row, size = (code[template, at, FIELDS[name]] for name in ("mask", "row", "size"))
        masks = np.unique(np.stack([template, slot, row - FIRST_CONCEPT_ROW, size]), axis=1)
        self.masks = masks[0], masks[1:]

    @staticmethod
    def _blanks_of(
        blanks: tuple[np.ndarray, np.ndarray], chosen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each blank of each chosen template, with its place in `chosen`."""
        first, beyond = (np.searchsorted(blanks[0], chosen, side) for side in ("left", "right"))
        lanes, offsets = places_in(beyond - first)
        return lanes, blanks[1][:, first[lanes] + offsets]
