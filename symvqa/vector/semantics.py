"""The ways to read a soft scene."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from symvqa.language import limits
from symvqa.language.errors import InputError, ProgramError, unknown
from symvqa.language.ir import Program, Type
from symvqa.language.text import fold


@dataclass(frozen=True)
class Semantics:
    """How programs are lowered and scenes are read.

    Attributes:
        exact: whether results are the true probabilities. The vector machine then runs as `meanfield`, and
            only where that gives them.
        folded: whether lowering counts a repeated fact once. If not, operations run as written, and
            `count` and `exist` take only the objects above a threshold.
        hardened: whether each fact is first replaced by its likeliest outcome.
        worlds: if not zero, how many crisp worlds are sampled and run.
        logits: whether sets are logits, as published, and not probabilities.
        weighted: whether every operation that can have a weight is lowered with one.
        conjunction: a t-norm on two arrays of one shape, such as `jnp.minimum`. By default it is the product.
    """

    name: str
    folded: bool = True
    hardened: bool = False
    worlds: int = 0
    logits: bool = False
    weighted: bool = False
    conjunction: Callable[[Any, Any], Any] | None = None
    exact: bool = False

    def __post_init__(self) -> None:
        if self.exact and not (self.has_a_likelihood and not self.logits):
            raise InputError("an exact semantics has no other settings")

    @property
    def heaviest(self) -> int:
        """The most that an operation's weight may be."""
        return limits.WEIGHT if self.name == "additive" else 1

    def weights_of(self, program: Program) -> tuple[float, ...]:
        """For each of `Program.steps`, as set by hand. It is empty if none is and none will be given."""
        given = [step.detail if step.type is Type.SET else None for step in program.steps]
        if not self.weighted and set(given) <= {None}:
            return ()
        weights = tuple(1.0 if weight is None else weight for weight in given) or (1.0,)
        if max(weights) > self.heaviest:
            raise ProgramError(
                f"under `{self.name}` a weight is at most {self.heaviest}, not {max(weights):g}"
            )
        return weights

    @property
    def has_a_likelihood(self) -> bool:
        return self.logits or (self.folded and not (self.hardened or self.worlds or self.conjunction))

    def shares_code_with(self, other: Semantics) -> bool:
        return self.name == other.name if self.logits or other.logits else self.folded == other.folded


def sampled(worlds: int = 4096) -> Semantics:
    """The `sampled` semantics, with a chosen number of worlds."""
    if worlds < 1:
        raise InputError(f"sampling needs at least one world, not {worlds}")
    return Semantics("sampled", worlds=worlds)


SEMANTICS = {
    each.name: each
    for each in (
        Semantics("probabilistic", exact=True),
        Semantics("meanfield"),
        Semantics("crisp", hardened=True),
        Semantics("threshold", folded=False),
        sampled(),
        Semantics("additive", folded=False, logits=True, weighted=True),
        Semantics("minmax", folded=False, logits=True, weighted=True),
    )
}

MIN_VALIDITY = 1e-3


def find_semantics(semantics: Semantics | str, weighted: bool = False) -> Semantics:
    if weighted:
        return replace(find_semantics(semantics), weighted=True)
    if isinstance(semantics, Semantics):
        return semantics
    if fold(semantics) not in SEMANTICS:
        raise unknown("semantics", semantics, SEMANTICS)
    return SEMANTICS[fold(semantics)]
