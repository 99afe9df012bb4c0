"""The few primitives that every surface operation reduces to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from symvqa.language.domain import Attribute, Relation


class Primitives(Protocol):
    """What a compiler provides. Sets, concepts and Bools are all formulas, so they share the connectives."""

    def everything(self) -> Any:
        """The entities of the sort that the current operation names, or of the default one."""

    def restrict(self, members: Any, concepts: Sequence[Any]) -> Any:
        """The members that have the concepts, as far as the current operation's weight asks."""

    def both(self, *formulas: Any) -> Any: ...

    def either(self, *formulas: Any) -> Any: ...

    def negate(self, formula: Any) -> Any: ...

    def unique(self, members: Any) -> Any: ...

    def pick(self, members: Any) -> Any: ...

    def most(self, members: Any, relation: Relation) -> Any: ...

    def nearest(self, members: Any, anchor: Any) -> Any: ...

    def relate(self, source: Any, relation: Relation) -> Any:
        """`source` is a referent or a set, as in `same`."""

    def same(self, source: Any, attribute: Attribute) -> Any: ...

    def where(self, members: Any, predicate: Any) -> Any: ...

    def exist(self, members: Any) -> Any: ...

    def holds(self, referent: Any, formula: Any) -> Any:
        """Whether a referent is in a set, or has a concept."""

    def count(self, members: Any) -> Any: ...

    def distinct(self, members: Any, attribute: Attribute) -> Any: ...

    def repeated(self, members: Any, attribute: Attribute) -> Any: ...

    def add(self, left: Any, right: Any, sign: int) -> Any: ...

    def less(self, left: Any, right: Any) -> Any: ...

    def equal(self, left: Any, right: Any) -> Any: ...

    def query(self, referent: Any, attribute: Attribute) -> Any: ...

    def by_frequency(self, members: Any, attribute: Attribute, *, commonest: bool) -> Any: ...

    def which(self, options: Sequence[Any]) -> Any:
        """The current operation's outcome whose Bool holds."""
