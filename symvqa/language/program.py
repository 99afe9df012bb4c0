"""A checked program: an expression of the IR, and the domain that its words are from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Node, Type, is_step, walk
from symvqa.language.opening import are_akin, holding, moved, names_in
from symvqa.language.printer import print_expression


@dataclass(frozen=True)
class Program:
    """A type-checked program, from `parse` or a `Builder`. Equality ignores how it was written.

    It prints in its normal form. That uses the prelude's names where they fit, and writes out `any`,
    `implies`, `nth` and `all` with a predicate in terms of other operations.

    Attributes:
        root: the last operation, as a node of the IR.
        domain: the vocabulary, with the program's new words if it is open.
        text: the source, if it was parsed.
    """

    root: Node
    domain: Domain
    text: str | None = field(default=None, compare=False)

    @property
    def type(self) -> Type:
        return self.root.type

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(walk(self.root))

    @cached_property
    def steps(self) -> tuple[Node, ...]:
        """The source operations in evaluation order, which is how a step is numbered."""
        return tuple(filter(is_step, self.nodes))

    def over(self, domain: Domain) -> Program:
        """The same program for scenes whose open domain has other words. Any it lacks are `unlisted`."""
        if self.domain is domain or self.domain == domain:
            return self
        if not are_akin(self.domain, domain):
            raise InputError(f"a program is over the domain `{self.domain.name}`, not `{domain.name}`")
        return Program(moved(self.root, domain), domain, self.text)

    def __str__(self) -> str:
        """Text that parses to the same program. Shared steps get a `let`."""
        return print_expression(self.root, self.domain)

    def __repr__(self) -> str:
        return f"Program({str(self)!r})"


def with_new_words(program: Program) -> Program:
    """A program that has just been read, over a domain that has its new words."""
    root, domain = program.root, program.domain
    if not domain.open or all(name in domain.meanings(name.name) for name in names_in(root)):
        return program
    wider = holding([root], domain)
    return Program(moved(root, wider), wider, program.text)


def over_one_domain(programs: Sequence[Program], domain: Domain) -> list[Program]:
    """The programs over this domain, with any of their words that it lacks if it is open."""
    distinct = dict.fromkeys(programs)
    domain = holding([program.root for program in distinct if are_akin(program.domain, domain)], domain)
    over = {program: program.over(domain) for program in distinct}
    return [over[program] for program in programs]
