"""The machine: straight-line code that runs one unit in each of many lanes.

Nothing in it branches on data, and its loops have fixed lengths, so that ordinary autodiff gives every
derivative and an accelerator never waits for the host.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from symvqa.language import limits
from symvqa.vector.instructions import CLEVR_KINDS, COMMON_KINDS, LOGIT_KINDS, Kind, kinds_in
from symvqa.vector.kernels import Kernels
from symvqa.vector.layout import Plan
from symvqa.vector.programs import Units
from symvqa.vector.step import FETCHED, Build, Code, Condition, LaneState, Operands, Registers, rows_at
from symvqa.vector.tables import Tables
from symvqa.vector.xla import stored, written

# On a CPU the lanes that run together should stay in cache, unless their code is long, since parts are run
# again for the backward pass and so compiled twice. An accelerator wants as many as fit.
_CPU_FLOATS, _ACCELERATOR_FLOATS = (2**19, 2**22), 2**26
_KEPT_FLOATS = 2**28
"""Past this much for a backward pass, rounds are run again instead."""

# With rarer kinds the code is long, and compiles sooner if each slot is run again than if it keeps its work.
_COMMON = set(kinds_in(COMMON_KINDS | LOGIT_KINDS))
_KEEP_OPERANDS = jax.checkpoint_policies.save_only_these_names(FETCHED)


class Outcome(NamedTuple):
    """
    Attributes:
        weights: of each answer, given the presuppositions.
        blame: odd if the presupposition likeliest to fail lacks a candidate, rather than having several.
    """

    weights: Float[Array, "lanes width"]
    log_validity: Float[Array, " lanes"]
    blame: Int[Array, " lanes"]


class _State(NamedTuple):
    registers: Registers
    log_validity: Float[Array, " lanes"]
    blame: Int[Array, " lanes"]


class Machine(NamedTuple):
    """For the units of one level. Kinds that are `unused` keep their slots, and are not run."""

    build: Build
    kernels: Kernels
    plan: Plan
    unused: int
    units: Units
    tables: Tables

    def __call__(self, lanes: LaneState) -> Outcome:
        count, (objects, window) = len(lanes.scene), self.build[1:3]
        # A lane's largest temporary array is a relation or a window.
        largest, registers = objects * max(objects, window), self.plan.rounds * sum(self.plan.registers)
        floats = largest + registers * self.build.width
        room = _CPU_FLOATS[self.build.general] if jax.default_backend() == "cpu" else _ACCELERATOR_FLOATS
        run = partial(self._run, count * registers * largest > _KEPT_FLOATS)
        if (parts := min(count, -(-count * floats // room))) == 1:
            return run(lanes)
        size = -(-count // parts)
        places = jnp.minimum(jnp.arange(-(-count // size) * size, dtype=jnp.int32), count - 1).reshape(
            -1, size
        )
        outcome = lax.map(
            jax.checkpoint(run, prevent_cse=False), jax.tree.map(lambda array: array[places], lanes)
        )
        return jax.tree.map(lambda array: lax.collapse(array, 0, 2)[:count], outcome)

    def for_plain_units(self) -> Machine:
        """One round of CLEVR's kinds, in which any other unit does nothing."""
        units, starts = self.units, self.plan.starts

        def kept(words: Array) -> Array:
            return jnp.where(units.plain.reshape(-1, *[1] * (words.ndim - 1)), words, 0)

        code, weighing = jax.tree.map(lambda words: kept(words[:, :1]), (units.code, units.weighing))
        return self._replace(
            build=self.build._replace(general=False),
            plan=self.plan._replace(rounds=1, starts={kind: starts[kind] for kind in kinds_in(CLEVR_KINDS)}),
            units=units._replace(code=code, weighing=weighing, answer=kept(units.answer)),
        )

    def _run(self, forgetful: bool, lanes: LaneState) -> Outcome:
        algebra, count, rounds = self.build.algebra, len(lanes.scene), self.plan.rounds
        rows, distributions = (1 + rounds * size for size in self.plan.registers)
        certain = jnp.stack(algebra.certain(True)[: self.build.sides])[:, None, None]
        registers = Registers(
            jnp.broadcast_to(certain, (rows, self.build.sides, count, self.build.objects)).reshape(
                -1, self.build.objects
            ),
            jnp.full((distributions * count, self.build.width), algebra.zero, jnp.float32),
        )
        state = _State(registers, jnp.zeros(count, jnp.float32), jnp.zeros(count, jnp.int32))
        run_round: Any = partial(self._round, lanes)
        if rounds == 1:
            state = run_round(state, 0)[0]
        else:
            run_round = jax.checkpoint(run_round, prevent_cse=False) if forgetful else run_round
            state = lax.scan(run_round, state, jnp.arange(rounds, dtype=jnp.int32))[0]
        step = self._step(lanes, state, Kind.ANSWER, Code(rows_at(self.units.answer, lanes.unit), None))
        return Outcome(self.kernels[Kind.ANSWER](step), state.log_validity, state.blame)

    def _round(self, lanes: LaneState, state: _State, round: Any) -> tuple[_State, None]:
        for kind, (word, register) in self.plan.starts.items():
            if kind.bit & self.unused:
                continue
            first = 1 + round * self.plan.registers[kind.distributes] + register
            run_slot: Any = partial(self._slot, lanes, kind, round, word, first)
            if self.plan.starts.keys() - _COMMON:
                run_slot = jax.checkpoint(run_slot, prevent_cse=False, policy=_KEEP_OPERANDS)
            if kind.slots == 1:
                state = run_slot(state, 0)[0]
            else:
                state = lax.scan(run_slot, state, jnp.arange(kind.slots, dtype=jnp.int32))[0]
        return state, None

    def _slot(
        self, lanes: LaneState, kind: Kind, round: Any, word: int, register: Any, state: _State, slot: Any
    ) -> tuple[_State, None]:
        def fetch(words: Array) -> Array:
            start = (0, round, word + slot * kind.words)
            fetched = lax.dynamic_slice(words, [jnp.int32(at) for at in start], (len(words), 1, kind.words))[
                :, 0
            ]
            return rows_at(fetched, lanes.unit) if kind.words else fetched

        step = self._step(lanes, state, kind, jax.tree.map(fetch, Code(self.units.code, self.units.weighing)))
        with jax.named_scope(kind.name):
            result = self.kernels[kind](step)
        if isinstance(result, tuple) and isinstance(result[1], Condition):
            state = _presupposing(state, result[1], step["claim"][:, 0])
            result = result[0]
        banks, count = list(state.registers), len(lanes.scene)
        sides = [result] if kind.distributes else result[: self.build.sides]
        for side, rows in enumerate(sides):
            rows = (
                stored(rows)
                if kind.distributes
                else jnp.broadcast_to(stored(rows), (count, self.build.objects))
            )
            start = jnp.int32(((register + slot) * len(sides) + side) * count)
            banks[kind.distributes] = written(banks[kind.distributes], rows, start)
        return state._replace(registers=Registers(*banks)), None

    def _step(self, lanes: LaneState, state: _State, kind: Kind, code: Code) -> Operands:
        return Operands(self.build, self.tables, lanes, self.units.masks, state.registers, kind, code)


def _presupposing(state: _State, condition: Condition, claim: Int[Array, " lanes"]) -> _State:
    log_validity, blame = state.log_validity + jnp.where(claim > 0, condition.log_validity, 0), state.blame
    if condition.missing is not None:
        # Later steps fail in consequence of earlier ones, so the earliest of equals takes the blame.
        doubt = (jnp.clip(-condition.log_validity, 0, 16) * 1024).astype(jnp.int32) << 16
        rank = (limits.INSTRUCTIONS - claim) << 1 | condition.missing.astype(jnp.int32)
        blame = jnp.maximum(blame, jnp.where(claim > 0, doubt | rank, 0))
    return _State(state.registers, log_validity, blame)
