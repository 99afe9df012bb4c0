"""Where an answer came from, so that a notebook can trace it when it is shown and no sooner."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from symvqa.language.program import Program
    from symvqa.scenes.scenes import Scenes


class Origin(NamedTuple):
    """The call that gave an answer.

    Attributes:
        place: the scene's, in the flattened batch.
        options: the call's keywords, which `trace` takes too.
    """

    program: Program | None
    scenes: Scenes
    place: int
    options: dict[str, Any]


class Traceable:
    """The origin is in a slot and is no field, so equality, `repr`, `vars`, `asdict` and copies ignore it."""

    __slots__ = ("_origin",)

    tracer: ClassVar[Callable[..., Any]]
    """`trace`. It is built on the executor, so the package hands it down."""

    def remember(self, origin: Origin) -> None:
        object.__setattr__(self, "_origin", origin)

    def came_from(self, program: Program) -> bool:
        return (origin := getattr(self, "_origin", None)) is not None and origin.program == program

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _repr_html_(self) -> str | None:
        if (origin := getattr(self, "_origin", None)) is None:
            return None
        program, scenes, place, options = origin
        if not 0 <= place < len(flat := scenes.flat()):
            return None
        return Traceable.tracer(program, flat[place], answer=self, **options)._repr_html_()
