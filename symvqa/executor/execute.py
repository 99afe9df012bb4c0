"""The executor's entry point."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import get_opaque_trace_state
from jaxtyping import Array, ArrayLike, Bool

from symvqa.executor import loops
from symvqa.executor.algebra import DIRECT, IMPOSSIBLE
from symvqa.executor.beliefs import Beliefs, in_unit_interval, likeliest_world, read_beliefs, sampled_world
from symvqa.executor.pairing import Pairing, as_index, check_pair, pair
from symvqa.executor.programs import Programs
from symvqa.executor.promotion import usual_promotion
from symvqa.executor.reductions import first_largest
from symvqa.executor.result import Result, Status
from symvqa.executor.scenes import Scenes
from symvqa.executor.semantics import MIN_VALIDITY, Semantics, find_semantics
from symvqa.executor.tables import tabulate
from symvqa.executor.tiles import Outcome
from symvqa.language.errors import InputError


def execute(
    programs: Programs,
    scenes: Scenes,
    index: ArrayLike | None = None,
    *,
    semantics: Semantics | str | None = None,
    min_validity: ArrayLike = MIN_VALIDITY,
    key: Array | None = None,
) -> Result:
    """Run packed programs on scenes. It is compiled, and works under `jit`, `vmap`, `grad` and `scan`.

    Args:
        index: the scene of each program. Without it, programs and scenes broadcast against each other.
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
    if chosen.folded != programs.semantics.folded:
        raise InputError(
            f"these programs were packed for the `{programs.semantics.name}` semantics; "
            f'pack them with semantics="{chosen.name}"'
        )
    small = scenes.objects <= _SMALL and get_opaque_trace_state() == _UNTRACED
    return (_execute_on_one_thread if small else _execute)(
        chosen, programs, scenes.anonymous(), as_index(index), min_validity, key
    )


@usual_promotion()
def _result(
    semantics: Semantics,
    programs: Programs,
    scenes: Scenes,
    index: Any,
    min_validity: Array,
    key: Array | None,
) -> Result:
    pairing = pair(programs, scenes, index)
    beliefs, usable = read_beliefs(DIRECT, pairing.scenes)
    usable = usable[pairing.scene] & pairing.in_range
    active = usable & pairing.informed
    if semantics.worlds:
        outcome = _over_worlds(
            pairing, beliefs, active, semantics.worlds, jax.random.key(0) if key is None else key
        )
    else:
        beliefs = likeliest_world(beliefs, scenes.domain) if semantics.hardened else beliefs
        outcome = _run(pairing, beliefs, active)

    type, first = pairing.reading()
    log_validity = outcome.log_validity - jax.lax.stop_gradient(jnp.maximum(outcome.log_validity, 0))
    possible = log_validity > IMPOSSIBLE / 2
    distribution = in_unit_interval(outcome.weights * possible[:, None])
    status = int(Status.AMBIGUOUS) - outcome.blame % 2
    for holds, instead in (
        (~possible & (semantics.worlds > 0), Status.UNDETERMINED),
        (possible & (jnp.exp(log_validity) >= min_validity), Status.OK),
        (~active, Status.MISSING_FACTS),
        (~usable, Status.INVALID_INPUT),
    ):
        status = jnp.where(holds, int(instead), status)
    return Result(
        distribution=distribution,
        log_validity=jnp.maximum(log_validity, IMPOSSIBLE),
        status=status,
        outcome=jnp.where(status == 0, first_largest(distribution), -1),
        type=type,
        first=first,
        scene=pairing.given,
        labels=pairing.by_lane(pairing.programs.labels),
        domain=programs.domain,
    ).reshape(pairing.shape)


_execute = jax.jit(_result, static_argnums=0)

# XLA's CPU backend splits a step across threads by the size of the table that it reads. On small scenes,
# waking a thread takes longer than the step. Only an outermost `jit` can turn that off.
_execute_on_one_thread = jax.jit(
    _result, static_argnums=0, compiler_options={"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
)
_SMALL = 32
with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


def _run(pairing: Pairing, beliefs: Beliefs, active: Bool[Array, " lanes"]) -> Outcome:
    runner = loops.Runner(DIRECT, pairing.programs, tabulate(DIRECT, beliefs, pairing.scenes))
    return runner.unit(0, runner.lanes(pairing.program, pairing.scene, active))


def _over_worlds(pairing: Pairing, beliefs: Beliefs, active: Array, worlds: int, key: Array) -> Outcome:
    lanes, scenes = len(active), pairing.scenes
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
        return loops.by_pass(_run(many, drawn, counted), len(numbers))

    build = loops.build_for(DIRECT, pairing.programs.layout, scenes.objects)
    total = loops.mixture_of_passes(build, lanes, run, rounds)
    return total._replace(log_validity=total.log_validity - jnp.log(jnp.float32(worlds)))
