"""The executor's entry point."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

from symvqa.executor import exporting, loops  # noqa: F401 (`exporting` registers the pytrees)
from symvqa.executor.algebra import DIRECT, IMPOSSIBLE, Algebra, at_most_certain
from symvqa.executor.beliefs import in_unit_interval, likeliest_world, read_beliefs, sampled_world
from symvqa.executor.fuzzy import algebra_of
from symvqa.executor.pairing import Pairing, as_array, check_pair, pair
from symvqa.executor.programs import Programs
from symvqa.executor.promotion import usual_promotion
from symvqa.executor.reductions import first_largest
from symvqa.executor.result import Result, Status
from symvqa.executor.scenes import Scenes
from symvqa.executor.semantics import MIN_VALIDITY, Semantics, find_semantics
from symvqa.executor.sharding import with_automatic_axes
from symvqa.executor.tables import Tables, reading, tabulate
from symvqa.executor.threads import ONE_THREAD, as_one_step, outermost
from symvqa.executor.tiles import Outcome
from symvqa.language.errors import InputError

_SMALL, _FEW = 32, 16
"""The most objects for which one thread is quicker, and the most questions for which waking one shows."""


def execute(
    programs: Programs,
    scenes: Scenes,
    index: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    semantics: Semantics | str | None = None,
    min_validity: ArrayLike = MIN_VALIDITY,
    key: Array | None = None,
) -> Result:
    """Run packed programs on scenes. It is compiled, and works under `jit`, `vmap`, `grad` and `scan`.

    If the arrays lie on a mesh, or `jax.set_mesh` names one, its devices share the questions.

    Args:
        index: the scene of each program. Without it, programs and scenes broadcast against each other.
        weights: `[*batch, steps]`, how far each of `Program.steps` applies. Any not given are 1.
        semantics: by default, the one that the programs were packed for.
        min_validity: below this probability that the presuppositions hold, there is no answer.
        key: the random key of the `sampled` semantics. By default it is always the same.

    >>> from symvqa import Scenes, pack
    >>> scene = Scenes.from_probabilities({"size": [[0.9, 0.1], [0.2, 0.8]]})
    >>> result = execute(pack("select(small) | count"), scene)
    >>> result.answers(), [round(p, 2) for p in result.distribution[:3].tolist()]
    ('1', [0.08, 0.74, 0.18])
    """
    check_pair(programs, scenes)
    chosen = programs.semantics if semantics is None else find_semantics(semantics)
    if not chosen.shares_code_with(programs.semantics):
        raise InputError(
            f"these programs were packed for the `{programs.semantics.name}` semantics; "
            f'pack them with semantics="{chosen.name}"'
        )
    compiled = _execute_on_one_thread if scenes.objects <= _SMALL and outermost() else _execute
    # The default is left out, since sending it to the device would add a tenth to a single question's time.
    least = None if min_validity is MIN_VALIDITY else min_validity
    return compiled(chosen, programs, scenes.anonymous(), as_array(index), as_array(weights), least, key)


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
    status = int(Status.AMBIGUOUS) - outcome.blame % 2
    for holds, instead in (
        (~possible & (semantics.worlds > 0), Status.UNDETERMINED),
        (possible & (jnp.exp(log_validity) >= min_validity), Status.OK),
        (~active, Status.MISSING_FACTS),
        (~usable, Status.INVALID_INPUT),
    ):
        status = jnp.where(holds, int(instead), status)
    if pairing.scenes.refusal is not None:
        refusal = pairing.scenes.refusal[pairing.scene] * pairing.in_range
        status = jnp.where(refusal > 0, refusal, status)
    return Result(
        distribution=distribution,
        log_validity=jnp.maximum(log_validity, IMPOSSIBLE),
        status=status,
        outcome=jnp.where(status == 0, first_largest(distribution), -1),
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
