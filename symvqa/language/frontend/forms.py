"""Programs in any of their forms: text, built in Python, or checked already."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.builder import Expression
from symvqa.language.frontend.checker import parse
from symvqa.language.program import Program, over_one_domain

ProgramLike = Program | Expression | str


def checked(programs: Sequence[ProgramLike], domain: DomainLike | None) -> list[Program]:
    """Programs in any form as IR over one domain, which gains their words if it is open."""
    if not programs:
        raise InputError("there are no programs")
    if strays := [program for program in programs if not isinstance(program, ProgramLike)]:
        raise InputError(
            f"a program is text, a `Program` or built in Python, not a {type(strays[0]).__name__}"
        )
    built = [program.program() if isinstance(program, Expression) else program for program in programs]
    domains = [program.domain for program in built if isinstance(program, Program)]
    found = load_domain(domain if domain is not None else domains[0] if domains else "clevr")
    parsed: dict[str, Program] = {}
    for position, text in enumerate(built):
        if isinstance(text, str) and text not in parsed:
            parsed[text] = parse(text, found, name=f"programs[{position}]" if len(built) > 1 else "program")
    return over_one_domain(
        [parsed[program] if isinstance(program, str) else program for program in built], found
    )


class OnDemand(Sequence[Program]):
    """A file's programs, each read when it is asked for."""

    def __init__(self, count: int, read: Callable[[int], Program]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        return self._read(range(self._count)[position])
