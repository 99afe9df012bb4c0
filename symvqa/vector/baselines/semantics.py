"""`minmax` (NS-CL) and `additive` (CCO), as published."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from symvqa.language import limits
from symvqa.language.domain import Domain
from symvqa.language.ir import Node
from symvqa.vector.semantics import Semantics

if TYPE_CHECKING:
    from jaxtyping import Array

    from symvqa.vector.layout import Layout
    from symvqa.vector.machine import Outcome
    from symvqa.vector.pairing import Pairing

_ROUNDS = 5
"""They hold any of CLEVR's programs."""


@dataclass(frozen=True)
class MinMax(Semantics):
    """A set is a logit for each object, and a filter takes the lesser of the set's and the concept's."""

    name: str = "minmax"
    folded: bool = False
    weighted: bool = True

    logits = True

    def _scope(self, domain: Domain, weights: Mapping[Node, int]) -> Any:
        from symvqa.vector.baselines.lowering import LogitScope

        return LogitScope(domain, self.name, weights, additive=isinstance(self, Additive))

    def fitted(self, layout: Layout) -> Layout:
        from symvqa.vector.instructions import CLEVR_LOGIT_KINDS, LOGIT_KINDS
        from symvqa.vector.layout import Level

        kinds = layout.levels[0].kinds & LOGIT_KINDS or LOGIT_KINDS
        levels = (Level(kinds=kinds | CLEVR_LOGIT_KINDS),)
        return replace(layout, steps=max(layout.steps, _ROUNDS), levels=levels)

    def _dialect(self) -> object:
        return type(self)

    def outcome(self, pairing: Pairing, key: Array | None) -> Outcome:
        from symvqa.vector.baselines import kernels

        return kernels.in_probabilities(pairing)

    @property
    def has_a_likelihood(self) -> bool:
        return True

    def log_outcome(self, pairing: Pairing) -> Outcome:
        from symvqa.vector.baselines import kernels

        return kernels.in_logarithms(pairing, training=True)


@dataclass(frozen=True)
class Additive(MinMax):
    """A filter adds the concept's logit, times its weight."""

    name: str = "additive"

    heaviest = limits.WEIGHT
