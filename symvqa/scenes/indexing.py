"""Where arrays are, and how a batch of them is indexed there."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np


def is_traced(tree: Any) -> bool:
    """Whether a transformation such as `jit` or `grad` hides the value of any of some arrays."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_on_host(tree: Any) -> bool:
    """Whether NumPy can read some arrays where they lie."""
    return not is_traced(tree) and all(
        not leaf.committed and {device.platform for device in leaf.devices()} == {"cpu"}
        for leaf in jax.tree.leaves(tree)
        if isinstance(leaf, jax.Array)
    )


def placed(arrays: Any) -> Any:
    """On the default device. Under `jit` too, they are constants that can be read."""
    with jax.ensure_compile_time_eval():
        return jax.device_put(arrays)


def take(batch: Any, key: Any) -> Any:
    positions = (jax.numpy if is_traced(key) else np).arange(math.prod(batch.shape)).reshape(batch.shape)[key]
    if is_on_host((batch, positions)):
        # Nothing is compiled, so a new domain or shape costs nothing.
        return placed(batch.map(np.asarray).flat().map(lambda array: array[positions]))
    return _take(batch, positions)


@jax.jit
def _take(batch: Any, positions: Any) -> Any:
    return batch.flat().map(lambda array: array[positions])
