"""The executor's entry point, which chooses the engine."""

from __future__ import annotations

from jaxtyping import Array, ArrayLike

from symvqa.inference import exporting  # noqa: F401 (it registers the pytrees)
from symvqa.inference.engines.exact_choice import execute_exactly
from symvqa.inference.engines.exact_host import check_key
from symvqa.inference.engines.exact_plans import distinct_programs
from symvqa.inference.engines.vector_results import execute_packed
from symvqa.inference.result import Result
from symvqa.inference.semantics import MIN_VALIDITY, find_semantics
from symvqa.language.errors import InputError
from symvqa.scenes.indexing import is_traced
from symvqa.scenes.lanes import as_array
from symvqa.scenes.scenes import Scenes
from symvqa.vector.pairing import check_pair
from symvqa.vector.programs import Programs
from symvqa.vector.semantics import Semantics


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
    """Run packed programs on scenes. It works under `jit`, `vmap`, `grad` and `scan`.

    By default the probabilities are the true ones. Under a transformation they are exact or refused, and
    elsewhere those that are too hard are sampled. `Result.method` says which.

    Args:
        index: the scene of each program. Without it, programs and scenes broadcast against each other.
        weights: `[*batch, steps]`, how far each of `Program.steps` applies. Any not given are 1. Steps
            that take no weight ignore theirs, and one out of range gives the status `INVALID_INPUT`.
        semantics: by default, the one that the programs were packed for. Those packed for the default,
            `meanfield`, `crisp` or `sampled` can switch to any of the last three.
        min_validity: below this probability that the presuppositions hold, there is no answer.
        key: the random key of any sampling. By default it is always the same.

    >>> from symvqa import Scenes, pack
    >>> scene = Scenes.from_probabilities({"size": [[0.9, 0.1], [0.2, 0.8]]})
    >>> result = execute(pack("select(small) | count"), scene)
    >>> result.answers(), [round(p, 2) for p in result.distribution[:3].tolist()]
    ('1', [0.08, 0.74, 0.18])
    """
    check_pair(programs, scenes, weights)
    check_key(key)
    chosen = programs.semantics if semantics is None else find_semantics(semantics)
    if not chosen.can_run_code_of(programs.semantics):
        raise InputError(
            f"these programs were packed for the `{programs.semantics.name}` semantics; "
            f'pack them with semantics="{chosen.name}"'
        )
    arguments = scenes, as_array(index), as_array(weights), min_validity, key
    if chosen.exact:
        return execute_exactly(programs, *arguments)
    if programs.exact_only is not None and (is_traced(programs.exact_only) or programs.exact_only.any()):
        for program in distinct_programs(programs)[0]:
            chosen.lower(program)
    return execute_packed(chosen, programs.for_the_machine(), *arguments)
