"""What a kernel sees: one instruction for each lane of a tile, and the operands that they name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.vector.algebra import Algebra, Chance, Logits, Weight, tie
from symvqa.vector.instructions import (
    FACT_OPERANDS,
    FIELDS,
    NEGATED,
    NEVER_ROW,
    REGISTER,
    REGISTER_OPERANDS,
    Kind,
    Module,
)


class Build(NamedTuple):
    """What a machine is compiled for.

    Attributes:
        window: the most values that an instruction reads.
        width: the outcomes that a distribution has room for.
    """

    algebra: Algebra
    kinds: tuple[Kind, ...]
    objects: int
    window: int
    width: int
    steps: int

    @property
    def weighted(self) -> bool:
        return Kind.WEIGHT in self.kinds

    def register_rows(
        self, register: Int[Array, "... lanes"], side: Array | int = 0
    ) -> Int[Array, "... lanes"]:
        """Where a bank holds each lane's register: by side, then by register, then by lane."""
        lanes = register.shape[-1]
        return (side * (self.steps + 1) + register) * lanes + jnp.arange(lanes, dtype=jnp.int32)


class Tile(NamedTuple):
    """Where each lane's data lie. None of it has a gradient."""

    scene: Int[Array, " lanes"]
    first_mask: Int[Array, " lanes"]
    first_relation: Int[Array, " lanes"]
    first_loaded: Int[Array, "lanes levels"]
    first_weight: Int[Array, " lanes"] | None
    bound: Int[Array, "lanes loops"]
    masks: Bool[Array, "masks window"]
    relation_slots: Int[Array, "scenes relations"] | None
    positions: Float[Array, "scenes objects 3"]


class Presupposition(NamedTuple):
    """The log-probability that a step has a value, and whether it likelier fails by having none at all."""

    log_validity: Float[Array, " lanes"]
    missing: Bool[Array, " lanes"] | None


Memory = dict[str, Weight]
"""Tables of rows by name: the scenes', and the banks of registers."""

Read = Callable[[str, Array], Weight]
"""Gives rows of a table in a way that the backward pass can follow."""


def rows_at(table: Array, index: Int[Array, "..."]) -> Array:
    """`table[index]`. An index out of range, as a lane that sits a turn out may have, is clamped."""
    axes = lax.GatherDimensionNumbers(tuple(range(1, table.ndim)), (0,), (0,))
    rows = lax.gather(table, index.reshape(-1, 1), axes, (1, *table.shape[1:]), mode="clip")
    return rows.reshape(*index.shape, *table.shape[1:])


class Step:
    def __init__(
        self,
        build: Build,
        tile: Tile,
        code: Int[Array, "lanes fields"],
        memory: Memory,
        read: Read | None = None,
    ) -> None:
        self.build, self.algebra, self.tile, self._code, self._memory = (
            build,
            build.algebra,
            tile,
            code,
            memory,
        )
        self._read = read or (lambda table, index: rows_at(memory[table], index))
        self._lanes = jnp.arange(len(code), dtype=jnp.int32)

    def __getitem__(self, field: str) -> Int[Array, "lanes 1"]:
        return self._code[:, FIELDS[field], None]

    def flag(self, flag: int) -> Bool[Array, "lanes 1"]:
        return self["b"] & flag != 0

    def places(self, count: int) -> Int[Array, "1 places"]:
        return jnp.arange(count, dtype=jnp.int32)[None]

    def register(self, field: str) -> Chance:
        return self._registers(self[field][:, 0])

    def operand(self, field: str) -> Chance:
        """A field that may name either a fact or a register."""
        return self.register(field).where(self[field] & REGISTER != 0, self._facts(self[field][:, 0]))

    def members(self) -> Chance:
        # One gather and one reduction for all the operands of a table is twice as quick as a step for each.
        facts = self._facts(self._code[:, FIELDS["fact0"] :][:, :FACT_OPERANDS].T)
        registers = self._registers(self._code[:, FIELDS["register0"] :][:, :REGISTER_OPERANDS].T)
        return self.algebra.both(self.algebra.all(facts, 0), self.algebra.all(registers, 0))

    def distribution(self, field: str) -> Float[Array, "lanes width"]:
        return self._read("distributions", self.build.register_rows(self[field][:, 0] >> 2))

    def window(self) -> Chance:
        """That each object has each value, as `[lanes, window, objects]`. Values past `size` never hold."""
        values = self.places(self.build.window)
        rows = jnp.where(values < self["size"], self["row"] + values, NEVER_ROW)
        return self._rows("facts", rows * len(self.tile.positions) + self.tile.scene[:, None])

    def values_below(self, field: str) -> Bool[Array, "lanes window 1"]:
        return (self.places(self.build.window) < self[field])[..., None]

    def mask(self) -> Bool[Array, "lanes window 1"]:
        return rows_at(self.tile.masks, self.tile.first_mask + self["mask"][:, 0])[..., None]

    def relation(self) -> Chance:
        """At `[lane, i, j]`, that object j is relation `a` of object i."""
        slot, objects = self["a"][:, 0], self.build.objects
        if self.tile.relation_slots is not None:
            slot = 2 * self.tile.relation_slots.at[self.tile.scene, slot >> 1].get(mode="clip") + (slot & 1)
        found = self._rows("relations", self.tile.first_relation + slot)
        return found.map(lambda side: side.reshape(-1, objects, objects))

    def bound(self) -> Bool[Array, "lanes objects"]:
        """The object that loop `a` has reached."""
        reached = self.tile.bound.at[self._lanes, self["a"][:, 0]].get(mode="clip")
        return self.places(self.build.objects) == reached[:, None]

    def loaded(self) -> Chance:
        first = self.tile.first_loaded.at[self._lanes, self["a"][:, 0]].get(mode="clip")
        return self._rows("loaded", first + self["b"][:, 0])

    def weight(self, field: str) -> Chance:
        assert self.tile.first_weight is not None
        return self._rows("weights", self.tile.first_weight + self[field][:, 0])

    def calibration(self, rows: Int[Array, "lanes rows"], *, relations: bool = False) -> tuple[Any, Any]:
        """The scale and shift, under module `b`, of some rows of facts or of stored relations."""
        if "modules" not in self._memory:
            return 1.0, 0.0
        scenes = len(self.tile.positions)
        first = (self.tile.scene[:, None] * len(Module) + self["b"]) * (
            len(self._memory["modules"]) // (scenes * len(Module))
        )
        found = self._read("modules", first + rows + relations * (len(self._memory["facts"]) // scenes))
        return found[..., :1], found[..., 1:]

    def widened(self, weights: Float[Array, "lanes outcomes"]) -> Float[Array, "lanes width"]:
        room = self.build.width - weights.shape[1]
        return jnp.pad(weights, ((0, 0), (0, room)), constant_values=self.algebra.zero)

    def _registers(self, operands: Int[Array, "... lanes"]) -> Chance:
        return self._rows("rows", self.build.register_rows(operands >> 2), operands & NEGATED)

    def _facts(self, operands: Int[Array, "... lanes"]) -> Chance:
        return self._rows(
            "facts", (operands >> 2) * len(self.tile.positions) + self.tile.scene, operands & NEGATED
        )

    def _rows(self, table: str, index: Array, negated: Array | None = None) -> Chance:
        """A table with two sides has all the rows of one, and then all those of the other."""
        if self.algebra.sides == 1:
            yes, logits = self._read(table, index), isinstance(self.algebra, Logits)
            if negated is not None:
                # Arithmetic vectorises here, where a choice between the two sides does not.
                flip = negated[..., None].astype(jnp.float32)
                yes = (1 - 2 * flip) * yes if logits else flip + (1 - 2 * flip) * yes
            return Chance(yes, -yes if logits else 1 - yes)
        side, half = 0 if negated is None else negated, len(self._memory[table]) // 2
        yes, opposite = self._read(table, index + side * half), index + (1 - side) * half
        # A register may hold part of a sum, whose sides vary apart.
        if self.algebra.tied and table != "rows":
            return tie(yes, rows_at(self._memory[table], opposite), yes)
        return Chance(yes, self._read(table, opposite))
