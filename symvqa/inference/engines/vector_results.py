"""Packed programs to a `Result`, on the vector machine."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from symvqa.inference.result import Method, Result, status_of
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.sharding import with_automatic_axes
from symvqa.vector.beliefs import are_usable, in_memory
from symvqa.vector.pairing import Pairing, pair
from symvqa.vector.programs import Programs
from symvqa.vector.running import distributions
from symvqa.vector.semantics import Semantics
from symvqa.vector.xla import first_largest


def execute_packed(
    semantics: Semantics,
    programs: Programs,
    scenes: Scenes,
    index: Array | None,
    weights: Array | None,
    min_validity: ArrayLike,
    key: Array | None,
) -> Result:
    # The default is left out, since sending it to the device would add a tenth to a single question's time.
    least = None if min_validity is MIN_VALIDITY else min_validity
    return _execute(semantics, programs, scenes.for_the_machine(), index, weights, least, key)


@partial(jax.jit, static_argnums=0)
@usual_promotion()
def _execute(semantics: Semantics, *arguments: Any) -> Result:
    def whole(programs: Programs, scenes: Scenes, index: Any, weights: Any, least: Any, key: Any) -> Result:
        pairing = pair(programs, scenes, index, weights)
        least = jnp.broadcast_to(MIN_VALIDITY if least is None else least, pairing.shape).ravel()
        result = pairing.on_each_device(partial(_result, semantics), least, key)
        return jax.tree.map(lambda array: array[: len(least)], result).reshape(pairing.shape)

    return with_automatic_axes(whole, *arguments)


def _result(semantics: Semantics, pairing: Pairing, min_validity: Array, key: Array | None) -> Result:
    pairing = pairing._replace(scenes=in_memory(pairing.scenes))
    usable = are_usable(pairing.scenes)[pairing.scene] & pairing.in_range
    distribution, log_validity, blame = distributions(
        semantics.outcome(pairing, key), usable & pairing.informed
    )
    type, first = pairing.reading()
    refusal = pairing.scenes.refusal
    method = jnp.full_like(type, int(Method.SAMPLED if semantics.worlds else Method.APPROXIMATE))
    status = status_of(
        log_validity,
        blame % 2 == 0,
        method,
        min_validity=min_validity,
        informed=pairing.informed,
        usable=usable,
        refusal=None if refusal is None else refusal[pairing.scene] * pairing.in_range,
    )
    # A Set's members count as independent.
    of_set = jnp.maximum(distribution, 1 - distribution).prod(1)
    probability = jnp.where(type == RUNNABLE.index(Type.SET), of_set, distribution.max(1))
    return Result(
        distribution=distribution,
        log_validity=log_validity,
        status=status,
        outcome=jnp.where(status == 0, first_largest(distribution), -1),
        probability=jnp.where(status == 0, probability, 0),
        method=method,
        error=_standard_error(distribution, log_validity, semantics.worlds),
        type=type,
        first=first,
        scene=pairing.given,
        labels=pairing.by_lane(pairing.programs.labels),
        domain=pairing.programs.domain,
    )


def _standard_error(distribution: Array, log_validity: Array, worlds: int) -> Array:
    """The largest, of the answers' probabilities and the validity. It is NaN if nothing was sampled."""
    if not worlds:
        return jnp.full_like(log_validity, jnp.nan)
    distribution, validity = jax.lax.stop_gradient((distribution, jnp.exp(log_validity)))
    of_answers = (distribution * (1 - distribution)).max(1) / jnp.maximum(validity * worlds, 1)
    return jnp.sqrt(jnp.maximum(of_answers, validity * (1 - validity) / worlds))
