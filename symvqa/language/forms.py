"""Programs in any of their forms: text, built in Python, or checked already."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from symvqa.language.builder import Expression
from symvqa.language.checker import parse
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Program
from symvqa.language.opening import over_one_domain

ProgramLike = Program | Expression | str


def checked(programs: Sequence[ProgramLike], domain: DomainLike | None) -> list[Program]:
    """Programs in any form as IR over one domain, which gains their words if it is open."""
    if not programs:
        raise InputError("there are no programs")
    if strays := [each for each in programs if not isinstance(each, ProgramLike)]:
        raise InputError(
            f"a program is text, a `Program` or built in Python, not a {type(strays[0]).__name__}"
        )
    built = [each.program() if isinstance(each, Expression) else each for each in programs]
    domains = [each.domain for each in built if isinstance(each, Program)]
    found = load_domain(domain if domain is not None else domains[0] if domains else "clevr")
    parsed: dict[str, Program] = {}
    for position, each in enumerate(built):
        if isinstance(each, str) and each not in parsed:
            parsed[each] = parse(each, found, name=f"programs[{position}]" if len(built) > 1 else "program")
    return over_one_domain([parsed[each] if isinstance(each, str) else each for each in built], found)


class OnDemand(Sequence[Program]):
    """A file's programs, each read when it is asked for."""

    def __init__(self, count: int, read: Callable[[int], Program]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        return self._read(range(self._count)[position])
