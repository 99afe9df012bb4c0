"""Operation weights: a BiLSTM reads a program, and says how far each step should apply."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.ir import CONSTANT, Node, Type, is_step
from symvqa.language.operations import OPERATIONS
from symvqa.language.program import Program

_FIRST = (
    "!= + - < <= == > >= all and choose commonest count difference distinct exist filter intersect inverse "
    "most nearest not or pick query rarest relate related repeated same scene select union unique verify "
    "where which"
)
"""Saved embeddings have these operations' rows in this order, so any others come after them."""

_NUMBERS = {name: number for number, name in enumerate(dict.fromkeys([*_FIRST.split(), *OPERATIONS]), 1)}
_ROOM = 64
"""Rows for operations, so that saved embeddings keep their shape."""


def step_tokens(programs: Sequence[Program], steps: int) -> Int[np.ndarray, "programs steps 2"]:
    """For each of `Program.steps`, its operation and the first thing that it names. Padding is 0.

    >>> from symvqa import parse
    >>> (step_tokens([parse("select(red) | count")], 3)[0] > 0).tolist()
    [[True, True], [True, False], [False, False]]
    """
    tokens = np.zeros((len(programs), steps, 2), np.int32)
    for row, program in zip(tokens, programs, strict=True):
        row[: len(program.steps)] = _tokens(program)
    return tokens


@lru_cache(2**17)
def _tokens(program: Program) -> np.ndarray:
    pairs = [(_NUMBERS[step.operation], _name(step, program.domain)) for step in program.steps]
    return np.array(pairs, np.int32).reshape(-1, 2)


def _name(node: Node, domain: Domain) -> int:
    columns, meaning = len(domain.outcomes), node.detail if node.operation == CONSTANT else None
    if isinstance(meaning, Concept):
        return 1 + meaning.attribute.column + meaning.positions[0]
    if isinstance(meaning, Relation) and not meaning.order:
        return 1 + columns + len(domain.attributes) + 2 * meaning.index + meaning.flipped
    if isinstance(meaning, Attribute | Relation):
        return 1 + columns + (getattr(meaning, "order", None) or meaning).index
    named = (
        argument
        for argument in node.arguments
        if not is_step(argument) and argument.type is not Type.PREDICATE
    )
    return next((number for node in named if (number := _name(node, domain))), 0)


class OperationWeights(nnx.Module):
    """A BiLSTM that reads a program's `step_tokens`, and gives each step a weight that starts near 1.

    Args:
        domain: that of the programs.
        size: of the embeddings and the LSTMs.
        most: the largest weight, which multiplies a sigmoid. CCO's is 1.4.
        rngs: for the initial weights.
    """

    def __init__(self, domain: Domain, *, size: int = 16, most: float = 1.0, rngs: nnx.Rngs) -> None:
        names = 1 + len(domain.outcomes) + len(domain.attributes) + 2 * len(domain.relations)
        self.most, self.size = most, size
        self.operations, self.names = nnx.Embed(_ROOM, size, rngs=rngs), nnx.Embed(names, size, rngs=rngs)
        self.cells = nnx.List([nnx.OptimizedLSTMCell(size, size, rngs=rngs) for _ in range(2)])
        self.head = nnx.Linear(2 * size, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, tokens: Int[Array, "programs steps 2"]) -> Float[Array, "programs steps"]:
        embedded = (self.operations(tokens[..., 0]) + self.names(tokens[..., 1])).swapaxes(
            0, 1
        ) * self.size**0.5
        real = (tokens[..., 0] > 0).T[..., None]
        blank = jnp.zeros((len(tokens), self.size), jnp.float32)

        def read(cell: nnx.OptimizedLSTMCell, backward: bool) -> Array:
            def step(
                carry: tuple[Array, Array], given: tuple[Array, Array]
            ) -> tuple[tuple[Array, Array], Array]:
                (memory, state), output = cell(carry, given[0])
                return (memory * given[1], state * given[1]), output

            return jax.lax.scan(step, (blank, blank), (embedded, real.astype(jnp.float32)), reverse=backward)[
                1
            ]

        states = jnp.concatenate([read(cell, bool(at)) for at, cell in enumerate(self.cells)], -1)
        start = min(0.97, 1 / self.most)
        return self.most * jax.nn.sigmoid(4 * self.head(states)[..., 0].T + math.log(start / (1 - start)))
