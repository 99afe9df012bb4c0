"""An operation's arguments, and the other types that some of them can take on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from symvqa.language import limits
from symvqa.language.domain import Attribute, Concept, Domain, Meaning
from symvqa.language.errors import ProgramError
from symvqa.language.ir import CONSTANT, Node, Type, constant, node
from symvqa.language.operations import REGIONS
from symvqa.language.text import Rational

OF_AN_ATTRIBUTE = ("query", "commonest", "rarest")
"""These give one of an attribute's values, which may be a Number."""

_REGIONS = {word: name for name in REGIONS for word in (name, name.removesuffix("_half"))}


@dataclass(frozen=True)
class Word:
    """A name from the domain, whose meaning waits for the parameter that it is given to.

    Attributes:
        open: whether it is a new concept or relation where it has no meaning that fits.
    """

    text: str
    meanings: tuple[Meaning, ...]
    open: bool = False
    quoted: bool = False

    @property
    def region(self) -> str | None:
        """The half of the picture that it names, if the domain has no other use for it as a concept."""
        taken = self.open or self.quoted or any(isinstance(meaning, Concept) for meaning in self.meanings)
        return None if taken else _REGIONS.get(self.text)

    @property
    def unknown(self) -> bool:
        return not (self.meanings or self.open or self.region)


Argument = Node | Word


def number_node(value: Rational | None) -> Node:
    """None stands for a number that is too long to read."""
    if value is None or max(abs(value.numerator), value.denominator) >= 10**limits.DIGITS:
        raise ProgramError(f"numbers go up to {limits.DIGITS} digits")
    return constant(value, Type.NUMBER)


def coerced(
    arguments: Sequence[Argument], position: int, wanted: Collection[Type], domain: Domain
) -> Argument:
    """An argument, as one of the types that its parameter can have if it is of none."""
    argument, compared = arguments[position], Type.LABEL in wanted
    if isinstance(argument, Word):
        is_region = Type.CONCEPT in wanted and not compared and argument.region
        return node(is_region, (), Type.CONCEPT) if is_region else argument
    if argument.operation == CONSTANT and argument.type is Type.NUMBER:
        text = str(argument.detail)
        is_concept = Type.CONCEPT in wanted and Type.NUMBER not in wanted and domain.meanings(text)
        return Word(text, is_concept) if is_concept else argument
    if argument.operation not in OF_AN_ATTRIBUTE or not getattr(argument.detail, "numbers", None):
        return argument
    others = {getattr(other, "type", Type.CONCEPT) for other in arguments if other is not argument}
    if compared and Type.CONCEPT in others:
        return node(argument.operation, argument.arguments, Type.VALUE, argument.detail)
    if Type.NUMBER in wanted and (Type.VALUE not in wanted or Type.NUMBER in others):
        return node(argument.operation, argument.arguments, Type.NUMBER, argument.detail)
    return argument


def misuse(name: str, attribute: Attribute) -> tuple[str, str] | None:
    """Why an operation cannot take an attribute, and what to do about it."""
    adds_up = name in ("sum", "mean", "min", "max")
    if attribute.numeric and not adds_up and name != "query":
        return (
            f"`{name}` needs an attribute with listed values, but `{attribute.name}` is a measurement",
            f"compare it in a `where`, as in `where(s, x => query(x, {attribute.name}) == ...)`",
        )
    if adds_up and not (attribute.numeric or attribute.numbers):
        return (
            f"`{name}` needs numbers, but the values of `{attribute.name}` are names",
            "in the domain, give an attribute `values = [0, 1, 2]` or `numeric = true`",
        )
    return None
