"""What runs once for each object: the bodies of `where`, and units that share a `pick`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.algebra import Algebra, Chance, Weight, at_most_certain
from symvqa.vector.instructions import CLEVR_KINDS, LOOPS_PER_LEVEL
from symvqa.vector.kernels import Kernels
from symvqa.vector.machine import Machine, Outcome
from symvqa.vector.programs import Programs
from symvqa.vector.step import Build, LaneState
from symvqa.vector.tables import Tables

T = TypeVar("T")

_LANES = 4096
"""A small batch runs several passes of a loop at once, up to about this many lanes."""

_CHUNK, _CHUNKS = 32, 16
"""The fewest lanes in a chunk of outliers, and the most chunks."""

_NO_PASS = 1e5 * IMPOSSIBLE
"""The log-validity of a pass that is not made, which counts for less than any that is."""


def mixture(algebra: Algebra, outcomes: Outcome) -> Outcome:
    """The outcome over disjoint cases, which lie along the first axis and count by their validity."""
    heaviest = outcomes.log_validity.argmax(0)[None]
    peak = lax.stop_gradient(outcomes.log_validity.max(0, keepdims=True))
    relative = outcomes.log_validity - peak
    total = jnp.log(jnp.exp(relative).sum(0, keepdims=True))
    shares = algebra.of_log(relative - total)
    return Outcome(
        algebra.dot(shares[..., None], outcomes.weights, 0),
        (peak + total)[0],
        jnp.take_along_axis(outcomes.blame, heaviest, 0)[0],
    )


def mixture_of_passes(
    algebra: Algebra, run: Callable[[Array], tuple[Outcome, Bool[Array, " lanes"]]], rounds: Array
) -> Outcome:
    """The mixture of the passes that `run` gives, a round at a time, with those of its lanes that count."""

    @jax.jit
    def mixed(round: Array) -> Outcome:
        outcome, counted = run(round)
        outcome = outcome._replace(log_validity=jnp.where(counted, outcome.log_validity, _NO_PASS))
        return mixture(
            algebra, jax.tree.map(lambda array: array.reshape(len(round), -1, *array.shape[1:]), outcome)
        )

    def add_round(so_far: Outcome, round: Array) -> tuple[Outcome, None]:
        return mixture(algebra, jax.tree.map(lambda *pair: jnp.stack(pair), so_far, mixed(round))), None

    start = jax.tree.map(jnp.zeros_like, jax.eval_shape(mixed, rounds[0]))
    return lax.scan(
        jax.checkpoint(add_round), start._replace(log_validity=start.log_validity + _NO_PASS), rounds
    )[0]


def in_rounds(passes: int, lanes: int) -> Int[Array, "rounds together"]:
    """The numbers of the passes. Those that fill the last round are `passes` or more."""
    rounds = -(-passes // max(1, _LANES // lanes))
    together = -(-passes // rounds)
    return jnp.arange(rounds * together, dtype=jnp.int32).reshape(rounds, together)


def repeated(lanes: T, times: int) -> T:
    return jax.tree.map(lambda array: jnp.tile(array, (times, *[1] * (array.ndim - 1))), lanes)


class Runner:
    """Runs a flat batch of programs on a flat batch of scenes."""

    def __init__(self, algebra: Algebra, kernels: Kernels, programs: Programs, tables: Tables) -> None:
        layout, objects = programs.layout, tables.slots.shape[1]
        self.algebra, self.objects, self.levels, self.tables = algebra, objects, layout.levels, tables
        self.outliers = layout.outliers
        layout.check_passes(objects)
        self.machines = [
            Machine(
                Build(
                    algebra, objects, layout.window, layout.width(objects), bool(level.kinds & ~CLEVR_KINDS)
                ),
                kernels,
                layout.plan(depth),
                programs.unused,
                jax.tree.map(partial(lax.collapse, start_dimension=0, stop_dimension=depth + 1), units),
                tables,
            )
            for depth, (level, units) in enumerate(zip(layout.levels, programs.units, strict=True))
        ]

    def __call__(self, program: Int[Array, " lanes"], scene: Int[Array, " lanes"]) -> Outcome:
        count, levels, bodies = len(program), len(self.levels), max(level.bodies for level in self.levels)
        lanes = LaneState(
            program,
            scene,
            question=jnp.arange(count, dtype=jnp.int32),
            bound=jnp.zeros((count, levels * LOOPS_PER_LEVEL), jnp.int32),
            loaded=jnp.zeros((count, levels, max(1, bodies), self.algebra.sides, self.objects), jnp.float32),
        )
        return self.with_outliers(lanes) if self.outliers and count >= 2 * _CHUNK else self.unit(0, lanes)

    def with_outliers(self, lanes: LaneState) -> Outcome:
        """Plain programs take one short round. The others fill chunks, and empty ones are skipped."""
        top, count = self.machines[0], len(lanes.unit)
        rare, size = ~top.units.plain[lanes.unit], max(_CHUNK, count // _CHUNKS)
        place = jnp.where(rare, rare.cumsum(dtype=jnp.int32) - 1, count).astype(jnp.int32)
        order = jnp.full(-(-count // size) * size, -1, jnp.int32)
        order = order.at[jnp.where(rare, place, len(order))].set(lanes.question, mode="drop")

        @jax.jit
        @partial(jax.checkpoint, prevent_cse=False)
        def run(chunk: Array) -> Outcome:
            return self.unit(0, jax.tree.map(lambda array: array[jnp.maximum(chunk, 0)], lanes))

        def skip(chunk: Array) -> Outcome:
            return jax.tree.map(jnp.zeros_like, jax.eval_shape(run, chunk))

        # The outer checkpoint keeps the tables from being copied for each chunk.
        run_if_any = jax.checkpoint(
            lambda chunk: lax.cond(chunk[0] >= 0, run, skip, chunk), prevent_cse=False
        )

        def chosen(apart: Array, plain: Array) -> Array:
            found = lax.collapse(apart, 0, 2).at[place].get(mode="clip")
            return jnp.where(rare.reshape(-1, *[1] * (plain.ndim - 1)), found, plain)

        return jax.tree.map(
            chosen, lax.map(run_if_any, order.reshape(-1, size)), top.for_plain_units()(lanes)
        )

    def unit(self, level: int, lanes: LaneState) -> Outcome:
        """A unit's outcome, over every way in which its shared picks can fall."""
        picks, objects, count = self.levels[level].picks, self.objects, len(lanes.unit)
        if not picks:
            return self.once(level, lanes)

        def run(passes: Array) -> tuple[Outcome, Array]:
            many, number = repeated(lanes, len(passes)), jnp.repeat(passes, count)
            digits = jnp.stack([number // objects**place % objects for place in range(picks)], 1)
            first = level * LOOPS_PER_LEVEL + 1
            many = many._replace(bound=many.bound.at[:, first : first + picks].set(digits))
            return self.once(level, many), number < objects ** self.machines[level].units.picks[many.unit]

        return mixture_of_passes(self.algebra, run, in_rounds(objects**picks, count))

    def once(self, level: int, lanes: LaneState) -> Outcome:
        """A unit's bodies in order, since a later one may use an earlier one, and then the unit."""

        def run_body(loaded: Weight, body: Array) -> tuple[Weight, None]:
            inner = lanes._replace(unit=lanes.unit * bodies + body, loaded=loaded)
            return loaded.at[:, level, body].set(self.for_each_object(level + 1, inner)), None

        if bodies := self.levels[level].bodies:
            lanes = lanes._replace(
                loaded=lax.scan(run_body, lanes.loaded, jnp.arange(bodies, dtype=jnp.int32))[0]
            )
        return self.machines[level](lanes)

    def for_each_object(self, level: int, lanes: LaneState) -> Weight:
        """That a body's presuppositions and its Bool hold, with its variable bound to each object."""
        algebra, objects, count = self.algebra, self.objects, len(lanes.unit)

        def run(passes: Array) -> Weight:
            many, number = repeated(lanes, len(passes)), jnp.repeat(passes, count)
            outcome = self.unit(
                level, many._replace(bound=many.bound.at[:, level * LOOPS_PER_LEVEL].set(number))
            )
            valid = algebra.of_log(at_most_certain(outcome.log_validity))
            truth = Chance(outcome.weights[:, 1], outcome.weights[:, 0])
            return algebra.store(algebra.both(Chance(valid, algebra.opposite(valid)), truth)).T

        rounds = in_rounds(objects, count)
        holds = run(rounds[0]) if len(rounds) == 1 else lax.map(jax.checkpoint(run), rounds)
        return holds.reshape(-1, count, algebra.sides)[:objects].transpose(1, 2, 0)
