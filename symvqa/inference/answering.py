"""Programs to answers in one call, for code outside `jit`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symvqa.inference.exact_results import exact_results
from symvqa.inference.origins import Origin, Traceable
from symvqa.inference.result import Method, Result, Status, on_host, outcome_name
from symvqa.language import limits
from symvqa.language.errors import InputError
from symvqa.language.forms import ProgramLike, checked
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.batch import row_text
from symvqa.scenes.lanes import as_array, lanes_of, weights_by_lane
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import MIN_VALIDITY, Semantics, find_semantics

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike


_MANY_PROGRAMS = 256
"""Past so many, programs run in batches of like ones, so that one outlier does not size them all."""

_LANES_FOR_A_CIRCUIT = 2048
"""One program on so many scenes is worth a compilation."""


class Found(NamedTuple):
    """An object of an answer, with the id and box that its scene gave it."""

    index: int  # type: ignore[assignment]
    id: Any
    box: tuple[float, ...] | None
    probability: float


@dataclass(frozen=True)
class Answer(Traceable):
    """One question's result in plain Python.

    Attributes:
        answer: as in `Result.answers`.
        probability: of the answer, given that the presuppositions hold. For a Set, of exactly those members.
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
    single = isinstance(programs, ProgramLike)
    given = [programs] if isinstance(programs, ProgramLike) else list(programs)
    own = [each.over(scenes.domain) for each in checked(given, scenes.domain)]
    chosen = find_semantics(semantics, weights is not None)
    lanes = lanes_of(
        () if single else (len(own),), scenes.shape, None if index is None else np.asarray(as_array(index))
    )
    rows = (
        None
        if weights is None
        else weights_by_lane(np.asarray(as_array(weights)), lanes.shape, limits.OPERATIONS)
    )
    if chosen.exact and len(own) * _LANES_FOR_A_CIRCUIT > len(lanes.program):
        programs = [own[place] for place in lanes.program.tolist()]
        least = np.broadcast_to(min_validity, lanes.shape).ravel()
        result = exact_results(programs, scenes, lanes.scene, rows, least, key).reshape(lanes.shape)
    elif _MANY_PROGRAMS < len(own) == len(lanes.program) and weights is None and not np.ndim(min_validity):
        from symvqa.inference.batches import execute_in_batches

        result = execute_in_batches(own, scenes.flat(), lanes.scene, chosen, min_validity, None, key).reshape(
            lanes.shape
        )
    else:
        from symvqa.inference.execute import execute
        from symvqa.vector.packing.pack import pack_on_host

        packed = pack_on_host(own, chosen)
        packed = packed.reshape(()) if single else packed
        result = execute(packed, scenes, index, weights=weights, min_validity=min_validity, key=key)
    options = {"semantics": semantics, "min_validity": min_validity, "key": key}
    return Origin(own, scenes, result.scene, weights, options).of(describe(result, scenes))


def describe(result: Result, scenes: Scenes) -> Any:
    """A result's `Answer`s, nested as its batch is. The scenes supply objects' ids and boxes."""
    host = on_host(result)
    described = np.empty(len(host), object)
    chosen = zip(host.answers(), host.probability, strict=True)
    described[:] = [_answer(host, lane, *each, scenes) for lane, each in enumerate(chosen)]
    return described.reshape(result.shape).tolist()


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
    distribution = {outcome_name(result, lane, place): rounded(weights[place]) for place in places}
    indices = answer if type is Type.SET else [answer] if type is Type.OBJECT else []
    objects = [found(scenes, int(result.scene[lane]), index, rounded(weights[index])) for index in indices]
    return Answer(answer, rounded(probability), validity, distribution, "ok", objects, **how)


def found(scenes: Scenes, scene: int, index: int, probability: float) -> Found:
    place: Any = (*np.unravel_index(scene, scenes.shape), index)
    name = "" if scenes.ids is None else row_text(np.asarray(scenes.ids)[place])
    box = None if scenes.boxes is None else np.asarray(scenes.boxes)[place]
    corners = None if box is None or np.isnan(box).any() else tuple(float(str(each)) for each in box)
    return Found(index, json.loads(name or "null"), corners, probability)


def rounded(probability: Any) -> float:
    """To the digits that float32 arithmetic gets right."""
    return float(f"{probability:.6g}")
