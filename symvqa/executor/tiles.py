"""One tile of lanes, run forward and backward. Each step runs only the kernels that some lane needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.algebra import Chance, Weight
from symvqa.executor.instructions import FIELDS, Instruction
from symvqa.executor.kernels import KERNELS, Kernel
from symvqa.executor.step import Build, Step, Tile
from symvqa.language import limits

T = TypeVar("T")

Memory = dict[str, Weight]
"""Tables by name, each read by its first axis: the scenes', and the banks of registers."""


class Outcome(NamedTuple):
    """A unit's result in each lane: the root as a row and as a distribution, of which its type uses one.

    Attributes:
        blame: odd if the presupposition that is likeliest to fail lacks a candidate, rather than having several.
    """

    row: Float[Array, "lanes sides objects"]
    distribution: Float[Array, "lanes width"]
    log_validity: Float[Array, " lanes"]
    blame: Int[Array, " lanes"]


class Work(NamedTuple):
    """A tile's programs."""

    tile: Tile
    code: Int[Array, "units steps fields"]
    length: Int[Array, " lanes"]
    root: Int[Array, " lanes"]

    def instructions(self, step: Array) -> Int[Array, "lanes fields"]:
        return self.code.at[self.tile.unit, step].get(mode="promise_in_bounds")

    def result(self) -> Int[Array, "lanes fields"]:
        """An instruction whose `x` is the root."""
        return (
            jnp.zeros((len(self.root), len(Instruction._fields)), jnp.int32).at[:, FIELDS["x"]].set(self.root)
        )


def new_banks(build: Build, steps: int, lanes: int) -> Memory:
    """Registers, step by step and then lane by lane. They start as register 0 must stay."""
    registers, algebra = (steps + 1) * lanes, build.algebra
    return {
        "rows": algebra.store(algebra.certain(jnp.ones((registers, build.objects), bool))),
        "distributions": jnp.full((registers, build.width), algebra.zero, jnp.float32),
    }


def forward(build: Build, work: Work, tables: Memory, banks: Memory) -> tuple[Outcome, Memory]:
    lanes = len(work.root)

    def run_step(step: Array, state: Any) -> Any:
        code = work.instructions(step)

        def run_kernel(bank: str, kernels: Sequence[Kernel], branch: Array, mine: Array, state: Any) -> Any:
            banks, log_validity, blame = state
            read = partial(_gather, tables | banks)
            branches = [partial(_apply, each, Step(build, work.tile, code, read)) for each in kernels]
            (value, logarithm), blamed = lax.switch(branch, branches)
            value = jnp.where(_along_lanes(mine, value), value, _written(banks[bank], step, lanes))
            banks = banks | {bank: lax.dynamic_update_slice_in_dim(banks[bank], value, (step + 1) * lanes, 0)}
            # Later steps fail in consequence of earlier ones, so the earliest of equals takes the blame.
            blamed |= (limits.INSTRUCTIONS - step) << 1
            return banks, log_validity + jnp.where(mine, logarithm, 0), jnp.maximum(blame, blamed * mine)

        return _each_kind(build, jnp.where(step < work.length, code[:, 0], 0), run_kernel, state)

    start = banks, jnp.zeros(lanes, jnp.float32), jnp.zeros(lanes, jnp.int32)
    banks, log_validity, blame = lax.fori_loop(jnp.int32(0), work.length.max(), run_step, start)
    row, distribution = _root(Step(build, work.tile, work.result(), partial(_gather, tables | banks)))
    return Outcome(row, distribution, log_validity, blame), banks


def backward(build: Build, work: Work, memory: Memory, given: Outcome, gradients: Memory) -> Memory:
    """Adds to the `gradients` of some tables, from the memory after `forward` and its outcome's cotangents."""
    lanes, steps = len(work.root), work.length.max()
    pull = partial(_pull_back, build, work.tile, memory)

    def run_step(done: Array, gradients: Memory) -> Memory:
        step = steps - 1 - done
        code = work.instructions(step)

        def run_kernel(
            bank: str, kernels: Sequence[Kernel], branch: Array, mine: Array, into: Memory
        ) -> Memory:
            cotangents = [_written(into[bank], step, lanes), given.log_validity]
            masked = tuple(jnp.where(_along_lanes(mine, each), each, 0) for each in cotangents)
            # Other lanes read only constants, so that whatever this kernel would make of them reaches nothing.
            own = jnp.where(mine[:, None], code, 0)
            branches = [partial(pull, partial(_differentiable, each), own, masked) for each in kernels]
            return lax.switch(branch, branches, into)

        return _each_kind(build, jnp.where(step < work.length, code[:, 0], 0), run_kernel, gradients)

    into = gradients | {bank: jnp.zeros_like(memory[bank]) for bank in KERNELS}
    into = pull(_root, work.result(), (given.row, given.distribution), into)
    into = lax.fori_loop(jnp.int32(0), steps, run_step, into)
    return {name: into[name] for name in gradients}


def _each_kind(build: Build, kinds: Int[Array, " lanes"], run: Callable[..., T], state: T) -> T:
    """Calls `run(bank, kernels, which of them, its lanes, state)` for each kind that a lane has."""
    present = lax.reduce_or(1 << kinds, (0,))
    for bank, table in KERNELS.items():
        compiled = [kind for kind in build.kinds if kind in table]
        bits = sum(1 << kind for kind in compiled)

        def run_next(
            pending: tuple[Array, T], bank: str = bank, compiled: Any = compiled, bits: int = bits
        ) -> Any:
            left, state = pending
            lowest = left & -left
            kernels = [KERNELS[bank][kind] for kind in compiled]
            branch = lax.population_count(bits & (lowest - 1))
            return left ^ lowest, run(bank, kernels, branch, 1 << kinds == lowest, state)

        if compiled:
            state = lax.while_loop(lambda pending: pending[0] != 0, run_next, (present & bits, state))[1]
    return state


def _apply(kernel: Kernel, step: Step) -> tuple[tuple[Weight, Array], Array]:
    """A kernel's result in the form of a register with its log-validity, and its claim to the blame."""
    lanes = len(step["kind"])
    result = kernel(step)
    value, (logarithm, missing) = (
        result if type(result) is tuple else (result, (jnp.zeros(lanes, jnp.float32), None))
    )
    if isinstance(value, Chance):
        value = step.algebra.store(
            value.map(lambda side: jnp.broadcast_to(side, (lanes, step.build.objects)))
        )
    if missing is None:
        return (value, logarithm), jnp.zeros(lanes, jnp.int32)
    return (value, logarithm), (jnp.clip(-logarithm, 0, 16) * 1024).astype(jnp.int32) << 16 | missing.astype(
        jnp.int32
    )


def _differentiable(kernel: Kernel, step: Step) -> tuple[Weight, Array]:
    return _apply(kernel, step)[0]


def _root(step: Step) -> tuple[Weight, Weight]:
    return step.algebra.store(step.operand("x")), step.distribution("x")


def _pull_back(
    build: Build, tile: Tile, memory: Memory, kernel: Kernel, code: Array, cotangents: Any, into: Memory
) -> Memory:
    """Differentiates a kernel by what it reads, and adds each gradient to the rows that it came from.

    Differentiating by the tables themselves would cost a pass over all of them at every step.
    """
    reads: list[tuple[str, Array, int]] = []

    def record(table: str, index: Array, span: int) -> Weight:
        if table in into:
            reads.append((table, index, span))
        return _gather(memory, table, index, span)

    def replay(*values: Weight) -> Any:
        pending = iter(values)
        return kernel(
            Step(build, tile, code, lambda *at: next(pending) if at[0] in into else _gather(memory, *at))
        )

    kernel(Step(build, tile, code, record))
    _, pull = jax.vjp(replay, *(_gather(memory, *each) for each in reads))
    into = dict(into)
    for (table, index, _), gradient in zip(reads, pull(cotangents), strict=True):
        axes = lax.ScatterDimensionNumbers(tuple(range(1, gradient.ndim)), (), (0,))
        into[table] = lax.scatter_add(into[table], index[:, None], gradient, axes, mode="drop")
    return into


def _gather(memory: Memory, table: str, index: Int[Array, " lanes"], span: int) -> Weight:
    rows = memory[table]
    axes = lax.GatherDimensionNumbers(tuple(range(1, rows.ndim + 1)), (), (0,))
    return lax.gather(rows, index[:, None], axes, (span, *rows.shape[1:]), mode="clip")


def _written(bank: Weight, step: Array, lanes: int) -> Weight:
    return lax.dynamic_slice_in_dim(bank, (step + 1) * lanes, lanes, allow_negative_indices=False)


def _along_lanes(mine: Bool[Array, " lanes"], like: Array) -> Bool[Array, "lanes ..."]:
    return mine.reshape(-1, *[1] * (like.ndim - 1))
