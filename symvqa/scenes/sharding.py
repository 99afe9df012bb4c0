"""`execute` and the loss divide questions among the devices of a mesh, with the same results as on one.

The mesh is that of `jax.set_mesh`, or else the one that the arrays lie on. XLA's partitioner would run the
machine's loops on every device, so each device is given a machine of its own.

- Scenes that pair with programs one to one are divided too. With an `index`, every device gets all the
  scenes, and their gradients are summed.
- On automatic axes results stay sharded. On explicit ones, which `jax.make_mesh` makes by default, they are
  replicated.
- Inside your own `jax.shard_map`, each device runs what you gave it. Pass `check_vma=False` there.
- Under `sampled`, the worlds that are drawn depend on how the scenes are divided.

`symvqa eval` divides each batch of questions among the machine's devices, and runs its networks on the first.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")


def mesh_of(*arguments: Any) -> AbstractMesh:
    """That of `jax.set_mesh`, or else the one that some of the arrays lie on. It may be empty."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(arguments))
    current = jax.sharding.get_abstract_mesh()
    return next((mesh for mesh in meshes if not mesh.empty), current) if current.empty else current


def on_all_devices() -> AbstractContextManager[Any]:
    """Makes this process's devices the mesh, unless there is only one or the caller has set a mesh."""
    if jax.local_device_count() == 1 or not jax.sharding.get_abstract_mesh().empty:
        return nullcontext()
    return jax.set_mesh(Mesh(jax.local_devices(), "questions"))


def with_automatic_axes(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function whose gathers do not say how they are sharded, as explicit axes require."""
    mesh = mesh_of(arguments)
    if not mesh.explicit_axes:
        return function(*arguments)
    whole = NamedSharding(mesh, PartitionSpec())
    return jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=whole)(*arguments)


def devices_of(mesh: AbstractMesh) -> int:
    """How many devices share the work. Those of a caller's own `shard_map` have their shares already."""
    return math.prod(mesh.shape[axis] for axis in mesh.auto_axes)


def by_device(mesh: AbstractMesh, function: Callable[[Any, Any], T], divided: Any, shared: Any) -> T:
    """`function(divided, shared)` on each device's rows of `divided`, with the results end to end.

    Rows of zeros make the shares equal, and are still there in the results.
    """
    rows = PartitionSpec(mesh.auto_axes)
    return jax.shard_map(
        function,
        mesh=mesh,
        axis_names=set(mesh.auto_axes),
        in_specs=(rows, PartitionSpec()),
        out_specs=rows,
        check_vma=False,
    )(jax.tree.map(partial(_padded, devices_of(mesh)), divided), shared)


def _padded(multiple: int, array: jax.Array) -> jax.Array:
    return jnp.pad(array, [(0, -len(array) % multiple), *[(0, 0)] * (array.ndim - 1)])
