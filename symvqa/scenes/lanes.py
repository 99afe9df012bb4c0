"""Which program meets which scene. Each question of a batch is a lane."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from symvqa.language.errors import InputError
from symvqa.scenes.numbers import namespace


class Lanes(NamedTuple):
    """Places in the flattened programs and scenes. A scene's may be out of range."""

    shape: tuple[int, ...]
    program: Any
    scene: Any


def without_gradient(name: str, given: Any) -> Any:
    """What was given, unless it is a torch tensor whose gradient would be lost."""
    if getattr(given, "requires_grad", False):
        raise InputError(
            f"`{name}` is a torch tensor that needs a gradient, which JAX's functions cannot give it\n"
            "help: use `symvqa.torch.from_logits` and `symvqa.torch.loss`, or `.detach()` it"
        )
    if type(given).__module__ != "torch":
        return given
    # NumPy has no bfloat16.
    return (given.float() if given.is_floating_point() and given.itemsize < 4 else given).cpu().numpy()


def as_array(given: Any) -> Any:
    """A list would enter `jit` as one argument for each of its numbers."""
    given = without_gradient("weights", given)
    if isinstance(given, list | tuple | range) and (given := np.asarray(given)).dtype.kind not in "biuf":
        raise InputError("`index` and `weights` hold numbers")
    return given


def lanes_of(programs: tuple[int, ...], scenes: tuple[int, ...], index: Any) -> Lanes:
    """Programs of some shape broadcast against the scenes or, given an `index` into those, against that."""
    index = np.asarray(index) if isinstance(index, int | float) else index
    if index is None:
        index = np.arange(math.prod(scenes)).reshape(scenes)
    elif len(scenes) != 1 or not np.issubdtype(index.dtype, np.integer):
        raise InputError("`index` holds whole numbers, and needs scenes with exactly one batch axis")
    try:
        shape = np.broadcast_shapes(programs, index.shape)
    except ValueError:
        raise InputError(
            f"programs of shape {programs} do not pair with scenes of shape {index.shape}; "
            "give `index`, the scene of each program"
        ) from None
    if not math.prod(scenes) or not math.prod(shape):
        raise InputError("the batch is empty")
    program = np.broadcast_to(np.arange(math.prod(programs), dtype=np.int32).reshape(programs), shape)
    return Lanes(shape, program.ravel(), namespace(index).broadcast_to(index, shape).ravel().astype(np.int32))


def weights_by_lane(weights: Any, shape: tuple[int, ...], room: int) -> Any:
    """A caller's operation weights as `[lanes, steps]`, with no more steps than there is room for."""
    if not weights.ndim or weights.shape[-1] > room or weights.shape[:-1] not in ((), shape):
        raise InputError(
            f"`weights` have the shape {weights.shape}, but need {(*shape, room)} or fewer steps"
        )
    spread = namespace(weights).broadcast_to(weights.astype(np.float32), (*shape, weights.shape[-1]))
    return spread.reshape(math.prod(shape), weights.shape[-1])
