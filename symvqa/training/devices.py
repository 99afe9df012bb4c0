"""Data parallelism. Each device holds all the weights, and a part of each batch.

A step is written for the whole batch, and XLA divides it. So means, batch statistics and random draws are
the same on any number of devices. Only what has loops is divided by hand, with `row_by_row`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from symvqa.language.errors import InputError
from symvqa.scenes.sharding import by_device, devices_of, mesh_of
from symvqa.training.settings import Settings

T = TypeVar("T")

_AXIS = "batch"


class Devices:
    """As many of each process's devices as divide the batch.

    Attributes:
        idle: how many more the config would allow.
    """

    def __init__(self, settings: Settings) -> None:
        processes, allowed = jax.process_count(), len(jax.local_devices()[: settings.devices or None])
        part, left = divmod(settings.batch, processes)
        if left:
            raise InputError(
                f"{processes} processes cannot share a `batch` of {settings.batch}; "
                f"make it a multiple of {processes * allowed}, the number of their devices"
            )
        per_process = max(count for count in range(1, allowed + 1) if part % count == 0)
        chosen = [
            device for process in range(processes) for device in jax.local_devices(process)[:per_process]
        ]
        self.mesh = Mesh(np.array(chosen), (_AXIS,), axis_types=(AxisType.Auto,))
        self.count, self.idle = len(chosen), processes * (allowed - per_process)
        self.everywhere = NamedSharding(self.mesh, PartitionSpec())
        self._in_parts = NamedSharding(self.mesh, PartitionSpec(_AXIS))

    def connect(self) -> None:
        """Link the processes while they are still in step. On a CPU, each waits only 30 s for that."""
        if jax.process_count() > 1:
            whole(self.divided(np.zeros(self.count, np.int32)))
            from_leader(0)

    def summary(self) -> str:
        total = self.count + self.idle
        return (
            f"using {self.count} of {total} {self.mesh.devices.flat[0].platform} devices"
            + f" in {jax.process_count()} processes" * (jax.process_count() > 1)
            + f"; a `batch` that is a multiple of {total} would use all" * bool(self.idle)
        )

    def divided(self, tree: T) -> T:
        """Arrays split along their first axis, or copied if it does not divide. Only `own` rows are read."""
        return jax.tree.map(
            lambda array: _placed(
                array, self._in_parts if np.ndim(array) and len(array) % self.count == 0 else self.everywhere
            ),
            tree,
        )

    def copied(self, tree: T) -> T:
        """The first process's arrays, whole on every device."""
        return jax.tree.map(lambda array: _placed(array, self.everywhere), from_leader(tree))


def _placed(array: Any, sharding: NamedSharding) -> jax.Array:
    # `device_put` would first check that all processes hold the same numbers.
    return jax.make_array_from_callback(np.shape(array), sharding, np.asarray(array).__getitem__)


def row_by_row(work: Callable[..., T], model: Any, *rows: Any) -> T:
    """Within a step, `work(model, *rows)` on each device's own rows, with the results end to end.

    Left to XLA, devices would exchange gradients at every turn of a loop, or all run the whole of it.
    """
    count = devices_of(mesh := mesh_of())
    if count == 1 or any(len(leaf) % count for leaf in jax.tree.leaves(rows)):
        return work(model, *rows)
    return by_device(mesh, lambda part, shared: work(shared, *part), rows, model)


def leads() -> bool:
    """Whether this is the process that validates and writes."""
    return jax.process_index() == 0


def local_rows(count: int) -> np.ndarray:
    """Which of a batch's rows go to this process's devices."""
    return np.arange(count) * jax.process_count() // count == jax.process_index()


def from_leader(tree: T) -> T:
    """The first process's arrays. Every process waits here for the others."""
    return multihost_utils.broadcast_one_to_all(tree)


def summed(array: np.ndarray) -> np.ndarray:
    """Over the processes."""
    return multihost_utils.process_allgather(array).sum(0)


def whole(array: Any) -> np.ndarray:
    """On the host, with the rows that other processes hold."""
    if array.is_fully_addressable:
        return np.asarray(array)
    return multihost_utils.process_allgather(array, tiled=True)
