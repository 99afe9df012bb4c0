"""What a kernel sees: one instruction for each lane, and the operands that they name."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Bool, Float, Int

from symvqa.vector.algebra import Algebra, Chance, Weight
from symvqa.vector.instructions import FACT_OPERANDS, MEMBER_OPERANDS, NEGATED, NEVER_ROW, REGISTER, Kind
from symvqa.vector.tables import Tables
from symvqa.vector.xla import stored

FETCHED = "register"
"""Names what is read from registers, for `jax.checkpoint`."""

PARTS = slice(FACT_OPERANDS), slice(FACT_OPERANDS, MEMBER_OPERANDS)
"""The facts and the registers among a set's operands."""


class Build(NamedTuple):
    """What a machine is compiled for.

    Attributes:
        window: the most values that an instruction reads.
        width: the outcomes that a distribution has room for.
        general: whether there are kinds beyond CLEVR's. A register may then be negated, or hold a sum,
            which is precise only on its lesser side.
    """

    algebra: Algebra
    objects: int
    window: int
    width: int
    general: bool

    @property
    def sides(self) -> int:
        """Of a chance, in a register."""
        return self.algebra.sides if self.general else 1


class LaneState(NamedTuple):
    """What each lane runs, and on what.

    Attributes:
        unit: its place among the units of its level.
        question: its place in the table of weights.
        bound: the object that each enclosing loop has reached.
        loaded: for each level, the results of the `where` bodies that have run.
    """

    unit: Int[Array, " lanes"]
    scene: Int[Array, " lanes"]
    question: Int[Array, " lanes"]
    bound: Int[Array, "lanes loops"]
    loaded: Float[Array, "lanes levels bodies sides objects"]


class Registers(NamedTuple):
    rows: Float[Array, "registers*sides*lanes objects"]
    distributions: Float[Array, "registers*lanes width"]


class Code(NamedTuple):
    """Instructions. If there are weights, each word that is a member's operand has a step, or 0."""

    words: Int[Array, "*lanes words"]
    weighing: Int[Array, "*lanes words"] | None


class Condition(NamedTuple):
    """The log-probability that a step has a value, and whether it likelier fails by having none at all."""

    log_validity: Float[Array, " lanes"]
    missing: Bool[Array, " lanes"] | None


def rows_at(table: Array, index: Int[Array, "..."]) -> Array:
    """`table[index]`, with no code for negative indices."""
    axes = lax.GatherDimensionNumbers(tuple(range(1, table.ndim)), (0,), (0,))
    rows = lax.gather(table, index.reshape(-1, 1), axes, (1, *table.shape[1:]), mode="promise_in_bounds")
    return rows.reshape(*index.shape, *table.shape[1:])


class Operands:
    def __init__(
        self,
        build: Build,
        tables: Tables,
        lanes: LaneState,
        masks: Bool[Array, "units masks window"],
        registers: Registers,
        kind: Kind,
        code: Code,
    ) -> None:
        self.build, self.algebra, self.tables, self.lanes = build, build.algebra, tables, lanes
        self._masks, self._registers, self._kind, self._code = masks, registers, kind, code
        self._lane = jnp.arange(len(lanes.scene), dtype=jnp.int32)
        self._fetched: dict[str, Array] = {}

    def __getitem__(self, field: str) -> Int[Array, "lanes 1"]:
        return self._code.words[:, self._kind.fields[field], None]

    def places(self, count: int) -> Int[Array, "1 places"]:
        return jnp.arange(count, dtype=jnp.int32)[None]

    def register(self, field: str) -> Chance:
        operand = self[field][:, 0]
        return Chance(self._register(operand), self._register(operand ^ NEGATED))

    def operand(self, field: str) -> Chance:
        """A field that may name either a fact or a register."""
        operand = self[field][:, 0]
        held = operand & REGISTER != 0
        fact, register = jnp.where(held, 0, operand), jnp.where(held, operand, 0)
        return Chance(
            *(
                jnp.where(held[:, None], self._register(register ^ side), self.fact(fact ^ side))
                for side in (0, NEGATED)
            )
        )

    def operands(self, field: str) -> Code:
        """Those of a set, along the first axis."""
        start = self._kind.fields[field]
        return jax.tree.map(lambda words: words[:, start : start + MEMBER_OPERANDS].T, self._code)

    def conjunction(self, operands: Code) -> Weight:
        # One gather and one reduction for all the operands of a table is twice as quick as a step for each.
        algebra, (facts, registers) = self.algebra, (operands.words[part] for part in PARTS)
        held = self._register(registers)
        if self.build.general:
            held = algebra.sharpened(Chance(held, self._register(registers ^ NEGATED))).yes
        if operands.weighing is None:
            return algebra.meet(*(stored(algebra.conjoined(rows, 0)) for rows in (self.fact(facts), held)))

        @partial(jax.checkpoint, prevent_cse=False)
        def relaxed(held: Weight, weights: list[Array]) -> Weight:
            parts = map(algebra.relaxed, (self.plain_fact(facts), algebra.to_chance(held)), weights)
            return algebra.meet(*(stored(algebra.conjoined_plain(rows, 0)) for rows in parts))

        return relaxed(held, [stored(self.weight(operands.weighing[part])) for part in PARTS])

    def membership(self) -> Weight:
        return self.conjunction(self.operands("members"))

    def members(self) -> Chance:
        yes = self.membership()
        return Chance(yes, self.algebra.opposite(yes))

    def distribution(self, field: str) -> Float[Array, "lanes width"]:
        if field not in self._fetched:
            place = (self[field][:, 0] >> 2) * len(self._lane) + self._lane
            self._fetched[field] = checkpoint_name(
                stored(rows_at(self._registers.distributions, place)), FETCHED
            )
        return self._fetched[field]

    def window(self) -> Chance:
        """That each object has each value, as `[lanes, window, objects]`. Values past `size` never hold."""
        rows, scene = self._window_rows(), self.lanes.scene[:, None]
        return Chance(*(self._fact(self.tables.facts, rows << 2 | side, scene) for side in (0, NEGATED)))

    def plain_rows(self) -> Float[Array, "lanes window objects"]:
        """The first side of `window`, as plain probabilities."""
        return self._fact(self.tables.plain, self._window_rows() << 2, self.lanes.scene[:, None])

    def plain_window(self) -> Float[Array, "lanes objects window"]:
        """The same, object by object. Past `size` it holds whatever facts come next."""
        starts = jnp.concatenate([self.lanes.scene[:, None] * self.build.objects, self["row"]], 1)
        axes = lax.GatherDimensionNumbers((1, 2), (), (0, 1))
        return lax.gather(
            self.tables.by_object,
            starts,
            axes,
            (self.build.objects, self.build.window),
            mode="promise_in_bounds",
        )

    def values_below(self, field: str) -> Bool[Array, "lanes window 1"]:
        return (self.places(self.build.window) < self[field])[..., None]

    def mask(self) -> Bool[Array, "lanes window 1"]:
        place = self.lanes.unit * self._masks.shape[1] + self["mask"][:, 0]
        return rows_at(lax.collapse(self._masks, 0, 2), place)[..., None]

    def plain_relation(self) -> Chance:
        """At `[lane, i, j]`, the plain probability that object j is the `relation` of object i."""
        slot, scene, (count, objects) = self["relation"][:, 0], self.lanes.scene, self.tables.slots.shape
        if self.tables.relation_slots is not None:
            slot = 2 * self.tables.relation_slots.at[scene, slot >> 1].get(mode="clip") + (slot & 1)
        place = scene * (len(self.tables.relations[0]) // count) + slot
        sides = [rows_at(side, place).reshape(-1, objects, objects) for side in self.tables.relations]
        return Chance(sides[0], sides[1] if sides[1:] else 1 - sides[0])

    def relation(self) -> Chance:
        return self.plain_relation().map(self.algebra.of_plain)

    def bound(self) -> Bool[Array, "lanes objects"]:
        """The object that the `loop` has reached."""
        return self.places(self.build.objects) == jnp.take_along_axis(self.lanes.bound, self["loop"], 1)

    def loaded(self) -> Chance:
        found = self.lanes.loaded[self._lane, self["level"][:, 0], self["body"][:, 0]]
        return self.algebra.load(found.swapaxes(0, 1))

    def weight(self, steps: Int[Array, "... lanes"]) -> Float[Array, "... lanes #objects"]:
        """The plain probability that each step applies. Steps count from 1, and step 0 always does."""
        weights = self.tables.weights
        assert weights is not None
        return rows_at(lax.collapse(weights, 0, 2), self.lanes.question * weights.shape[1] + steps)

    def widened(self, weights: Float[Array, "lanes outcomes"]) -> Float[Array, "lanes width"]:
        room = self.build.width - weights.shape[1]
        return lax.pad(weights, jnp.float32(self.algebra.zero), [(0, 0, 0), (0, room, 0)])

    def _window_rows(self) -> Int[Array, "lanes window"]:
        values = self.places(self.build.window)
        return jnp.where(values < self["size"], self["row"] + values, NEVER_ROW)

    def _register(self, operands: Int[Array, "... lanes"]) -> Weight:
        bank, negated = self._registers.rows, operands & NEGATED
        sides, lanes = self.build.sides, len(self._lane)
        place = ((operands >> 2) * sides + negated * (sides - 1)) * lanes + self._lane
        rows = checkpoint_name(rows_at(bank, place), FETCHED)
        return (
            self.algebra.negated_if(negated[..., None], rows) if self.build.general and sides == 1 else rows
        )

    def fact(self, operands: Int[Array, "... lanes"]) -> Weight:
        return self._fact(self.tables.facts, operands, self.lanes.scene)

    def plain_fact(self, operands: Int[Array, "... lanes"]) -> Chance:
        yes, no = (self._fact(self.tables.plain, operands ^ side, self.lanes.scene) for side in (0, NEGATED))
        return Chance(yes, no if self.algebra.sides == 2 else 1 - yes)

    def _fact(self, table: Array, operands: Int[Array, "..."], scene: Int[Array, "..."]) -> Array:
        """A table has all the rows of one side, and then all those of the other."""
        return rows_at(
            table, (operands >> 2) * self.tables.scenes + scene + (operands & NEGATED) * (len(table) // 2)
        )
