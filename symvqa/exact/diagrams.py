"""Booleans as binary decision diagrams, from OxiDD."""

from __future__ import annotations

import contextlib
import operator
import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from symvqa.exact.booleans import Boolean, Booleans, OverBudget
from symvqa.exact.circuits import TERMINALS, Circuit, Evaluation
from symvqa.exact.table import Block, FactTable
from symvqa.language.crisp_scene import members as bits
from symvqa.scenes.batch import bucket

T = TypeVar("T")

_SMALL = 2**16
"""Managers for up to so many nodes are kept. Their operations are too quick to be worth timing."""

_VARIABLES = 4096
"""In one diagram. OxiDD recurses once for each, on the caller's stack."""

_kept = threading.local()


class _Variable(NamedTuple):
    """Chooses between two bit sets of the table's entries from `start`. A layer is a fact and a depth."""

    start: int
    low: int
    high: int
    layer: int


class _Rearranged(Exception):
    """Its argument is each object's new place among the variables."""


def with_diagrams(
    work: Callable[[Diagrams], T], table: FactTable, budgets: Sequence[int], deadline: float
) -> T:
    """Does some work within the first of some budgets of nodes that is enough."""
    pending, places = list(budgets), None
    while pending:
        diagrams = Diagrams(table, pending[0], deadline, places)
        try:
            with contextlib.suppress(DDMemoryError, OverBudget):
                done = work(diagrams)
                if not diagrams.overflowed():
                    return done
            vars(_kept).pop(str((pending.pop(0), _variables(table))), None)
        except _Rearranged as rearranged:
            [places] = rearranged.args
    raise OverBudget


class Diagrams(Booleans):
    """Variables are ordered object by object, and within an object as they are first used."""

    log_total = 0.0

    def __init__(
        self, table: FactTable, nodes: int, deadline: float, places: Mapping[int, int] | None
    ) -> None:
        super().__init__(deadline, 2**22, slow=nodes > _SMALL)
        self._table, self._manager, self._places = table, _manager(nodes, _variables(table)), places or {}
        self._nodes, self._collections = nodes, self._manager.gc_count()
        self.true, self.false = self._manager.true(), self._manager.false()
        self._room = self._manager.num_vars() // (table.scenes.objects + 1)
        self._used = [0] * (table.scenes.objects + 1)
        self._variables: dict[int, _Variable] = {}

    ite = staticmethod(BDDFunction.ite)  # type: ignore[assignment]

    def arrange(self, homes: Sequence[int]) -> None:
        """Only the first request is met."""
        if not self._places and list(homes) != sorted(homes):
            raise _Rearranged(dict(zip(homes, sorted(homes), strict=True)))
        self._places = self._places or {-1: -1}

    def exhausted(self) -> bool:
        return self._manager.gc_count() != self._collections or super().exhausted()

    def overflowed(self) -> bool:
        """When nearly full, OxiDD collects garbage on another thread. No result may hang on that race."""
        return (
            self._manager.num_inner_nodes() > 0.9 * self._nodes
            or self._manager.gc_count() != self._collections
        )

    def fact(self, home: int, block: Block, start: int, classes: Sequence[int]) -> list[Boolean]:
        """A balanced tree of choices, so that a class takes few of them however many there are."""
        home = self._places.get(home, home)
        first, count = self._used[home + 1], len(classes) - 1
        if first + count > self._room or len(self._variables) + count > _VARIABLES:
            raise OverBudget
        self._used[home + 1] += count
        number, start = (home + 1) * self._room + first, block.offset + start
        if count == 1:
            self._variables[number] = _Variable(start, classes[0], classes[1], number)
            return [self._manager.not_var(number), self._manager.var(number)]
        cases, paths = [self.false] * len(classes), [(0, len(classes), self.true)]
        while paths:
            layer, longer = number, []
            for begin, end, path in paths:
                if end - begin == 1:
                    cases[begin] = path
                    continue
                middle = (begin + end) // 2
                low, high = (
                    reduce(operator.or_, classes[begin:middle]),
                    reduce(operator.or_, classes[middle:end]),
                )
                self._variables[number] = _Variable(start, low, high, layer)
                longer.append((begin, middle, path & self._manager.not_var(number)))
                longer.append((middle, end, path & self._manager.var(number)))
                number += 1
            paths = longer
        return cases

    def log_masses(self, roots: Sequence[Boolean]) -> np.ndarray:
        circuit = self.circuit(roots)
        return Evaluation(circuit, self._table.logs()).values[circuit.roots]

    def shifts(self, root: Boolean, table: np.ndarray) -> np.ndarray:
        circuit = self.circuit([root])
        return Evaluation(circuit, table).shifts(int(circuit.roots[0]))

    def circuit(self, roots: Sequence[Boolean]) -> Circuit:
        if all(root == self.true or root == self.false for root in roots):
            none = np.zeros(0, np.intp)
            return Circuit(
                none.reshape(0, 2),
                none,
                none,
                none,
                none,
                np.array([int(root == self.true) for root in roots], np.intp),
            )
        # Reading the nodes from a file takes a fifth of the time of visiting them from Python.
        # The file is not made beforehand, since ext4 flushes one that is written over.
        path = Path(tempfile.gettempdir(), f"symvqa-{os.urandom(16).hex()}.dddmp")
        try:
            self._manager.export_dddmp(path, [self.false, self.true, *roots], ascii=True)
            header, _, body = path.read_bytes().partition(b".nodes\n")
        finally:
            path.unlink(missing_ok=True)
        fields = {line[0]: line[1:] for line in map(bytes.split, header.splitlines())}
        ids = np.array(fields[b".rootids"]).astype(np.intp)
        # A line is a node's id, its variable's place among `.ids`, and its children for true and for false.
        # Ids count from 1: first the terminals, and then the nodes from the last variable up.
        nodes = np.fromstring(body.split(b"\n", TERMINALS)[-1].removesuffix(b".end\n"), np.intp, sep=" ")
        nodes = nodes.reshape(-1, 4)
        places = np.concatenate([[0], ids[:TERMINALS] - 1, np.arange(TERMINALS, TERMINALS + len(nodes))])
        variables = [self._variables[int(number)] for number in fields[b".ids"]]
        layers = np.array([variable.layer for variable in variables])[nodes[:, 1]]
        outcomes = [_positions(mask) for variable in variables for mask in (variable.low, variable.high)]
        sizes = np.fromiter(map(len, outcomes), np.intp)
        starts = np.repeat([variable.start for variable in variables], 2)
        return Circuit(
            children=places[nodes[:, :1:-1]],
            variables=nodes[:, 1],
            layers=np.flatnonzero(np.diff(layers, prepend=-1, append=-1)),
            entries=np.repeat(starts, sizes) + np.fromiter(chain.from_iterable(outcomes), np.intp),
            branches=np.cumsum(sizes) - sizes,
            roots=places[ids[TERMINALS:]],
        )


@lru_cache(1024)
def _positions(mask: int) -> tuple[int, ...]:
    return tuple(bits(mask))


def _variables(table: FactTable) -> int:
    """Enough for a small diagram. Clearing a manager and reading from it take time for each."""
    objects, domain = table.scenes.objects, table.scenes.domain
    of_object = len(domain.outcomes) + 2 * len(domain.relations) * objects + 32
    return min(_VARIABLES, bucket((objects + 1) * of_object, _VARIABLES // 4))


def _manager(nodes: int, variables: int) -> BDDManager:
    """An empty one. Clearing a small one is quicker than making it."""
    managers, name = vars(_kept), str((nodes, variables))
    if name in managers:
        managers[name].gc()
        return managers[name]
    manager = BDDManager(nodes, nodes // 4, 1)
    manager.add_vars(variables if nodes <= _SMALL else 16 * _VARIABLES)
    if nodes <= _SMALL:
        managers[name] = manager
    return manager
