"""One compiled loop that runs any schedule, and its gradient.

A register is written once, so the gradient is the same loop backwards, with each call's own `jax.vjp`.
Autodiff of the loop would need a fixed number of turns, and would copy whole banks at each of them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from symvqa.models.modules.blocks import Block, run_block
from symvqa.models.modules.schedule import KINDS, Schedule

Banks = list[Array]
Weights = Mapping[str, list[tuple[Array, Array]]]
"""For each kind and layer, the kernels and biases of all its modules, stacked."""


def interpret(
    blocks: Mapping[str, Block],
    rows: int,
    lanes: int,
    weights: Weights,
    features: Float[Array, "images cells channels"],
    banks: Banks,
    schedule: Schedule,
) -> Banks:
    """The banks, once all calls have written to them. `lanes` calls of one kind run at a time."""

    def in_lanes(name: str) -> Callable[..., Array]:
        module = partial(run_block, blocks[name], rows)
        return jax.vmap(module) if lanes > 1 else module

    def places(name: str, calls: Array) -> Any:
        return calls[..., 0], calls[..., 1], list(calls.T[2 : 2 + KINDS[name].arity])

    def gathered(name: str, calls: Array, weights: Weights, features: Array, banks: Banks) -> Any:
        module, image, inputs = places(name, calls)
        layers = jax.tree.map(lambda stack: stack[module], weights[name])
        return layers, features[image], [banks[KINDS[name].reads][source] for source in inputs]

    def forward(weights: Weights, features: Array, banks: Banks, schedule: Schedule) -> Any:
        def turn(name: str, calls: Array, banks: Banks) -> Banks:
            made = in_lanes(name)(*gathered(name, calls, weights, features, banks))
            banks, bank = list(banks), KINDS[name].writes
            banks[bank] = banks[bank].at[calls[..., 4]].set(made, mode="drop")
            return banks

        banks = _sweep(turn, schedule, lanes, banks, backwards=False)
        return banks, (weights, features, banks, schedule)

    def backward(saved: Any, of_banks: Banks) -> Any:
        def turn(name: str, calls: Array, sums: Any) -> Any:
            of_weights, of_features, of_banks = dict(sums[0]), sums[1], list(sums[2])
            (module, image, inputs), (_, reads, writes) = places(name, calls), KINDS[name]
            _, pull = jax.vjp(in_lanes(name), *gathered(name, calls, *saved[:3]))
            layers, seen, sources = pull(of_banks[writes].at[calls[..., 4]].get(mode="fill", fill_value=0))
            of_weights[name] = jax.tree.map(lambda a, b: a.at[module].add(b), of_weights[name], layers)
            for source, gradient in zip(inputs, sources, strict=True):
                of_banks[reads] = of_banks[reads].at[source].add(gradient)
            return of_weights, of_features.at[image].add(seen), of_banks

        sums = (*jax.tree.map(jnp.zeros_like, saved[:2]), of_banks)
        return *_sweep(turn, saved[3], lanes, sums, backwards=True)[:2], None, None

    run = jax.custom_vjp(lambda *given: forward(*given)[0])
    run.defvjp(forward, backward)
    return run(weights, features, banks, schedule)


def _sweep(turn: Callable[..., Any], schedule: Schedule, lanes: int, state: Any, *, backwards: bool) -> Any:
    """`turn(kind, calls, state)` over all calls. A lane with no call has an output past its bank's end."""

    def wave(state: Any, bounds: Array) -> tuple[Any, None]:
        for at, name in list(enumerate(KINDS))[:: -1 if backwards else 1]:
            start, stop = bounds[at], bounds[at + 1]

            def lanes_of(
                number: Array, state: Any, name: str = name, start: Any = start, stop: Any = stop
            ) -> Any:
                rows = start + number * lanes + jnp.arange(lanes, dtype=jnp.int32).squeeze()
                calls = jnp.asarray(schedule.calls)[jnp.minimum(rows, stop - 1)]
                idle = jnp.where(rows < stop, calls[..., 4], sum(schedule.sizes))
                return turn(name, calls.at[..., 4].set(idle), state)

            state = lax.fori_loop(0, -((start - stop) // lanes), lanes_of, state)
        return state, None

    return lax.scan(wave, state, schedule.bounds, reverse=backwards)[0]
