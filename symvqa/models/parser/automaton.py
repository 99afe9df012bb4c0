"""The grammar as tables, which under `jit` say what may come next. Any path ends in a well-typed program."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from symvqa.language.ir import VARIABLE
from symvqa.models.parser.architecture import SYMBOLS
from symvqa.models.parser.grammar import DONE, ROOT, Grammar

_STACK = 24
_NESTING = 2
"""The deepest `where`. Each level multiplies the executor's work by the number of objects."""

_NEVER = 1000


class Progress(NamedTuple):
    """A program so far.

    Attributes:
        stack: the open slots, next first. Each counts the grammar's slots once more for every `where` above.
        owed: the fewest symbols that would fill them.
        previous: the last symbol.
    """

    stack: Int[Array, "*batch stack"]
    owed: Int[Array, "*batch"]
    previous: Int[Array, "*batch"]


class Automaton:
    """A pushdown automaton over a grammar's symbols."""

    def __init__(self, grammar: Grammar[Any]) -> None:
        slots, symbols = grammar.slots, grammar.symbols
        place = {slot: number for number, slot in enumerate(slots)}
        opened = [[grammar.opens(slot, symbol) for symbol in symbols] for slot in slots]
        widest = max(len(children or ()) for row in opened for children in row)
        fits = np.array([[children is not None for children in row] for row in opened])
        pushed = np.zeros((len(slots), len(symbols), widest), np.int32)
        for slot, symbol in zip(*np.nonzero(fits), strict=True):
            children = [place[child] + child.binds * len(slots) for child in opened[slot][symbol] or ()]
            pushed[slot, symbol, : len(children)] = children

        constants = [production.constant for production in grammar.productions.values()]
        names = [getattr(constant and constant.detail, "name", "") for constant in constants]
        self._names = np.unique(names, return_inverse=True)[1].astype(np.int32)
        self._fresh = np.array([slot.fresh for slot in slots])
        fits[
            [slot.fresh and len(set(self._names[row])) < 2 for slot, row in zip(slots, fits, strict=True)]
        ] = 0

        # What may fill a slot depends on the depth of `where` around it.
        is_variable, binds = np.array(symbols) == VARIABLE, (pushed >= len(slots)).any(-1)
        by_depth = [fits & ~is_variable, *[fits] * (_NESTING - 1), fits & ~binds]
        shortest = np.where(np.arange(len(slots)) == place[DONE], 0, _NEVER)
        for _ in slots:
            lengths = np.where(by_depth[0] & ~binds, 1 + shortest[pushed % len(slots)].sum(-1), _NEVER)
            shortest = np.minimum(shortest, lengths.min(-1))
        growth = shortest[pushed % len(slots)].sum(-1) - shortest[:, None]
        self._growth = np.concatenate([np.where(allowed, growth, _NEVER) for allowed in by_depth]).astype(
            np.int32
        )
        self._pushed = np.concatenate([pushed + (pushed > 0) * k * len(slots) for k in range(_NESTING + 1)])
        self._slots, self._root, self._owed = len(slots), place[ROOT], int(shortest[place[ROOT]])

    def start(self, shape: tuple[int, ...]) -> Progress:
        stack = jnp.zeros((*shape, _STACK), jnp.int32).at[..., 0].set(self._root)
        return Progress(stack, jnp.full(shape, self._owed, jnp.int32), jnp.zeros(shape, jnp.int32))

    def slot(self, progress: Progress) -> Int[Array, "*batch"]:
        """The next slot's place among the grammar's, which is 0 once the program is complete."""
        return progress.stack[..., 0] % self._slots

    def allowed(self, progress: Progress, step: Int[Array, ""]) -> Bool[Array, "*batch symbols"]:
        """The symbols that fit the next slot and leave room to finish."""
        owed = progress.owed[..., None] + jnp.asarray(self._growth)[progress.stack[..., 0]]
        names = jnp.asarray(self._names)
        stale = names[progress.previous][..., None] == jnp.broadcast_to(names, owed.shape)
        stale &= jnp.asarray(self._fresh)[self.slot(progress)][..., None]
        return (owed <= jnp.minimum(SYMBOLS - 1 - step, _STACK)) & ~stale

    def completes(self, progress: Progress) -> Bool[Array, "*batch symbols"]:
        """The symbols that would fill the last open slot."""
        return progress.owed[..., None] + jnp.asarray(self._growth)[progress.stack[..., 0]] == 0

    def advance(self, progress: Progress, symbol: Int[Array, "*batch"]) -> Progress:
        top = progress.stack[..., 0]
        pushed = jnp.asarray(self._pushed)[top, symbol]
        rest = jnp.roll(progress.stack.at[..., 0].set(0), -1, -1)
        stack = rest
        for count in range(1, pushed.shape[-1] + 1):
            longer = jnp.concatenate([pushed[..., :count], rest[..., :-count]], -1)
            stack = jnp.where(pushed[..., count - 1, None] > 0, longer, stack)
        return Progress(stack, progress.owed + jnp.asarray(self._growth)[top, symbol], symbol)
