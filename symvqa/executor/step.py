"""What a kernel sees: one instruction for each lane of a tile, and the operands that they name."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.algebra import Algebra, Chance, Weight
from symvqa.executor.instructions import FACT_OPERANDS, FIELDS, NEGATED, REGISTER, REGISTER_OPERANDS, Kind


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


class Tile(NamedTuple):
    """Where each lane's data lie. None of it has a gradient."""

    unit: Int[Array, " lanes"]
    scene: Int[Array, " lanes"]
    first_fact: Int[Array, " lanes"]
    first_relation: Int[Array, " lanes"]
    loaded: Int[Array, "lanes levels"]
    bound: Int[Array, "lanes loops"]
    masks: Bool[Array, "units masks window"]
    relation_slots: Int[Array, "scenes relations"] | None
    positions: Float[Array, "scenes objects 3"] | None


class Presupposition(NamedTuple):
    """The log-probability that a step has a value, and whether it likelier fails by having none at all."""

    log_validity: Float[Array, " lanes"]
    missing: Bool[Array, " lanes"] | None


Read = Callable[[str, Array, int], Weight]
"""Gives `span` rows of a table from each index on. The backward pass sends gradients the other way."""


class Step:
    def __init__(self, build: Build, tile: Tile, code: Int[Array, "lanes fields"], read: Read) -> None:
        self.build, self.algebra, self.tile, self._code, self._read = build, build.algebra, tile, code, read
        self._lanes = jnp.arange(len(code), dtype=jnp.int32)

    def __getitem__(self, field: str) -> Int[Array, "lanes 1"]:
        return self._code[:, FIELDS[field], None]

    def flag(self, flag: int) -> Bool[Array, "lanes 1"]:
        return self["b"] & flag != 0

    def places(self, count: int) -> Int[Array, "1 places"]:
        return jnp.arange(count, dtype=jnp.int32)[None]

    def fact(self, field: str) -> Chance:
        return self._signed(field, self._row("facts", self.tile.first_fact + (self[field][:, 0] >> 2)))

    def register(self, field: str) -> Chance:
        return self._signed(field, self._row("rows", self._register(field)))

    def operand(self, field: str) -> Chance:
        """A field that may name either a fact or a register."""
        return self.register(field).where(self[field] & REGISTER != 0, self.fact(field))

    def members(self) -> Chance:
        facts = [self.fact(f"fact{number}") for number in range(FACT_OPERANDS)]
        return self.algebra.both(*facts, *(self.register(f"register{n}") for n in range(REGISTER_OPERANDS)))

    def distribution(self, field: str) -> Float[Array, "lanes width"]:
        return self._read("distributions", self._register(field), 1)[:, 0]

    def window(self) -> Chance:
        """That each object has each value, as `[lanes, window, objects]`. Values past `size` never hold."""
        stored = self._read("facts", self.tile.first_fact + self["row"][:, 0], self.build.window)
        return self.algebra.load(stored, 2).where(self.values_below("size"), self.algebra.certain(False))

    def values_below(self, field: str) -> Bool[Array, "lanes window 1"]:
        return (self.places(self.build.window) < self[field])[..., None]

    def mask(self) -> Bool[Array, "lanes window 1"]:
        return self.tile.masks.at[self.tile.unit, self["mask"][:, 0]].get(mode="clip")[..., None]

    def relation(self) -> Chance:
        """At `[lane, i, j]`, that object j is relation `a` of object i."""
        slot = self["a"][:, 0]
        if self.tile.relation_slots is not None:
            slot = 2 * self.tile.relation_slots.at[self.tile.scene, slot >> 1].get(mode="clip") + (slot & 1)
        return self._row("relations", self.tile.first_relation + slot)

    def bound(self) -> Bool[Array, "lanes objects"]:
        """The object that loop `a` has reached."""
        return (
            self.places(self.build.objects)
            == self.tile.bound.at[self._lanes, self["a"][:, 0]].get(mode="clip")[:, None]
        )

    def loaded(self) -> Chance:
        first = self.tile.loaded.at[self._lanes, self["a"][:, 0]].get(mode="clip")
        return self._row("loaded", first + self["b"][:, 0])

    def widened(self, weights: Float[Array, "lanes outcomes"]) -> Float[Array, "lanes width"]:
        room = self.build.width - weights.shape[1]
        return jnp.pad(weights, ((0, 0), (0, room)), constant_values=self.algebra.zero)

    def _register(self, field: str) -> Int[Array, " lanes"]:
        return (self[field][:, 0] >> 2) * len(self._lanes) + self._lanes

    def _row(self, table: str, index: Int[Array, " lanes"]) -> Chance:
        return self.algebra.load(self._read(table, index, 1)[:, 0])

    def _signed(self, field: str, chance: Chance) -> Chance:
        return chance.where(self[field] & NEGATED == 0, ~chance)
