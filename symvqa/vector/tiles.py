"""One tile of lanes, run forward and backward.

Each lane has its own program counter. A turn runs one kernel, for all the lanes whose next instruction
is of its kind. The lane with the most left to do chooses the kind, so like programs fall into step.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.language import limits
from symvqa.vector.algebra import Chance, Weight
from symvqa.vector.instructions import Kind
from symvqa.vector.kernels import KERNELS, Kernel
from symvqa.vector.step import Build, Memory, Presupposition, Step, Tile, rows_at

T = TypeVar("T")

BANKS = ("rows", "distributions")

_KIND_BITS = max(Kind).bit_length()
DROP: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}


class Outcome(NamedTuple):
    """A unit's result in each lane.

    Attributes:
        weights: the distribution that its last instruction gives.
        blame: odd if the presupposition likeliest to fail lacks a candidate, rather than having several.
    """

    weights: Float[Array, "lanes width"]
    log_validity: Float[Array, " lanes"]
    blame: Int[Array, " lanes"]


class Work(NamedTuple):
    """A tile's programs: each lane's is `length` rows of `code` from `start`."""

    tile: Tile
    code: Int[Array, "instructions fields"]
    start: Int[Array, " lanes"]
    length: Int[Array, " lanes"]


class _Turn(NamedTuple):
    """Each lane's next instruction, its position, and whether it runs now."""

    code: Int[Array, "lanes fields"]
    position: Int[Array, " lanes"]
    mine: Bool[Array, " lanes"]

    def rows(self, build: Build, side: int) -> Int[Array, " lanes"]:
        """Where each result goes. For the other lanes it is out of range."""
        return jnp.where(self.mine, build.register_rows(self.position + 1, side), 2**30)


def new_banks(build: Build, lanes: int) -> Memory:
    """Registers, as register 0 must stay. The others are written before they are read."""
    registers, algebra = (build.steps + 1) * lanes, build.algebra
    certain = algebra.certain(jnp.ones((registers, build.objects), bool))
    return {
        "rows": jnp.concatenate(certain[: algebra.sides]),
        "distributions": jnp.full((registers, build.width), algebra.zero, jnp.float32),
    }


def forward(build: Build, work: Work, tables: Memory, banks: Memory) -> tuple[Outcome, Memory]:
    def run(kernel: Kernel, turn: _Turn, state: tuple[Memory, Array, Array]) -> tuple[Memory, Array, Array]:
        banks, log_validity, blame = dict(state[0]), *state[1:]
        bank, sides, condition = _apply(kernel, Step(build, work.tile, turn.code, tables | banks))
        for side, value in enumerate(sides):
            banks[bank] = banks[bank].at[turn.rows(build, side)].set(value, **DROP)
        if condition:
            log_validity += jnp.where(turn.mine, condition.log_validity, 0)
        if condition and condition.missing is not None:
            # Later steps fail in consequence of earlier ones, so the earliest of equals takes the blame.
            doubt = (jnp.clip(-condition.log_validity, 0, 16) * 1024).astype(jnp.int32) << 16
            claim = doubt | (limits.INSTRUCTIONS - turn.position) << 1 | condition.missing.astype(jnp.int32)
            blame = jnp.maximum(blame, claim * turn.mine)
        return banks, log_validity, blame

    start = banks, jnp.zeros(len(work.start), jnp.float32), jnp.zeros_like(work.start)
    banks, log_validity, blame = _in_turns(build, work, run, start, reverse=False)
    return Outcome(
        rows_at(banks["distributions"], build.register_rows(work.length)), log_validity, blame
    ), banks


def backward(build: Build, work: Work, memory: Memory, given: Outcome, gradients: Memory) -> Memory:
    """Adds to `gradients`, given the memory after `forward` and its outcome's cotangents.

    `gradients` has some of the tables, and both banks, whose contents are scratch.
    """

    def run(kernel: Kernel, turn: _Turn, into: Memory) -> Memory:
        def score(step: Step) -> Array:
            bank, sides, condition = _apply(kernel, step)
            scores = (
                [condition.log_validity * jnp.where(turn.mine, given.log_validity, 0)] if condition else []
            )
            for side, value in enumerate(sides):
                cotangent = rows_at(into[bank], turn.rows(build, side))
                scores.append(jnp.where(turn.mine[:, None], cotangent, 0) * value)
            return jnp.stack([each.sum() for each in scores]).sum()

        # Other lanes read only constants, so that whatever this kernel makes of them reaches nothing.
        code = jnp.where(turn.mine[:, None], turn.code, 0)
        return _pull_back(partial(Step, build, work.tile, code, memory), score, memory, into)

    def clear(register: Array, into: Memory) -> Memory:
        cleared = dict(into)
        for bank, sides in zip(BANKS, (build.algebra.sides, 1), strict=True):
            for side in range(sides):
                first = build.register_rows(jnp.full_like(work.start, register), side)[0]
                zeros = jnp.zeros_like(into[bank][: len(work.start)])
                cleared[bank] = lax.dynamic_update_slice_in_dim(cleared[bank], zeros, first, 0)
        return cleared

    into = gradients | lax.fori_loop(
        jnp.int32(0), work.length.max() + 1, clear, {b: gradients[b] for b in BANKS}
    )
    results = build.register_rows(work.length)
    into["distributions"] = into["distributions"].at[results].set(given.weights, **DROP)
    return _in_turns(build, work, run, into, reverse=True)


def _in_turns(
    build: Build, work: Work, run: Callable[[Kernel, _Turn, T], T], state: T, *, reverse: bool
) -> T:
    first, beyond = (
        (work.start + work.length - 1, work.start - 1) if reverse else (work.start, work.start + work.length)
    )

    def advance(carried: tuple[Array, Array, T]) -> tuple[Array, Array, T]:
        counter, fetched, state = carried
        # Left to itself, XLA splits this gather across threads for the size of its table, and waking a thread
        # takes longer than the gather. It does not split an update in place.
        fetched = lax.dynamic_update_slice(fetched, rows_at(work.code, counter), (0, 0))
        code = fetched[:-1]
        kind = (jnp.abs(beyond - counter) << _KIND_BITS | code[:, 0]).max() & (1 << _KIND_BITS) - 1
        turn = _Turn(code, counter - work.start, (code[:, 0] == kind) & (counter != beyond))
        for each in build.kinds:
            kind, state = _when(each, partial(run, KERNELS[each], turn), (kind, state))
        return jnp.where(turn.mine, counter + (-1 if reverse else 1), counter), fetched, state

    start = first, jnp.zeros((len(first) + 1, work.code.shape[1]), jnp.int32), state
    return lax.while_loop(lambda carried: (carried[0] != beyond).any(), advance, start)[2]


def _when(kind: int, change: Callable[[T], T], pending: tuple[Array, T]) -> tuple[Array, T]:
    """Changes a state if this kind is pending. A loop updates arrays in place; a branch would copy them."""
    return lax.while_loop(
        lambda pair: pair[0] == int(kind), lambda pair: (jnp.int32(0), change(pair[1])), pending
    )


def _apply(kernel: Kernel, step: Step) -> tuple[str, list[Weight], Presupposition | None]:
    """The bank that a kernel writes, each side of its result, and any presupposition."""
    result = kernel(step)
    value, condition = result if type(result) is tuple else (result, None)
    if not isinstance(value, Chance):
        return "distributions", [value], condition
    shape = len(step["kind"]), step.build.objects
    return "rows", [jnp.broadcast_to(side, shape) for side in value[: step.algebra.sides]], condition


def _pull_back(
    step: Callable[..., Step], score: Callable[[Step], Array], memory: Memory, into: Memory
) -> Memory:
    """Differentiates a score by the rows that it reads, and adds each gradient where its row came from.

    Differentiating by the tables themselves would cost a pass over all of them in every turn.
    """
    reads: list[tuple[str, Array]] = []

    def record(table: str, index: Array) -> Weight:
        if table in into:
            reads.append((table, index))
        return rows_at(memory[table], index)

    def replay(values: list[Weight]) -> Array:
        pending = iter(values)
        return score(
            step(lambda table, index: next(pending) if table in into else rows_at(memory[table], index))
        )

    score(step(record))
    gradients = jax.grad(replay)([rows_at(memory[table], index) for table, index in reads])
    into = dict(into)
    for (table, index), gradient in zip(reads, gradients, strict=True):
        into[table] = into[table].at[index.ravel()].add(gradient.reshape(index.size, -1), **DROP)
    return into
