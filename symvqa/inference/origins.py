"""Where an answer came from, so that a notebook can trace it when it is shown and no sooner."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symvqa.language.ir import Program
from symvqa.scenes.scenes import Scenes


class Origin(NamedTuple):
    """A call that gave some answers. Its programs and weights repeat along their flattened batch.

    Attributes:
        index: each answer's place in the flattened scenes.
        options: the call's other keywords, which `trace` takes too.
    """

    programs: Sequence[Program | None]
    scenes: Scenes
    index: Any
    weights: Any
    options: dict[str, Any]

    def of(self, answers: Any) -> Any:
        """Gives back the answers, nested in any way, which now know of this call."""
        for lane, answer in enumerate(np.array(answers, object).flat):
            object.__setattr__(answer, "_origin", (self, lane))
        return answers


class Traceable:
    """The origin is in a slot and is no field, so equality, `repr`, `vars`, `asdict` and copies ignore it."""

    __slots__ = ("_origin",)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _repr_html_(self) -> str | None:
        origin, lane = getattr(self, "_origin", (None, 0))
        if origin is None:
            return None
        programs, scenes, index, weights, options = origin
        place, flat = int(np.ravel(index)[lane]), scenes.flat()
        if not 0 <= place < len(flat):
            return None
        if np.ndim(weights) > 1:
            weights = np.asarray(weights)[np.unravel_index(lane, np.shape(weights)[:-1])]
        # The view is built on the executor, which therefore knows it only by name.
        trace = pkgutil.resolve_name("symvqa.explain:trace")
        program = programs[lane % len(programs)]
        return trace(program, flat[place], weights=weights, answer=self, **options)._repr_html_()
