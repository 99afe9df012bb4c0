"""Programs to answers in one call, for code outside `jit`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symvqa.inference.engines.exact_host import exact_results
from symvqa.inference.engines.exactness import MANY_OBJECTS, first_approximation
from symvqa.inference.origins import Origin, Traceable
from symvqa.inference.result import Method, Result, Status, on_host, outcome_names
from symvqa.inference.semantics import MIN_VALIDITY, find_semantics
from symvqa.language import limits
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import RUNNABLE, Type
from symvqa.language.program import Program
from symvqa.scenes.batch import row_text
from symvqa.scenes.lanes import as_array, lanes_of, weights_by_lane
from symvqa.scenes.numbers import are_crisp
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int


_MANY_QUESTIONS = 2048
"""So many on crisp scenes, or with one program, are worth a compilation."""


class Found(NamedTuple):
    """An object of an answer: its `index`, its `probability`, and the `id` and `box` from its scene."""

    index: int  # type: ignore[assignment]
    id: Any
    box: tuple[float, ...] | None
    probability: float


@dataclass(frozen=True)
class Answer(Traceable):
    """One question's result in plain Python.

    It keeps a reference to its program and scenes, so that a notebook can trace it when it is shown. Copies
    and pickles keep only its fields. Scenes hold no image: call `trace` to see one.

    Attributes:
        answer: text (`"yes"`, `"3"`, `"red"`), an Object's index, a Set's indices, or None.
        probability: of the answer, given that the presuppositions hold. For a Set, of exactly those members.
        validity: the probability that the presuppositions hold.
        distribution: the answers that can be right, or for a Set the memberships, likeliest first.
        status: a `Status`, in lower case.
        objects: the members of a Set, or the Object.
        method: `exact`, `sampled` or `approximate`.
        error: the largest standard error of its probabilities: 0 if they are exact, and None if approximate.
    """

    answer: str | int | list[int] | None
    probability: float | None
    validity: float
    distribution: dict[str | int, float]
    status: str
    objects: list[Found]
    method: str = field(default="exact", kw_only=True)
    error: float | None = field(default=0.0, kw_only=True)

    @property
    def caveat(self) -> str:
        """What follows its figures in a sentence, unless they are exact."""
        return {"exact": "", "sampled": f", sampled with a standard error of {self.error}"}.get(
            self.method, ", approximate"
        )


def run(
    programs: ProgramLike | Sequence[ProgramLike],
    scenes: Scenes,
    index: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    semantics: Semantics | str = "probabilistic",
    min_validity: float = MIN_VALIDITY,
    key: Array | None = None,
) -> Any:
    """Parse, run as `execute` does, and `describe`. It gives an `Answer`, or for a batch a list of them.

    >>> scene = Scenes.from_probabilities({"size": [[0.9, 0.1], [0.2, 0.8]]})
    >>> answer = run("exist(select(large))", scene)
    >>> answer.answer, answer.probability
    ('yes', 0.82)
    """
    if not isinstance(scenes, Scenes):
        raise InputError(f"expected `Scenes`, such as `read_scenes` gives, not a {type(scenes).__name__}")
    given = [programs] if isinstance(programs, ProgramLike) else list(programs)
    parsed = [program.over(scenes.domain) for program in checked(given, scenes.domain)]
    shape = () if isinstance(programs, ProgramLike) else (len(parsed),)
    lanes = lanes_of(shape, scenes.shape, None if index is None else np.asarray(as_array(index)))
    asked, rows = [parsed[place] for place in lanes.program.tolist()], None
    if weights is not None:
        rows = weights_by_lane(np.asarray(as_array(weights)), lanes.shape, limits.OPERATIONS)
    least = np.broadcast_to(min_validity, lanes.shape).ravel() if np.ndim(min_validity) else min_validity
    result = results(asked, scenes, lanes.scene, semantics, weights=rows, min_validity=least, key=key)
    answers = describe(result, scenes)
    options = {"semantics": semantics, "min_validity": min_validity, "key": key}
    for lane, (answer, program, place) in enumerate(zip(answers, asked, lanes.scene.tolist(), strict=True)):
        answer.remember(
            Origin(program, scenes, place, options if rows is None else options | {"weights": rows[lane]})
        )
    return _nested(answers, lanes.shape)


def results(
    programs: Sequence[Program],
    scenes: Scenes,
    index: Int[np.ndarray, " programs"],
    semantics: Semantics | str,
    *,
    weights: Float[np.ndarray, "programs steps"] | None = None,
    min_validity: Any = MIN_VALIDITY,
    key: Array | None = None,
) -> Result:
    """Each checked program on the scene at its `index`, as a flat batch of NumPy arrays."""
    chosen = find_semantics(semantics, weights is not None)
    if chosen.exact and not _is_worth_compiling(programs, scenes):
        return exact_results(programs, scenes, index, weights, min_validity, key)
    from symvqa.inference.batches import execute_all

    return execute_all(programs, scenes, index, chosen, weights=weights, min_validity=min_validity, key=key)


def _is_worth_compiling(programs: Sequence[Program], scenes: Scenes) -> bool:
    if scenes.objects > MANY_OBJECTS:
        return not any(map(first_approximation, set(programs))) and not _are_crisp(scenes)
    if len(programs) < _MANY_QUESTIONS:
        return False
    return len(set(programs)) * _MANY_QUESTIONS <= len(programs) or _are_crisp(scenes)


def _are_crisp(scenes: Scenes) -> bool:
    return bool(are_crisp(scenes.map(np.asarray).flat()).all())


def describe(result: Result, scenes: Scenes) -> Any:
    """A result's `Answer`s, nested as its batch is. The scenes supply objects' ids and boxes."""
    host = on_host(result)
    likeliest = zip(host.answers(), host.probability, strict=True)
    return _nested([_answer(host, lane, *pair, scenes) for lane, pair in enumerate(likeliest)], result.shape)


def _nested(answers: list[Answer], shape: tuple[int, ...]) -> Any:
    return np.fromiter(answers, object, len(answers)).reshape(shape).tolist()


def _answer(result: Result, lane: int, answer: Any, probability: float, scenes: Scenes) -> Answer:
    status, validity = Status(int(result.status[lane])), rounded(np.exp(result.log_validity[lane]))
    error = float(result.error[lane])
    how: dict[str, Any] = {
        "method": Method(int(result.method[lane])).name.lower(),
        "error": None if np.isnan(error) else float(f"{error:.2g}"),
    }
    if status is not Status.OK:
        return Answer(None, None, validity, {}, status.name.lower(), [], **how)
    type, weights = RUNNABLE[result.type[lane]], np.asarray(result.distribution[lane])
    # Smaller weights than this are within float32's rounding error.
    places = [place for place in np.argsort(-weights, kind="stable").tolist() if weights[place] > 5e-7]
    distribution = dict(zip(outcome_names(result, lane, places), map(rounded, weights[places]), strict=True))
    indices = answer if type is Type.SET else [answer] if type is Type.OBJECT else []
    objects = [found(scenes, int(result.scene[lane]), index, rounded(weights[index])) for index in indices]
    return Answer(answer, rounded(probability), validity, distribution, "ok", objects, **how)


def found(scenes: Scenes, scene: int, index: int, probability: float) -> Found:
    place: Any = (*np.unravel_index(scene, scenes.shape), index)
    name = "" if scenes.ids is None else row_text(np.asarray(scenes.ids)[place])
    box = None if scenes.boxes is None else np.asarray(scenes.boxes)[place]
    corners = None if box is None or np.isnan(box).any() else tuple(float(str(corner)) for corner in box)
    return Found(index, json.loads(name or "null"), corners, probability)


def rounded(probability: Any) -> float:
    """To the digits that float32 arithmetic gets right."""
    return float(f"{probability:.6g}")
