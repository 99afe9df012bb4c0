"""Lets the executor broadcast and promote as usual inside a caller's stricter settings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def usual_promotion() -> Iterator[None]:
    """Decorates each function that JAX may trace by itself: those under `jit`, and gradient rules."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield
