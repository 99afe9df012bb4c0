"""What a user can choose about generated questions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from symvqa.language.errors import InputError, unknown

Redundancy = Literal["rd-", "rd", "rd+"]
Length = Literal["any", "short", "long"]
Language = Literal["full", "clevr"]


@dataclass(frozen=True, kw_only=True)
class QuestionOptions:
    """Options of the question generator.

    Attributes:
        per_scene: How many questions to ask of a scene. One that allows too few gets fewer.
        templates: A folder of templates in CLEVR's format, in place of symvqa's own grammar.
        redundancy: How much more a description says than it needs to single its object out:
            nothing (`rd-`), something at random (`rd`), or all that it may (`rd+`). It adds no relation,
            and no concept that would make a relation redundant.
        length: `short` programs have at most 10 steps, and `long` ones more. Steps are counted as in CLEVR,
            with one for each concept of a filter. A call of a prelude definition is one.
        language: `clevr` keeps to what CLEVR's functions can say, which other tools read. `full` adds the
            grammar's other families and clauses.
    """

    per_scene: int = 10
    templates: Path | None = None
    redundancy: Redundancy = "rd"
    length: Length = "any"
    language: Language = "clevr"

    def __post_init__(self) -> None:
        if not isinstance(self.per_scene, int) or self.per_scene < 0:
            raise InputError(f"per_scene is {self.per_scene!r}; give a whole number, 0 or more")
        for name, kind in (("redundancy", Redundancy), ("length", Length), ("language", Language)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise unknown(name, str(value), get_args(kind))
