"""Which program runs on which scene."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from symvqa.language.errors import InputError
from symvqa.scenes.lanes import lanes_of, weights_by_lane
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.sharding import by_device, devices_of, mesh_of
from symvqa.scenes.vocabularies import scenes_over
from symvqa.vector.programs import Programs

T = TypeVar("T")


class Pairing(NamedTuple):
    """Flat batches, and a lane for each question.

    Attributes:
        given: the scene as the caller numbers it, where `scene` is its place in `scenes` here.
        in_range: whether there is such a scene, and its weights are within their range.
        informed: whether the scene has everything that the program names.
        weights: each lane's, if its programs have any.
        aligned: whether each lane's scene is the one at its own position.
    """

    shape: tuple[int, ...]
    programs: Programs
    scenes: Scenes
    program: Int[Array, " lanes"]
    scene: Int[Array, " lanes"]
    given: Int[Array, " lanes"]
    in_range: Bool[Array, " lanes"]
    informed: Bool[Array, " lanes"]
    weights: Float[Array, "lanes steps #objects"] | None
    aligned: bool

    def by_lane(self, of_programs: Array) -> Array:
        return _by_lane(of_programs, self.program)

    def reading(self) -> tuple[Int[Array, " lanes"], Int[Array, " lanes"]]:
        """Each lane's type, and what its first outcome stands for."""
        type, first, subtracted = self.by_lane(self.programs.reading).T
        return type, first - subtracted * self.scenes.objects

    def on_each_device(self, work: Callable[..., T], by_lane: Any = None, shared: Any = None) -> T:
        """`work(pairing, by_lane, shared)`, with the lanes divided if there is a mesh.

        Its results lie end to end. Any lanes that fill up the last shares are out of range.
        """
        mesh = mesh_of(self.programs, self.scenes, self.scene)
        if devices_of(mesh) == 1:
            return work(self, by_lane, shared)
        fields = {name: value for name, value in self._asdict().items() if name not in ("shape", "aligned")}
        whole = {"programs": len(self.programs) != len(self.program), "scenes": not self.aligned}
        common = {name: fields.pop(name) for name in whole if whole[name]}

        def share(divided: Any, shared: Any) -> T:
            local = self._replace(**divided[0], **shared[0])
            lanes = jnp.arange(len(local.scene), dtype=jnp.int32)
            local = local._replace(
                programs=local.programs[local.program] if whole["programs"] else local.programs,
                program=lanes,
                scene=local.scene if whole["scenes"] else lanes,
            )
            return work(local._with_used_scenes(), divided[1], shared[1])

        return by_device(mesh, share, (fields, by_lane), (common, shared))

    def _with_used_scenes(self) -> Pairing:
        if len(self.scene) >= len(self.scenes):
            return self
        lanes = jnp.arange(len(self.scene), dtype=jnp.int32)
        return self._replace(scenes=self.scenes[self.scene], scene=lanes, aligned=True)


def _by_lane(of_programs: Array, program: Int[Array, " lanes"]) -> Array:
    # Programs that were not broadcast are already in the order of the lanes.
    return of_programs if len(of_programs) == len(program) else of_programs[program]


def check_pair(programs: Programs, scenes: Scenes, weights: Any) -> None:
    if type(scenes).__module__ == "symvqa.torch":
        raise InputError(
            "scenes of tensors go to `symvqa.torch.loss` or `execute`; elsewhere use `.detached()`"
        )
    if not isinstance(programs, Programs) or not isinstance(scenes, Scenes):
        raise InputError("expected packed programs and then `Scenes`; call `pack` first, or use `run`")
    if weights is not None and not programs.semantics.weighted:
        raise InputError("`weights` need programs that were packed with weighted=True")


def pair(
    programs: Programs, scenes: Scenes, index: Int[Array, "..."] | None, weights: Array | None = None
) -> Pairing:
    """Programs broadcast against the scenes or, given an `index` into a batch of scenes, against that."""
    scenes = scenes_over(scenes, programs.domain)
    count, in_order = math.prod(scenes.shape), index is None
    shape, program, index = lanes_of(programs.shape, scenes.shape, index)
    program, index = jnp.asarray(program), jnp.asarray(index)
    programs, scenes, scene = programs.flat(), scenes.flat().with_a_slot(), jnp.clip(index, 0, count - 1)
    informed = (scenes.known[scene] | ~_by_lane(programs.named, program)).all(-1)
    if scenes.refusal is not None:
        informed &= scenes.refusal[scene] == 0
    in_range = scene == index
    if (weights := _weights(programs, program, shape, weights)) is not None:
        fine = (weights >= 0) & (weights <= programs.semantics.heaviest)
        in_range, weights = in_range & fine.all(1), jnp.where(fine, weights, 1)[..., None]
    aligned = in_order and len(scene) == count
    lanes = program, scene, index, in_range, informed, weights
    return Pairing(shape, programs, scenes, *lanes, aligned)._with_used_scenes()


def _weights(programs: Programs, program: Array, shape: tuple[int, ...], given: Array | None) -> Array | None:
    """Those that were set by hand, times those that are given."""
    if programs.weights is None:
        return None
    by_hand = _by_lane(programs.weights, program)
    if given is None:
        return by_hand
    room = by_hand.shape[1]
    given = weights_by_lane(given, shape, room)
    return by_hand * jnp.pad(given, ((0, 0), (0, room - given.shape[1])), constant_values=1)
