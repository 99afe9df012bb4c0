"""The abstract Boolean that programs are grounded against, and the budget that bounds the work."""

from __future__ import annotations

import abc
import contextlib
import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from symvqa.exact.table import Block

T = TypeVar("T")

Boolean = Any
"""A set of possible worlds. It has `&`, `|`, `^` and `==`."""

Cases = dict[Any, Boolean]
"""For each object, value or number, the worlds in which it is a member or the outcome. None is empty."""


class OverBudget(Exception):
    """The work would take too long, or too much memory."""


_end: ContextVar[float] = ContextVar("end", default=math.inf)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Bounds all the questions that are solved within it together, such as the steps of a trace."""
    token = _end.set(min(_end.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _end.reset(token)


def has_time() -> bool:
    return time.monotonic() < _end.get()


def deadline_in(seconds: float, share: float = 1) -> float:
    """No later than when a share of any `time_limit`'s remainder has passed."""
    now = time.monotonic()
    return now + min(seconds, share * (_end.get() - now))


class Booleans(abc.ABC):
    """Where Booleans come from.

    Attributes:
        work: the operations so far.
        held: how many Booleans are kept in memory.
        log_total: the `log_masses` of `true`.
        sampled: whether every operation costs the same, however tangled its Booleans are.
    """

    true: Boolean
    false: Boolean
    log_total: float
    sampled: bool = False

    def __init__(self, deadline: float, most_held: int, *, slow: bool) -> None:
        """If Booleans are `slow`, the clock is read before each operation and not before each loop."""
        self.work = self.held = self.most_ever_held = 0
        self.deadline, self._most_held, self._slow = deadline, most_held, slow

    @abc.abstractmethod
    def fact(self, home: int, block: Block, start: int, classes: Sequence[int]) -> list[Boolean]:
        """A new independent fact, as one Boolean for each of its classes of outcomes.

        Args:
            home: the object that it is about, or -1 if it comes before all objects.
            classes: bit sets of the block's entries, counted from `start`.
        """

    @abc.abstractmethod
    def ite(self, condition: Boolean, then: Boolean, otherwise: Boolean) -> Boolean: ...

    @abc.abstractmethod
    def log_masses(self, roots: Sequence[Boolean]) -> np.ndarray:
        """How much of all worlds each Boolean holds in."""

    @abc.abstractmethod
    def shifts(self, root: Boolean, table: np.ndarray) -> np.ndarray:
        """How much likelier each entry of the table is in the worlds where a Boolean holds."""

    def arrange(self, homes: Sequence[int]) -> None:  # noqa: B027
        """Asks that some objects' facts be decided in this order. Grounding may then start again."""

    def exhausted(self) -> bool:
        return time.monotonic() > self.deadline

    def metered(self, items: Collection[T]) -> Iterable[T]:
        """What a loop of operations goes over."""
        self.work += len(items)
        if self.exhausted():
            raise OverBudget
        return self._timed(items) if self._slow else items

    def _timed(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self.exhausted():
                raise OverBudget
            yield item

    def hold(self, count: int) -> None:
        self.held += count
        if self.held > self.most_ever_held:
            self.most_ever_held = self.held
            if self.held > self._most_held:
                raise OverBudget

    # Cases are in the order of the objects. From the last one back, a diagram grows only at its top.

    def any(self, cases: Cases) -> Boolean:
        some = self.false
        for case in self.metered([*cases.values()][::-1]):
            some = case | some
        return some

    def some_and_several(self, cases: Cases) -> tuple[Boolean, Boolean]:
        """That at least one case holds, and that at least two do."""
        some = several = self.false
        for case in self.metered([*cases.values()][::-1]):
            several, some = self.ite(case, some, several), case | some
        return some, several

    def intersection(self, left: Cases, right: Cases) -> Cases:
        if len(right) < len(left):
            left, right = right, left
        false = self.false
        return {
            key: both
            for key, case in self.metered(left.items())
            if key in right and (both := case & right[key]) != false
        }

    def gather(self, into: Cases, cases: Cases, given: Boolean) -> None:
        """Adds some cases to others, in the worlds where a Boolean holds. It leaves them out of order."""
        false, certain = self.false, given == self.true
        for key, case in self.metered(cases.items()):
            if certain or (case := case & given) != false:
                into[key] = case | into[key] if key in into else case


def in_order(cases: Cases) -> Cases:
    return {key: cases[key] for key in sorted(cases)}
