"""Lanes in tiles. They are sorted so that a tile's have much the same instructions."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.vector import tiles
from symvqa.vector.programs import Units
from symvqa.vector.step import Build, Memory, Tile, rows_at
from symvqa.vector.tables import Tables
from symvqa.vector.tiles import Work

# On a CPU a tile should stay in cache. An accelerator wants as much at once as fits.
_CPU_TILE, _CPU_FLOATS = 160, 2**18
_MOST_FLOATS = 2**26


class Lanes(NamedTuple):
    """What each lane runs, and on what.

    Attributes:
        bound: the object that each enclosing loop has reached.
        loaded: for each level, the results of the `where` bodies that have run.
        first_weight: where its steps start in the table of weights.
    """

    unit: Int[Array, " lanes"]
    scene: Int[Array, " lanes"]
    active: Bool[Array, " lanes"]
    bound: Int[Array, "lanes loops"]
    loaded: Float[Array, "lanes levels bodies sides objects"]
    first_weight: Int[Array, " lanes"] | None


class Job(NamedTuple):
    units: Units
    unit: Int[Array, " lanes"]
    whole: Tile
    active: Bool[Array, " lanes"]


class Schedule:
    """The active lanes, in tiles."""

    def __init__(self, build: Build, job: Job) -> None:
        self.job, self.lanes = job, len(job.active)
        # A lane's largest temporary array is a relation, or a window.
        floats = build.objects * max(build.objects, build.window)
        on_cpu = jax.default_backend() == "cpu"
        # The fewer the lanes, the more kinds of program share a tile of a given size, and idle in its turns.
        balanced = 32 * max(1, round(self.lanes**0.5 / 14))
        most = min(_CPU_TILE, balanced, _CPU_FLOATS // floats) if on_cpu else _MOST_FLOATS // floats
        self.size = max(1, min(self.lanes, most, _MOST_FLOATS // (2 * build.steps * build.width)))
        self.count = (job.active.sum(dtype=jnp.int32) + self.size - 1) // self.size
        order = jnp.arange(self.lanes, dtype=jnp.int32)
        if self.size < self.lanes:
            # Sorting one array of keys that end in the lane is four times as quick as `argsort`.
            shift = self.lanes.bit_length()
            last = (1 << 31 - shift) - 1
            rank = jnp.where(job.active, jnp.minimum(job.units.rank[job.unit], last - 1), last)
            order = lax.sort(rank << shift | order, is_stable=False) & (1 << shift) - 1
        self.order = jnp.pad(order, (0, -self.lanes % self.size), constant_values=self.lanes)
        self.code = job.units.code.reshape(-1, job.units.code.shape[2])
        self.banks = tiles.new_banks(build, self.size)

    def tile(self, number: Array) -> tuple[Int[Array, " tile"], Work]:
        """A tile's lanes, with idle ones out of range, and its programs."""
        (units, unit, whole, active), steps = self.job, self.job.units.code.shape[1]
        lanes = lax.dynamic_slice_in_dim(self.order, number * self.size, self.size)
        busy, unit = rows_at(active, lanes) & (lanes < self.lanes), rows_at(unit, lanes)
        per_lane = ("scene", "first_mask", "first_relation", "first_loaded", "bound")
        own = {name: getattr(whole, name) for name in (*per_lane, "first_weight")}
        tile = whole._replace(**jax.tree.map(lambda each: rows_at(each, lanes), own))
        length = jnp.where(busy, rows_at(units.length, unit), 0)
        work = Work(tile, self.code, unit * steps, length)
        return jnp.where(busy, lanes, self.lanes), work


def make_job(build: Build, units: Units, lanes: Lanes, tables: Tables) -> tuple[Job, Memory]:
    """What has no gradient, and the tables, which have."""
    count, levels, bodies, sides, objects = lanes.loaded.shape
    memory = {
        "facts": tables.facts,
        "relations": tables.relations,
        "loaded": jnp.moveaxis(lanes.loaded, 3, 0).reshape(-1, objects),
    }
    memory |= {name: each for name in ("weights", "modules") if (each := getattr(tables, name)) is not None}
    first_loaded = bodies * jnp.arange(count * levels, dtype=jnp.int32).reshape(-1, levels)
    first_mask, first_relation = (
        lanes.unit * units.masks.shape[1],
        lanes.scene * (len(tables.relations) // (sides * len(tables.slots))),
    )
    shared = units.masks.reshape(-1, build.window), tables.relation_slots, lax.stop_gradient(tables.positions)
    whole = Tile(
        lanes.scene, first_mask, first_relation, first_loaded, lanes.first_weight, lanes.bound, *shared
    )
    return Job(units, lanes.unit, whole, lanes.active), memory
