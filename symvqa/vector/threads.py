"""Keeps small work on one thread. On a CPU, waking another can take longer than a whole question does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import get_opaque_trace_state
from jaxtyping import Array, Bool

T = TypeVar("T")

ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner,small-while-loop-hoisting"}
"""XLA splits a step across threads by the size of the table that it reads, however little of it is read.

In JAX 0.12 it also compiles the loop over tiles as one kernel, which is slower.
"""

with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


def outermost() -> bool:
    """Whether no transformation is tracing, since only an outermost `jit` takes compiler options."""
    return get_opaque_trace_state() == _UNTRACED


def as_one_step(always: Bool[Array, ""], function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function in a branch of its own. XLA wakes a thread if over eight steps could run at once."""
    function = jax.jit(function)
    shapes = jax.eval_shape(function, *arguments)
    return lax.cond(always, function, lambda *_: jax.tree.map(jnp.zeros_like, shapes), *arguments)
