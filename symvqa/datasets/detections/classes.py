"""A detector's class is a name, a number, a mapping of either to scores, or a row of scores.

Bare numbers need `numbering`, unless the domain has no category ids or they are its positions from 0. A
number that the numbering lacks is refused, however low its box's score.

A row of K scores for K classes is in the domain's order. One of K+1 needs `numbering`, to say where the
background is. A wider row is indexed by category id, as DETR's 91 or 92 columns are.

| scores | are read as |
|---|---|
| top-k | They keep their values, and the remainder goes evenly to the classes not listed |
| every class, adding up to less than 1 | Rescaled |
| adding up to more than 1 | Independent sigmoids, given that exactly one holds: each counts by its odds |

The box's score then multiplies them. If it is None, or is just the best class's score, the class scores
already include that doubt. The box then exists with their sum, or with the best of them if they are sigmoids.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from symvqa.datasets.files import probability, typed
from symvqa.datasets.scenes.records import Numbering
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError, unknown
from symvqa.language.limits import TOLERANCE
from symvqa.language.opening import with_words
from symvqa.language.text import fold

_BACKGROUND = ("__background__", "background", "n/a")
_CHOICES = (
    "`numbering` (--numbering): `ids` for the domain's category ids, `from0` for its classes in order "
    "from 0, as YOLO and Detectron2 count, or `from1`, as Ultralytics' results files do"
)


class Classes:
    """Reads what a detector says of one attribute.

    Args:
        are_ids: whether a format says that its numbers are category ids, so that none need be stated.
    """

    def __init__(
        self,
        domain: Domain,
        attribute: Attribute,
        numbering: Numbering | None = None,
        *,
        are_ids: bool = False,
    ) -> None:
        self.domain, self.attribute, self._stated = domain, attribute, numbering is not None
        self._in_order = dict(enumerate(attribute.values))
        ids = domain.categories if attribute is domain.attributes[0] else {}
        self._ids = {id: name if name in attribute.values else self._value(name) for id, name in ids.items()}
        self._names = self._numbered("ids" if numbering is None else numbering)
        self._are_own = not isinstance(numbering, str | None)
        self._in_doubt = not self._stated and not are_ids and self._names != self._in_order
        self._row = cache(lambda width: list(map(list, zip(*self._columns(width), strict=True))))

    def _value(self, name: str) -> str:
        return self.attribute.outcomes[self.domain.outcome(self.attribute, name)]

    def _numbered(self, numbering: Numbering) -> dict[int, str]:
        if not isinstance(numbering, str):
            names = dict(numbering) if isinstance(numbering, Mapping) else typed(numbering, list[str])
            names = typed(names, dict[int, str]) if isinstance(names, dict) else dict(enumerate(names))
            if not (names := {k: name for k, name in names.items() if fold(name) not in _BACKGROUND}):
                raise InputError("`numbering` names no class")
            return names
        from1 = dict(enumerate(self.attribute.values, 1))
        known = {"ids": self._ids or self._in_order, "from0": self._in_order, "from1": from1}
        if numbering not in known:
            raise unknown("numbering", numbering, known)
        return known[numbering]

    def scores(self, given: Any) -> tuple[np.ndarray, np.ndarray]:
        """A score for each outcome, and which outcomes were given one."""
        count = len(self.attribute.outcomes)
        weights, listed = np.zeros(count), np.zeros(count, bool)
        if isinstance(given, list) and not all(isinstance(name, str) for name in given):
            columns, positions = self._row(len(given))
            np.add.at(weights, positions, [probability(given[column]) for column in columns])
            listed[positions] = True
            return weights, listed
        if not isinstance(given, Mapping):
            given = dict.fromkeys(given if isinstance(given, list) else [given], 1)
        for name, score in given.items():
            position = self.position(name)
            weights[position], listed[position] = weights[position] + probability(score), True
        return weights, listed

    def position(self, name: Any) -> int:
        """The outcome that a name or a number means."""
        if isinstance(name, str) and (not name.isdecimal() or self.domain.meanings(name)):
            return self.domain.outcome(self.attribute, name)
        if (number := typed(name, int)) not in self._names:
            fix = "check `numbering` (--numbering)" if self._stated else f"give class names, or {_CHOICES}"
            fix += "; for COCO's classes, give the domain `coco`" * (not self.domain.categories)
            raise InputError(f"the domain `{self.domain.name}` has no category {number}; {fix}")
        if self._in_doubt:
            raise InputError(
                f"{number} is `{self._names[number]}` as a category id, but detectors number their classes "
                f"in several ways; give class names, or {_CHOICES}"
            )
        return self.domain.outcome(self.attribute, self._names[number])

    def check_counted_from_one(self, numbers: Sequence[Any]) -> None:
        """For a file whose writer uses category ids on some data sets, and counts from 1 on others."""
        used = {number for number in numbers if type(number) is int}
        if self._stated or not all(number - 1 in self._in_order for number in used):
            return
        for number in sorted(used & self._ids.keys()):
            if (counted := self._in_order[number - 1]) != self._ids[number]:
                raise InputError(
                    f"it is laid out as Ultralytics' results are, so {number} may be `{counted}` or "
                    f"`{self._ids[number]}`; give {_CHOICES}"
                )

    def _columns(self, width: int) -> list[tuple[int, int]]:
        """Each column of a row of scores that is not the background's, with its outcome."""
        values, outcomes = len(self.attribute.values), len(self.attribute.outcomes)
        in_order = [(column, column) for column in range(width)] if width in (values, outcomes) else []
        if in_order and self._names == self._in_order:
            return in_order
        if self._are_own:
            names = (
                [self._names[number] for number in sorted(self._names)] if width == len(self._names) else []
            )
            in_order = [(k, self.domain.outcome(self.attribute, name)) for k, name in enumerate(names)]
        # The background has a column that no class has, which may come last.
        is_by_number = width - max(self._names) in (1, 2) and min(self._names) >= 0
        is_plain = self._stated or (self._ids and (width > values + 1 or self._ids == self._in_order))
        if is_by_number and is_plain:
            return [(k, self.domain.outcome(self.attribute, name)) for k, name in self._names.items()]
        if in_order and not is_by_number:
            return in_order
        if not self._stated and (is_by_number or width == values + 1):
            raise InputError(
                f"a row of {width} scores for {values} classes can be read in several ways; give `numbering` "
                "(--numbering): `from0` if the background is last, as in Detectron2, `from1` if it is first, "
                "or `ids` if the columns are the domain's category ids"
            )
        raise InputError(
            f"expected a score for each of the {values} values, or for each class number up to "
            f"{max(self._names)}, not {width}"
        )


def with_classes(domain: Domain, names: Mapping[int, str]) -> tuple[Domain, dict[int, str]]:
    """The domain with a file's own classes, and their names in it. Tools write `_` for a space."""

    def known_as(name: str) -> str:
        spaced = fold(name.replace("_", " "))
        return spaced if domain.meanings(spaced) and not domain.meanings(fold(name)) else name

    known = {number: known_as(name) for number, name in names.items()}
    # Only a detector's vocabulary takes in new classes. Any other domain refuses them by name.
    if domain.categories or domain.open:
        return with_words(domain, {domain.attributes[0].name: known.values()}), known
    return domain, known


def as_distribution(attribute: Attribute, weights: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """What scores leave over goes evenly to the outcomes not listed. Otherwise they are rescaled."""
    if not attribute.exclusive:
        return np.minimum(weights, 1)
    if listed.all() and not weights.any():
        raise InputError("every score is zero")
    if weights.sum() > 1 + TOLERANCE:
        # These are independent sigmoids. Given that exactly one holds, each counts by its odds.
        odds = weights / np.maximum(1 - weights, 1e-9)
        return odds / odds.sum()
    weights = np.where(listed, weights, max(0, 1 - weights.sum()) / max(1, (~listed).sum()))
    return weights / weights.sum()
