"""Training is data-parallel: each device holds all the weights, and a part of each batch.

A step is written for the whole batch, and XLA divides it. So means, batch statistics and random draws are the
same on any number of devices, up to rounding, which AdamW can magnify. If the devices do not divide `batch`,
the most that do are used. Validation and saving run on the first. A step makes no round trip to the host, but
a parser that learns from answers turns its beams into programs in Python between steps.

**Several processes.**

- Each needs the config, the data and equally many devices, and their number has to divide `batch`. On one
  machine they choose their GPUs by `JAX_LOCAL_DEVICE_IDS`.
- Each reads only the images and features of its own part of a batch, but all of the scene and question files.
  Only process 0 uses `--out`, so no shared disk is needed.
- If one fails, JAX ends the others within 100 seconds. Start them all again with `--resume`.
- Process 0 listens only at the coordinator's address. If its machine resolves its own name to loopback, as
  Debian does, set `JAX_COORDINATOR_BIND_ADDRESS` to the `HOST:PORT` that the others reach. CPU processes also
  listen at the address of their machine's name, or on loopback if the coordinator is there.
- The compilation cache is off: only process 0 would write it, so the others would next compile alone, which
  can hang on GPUs. To have one, set `JAX_COMPILATION_CACHE_DIR` to a folder that all share.

**Precision.** Weights, optimiser state, normalisation, losses and the executor are always float32. Validation
and saved models follow JAX's `jax_default_matmul_precision`.

| `precision` | a training step's matrix products and convolutions |
|---|---|
| `float32` | Full float32, even where JAX's default rounds, as on TPUs and recent GPUs |
| `tensorfloat32` | TensorFloat-32 on a GPU that has it, three bfloat16 passes on a TPU, float32 on a CPU |
| `bfloat16` | bfloat16 in linear and convolution layers, forward and backward, and float32 elsewhere |

Every model's step is tested to lower for `cuda` and `tpu`. But `precision`, several GPUs, several machines
and `--distributed` have not been run on such hardware. `JAX_NUM_CPU_DEVICES=4` gives several CPU devices.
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
