"""True results and likelihoods as JAX functions of the scenes' numbers, through circuits."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from symvqa.exact.compiling import Compiled, Purpose
from symvqa.exact.numerals import NO_CODE, digits_of
from symvqa.exact.scan import log_probabilities
from symvqa.exact.table import DIGIT_VALUES, Key, log_chances
from symvqa.inference.engines.exact_plans import distinct_programs, plan
from symvqa.inference.result import Method, Result, status_of, widened
from symvqa.inference.semantics import MIN_VALIDITY, has_evidence
from symvqa.inference.targets import Targets
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.indexing import is_traced
from symvqa.scenes.numbers import FAINT, IMPOSSIBLE, LEAST, are_placed, are_usable
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.sharding import with_automatic_axes
from symvqa.vector.algebra import at_most_certain
from symvqa.vector.pairing import Pairing, pair
from symvqa.vector.programs import Programs

_SET, _NUMBER = RUNNABLE.index(Type.SET), RUNNABLE.index(Type.NUMBER)


def execute_circuits(
    programs: Programs, scenes: Scenes, index: Any, weights: Any, min_validity: Any
) -> Result:
    """It raises `OverBudget`, as `score_circuits` does."""
    keys, compiled, which = plan(programs, scenes, index, weights, Purpose(distribution=True))
    if min_validity is MIN_VALIDITY and programs.exact_only is not None:
        distinct, chosen = distinct_programs(programs)
        min_validity = jnp.array([MIN_VALIDITY * (not has_evidence(program)) for program in distinct])[chosen]
    given = programs.for_the_machine(), scenes.anonymous(), index, weights
    return _run(
        _as_packed if programs.exact_only is None else _result, keys, compiled, which, given, min_validity
    )


def score_circuits(programs: Programs, scenes: Scenes, answers: Targets, index: Any, weights: Any) -> Array:
    """Each question's log-likelihood."""
    codes = set() if is_traced(answers.code) else set(jax.device_get(answers.code).ravel().tolist())
    purpose = Purpose(
        distribution=False, code=codes.pop() if len(codes) == 1 and NO_CODE not in codes else None
    )
    keys, compiled, which = plan(programs, scenes, index, weights, purpose)
    given = programs.for_the_machine(), scenes.anonymous(), index, weights
    return _run(_log_likelihood, keys, compiled, which, given, answers)


@partial(jax.jit, static_argnums=(0, 1))
@usual_promotion()
def _run(finish: Any, keys: tuple[Key, ...], *arguments: Any) -> Any:
    def whole(compiled: Compiled, which: Array, given: Any, more: Any) -> Any:
        pairing = pair(*given)
        found = finish(_Circuits(keys, compiled, which, pairing, ()), more)
        kinds = ("existence", "attribute", "relation") * (not pairing.scenes.logits) + ("weights",)
        if not any(key.kind in kinds for key in keys):
            return found
        # Logarithms have no slope at a probability of 0, so that comes from a pass in which it is faint.
        faint = finish(_Circuits(keys, compiled, which, pairing, kinds), more)
        if not isinstance(found, Result):
            return _with_slope(found, jnp.where(found > LEAST, faint, 0))
        possible = found.log_validity > IMPOSSIBLE / 2
        return replace(
            found,
            distribution=_with_slope(
                found.distribution, jnp.where(possible[..., None], faint.distribution, 0)
            ),
            log_validity=_with_slope(found.log_validity, jnp.where(possible, faint.log_validity, 0)),
        )

    return with_automatic_axes(whole, *arguments)


@jax.custom_jvp
def _with_slope(value: Array, other: Array) -> Array:
    """The first array, whose derivative has that of the other added."""
    return value


_with_slope.defjvp(lambda values, tangents: (_with_slope(*values), tangents[0] + tangents[1]))


class _Circuits:
    """Each lane's circuit, on its scene. If any kinds are `faint`, only their zeros have a slope."""

    def __init__(
        self,
        keys: tuple[Key, ...],
        compiled: Compiled,
        which: Array,
        pairing: Pairing,
        faint: tuple[str, ...],
    ) -> None:
        self.faint = faint
        self.keys, self.compiled, self.which, self.pairing = keys, compiled, which, pairing
        self.answers = compiled.answers.shape[1]
        self.informed = pairing.informed
        if Key("halves") in keys:
            self.informed &= are_placed(pairing.scenes)[pairing.scene] | ~compiled.regions[which]
        self.usable = are_usable(pairing.scenes)[pairing.scene] & pairing.in_range
        self.active = self.usable & self.informed

    def roots(
        self, members: Bool[Array, "lanes objects"], digits: Int[Array, "lanes digits"] | None = None
    ) -> Float[Array, "lanes roots"]:
        """Their log-probabilities, where a Set is compared with some members, or a Number with digits."""
        pairing, blocks = self.pairing, []
        scenes = replace(pairing.scenes, positions=lax.stop_gradient(pairing.scenes.positions))
        for key in self.keys:
            if key.kind == "weights" and pairing.weights is not None:
                block = log_chances(key, scenes, pairing.weights[..., 0])
            elif key.kind == "members":
                block = log_chances(key, scenes, members.astype(jnp.float32))
            elif key.kind == "digits" and digits is not None:
                shown = digits[..., None] == np.array(DIGIT_VALUES, np.int32)[None, None]
                block = log_chances(key, scenes, shown.astype(jnp.float32))
            else:
                block = log_chances(key, scenes)
                block = block if pairing.aligned else block[pairing.scene]
            if self.faint:
                fixed = lax.stop_gradient(block)
                zero = (fixed < IMPOSSIBLE / 2) & (key.kind in self.faint)
                block = jnp.where(zero, block - fixed + math.log(FAINT), fixed)
            blocks.append(block.reshape(len(block), -1).astype(jnp.float32))
        logs = log_probabilities(self.compiled.layers, self.which, jnp.concatenate(blocks, 1))
        return logs + self.compiled.log_scales[self.which]


def _as_packed(circuits: _Circuits, min_validity: Any) -> Result:
    return _result(circuits, min_validity, like_the_machine=True)


def _result(circuits: _Circuits, min_validity: Any, like_the_machine: bool = False) -> Result:
    """Numbers lie where the machine would put them, or else where their circuits do."""
    pairing, compiled, which = circuits.pairing, circuits.compiled, circuits.which
    (type, first), lanes, objects = pairing.reading(), len(which), pairing.scenes.objects
    places, labels = compiled.places[which], pairing.by_lane(pairing.programs.labels)
    width, number = pairing.programs.layout.width(objects), type == _NUMBER
    if like_the_machine:
        words = compiled.answers[which]
        counted = words[..., 0, 0] + 10**9 * words[..., 0, 1] - first[:, None]
        places = jnp.where(number[:, None] & (words[..., 1, 0] == 1), counted, places)
    else:
        width, first = max(width, len(compiled.outcomes)), jnp.where(number, compiled.first[which], first)
        room = max(labels.shape[1], compiled.labels.shape[1])
        labels = jnp.where(number[:, None], widened(compiled.labels[which], room), widened(labels, room))
    logs = jnp.where(circuits.active[:, None], circuits.roots(jnp.zeros((lanes, objects), bool)), IMPOSSIBLE)
    possible = logs[:, 0] > IMPOSSIBLE / 2

    def given_validity(logs: Array, log_validity: Array) -> Array:
        return jnp.exp(
            at_most_certain(jnp.where(possible[:, None], logs - log_validity[:, None], IMPOSSIBLE))
        )

    distribution = jnp.zeros((lanes, width), jnp.float32)
    chances = given_validity(logs[:, -circuits.answers :], logs[:, 0])
    distribution = distribution.at[jnp.arange(lanes)[:, None], places].add(chances, mode="drop")
    probability = distribution.max(1)
    if Key("members") in circuits.keys:
        exactly = circuits.roots(distribution[:, :objects] > 0.5)[:, 1:2]
        probability = jnp.where(type == _SET, given_validity(exactly, logs[:, 0])[:, 0], probability)

    # Each presupposition fails because nothing fits, or because several things do.
    failures = jnp.pad(logs[:, 2 : -circuits.answers], ((0, 0), (0, 2)), constant_values=4 * IMPOSSIBLE)
    none, several = failures[:, ::2], failures[:, 1::2]
    ambiguous = jnp.take_along_axis(several > none, jnp.logaddexp(none, several).argmax(1)[:, None], 1)[:, 0]
    log_validity, refusal = (
        jnp.where(possible, at_most_certain(logs[:, 0]), IMPOSSIBLE),
        pairing.scenes.refusal,
    )
    method = jnp.full(lanes, int(Method.EXACT), jnp.int32)
    status = status_of(
        log_validity,
        ambiguous,
        method,
        min_validity=jnp.broadcast_to(min_validity, pairing.shape).ravel(),
        informed=circuits.informed,
        usable=circuits.usable,
        refusal=None if refusal is None else refusal[pairing.scene] * pairing.in_range,
    )
    return Result(
        distribution=distribution,
        log_validity=log_validity,
        status=status,
        outcome=jnp.where(status == 0, distribution.argmax(1), -1).astype(jnp.int32),
        probability=jnp.where(status == 0, probability, 0),
        method=method,
        error=jnp.zeros(lanes, jnp.float32),
        type=type,
        first=first,
        scene=pairing.given,
        labels=labels,
        domain=pairing.programs.domain,
    ).reshape(pairing.shape)


def _log_likelihood(circuits: _Circuits, answers: Targets) -> Array:
    pairing, compiled = circuits.pairing, circuits.compiled
    answers = answers.for_lanes(pairing.shape)
    (members, in_slots), numerals = answers.memberships(pairing.scenes.objects), answers.numerals()
    digits, whole = digits_of(numerals)
    logs = circuits.roots(members, digits)
    listed = compiled.answers if len(compiled.answers) == 1 else compiled.answers[circuits.which]
    of_code = jnp.where(
        (listed == numerals[:, None]).all((2, 3)), logs[:, -circuits.answers :], IMPOSSIBLE
    ).max(1)
    if Key("digits") in circuits.keys:
        needed = compiled.digits[circuits.which, None]
        read = (jnp.arange(digits.shape[1], dtype=jnp.int32)[None] < abs(needed)) & (
            (digits >= 0) | (needed < 0)
        )
        of_digits = jnp.where(whole & (read | (digits == 0)).all(1), logs[:, 1], IMPOSSIBLE)
        of_code = jnp.where(needed[:, 0] == 0, of_code, of_digits)
    found = jnp.where(pairing.reading()[0] == _SET, jnp.where(in_slots, logs[:, 1], IMPOSSIBLE), of_code)
    found = jnp.where(found > LEAST, at_most_certain(found), LEAST)
    return jnp.where(circuits.active, found, jnp.nan).reshape(pairing.shape)
