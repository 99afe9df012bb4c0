"""Which program runs on which scene."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from symvqa.executor.programs import Programs
from symvqa.executor.scenes import Scenes, without_padding
from symvqa.language.errors import InputError


class Pairing(NamedTuple):
    """Flat batches, and a lane for each question.

    Attributes:
        given: the scene as the caller numbers it, where `scene` is its place in `scenes` here.
        in_range: whether there is such a scene.
        informed: whether the scene has everything that the program names.
    """

    shape: tuple[int, ...]
    programs: Programs
    scenes: Scenes
    program: Int[Array, " lanes"]
    scene: Int[Array, " lanes"]
    given: Int[Array, " lanes"]
    in_range: Bool[Array, " lanes"]
    informed: Bool[Array, " lanes"]

    def by_lane(self, of_programs: Array) -> Array:
        return _by_lane(of_programs, self.program)

    def reading(self) -> tuple[Int[Array, " lanes"], Int[Array, " lanes"]]:
        """Each lane's type, and what its first outcome stands for."""
        type, first, subtracted = self.by_lane(self.programs.reading).T
        return type, first - subtracted * self.scenes.objects


def _by_lane(of_programs: Array, program: Int[Array, " lanes"]) -> Array:
    # Programs that were not broadcast are already in the order of the lanes.
    return of_programs if len(of_programs) == len(program) else of_programs[program]


def check_pair(programs: Programs, scenes: Scenes) -> None:
    if not isinstance(programs, Programs) or not isinstance(scenes, Scenes):
        raise InputError("expected packed programs and then `Scenes`; call `pack` first, or use `run`")


def as_index(index: Any) -> Any:
    """A list would enter `jit` as one argument for each of its numbers."""
    return np.asarray(index) if isinstance(index, list | tuple | range) else index


def pair(programs: Programs, scenes: Scenes, index: Int[Array, "..."] | None) -> Pairing:
    """Programs broadcast against the scenes or, given an `index` into a batch of scenes, against that."""
    if programs.domain != scenes.domain:
        raise InputError(
            f"the programs are over the domain `{programs.domain.name}` and the scenes over another, "
            f"`{scenes.domain.name}`"
        )
    count = math.prod(scenes.shape)
    if index is None:
        index = jnp.arange(count, dtype=jnp.int32).reshape(scenes.shape)
    elif len(scenes.shape) != 1 or not jnp.issubdtype(index.dtype, jnp.integer):
        raise InputError("`index` holds whole numbers, and needs scenes with exactly one batch axis")
    try:
        shape = np.broadcast_shapes(programs.shape, index.shape)
    except ValueError:
        raise InputError(
            f"programs of shape {programs.shape} do not pair with scenes of shape {index.shape}; "
            "give `index`, the scene of each program"
        ) from None
    if not count or not math.prod(shape):
        raise InputError("the batch is empty")
    numbers = jnp.arange(math.prod(programs.shape), dtype=jnp.int32).reshape(programs.shape)
    program, index = (jnp.broadcast_to(each, shape).ravel().astype(jnp.int32) for each in (numbers, index))
    programs, scenes, scene = programs.flat(), _with_a_slot(scenes.flat()), jnp.clip(index, 0, count - 1)
    informed = (scenes.known[scene] | ~_by_lane(programs.named, program)).all(-1)
    if scenes.refusal is not None:
        informed &= scenes.refusal[scene] == 0
    in_range = scene == index
    if len(scene) < count:
        scenes, scene = scenes[scene], jnp.arange(len(scene), dtype=jnp.int32)
    return Pairing(shape, programs, scenes, program, scene, index, in_range, informed)


def _with_a_slot(scenes: Scenes) -> Scenes:
    """Scenes of no objects get one slot of padding, which is where a Bool is held."""
    if scenes.objects:
        return scenes
    padded = jax.tree.map(lambda each: jnp.zeros([max(1, size) for size in each.shape], each.dtype), scenes)
    return without_padding(
        dataclasses.replace(padded, known=scenes.known, relation_slots=scenes.relation_slots)
    )
