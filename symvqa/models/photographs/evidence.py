"""All that the scorer reads of one photograph for some programs, as arrays. No learned weight is in it."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

Rows = TypeVar("Rows", "Proposed", "Valued", "Related")


class Proposed(NamedTuple):
    """Boxes, each as one subject. Several may be one object, which has a slot.

    Attributes:
        subject: its subject's place, from 1. Padding is 0.
        word, words: the rows of its noun and of its names in the scorer's tables.
        column, names: its noun's column if that holds by itself, and its names'. They count from 1.
        covers: at `[p, q]`, that q is an earlier proposal of its object, which counts towards p.
    """

    subject: Int[Any, " proposals"]
    slot: Int[Any, " proposals"]
    use: Int[Any, " proposals"]
    word: Int[Any, " proposals"]
    column: Int[Any, " proposals"]
    features: Float[Any, "proposals features"]
    share: Float[Any, " proposals"]
    names: Int[Any, "proposals names"]
    words: Int[Any, "proposals names"]
    naming: Float[Any, "proposals names features"]
    covers: Bool[Any, "proposals proposals"]


class Valued(NamedTuple):
    """Values of attributes.

    Attributes:
        group: the same for those that exclude one another, from 1. Padding is 0.
        column, none: its own from 1, and its attribute's `none`: 0 if it has none, -1 if it holds by itself.
        attribute, word: rows in the scorer's tables.
    """

    group: Int[Any, " values"]
    column: Int[Any, " values"]
    none: Int[Any, " values"]
    use: Int[Any, " values"]
    attribute: Int[Any, " values"]
    word: Int[Any, " values"]
    features: Float[Any, "values slots features"]


class Related(NamedTuple):
    """Stored relations.

    Attributes:
        ruled: whether its box rule alone decides it.
        roles: each object's lift as its subject, and as its object.
    """

    layout: Int[Any, " relations"]
    ruled: Bool[Any, " relations"]
    symmetric: Bool[Any, " relations"]
    use: Int[Any, " relations"]
    connective: Float[Any, " relations"]
    word: Int[Any, " relations"]
    roles: Float[Any, "relations slots 2"]


class Evidence(NamedTuple):
    """Attributes:
    referents: where a name is asked for, the subject that each object may be the referent of, or 0.
    """

    boxes: Float[Any, "slots 4"]
    referents: Int[Any, " slots"]
    proposed: Proposed
    valued: Valued
    related: Related

    @property
    def sizes(self) -> tuple[int, int, int]:
        return len(self.proposed.slot), len(self.valued.group), len(self.related.layout)

    def padded(self, proposals: int, values: int, relations: int) -> Evidence:
        """With as many slots as proposals."""
        more, spare = proposals - len(self.proposed.slot), proposals - len(self.boxes)
        proposed = self.proposed._replace(covers=_grown(self.proposed.covers, 0, more))
        valued = self.valued._replace(features=_grown(self.valued.features, 0, spare))
        related = self.related._replace(roles=_grown(self.related.roles, 0, spare))
        tables = (proposed, proposals), (valued, values), (related, relations)
        return Evidence(
            _grown(self.boxes, spare), _grown(self.referents, spare), *(_filled(*pair) for pair in tables)
        )


def _grown(array: np.ndarray, *more: int) -> np.ndarray:
    """With zeros at the end of its first axes, in the types that compiled code takes."""
    shape = [size + extra for size, extra in zip(array.shape, (*more, 0, 0, 0), strict=False)]
    grown = np.zeros(shape, {"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind])
    grown[tuple(map(slice, array.shape))] = array
    return grown


def _filled(table: Rows, size: int) -> Rows:
    return type(table)(*(_grown(column, size - len(column)) for column in table))
