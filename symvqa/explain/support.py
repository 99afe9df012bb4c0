"""P(answer and presuppositions) as a function of a scene's facts, and its gradient.

Tracing the executor's derivative takes seconds, and compiling it up to a minute. The function is linear in
each fact wherever the semantics is exact, so in most scenes it is quicker to nudge each fact in turn and
run the code that gave the answer again.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from symvqa.inference.execute import execute
from symvqa.inference.result import Result, Status, on_host
from symvqa.inference.steps import Batch, batches
from symvqa.language.domain import Attribute
from symvqa.language.ir import Program, Type
from symvqa.vector.semantics import find_semantics

_FIELDS = ("existence", "concepts", "relations")

_NUDGE, _MOST_NUDGES = 0.01, 3000
"""So many runs take about as long as tracing the derivative."""


class Places(NamedTuple):
    """The facts of a scene that a program can read.

    Attributes:
        flips: by field, those that hold or not by themselves.
        choices: each object with each attribute of which it has one value.
    """

    flips: dict[str, Bool[np.ndarray, "..."]]
    choices: list[tuple[int, Attribute]]


class Support:
    """For the answer in a `result`, or without one for the presuppositions. Scenes are `as_probabilities`."""

    def __init__(
        self, program: Program, scene: Any, result: Result, weights: Sequence[float] | None, least: float
    ) -> None:
        given = None if weights is None else [np.minimum(weights, 1).tolist()]
        semantics = find_semantics("probabilistic", weights is not None)
        [batch] = batches([program], scene.domain, np.zeros(1, int), semantics, given)
        self.named, self._batch, self._least = (
            np.asarray(batch.programs.named)[0],
            jax.device_put(batch),
            least,
        )
        # Each place of the distribution should be high (1), low (-1) or is of no account.
        self._wanted = np.zeros(batch.programs.layout.width(scene.objects), np.float32)
        if result.status == Status.OK and program.type is Type.SET:
            self._wanted[: scene.objects] = np.where(result.distribution[: scene.objects] > 0.5, 1, -1)
        elif result.status == Status.OK:
            self._wanted[result.outcome] = 1

    def result(self, scene: Any) -> Result:
        return jax.tree.map(lambda each: each[0], on_host(_run({}, scene.flat(), self._batch, self._least)))

    def gradient(self, scene: Any, places: Places) -> dict[str, Float[np.ndarray, "..."]]:
        """By field, at least at the `places`. Among one choice's values, only differences have a meaning."""
        numbers = {name: np.asarray(getattr(scene, name), np.float32) for name in _FIELDS}
        given = jax.device_put(replace(scene, **numbers).anonymous().flat()), self._batch, self._least
        nudges = sum(map(np.sum, places.flips.values())) + sum(len(a.outcomes) for _, a in places.choices)
        if nudges > _MOST_NUDGES:
            return jax.device_get(_derivative(numbers, self._wanted, *given))

        def value(changed: dict[str, Any]) -> float:
            result = _run(changed, *given)
            return float(
                _support(np, np.asarray(result.log_validity), np.asarray(result.distribution), wanted)
            )

        def slope(field: str, place: Any, step: float, source: Any = None) -> float:
            nudged = numbers[field].copy()
            nudged[place] += step
            if source is not None:
                nudged[source] -= step
            return (value({field: nudged}) - start) / step

        wanted, slopes = self._wanted.astype(float), {k: np.zeros_like(v) for k, v in numbers.items()}
        start = value({})
        for field, where in places.flips.items():
            for place in zip(*np.nonzero(where), strict=True):
                slopes[field][place] = slope(field, place, -_NUDGE if numbers[field][place] > 0.5 else _NUDGE)
        for index, attribute in places.choices:
            columns = range(len(scene.domain.outcomes))[attribute.columns]
            top = index, columns[numbers["concepts"][index, attribute.columns].argmax()]
            step = min(_NUDGE, float(numbers["concepts"][top]) / 2)
            for place in ((index, each) for each in columns if each != top[1]):
                slopes["concepts"][place] = slope("concepts", place, step, top)
        return slopes


def _run(changed: dict[str, Any], scenes: Any, batch: Batch, least: float) -> Result:
    scenes = replace(scenes, **{name: each[None] for name, each in changed.items()})
    return execute(batch.programs, scenes, batch.places, weights=batch.weights, min_validity=least)


def _support(arrays: Any, log_validity: Any, distribution: Any, wanted: Any) -> Any:
    """Of the first lane. `arrays` is NumPy or JAX's."""
    return arrays.exp(log_validity[0]) * (wanted * distribution[0] + arrays.where(wanted > 0, 0, 1)).prod()


def _traced_support(numbers: dict[str, Any], wanted: Array, *given: Any) -> Array:
    result = _run(numbers, *given)
    return _support(jax.numpy, result.log_validity, result.distribution, wanted)


# It runs once or twice, so optimising it would cost far more than it saves.
_derivative = jax.jit(
    jax.grad(_traced_support),
    compiler_options={"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True},
)
