"""What runs once for each object: the bodies of `where`, and units that share a `pick`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from symvqa.language import limits
from symvqa.language.errors import InputError
from symvqa.vector.algebra import Algebra, Chance, Weight, at_most_certain
from symvqa.vector.instructions import LOOPS_PER_LEVEL
from symvqa.vector.machine import Score, impossible, run_units, score_units
from symvqa.vector.programs import Programs, Units
from symvqa.vector.schedule import Lanes, make_job
from symvqa.vector.step import Build
from symvqa.vector.tables import Tables
from symvqa.vector.tiles import Outcome

T = TypeVar("T")

_LANES = 4096
"""A small batch runs several passes of a loop at once, up to about this many lanes."""


def build_for(algebra: Algebra, programs: Programs, objects: int) -> Build:
    layout = programs.layout
    return Build(algebra, programs.kinds, objects, layout.window, layout.width(objects), layout.steps)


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


def mixture_of_passes(build: Build, lanes: int, run: Callable[[Array], Outcome], rounds: Array) -> Outcome:
    """The mixture of all the passes that `run` gives, a round at a time."""

    @jax.checkpoint
    def add_round(so_far: Outcome, round: Array) -> tuple[Outcome, None]:
        joined = jax.tree.map(lambda old, new: jnp.concatenate([old[None], new]), so_far, run(round))
        return mixture(build.algebra, joined), None

    return lax.scan(add_round, impossible(build, lanes), rounds)[0]


def in_rounds(passes: int, lanes: int) -> Int[Array, "rounds together"]:
    """The numbers of the passes. Those that fill the last round are `passes` or more."""
    rounds = -(-passes // max(1, _LANES // lanes))
    together = -(-passes // rounds)
    return jnp.arange(rounds * together, dtype=jnp.int32).reshape(rounds, together)


def repeated(lanes: T, times: int) -> T:
    return jax.tree.map(lambda each: jnp.tile(each, (times, *[1] * (each.ndim - 1))), lanes)


def by_pass(outcome: T, passes: int) -> T:
    return jax.tree.map(lambda each: each.reshape(passes, -1, *each.shape[1:]), outcome)


class Runner:
    """Runs a flat batch of programs on a flat batch of scenes."""

    def __init__(self, algebra: Algebra, programs: Programs, tables: Tables) -> None:
        self.tables, self.levels, objects = tables, programs.layout.levels, tables.slots.shape[1]
        self.build, self.weights = build_for(algebra, programs, objects), programs.layout.weights
        self.loops = len(self.levels) - 1 + sum(level.picks for level in self.levels)
        if objects**self.loops > limits.PASSES:
            raise InputError(
                f"{self.loops} nested `where`s and shared `pick`s over {objects} object slots need "
                f"{objects**self.loops:,} passes; the limit is {limits.PASSES:,}"
            )
        self.units: list[Units] = [
            jax.tree.map(lambda each, depth=depth: each.reshape(-1, *each.shape[depth + 1 :]), units)
            for depth, units in enumerate(programs.units)
        ]

    def lanes(self, program: Int[Array, " lanes"], scene: Int[Array, " lanes"], active: Array) -> Lanes:
        """Lanes in which no loop has begun."""
        levels, bodies = len(self.levels), max(1, *(level.bodies for level in self.levels))
        bound = jnp.zeros((len(program), levels * LOOPS_PER_LEVEL if self.loops else 1), jnp.int32)
        loaded = jnp.zeros(
            (len(program), levels, bodies, self.build.algebra.sides, self.build.objects), jnp.float32
        )
        first_weight = jnp.arange(len(program), dtype=jnp.int32) * self.weights if self.weights else None
        return Lanes(program, scene, active, bound, loaded, first_weight)

    def score(self, lanes: Lanes, score: Score, targets: Any) -> tuple[Array, Array]:
        if self.loops:
            return score(self.unit(0, lanes), targets)
        return score_units(
            self.build, score, *make_job(self.build, self.units[0], lanes, self.tables), targets
        )

    def unit(self, level: int, lanes: Lanes) -> Outcome:
        """A unit's outcome, over every way in which its shared picks can fall."""
        picks, objects, count = self.levels[level].picks, self.build.objects, len(lanes.unit)
        if not picks:
            return self.once(level, lanes)

        def run(passes: Array) -> Outcome:
            many, number = repeated(lanes, len(passes)), jnp.repeat(passes, count)
            digits = jnp.stack([number // objects**place % objects for place in range(picks)], 1)
            first = level * LOOPS_PER_LEVEL + 1
            needed = number < objects ** self.units[level].picks[many.unit]
            many = many._replace(
                active=many.active & needed, bound=many.bound.at[:, first : first + picks].set(digits)
            )
            return by_pass(self.once(level, many), len(passes))

        return mixture_of_passes(self.build, count, run, in_rounds(objects**picks, count))

    def once(self, level: int, lanes: Lanes) -> Outcome:
        """A unit's bodies in order, since a later one may use an earlier one, and then the unit."""

        def run_body(loaded: Weight, body: Array) -> tuple[Weight, None]:
            unit = lanes.unit * self.levels[level].bodies + body
            active = lanes.active & (self.units[level + 1].length[unit] > 0)
            holds = self.for_each_object(level + 1, lanes._replace(unit=unit, active=active, loaded=loaded))
            return loaded.at[:, level, body].set(holds), None

        if bodies := self.levels[level].bodies:
            lanes = lanes._replace(
                loaded=lax.scan(run_body, lanes.loaded, jnp.arange(bodies, dtype=jnp.int32))[0]
            )
        return run_units(self.build, *make_job(self.build, self.units[level], lanes, self.tables))

    def for_each_object(self, level: int, lanes: Lanes) -> Weight:
        """That a body's presuppositions and its Bool hold, with its variable bound to each object."""
        algebra, objects, count = self.build.algebra, self.build.objects, len(lanes.unit)

        @jax.checkpoint
        def run(passes: Array) -> Weight:
            many, number = repeated(lanes, len(passes)), jnp.repeat(passes, count)
            there = self.tables.slots[many.scene, jnp.minimum(number, objects - 1)] & (number < objects)
            bound = many.bound.at[:, level * LOOPS_PER_LEVEL].set(number)
            outcome = self.unit(level, many._replace(active=many.active & there, bound=bound))
            log_validity = at_most_certain(outcome.log_validity)
            valid = Chance(algebra.of_log(log_validity), algebra.of_plain(-jnp.expm1(log_validity)))
            return algebra.store(algebra.both(valid, Chance(outcome.weights[:, 1], outcome.weights[:, 0]))).T

        holds = lax.map(run, in_rounds(objects, count))
        return holds.reshape(-1, count, algebra.sides)[:objects].transpose(1, 2, 0)
