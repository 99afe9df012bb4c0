"""Questions as a reasoner takes them, and its answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from symvqa.datasets.inputs.features import Things
from symvqa.datasets.inputs.located import PATCH
from symvqa.inference.answering import Answer, describe
from symvqa.inference.execute import execute
from symvqa.inference.packing import pack_on_host, pack_steps
from symvqa.inference.result import Result
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.models.reasoner.network import Described, Reasoner, gathered
from symvqa.models.reasoner.weights import step_tokens
from symvqa.scenes.scenes import Scenes
from symvqa.vector.programs import Programs

T = TypeVar("T")

_FLOATS = 2**23
"""The scores of pairs and concepts that are worked on at once."""


class Posed(NamedTuple):
    """The same number of questions about each image of a batch, image by image.

    Attributes:
        real: false for padding.
        tokens: for the weights.
        counted: for a learned count, the set that each question counts. Those that are `counting` do.
    """

    programs: Programs
    real: Bool[Any, " questions"]
    tokens: Int[Any, "questions steps 2"] | None
    counted: Programs | None
    counting: Bool[Any, " questions"] | None


def posed(model: Reasoner, packed: Programs, programs: Sequence[Program], real: np.ndarray) -> Posed:
    tokens = step_tokens(programs, packed.layout.weights) if model.weights else None
    if model.count is None:
        return Posed(packed, real, tokens, None, None)
    counting = [
        program.root.operation == "count" and program.root.arguments[0].type is Type.SET
        for program in programs
    ]
    sets = [
        program.root.arguments[0] if counts else program.root
        for program, counts in zip(programs, counting, strict=True)
    ]
    return Posed(packed, real, tokens, pack_steps(packed, programs, sets), np.array(counting) & real)


def in_chunks(model: Reasoner, work: Callable[..., T], described: Described, *by_image: Any) -> T:
    """`work` on a few images at a time, with its results end to end, so that memory stays bounded."""
    count, objects = described.mask.shape
    size = model.description.architecture.embedding
    room = max(1, _FLOATS // (objects * (objects * size + 4 * len(model.domain.outcomes))))
    if count <= room:
        return work(described, *by_image)
    chunks = next(position for position in range(-(-count // room), count + 1) if count % position == 0)
    parts = jax.tree.map(
        lambda array: array.reshape(chunks, len(array) // chunks, *array.shape[1:]), (described, *by_image)
    )
    results = jax.lax.map(jax.checkpoint(lambda part: work(*part)), parts)
    return jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2), results)


def setting(model: Reasoner, described: Described, programs: Programs, real: Array) -> tuple[Scenes, Array]:
    """The scenes for some questions, and each question's scene or -1."""
    count = len(described.mask)
    per_image = len(real) // count
    named = (programs.named & real[:, None]).reshape(count, per_image, -1).any(1)
    index = jnp.where(real, jnp.arange(len(real), dtype=jnp.int32) // per_image, -1)
    return model.scenes(described, named, per_image * programs.layout.relations), index


def learned_counts(
    model: Reasoner, described: Described, scenes: Scenes, asked: Posed, index: Array, weights: Array | None
) -> Float[Array, " questions"]:
    assert model.count and asked.counted is not None and asked.counting is not None
    sets = execute(
        asked.counted, scenes, jnp.where(asked.counting, index, -1), weights=weights, min_validity=0
    )
    return model.count(sets.distribution[:, : scenes.objects], described.boxes[index])


def results(model: Reasoner, described: Described, asked: Posed, weights: Array | None = None) -> Result:
    """The executor's results, under the model's own weights unless others are given."""

    def work(described: Described, asked: Posed, weights: Array | None) -> Result:
        scenes, index = setting(model, described, asked.programs, asked.real)
        result = execute(asked.programs, scenes, index, weights=weights)
        if asked.counting is None:
            return result
        count = jnp.rint(learned_counts(model, described, scenes, asked, index, weights)).astype(jnp.int32)
        outcome = jnp.clip(count, 0, scenes.objects)
        learned = asked.counting & (result.outcome >= 0)
        certain = jax.nn.one_hot(outcome, result.distribution.shape[1], dtype=jnp.float32)
        distribution = jnp.where(learned[:, None], certain, result.distribution)
        first = jnp.where(learned, 0, result.first)
        outcome, probability = (
            jnp.where(learned, outcome, result.outcome),
            jnp.where(learned, 1, result.probability),
        )
        return replace(
            result, outcome=outcome, probability=probability, distribution=distribution, first=first
        )

    if weights is None and model.weights and asked.tokens is not None:
        weights = model.weights(asked.tokens)
    return in_chunks(model, work, described, asked, weights)


@nnx.jit
def _answered(model: Reasoner, inputs: Any, asked: Posed) -> Result:
    return results(model, model.describe(inputs), asked)


def answer(model: Reasoner, programs: Sequence[ProgramLike], things: Things) -> list[Answer]:
    """A reasoner's `Answer` to each of some programs about one image.

    Args:
        model: from `Reasoner.load`.
        programs: a list of programs, as text or `Program`s.
        things: the image's objects, of the kind that it was trained on: `patches_at(image, points)`, or
            `Things(features, boxes)`.
    """
    inputs, slots = model.description.inputs, model.description.slots
    needed = (len(things.boxes), *((inputs,) if inputs else (PATCH, PATCH, 6)))
    if np.shape(things.values) != needed or np.shape(things.boxes)[1:] != (4,):
        raise InputError(f"the model needs values of shape {needed}, and a box of 4 numbers for each object")
    given = checked([programs] if isinstance(programs, ProgramLike) else programs, model.domain)
    asked = posed(model, pack_on_host(given, model.semantics), given, np.ones(len(given), bool))
    batch = gathered(
        [things], slots if model.description.architecture.count == "layer" else max(slots, needed[0])
    )
    boxes = Scenes.from_logits({}, domain=model.domain, mask=batch.mask, boxes=batch.boxes)
    return describe(_answered(model, batch, asked), boxes)
