"""The machine: runs one unit of code in each of many lanes, a tile at a time.

Lanes are sorted so that those of a tile have much the same instructions, and a tile's registers stay in cache.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor import tiles
from symvqa.executor.algebra import IMPOSSIBLE
from symvqa.executor.programs import Units
from symvqa.executor.promotion import usual_promotion
from symvqa.executor.step import Build, Tile, rows_at
from symvqa.executor.tables import Tables
from symvqa.executor.tiles import Memory, Outcome, Work

_CPU_TILE, _CPU_FLOATS = 128, 2**18
_ACCELERATOR_FLOATS = 2**26


class Lanes(NamedTuple):
    """What each lane runs, and on what.

    Attributes:
        bound: the object that each enclosing loop has reached.
        loaded: for each level, the results of the `where` bodies that have run.
    """

    unit: Int[Array, " lanes"]
    scene: Int[Array, " lanes"]
    active: Bool[Array, " lanes"]
    bound: Int[Array, "lanes loops"]
    loaded: Float[Array, "lanes levels bodies objects"]


def run_units(build: Build, units: Units, lanes: Lanes, tables: Tables) -> Outcome:
    """Lanes that are not active cost almost nothing, and give an impossible outcome."""
    count, levels, bodies, objects = lanes.loaded.shape
    memory = {
        "facts": tables.facts,
        "relations": tables.relations,
        "loaded": lanes.loaded.reshape(-1, objects),
    }
    first_loaded = bodies * jnp.arange(count * levels, dtype=jnp.int32).reshape(-1, levels)
    first_mask, first_relation = (
        lanes.unit * units.masks.shape[1],
        lanes.scene * (len(tables.relations) // len(tables.slots)),
    )
    shared = units.masks.reshape(-1, build.window), tables.relation_slots, lax.stop_gradient(tables.positions)
    whole = Tile(lanes.scene, first_mask, first_relation, first_loaded, lanes.bound, *shared)
    return _run(build, _Job(units, lanes.unit, whole, lanes.active), memory)


def impossible(build: Build, lanes: int) -> Outcome:
    return Outcome(
        jnp.full((lanes, build.width), build.algebra.zero, jnp.float32),
        jnp.full(lanes, 1e5 * IMPOSSIBLE, jnp.float32),
        jnp.zeros(lanes, jnp.int32),
    )


class _Job(NamedTuple):
    units: Units
    unit: Int[Array, " lanes"]
    whole: Tile
    active: Bool[Array, " lanes"]


class _Schedule:
    """The active lanes, in tiles."""

    def __init__(self, build: Build, job: _Job) -> None:
        self.job, self.lanes = job, len(job.active)
        # A lane's largest temporary array is a relation, or a window.
        floats = build.objects * max(build.objects, build.window)
        on_cpu = jax.default_backend() == "cpu"
        most = min(_CPU_TILE, _CPU_FLOATS // floats) if on_cpu else _ACCELERATOR_FLOATS // floats
        self.size = max(1, min(self.lanes, most))
        self.count = (job.active.sum(dtype=jnp.int32) + self.size - 1) // self.size
        order = jnp.arange(self.lanes, dtype=jnp.int32)
        if self.size < self.lanes:
            # Sorting one array of keys that end in the lane is four times as quick as `argsort`.
            shift = self.lanes.bit_length()
            last = (1 << 31 - shift) - 1
            rank = jnp.where(job.active, jnp.minimum(job.units.rank[job.unit], last - 1), last)
            order = lax.sort(rank << shift | order, is_stable=False) & (1 << shift) - 1
        self.order = jnp.pad(order, (0, -self.lanes % self.size), constant_values=self.lanes)
        self.banks = tiles.new_banks(build, self.size)

    def tile(self, number: Array) -> tuple[Int[Array, " tile"], Work]:
        """A tile's lanes, with idle ones out of range, and its programs."""
        (units, unit, whole, active), steps = self.job, self.job.units.code.shape[1]
        lanes = lax.dynamic_slice_in_dim(self.order, number * self.size, self.size)
        busy, unit = rows_at(active, lanes) & (lanes < self.lanes), rows_at(unit, lanes)
        per_lane = ("scene", "first_mask", "first_relation", "first_loaded", "bound")
        tile = whole._replace(**{name: rows_at(getattr(whole, name), lanes) for name in per_lane})
        length = jnp.where(busy, rows_at(units.length, unit), 0)
        work = Work(tile, units.code.reshape(-1, units.code.shape[2]), unit * steps, length)
        return jnp.where(busy, lanes, self.lanes), work


@partial(jax.custom_vjp, nondiff_argnums=(0,))
@usual_promotion()
def _run(build: Build, job: _Job, tables: Memory) -> Outcome:
    schedule = _Schedule(build, job)

    def run_tile(number: Array, state: tuple[Outcome, Memory]) -> tuple[Outcome, Memory]:
        lanes, work = schedule.tile(number)
        outcome, banks = tiles.forward(build, work, tables, state[1])
        return jax.tree.map(
            lambda whole, part: whole.at[lanes].set(part, mode="drop"), state[0], outcome
        ), banks

    start = impossible(build, schedule.lanes), schedule.banks
    return lax.fori_loop(jnp.int32(0), schedule.count, run_tile, start)[0]


def _run_and_keep(build: Build, job: Any, tables: Any) -> tuple[Outcome, Any]:
    wanted = {name: None for name, table in tables.items() if table.perturbed}
    job, tables = custom_vjp_primal_tree_values((job, tables))
    return _run(build, job, tables), (job, tables, wanted)


@usual_promotion()
def _run_backward(build: Build, kept: Any, given: Any) -> tuple[None, dict[str, Array | None]]:
    """Each tile runs forward again, which is quicker than keeping every lane's registers in memory."""
    job, tables, wanted = kept
    schedule = _Schedule(build, job)
    filled = [
        jnp.zeros(each.shape, jnp.float32) if isinstance(each, SymbolicZero) else each for each in given[:2]
    ]

    def run_tile(number: Array, state: tuple[Memory, Memory]) -> tuple[Memory, Memory]:
        lanes, work = schedule.tile(number)
        _, banks = tiles.forward(build, work, tables, state[1])
        weights, log_validity = (each.at[lanes].get(mode="fill", fill_value=0) for each in filled)
        cotangents = Outcome(weights, log_validity, lanes)
        return tiles.backward(build, work, tables | banks, cotangents, state[0]), banks

    start = {name: jnp.zeros_like(tables[name]) for name in wanted}, schedule.banks
    gradients = lax.fori_loop(jnp.int32(0), schedule.count, run_tile, start)[0]
    return None, {name: gradients.get(name) for name in tables}


_run.defvjp(_run_and_keep, _run_backward, symbolic_zeros=True)
