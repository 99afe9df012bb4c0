"""log P(answer and presuppositions) on the vector machine."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from symvqa.inference.targets import Targets
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.numbers import LEAST
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.sharding import with_automatic_axes
from symvqa.vector.beliefs import are_usable, in_memory
from symvqa.vector.pairing import Pairing, pair
from symvqa.vector.programs import Programs
from symvqa.vector.running import SET, log_likelihoods


@partial(jax.jit, static_argnums=0)
@usual_promotion()
def score_packed(mean: bool, *arguments: Any) -> Array:
    """From programs, scenes, targets, an index and weights, the loss or else each log-likelihood."""
    return with_automatic_axes(partial(_whole, mean), *arguments)


def _whole(
    mean: bool, programs: Programs, scenes: Scenes, answers: Targets, index: Any, weights: Any
) -> Array:
    pairing = pair(programs, scenes, index, weights)
    answers = answers.for_lanes(pairing.shape)
    wanted = _places(pairing, answers), answers.members[:, : -(-pairing.scenes.objects // 32)]
    scores = pairing.on_each_device(_scores, wanted)[: len(pairing.scene)]
    return -scores.mean() if mean else scores.reshape(pairing.shape)


def _scores(pairing: Pairing, wanted: tuple[Array, Array], _: None) -> Float[Array, " lanes"]:
    pairing = pairing._replace(scenes=in_memory(pairing.scenes))
    scores = log_likelihoods(pairing.programs.semantics.log_outcome(pairing), pairing.scenes.objects, *wanted)
    active = are_usable(pairing.scenes)[pairing.scene] & pairing.in_range & pairing.informed
    return jnp.where(active, jnp.where(scores > LEAST, scores, LEAST), jnp.nan)


def _places(pairing: Pairing, answers: Targets) -> Int[Array, " lanes"]:
    """Of each answer among its lane's outcomes."""
    (type, first), objects, nowhere = pairing.reading(), pairing.scenes.objects, SET - 1
    number, is_object, is_set = (
        type == RUNNABLE.index(kind) for kind in (Type.NUMBER, Type.OBJECT, Type.SET)
    )
    place = answers.code - jnp.where(number, first, 0)
    place = jnp.where((place < 0) | (is_object & (place >= objects)), nowhere, place)
    slots = np.packbits(np.arange(32 * answers.members.shape[1]) < objects, bitorder="little").view("<u4")
    return jnp.where(is_set, jnp.where((answers.members & ~slots).any(1), nowhere, SET), place)
