"""The machine: runs one unit of code in each of many lanes, a tile at a time, and gives its gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values
from jaxtyping import Array, Float, Int

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.promotion import usual_promotion
from symvqa.vector import tiles
from symvqa.vector.schedule import Job, Schedule
from symvqa.vector.step import Build, Memory, rows_at
from symvqa.vector.tiles import Outcome

T = TypeVar("T")

Score = Callable[[Outcome, Any], tuple[Float[Array, ""], Float[Array, " lanes"]]]
"""From some lanes' outcomes and targets, a total to be differentiated and a value for each lane."""


def impossible(build: Build, lanes: int) -> Outcome:
    return Outcome(
        jnp.full((lanes, build.width), build.algebra.zero, jnp.float32),
        jnp.full(lanes, 1e5 * IMPOSSIBLE, jnp.float32),
        jnp.zeros(lanes, jnp.int32),
    )


@partial(jax.custom_vjp, nondiff_argnums=(0,))
@usual_promotion()
def run_units(build: Build, job: Job, tables: Memory) -> Outcome:
    """Lanes that are not active cost almost nothing, and give an impossible outcome."""
    schedule = Schedule(build, job)

    def run_tile(number: Array, state: tuple[Outcome, Memory]) -> tuple[Outcome, Memory]:
        lanes, work = schedule.tile(number)
        outcome, banks = tiles.forward(build, work, tables, state[1])
        return _placed(state[0], lanes, outcome), banks

    start = impossible(build, schedule.lanes), schedule.banks
    if schedule.size == schedule.lanes:
        work = schedule.tile(jnp.int32(0))[1]
        outcome = lax.cond(
            job.active.any(),
            lambda banks: tiles.forward(build, work, tables, banks)[0],
            lambda _: start[0],
            start[1],
        )
        return jax.tree.map(lambda own, idle: jnp.where(job.active, own.T, idle.T).T, outcome, start[0])
    return lax.fori_loop(jnp.int32(0), schedule.count, run_tile, start)[0]


def _run_and_keep(build: Build, job: Any, tables: Any) -> tuple[Outcome, Any]:
    wanted = dict.fromkeys(name for name, table in tables.items() if table.perturbed)
    job, tables = custom_vjp_primal_tree_values((job, tables))
    return run_units(build, job, tables), (job, tables, wanted)


def _run_backward(build: Build, kept: Any, given: Any) -> tuple[None, dict[str, Array | None]]:
    """Each tile runs forward again, so that only one tile's registers are in memory at a time."""
    job, tables, wanted = kept
    cotangents = [
        jnp.zeros(each.shape, jnp.float32) if isinstance(each, SymbolicZero) else each for each in given[:2]
    ]

    def score(outcome: Outcome, own: list[Array]) -> tuple[Array, Array]:
        return (outcome.weights * own[0]).sum() + (outcome.log_validity * own[1]).sum(), own[1]

    gradients = _with_gradients(build, score, job, tables, cotangents, wanted)[2]
    return None, {name: gradients.get(name) for name in tables}


run_units.defvjp(_run_and_keep, _run_backward, symbolic_zeros=True)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def score_units(build: Build, score: Score, job: Job, tables: Memory, targets: Any) -> tuple[Array, Array]:
    """The `score` of `run_units`. Only the total has a gradient, so it takes one forward pass and not two."""
    return score(run_units(build, job, tables), targets)


def _score_and_keep(build: Build, score: Score, job: Any, tables: Any, targets: Any) -> tuple[Any, Any]:
    wanted = [name for name, table in tables.items() if table.perturbed]
    job, tables, targets = custom_vjp_primal_tree_values((job, tables, targets))
    total, values, gradients = _with_gradients(build, score, job, tables, targets, wanted)
    return (total, values), {name: gradients.get(name) for name in tables}


def _score_backward(build: Build, score: Score, gradients: Any, given: Any) -> tuple[Any, ...]:
    return None, jax.tree.map(lambda each: each * jnp.broadcast_to(given[0], each.shape), gradients), None


score_units.defvjp(_score_and_keep, _score_backward, symbolic_zeros=True)


@usual_promotion()
def _with_gradients(
    build: Build, score: Score, job: Job, tables: Memory, targets: Any, wanted: Iterable[str]
) -> tuple[Array, Array, Memory]:
    """A score, and its total's gradient by some tables. A tile's idle lanes have targets of zero."""
    schedule = Schedule(build, job)

    def run_tile(number: Array, state: Any) -> Any:
        total, values, gradients, banks = state
        lanes, work = schedule.tile(number)
        outcome, banks = tiles.forward(build, work, tables, banks)
        own = jax.tree.map(lambda each: (rows_at(each, lanes).T * (lanes < schedule.lanes)).T, targets)
        scored = jax.value_and_grad(
            lambda pair: score(Outcome(pair[0], pair[1], outcome.blame), own), has_aux=True
        )
        (part, found), given = scored(outcome[:2])
        gradients = tiles.backward(
            build, work, tables | banks, Outcome(given[0], given[1], outcome.blame), gradients
        )
        return total + part, _placed(values, lanes, found), gradients, banks

    zeros = jax.tree.map(jnp.zeros_like, {name: tables[name] for name in wanted} | schedule.banks)
    start = jnp.float32(0), impossible(build, schedule.lanes).log_validity, zeros, schedule.banks
    return lax.fori_loop(jnp.int32(0), schedule.count, run_tile, start)[:3]


def _placed(whole: T, lanes: Int[Array, " tile"], part: T) -> T:
    return jax.tree.map(lambda into, own: into.at[lanes].set(own, **tiles.DROP), whole, part)
