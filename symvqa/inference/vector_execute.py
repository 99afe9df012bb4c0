"""Packed programs to a `Result`, on the vector machine."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

from symvqa.inference.result import Method, Result, status_of
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.promotion import usual_promotion
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.sharding import with_automatic_axes
from symvqa.vector import loops
from symvqa.vector.algebra import DIRECT, Algebra, at_most_certain
from symvqa.vector.beliefs import in_unit_interval, likeliest_world, read_beliefs, sampled_world
from symvqa.vector.fuzzy import algebra_of
from symvqa.vector.pairing import Pairing, pair
from symvqa.vector.programs import Programs
from symvqa.vector.reductions import first_largest
from symvqa.vector.semantics import MIN_VALIDITY, Semantics
from symvqa.vector.tables import Tables, reading, tabulate
from symvqa.vector.threads import ONE_THREAD, as_one_step, outermost
from symvqa.vector.tiles import Outcome

_SMALL, _FEW = 32, 16
"""The most objects for which one thread is quicker, and the most questions for which waking one shows."""


def execute_packed(
    semantics: Semantics,
    programs: Programs,
    scenes: Scenes,
    index: Array | None,
    weights: Array | None,
    min_validity: ArrayLike,
    key: Array | None,
) -> Result:
    compiled = _execute_on_one_thread if scenes.objects <= _SMALL and outermost() else _execute
    # The default is left out, since sending it to the device would add a tenth to a single question's time.
    least = None if min_validity is MIN_VALIDITY else min_validity
    return compiled(semantics, programs, scenes.anonymous(), index, weights, least, key)


@usual_promotion()
def _entry(small: bool, semantics: Semantics, *arguments: Any) -> Result:
    def whole(programs: Programs, scenes: Scenes, index: Any, weights: Any, least: Any, key: Any) -> Result:
        pairing = pair(programs, scenes, index, weights)
        least = jnp.broadcast_to(MIN_VALIDITY if least is None else least, pairing.shape).ravel()
        result = pairing.on_each_device(partial(_result, small, semantics), least, key)
        return jax.tree.map(lambda each: each[: len(least)], result).reshape(pairing.shape)

    return with_automatic_axes(whole, *arguments)


def _result(
    small: bool, semantics: Semantics, pairing: Pairing, min_validity: Array, key: Array | None
) -> Result:
    always = pairing.programs.units[0].length[0] > 0
    step = partial(as_one_step, always) if small and len(pairing.scene) <= _FEW else operator.call

    algebra = algebra_of(semantics)

    def tables(scenes: Scenes, weights: Array | None) -> Tables:
        beliefs = read_beliefs(reading(algebra), scenes)[0]
        if semantics.hardened:
            beliefs = likeliest_world(beliefs, scenes.domain)
            weights = None if weights is None else (weights > 0.5).astype(jnp.float32)
        return tabulate(algebra, beliefs, scenes).weighted(algebra, weights)

    usable = step(lambda own: read_beliefs(DIRECT, own)[1], pairing.scenes)[pairing.scene] & pairing.in_range
    active = usable & pairing.informed
    if semantics.worlds:
        outcome = _over_worlds(pairing, active, semantics.worlds, jax.random.key(0) if key is None else key)
    else:
        outcome = step(partial(_run, algebra, pairing), step(tables, pairing.scenes, pairing.weights), active)

    type, first = pairing.reading()
    log_validity = at_most_certain(outcome.log_validity)
    possible = log_validity > IMPOSSIBLE / 2
    distribution = in_unit_interval(algebra.plain(outcome.weights) * possible[:, None])
    refusal = pairing.scenes.refusal
    method = jnp.full_like(type, int(Method.SAMPLED if semantics.worlds else Method.APPROXIMATE))
    status = status_of(
        log_validity,
        outcome.blame % 2 == 0,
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
        log_validity=jnp.maximum(log_validity, IMPOSSIBLE),
        status=status,
        outcome=jnp.where(status == 0, first_largest(distribution), -1),
        probability=jnp.where(status == 0, probability, 0),
        method=method,
        error=jnp.full_like(log_validity, jnp.nan),
        type=type,
        first=first,
        scene=pairing.given,
        labels=pairing.by_lane(pairing.programs.labels),
        domain=pairing.programs.domain,
    )


_execute = jax.jit(partial(_entry, False), static_argnums=0)
_execute_on_one_thread = jax.jit(partial(_entry, True), static_argnums=0, compiler_options=ONE_THREAD)


def _run(algebra: Algebra, pairing: Pairing, tables: Tables, active: Bool[Array, " lanes"]) -> Outcome:
    runner = loops.Runner(algebra, pairing.programs, tables)
    return runner.unit(0, runner.lanes(pairing.program, pairing.scene, active))


def _over_worlds(pairing: Pairing, active: Array, worlds: int, key: Array) -> Outcome:
    lanes, scenes, beliefs = len(active), pairing.scenes, read_beliefs(DIRECT, pairing.scenes)[0]
    # Each world has its own copy of the relations, which is what bounds a round.
    rounds = loops.in_rounds(worlds, max(lanes, scenes.relations.size // 1024))

    def run(numbers: Array) -> Outcome:
        keys = jax.vmap(partial(jax.random.fold_in, key))(numbers)
        drawn = jax.vmap(partial(sampled_world, beliefs, scenes.domain))(keys)
        many = pairing._replace(
            scenes=loops.repeated(scenes, len(numbers)),
            program=loops.repeated(pairing.program, len(numbers)),
            scene=(
                jnp.arange(len(numbers), dtype=jnp.int32)[:, None] * len(scenes) + pairing.scene[None]
            ).ravel(),
        )
        attributes = jax.tree.map(
            lambda each: each.swapaxes(0, 1).reshape(each.shape[1], -1), drawn.attributes
        )
        drawn = jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:]), drawn)._replace(
            attributes=attributes
        )
        counted = ((numbers < worlds)[:, None] & active[None]).ravel()
        tables = tabulate(DIRECT, drawn, many.scenes)
        if (weights := pairing.weights) is not None:
            shape = (*weights.shape[:2], scenes.objects)
            applies = jax.vmap(
                lambda own: jax.random.bernoulli(jax.random.fold_in(own, 2**30), weights, shape)
            )(keys)
            tables = tables.weighted(DIRECT, applies.reshape(-1, *shape[1:]).astype(jnp.float32))
        return loops.by_pass(_run(DIRECT, many, tables, counted), len(numbers))

    build = loops.build_for(DIRECT, pairing.programs, scenes.objects)
    total = loops.mixture_of_passes(build, lanes, run, rounds)
    return total._replace(log_validity=total.log_validity - jnp.log(jnp.float32(worlds)))
