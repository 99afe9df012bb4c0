"""One tile of lanes, run forward and backward.

Each lane has its own program counter. A turn runs one kernel, for all the lanes whose next instruction is of
its kind. That kind is the one wanted by the lane with the most left to do, which lets like programs fall into step.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.executor.algebra import Chance, Weight
from symvqa.executor.instructions import Form, Instruction
from symvqa.executor.kernels import KERNELS, Kernel
from symvqa.executor.step import Build, Read, Step, Tile, rows_at
from symvqa.language import limits

T = TypeVar("T")

Memory = dict[str, Weight]
"""Tables by name, each as `[sides, rows, columns]`: the scenes', and the banks of registers."""

_KIND_BITS = 5
_DROP: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}


class Outcome(NamedTuple):
    """A unit's result in each lane.

    Attributes:
        weights: a distribution; a Bool's no and yes; or a row, followed by its other side if that is kept.
        blame: odd if the presupposition likeliest to fail lacks a candidate, rather than having several.
    """

    weights: Float[Array, "lanes width"]
    log_validity: Float[Array, " lanes"]
    blame: Int[Array, " lanes"]


class Work(NamedTuple):
    """A tile's programs."""

    tile: Tile
    code: Int[Array, "instructions fields"]
    start: Int[Array, " lanes"]
    length: Int[Array, " lanes"]
    root: Int[Array, " lanes"]
    form: Int[Array, " lanes"]

    def result(self) -> Int[Array, "lanes fields"]:
        """An instruction whose every field is the root."""
        return jnp.broadcast_to(self.root[:, None], (len(self.root), len(Instruction._fields)))


class _Turn(NamedTuple):
    """Each lane's next instruction, its position, and whether it runs now."""

    kind: Int[Array, ""]
    code: Int[Array, "lanes fields"]
    position: Int[Array, " lanes"]
    mine: Bool[Array, " lanes"]

    @property
    def register(self) -> Int[Array, " lanes"]:
        """Where each result goes. For the other lanes it is out of range."""
        lanes = len(self.mine)
        return jnp.where(self.mine, (self.position + 1) * lanes + jnp.arange(lanes, dtype=jnp.int32), 2**30)


def new_banks(build: Build, steps: int, lanes: int) -> Memory:
    """Registers, step by step and then lane by lane. They start as register 0 must stay."""
    registers, algebra = (steps + 1) * lanes, build.algebra
    return {
        "rows": algebra.store(algebra.certain(jnp.ones((registers, build.objects), bool))),
        "distributions": jnp.full((1, registers, build.width), algebra.zero, jnp.float32),
    }


def forward(build: Build, work: Work, tables: Memory, banks: Memory) -> tuple[Outcome, Memory]:
    lanes = len(work.root)
    nothing = jnp.zeros(lanes, jnp.float32), jnp.zeros(lanes, jnp.int32)

    def run(kernel: Kernel, turn: _Turn, banks: Memory) -> tuple[Any, Array, Array]:
        bank, value, condition = _apply(kernel, Step(build, work.tile, turn.code, _reader(tables | banks)))
        values = {name: list(jnp.zeros_like(each[:, :lanes])) for name, each in banks.items()} | {bank: value}
        if not condition:
            return values, *nothing
        if condition.missing is None:
            return values, condition.log_validity, nothing[1]
        # Later steps fail in consequence of earlier ones, so the earliest of equals takes the blame.
        doubt = (jnp.clip(-condition.log_validity, 0, 16) * 1024).astype(jnp.int32) << 16
        claim = doubt | (limits.INSTRUCTIONS - turn.position) << 1 | condition.missing.astype(jnp.int32)
        return values, condition.log_validity, claim

    def take_turn(turn: _Turn, state: tuple[Memory, Array, Array]) -> tuple[Memory, Array, Array]:
        banks, log_validity, blame = state
        branches = [partial(run, KERNELS[kind]) for kind in build.kinds]
        values, logarithm, claim = lax.switch(turn.kind - 1, branches, turn, banks)
        # An instruction has a register in each bank, and leaves the one that it does not use at zero.
        written = {name: _written(each, turn.register, values[name]) for name, each in banks.items()}
        return (
            written,
            log_validity + jnp.where(turn.mine, logarithm, 0),
            jnp.maximum(blame, claim * turn.mine),
        )

    banks, log_validity, blame = _in_turns(work, take_turn, (banks, *nothing), reverse=False)
    weights = _root(Step(build, work.tile, work.result(), _reader(tables | banks)), work.form[:, None])
    return Outcome(weights, log_validity, blame), banks


def backward(build: Build, work: Work, memory: Memory, given: Outcome, gradients: Memory) -> Memory:
    """Adds to the `gradients` of some tables, given the memory after `forward` and its outcome's cotangents."""

    def run(kernel: Kernel, turn: _Turn, into: Memory) -> Memory:
        def score(step: Step) -> Array:
            bank, value, condition = _apply(kernel, step)
            weights = (_reader(into)(bank, side, turn.register) for side in range(len(value)))
            scores = (jnp.where(turn.mine[:, None], a, 0) * b for a, b in zip(weights, value, strict=True))
            validity = (
                condition.log_validity * jnp.where(turn.mine, given.log_validity, 0) if condition else 0
            )
            return sum(map(jnp.sum, scores), jnp.sum(validity))

        # Other lanes read only constants, so that whatever this kernel makes of them reaches nothing.
        return _pull_back(build, work.tile, memory, score, jnp.where(turn.mine[:, None], turn.code, 0), into)

    def take_turn(turn: _Turn, into: Memory) -> Memory:
        for kind in build.kinds:
            into = _when(turn.kind == kind, partial(run, KERNELS[kind], turn), into)
        return into

    def score_root(step: Step) -> Array:
        return jnp.sum(_root(step, work.form[:, None]) * given.weights)

    into = gradients | {bank: jnp.zeros_like(memory[bank]) for bank in ("rows", "distributions")}
    into = _pull_back(build, work.tile, memory, score_root, work.result(), into)
    into = _in_turns(work, take_turn, into, reverse=True)
    return {name: into[name] for name in gradients}


def _in_turns(work: Work, take_turn: Callable[[_Turn, T], T], state: T, *, reverse: bool) -> T:
    def position(left: Array) -> Array:
        return left - 1 if reverse else work.length - left

    def fetch(left: Array) -> tuple[Array, Array, Array]:
        code = rows_at(work.code, work.start + position(left))
        return left, code, (left << _KIND_BITS | code[:, 0]).max()

    def advance(carried: Any) -> Any:
        (left, code, most), state = carried
        kind = most & (1 << _KIND_BITS) - 1
        turn = _Turn(kind, code, position(left), (code[:, 0] == kind) & (left > 0))
        return fetch(left - turn.mine.astype(jnp.int32)), take_turn(turn, state)

    return lax.while_loop(
        lambda carried: carried[0][2] >= 1 << _KIND_BITS, advance, (fetch(work.length), state)
    )[1]


def _when(condition: Bool[Array, ""], change: Callable[[T], T], state: T) -> T:
    """A loop that runs once or not at all. It updates arrays in place, where `lax.cond` would copy them all."""
    return lax.while_loop(lambda pair: pair[0], lambda pair: (False, change(pair[1])), (condition, state))[1]


def _apply(kernel: Kernel, step: Step) -> tuple[str, list[Weight], Any]:
    """The bank that a kernel writes, its result as that holds it, and any presupposition."""
    result = kernel(step)
    value, condition = result if type(result) is tuple else (result, None)
    if not isinstance(value, Chance):
        return "distributions", [value], condition
    shape = len(step["kind"]), step.build.objects
    return "rows", [jnp.broadcast_to(side, shape) for side in value[: step.algebra.sides]], condition


def _root(step: Step, form: Int[Array, "lanes 1"]) -> Weight:
    algebra, row, places = step.algebra, step.operand("x"), step.places(step.build.width)
    as_bool = jnp.where(places == 0, row.no[:, :1], algebra.only(places == 1, row.yes[:, :1]))
    as_row = jnp.where(form == Form.BOOL, as_bool, step.widened(jnp.concatenate(row[: algebra.sides], 1)))
    return jnp.where(form == Form.DISTRIBUTION, step.distribution("x"), as_row)


def _reader(memory: Memory) -> Read:
    return lambda table, side, index: rows_at(_flat(memory[table]), _rows_of(memory[table], side, index))


def _flat(table: Weight) -> Weight:
    return table.reshape(-1, table.shape[2])


def _rows_of(table: Weight, side: Array | int, index: Array) -> Array:
    return side * table.shape[1] + index


def _written(bank: Weight, register: Int[Array, " lanes"], sides: list[Weight]) -> Weight:
    rows = _flat(bank)
    for side, value in enumerate(sides):
        rows = rows.at[_rows_of(bank, side, register)].set(value, **_DROP)
    return rows.reshape(bank.shape)


def _pull_back(
    build: Build, tile: Tile, memory: Memory, score: Callable[[Step], Array], code: Array, into: Memory
) -> Memory:
    """Differentiates a score by the rows that it reads, and adds each gradient where its row came from.

    Differentiating by the tables themselves would cost a pass over all of them in every turn.
    """
    read = _reader(memory)
    reads: list[tuple[str, Array | int, Array]] = []

    def record(*place: Any) -> Weight:
        if place[0] in into:
            reads.append(place)
        return read(*place)

    def replay(values: list[Weight]) -> Array:
        pending = iter(values)
        return score(
            Step(build, tile, code, lambda *place: next(pending) if place[0] in into else read(*place))
        )

    score(Step(build, tile, code, record))
    gradients = jax.grad(replay)([read(*each) for each in reads])
    into = dict(into)
    for (name, side, index), gradient in zip(reads, gradients, strict=True):
        table, rows = into[name], _rows_of(into[name], side, index).ravel()
        into[name] = _flat(table).at[rows].add(gradient.reshape(len(rows), -1), **_DROP).reshape(table.shape)
    return into
