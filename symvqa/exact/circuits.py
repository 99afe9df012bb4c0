"""A decision diagram as arrays, and its value: the probability that each of its roots holds."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from symvqa.scenes.numbers import IMPOSSIBLE

TERMINALS = 2
"""Nodes 0 and 1 are false and true."""


class Circuit(NamedTuple):
    """Nodes come after their children, in layers that depend only on earlier layers.

    A variable chooses between two branches, each a set of one fact's outcomes.

    Attributes:
        children: `[nodes, 2]`, for each branch.
        variables: each node's.
        layers: where each layer starts, and where the last one ends.
        entries: the places in the `Table` of each branch's outcomes, end to end.
        branches: where each branch starts in `entries`.
    """

    children: np.ndarray
    variables: np.ndarray
    layers: np.ndarray
    entries: np.ndarray
    branches: np.ndarray
    roots: np.ndarray


class Evaluation:
    """In NumPy, for one scene's table. `scan.py` does the same for a batch, under JAX.

    Attributes:
        values: each node's log-probability. If `join` is the maximum, that of its likeliest world, less that
            of the likeliest of all.
    """

    def __init__(self, circuit: Circuit, table: np.ndarray, join: np.ufunc = np.logaddexp) -> None:
        self._circuit, self._table = circuit, table
        self._layers = list(pairwise(circuit.layers.tolist()))
        self._branches = join.reduceat(table[circuit.entries], circuit.branches).reshape(-1, 2)
        self._weights = self._branches - join(self._branches[:, :1], self._branches[:, 1:])
        self.values = np.empty(TERMINALS + len(circuit.children))
        self.values[:TERMINALS] = IMPOSSIBLE, 0
        weights, inner = self._weights[circuit.variables], self.values[TERMINALS:]
        for start, end in self._layers:
            paths = self.values.take(circuit.children[start:end])
            paths += weights[start:end]
            join(paths[:, 0], paths[:, 1], out=inner[start:end])

    def ruled_out(self, root: int) -> np.ndarray:
        """Whether each entry of the table is in a branch that the likeliest path from a root leaves aside."""
        circuit, found, node = self._circuit, np.zeros(len(self._table), bool), root
        bounds = np.append(circuit.branches, len(circuit.entries))
        while node >= TERMINALS:
            children, variable = circuit.children[node - TERMINALS], circuit.variables[node - TERMINALS]
            side = int((self.values[children] + self._weights[variable]).argmax())
            aside, node = 2 * variable + 1 - side, children[side]
            found[circuit.entries[bounds[aside] : bounds[aside + 1]]] = True
        return found

    def shifts(self, root: int) -> np.ndarray:
        """How much likelier each entry of the table is, given a root. It is the gradient of its logarithm."""
        circuit, values = self._circuit, self.values
        reached, taken = np.zeros(len(values)), np.zeros_like(self._weights)
        reached[root] = 1
        for start, end in reversed(self._layers):
            children, variables = circuit.children[start:end], circuit.variables[start:end]
            nodes = slice(TERMINALS + start, TERMINALS + end)
            shares = np.exp(values[children] + self._weights[variables] - values[nodes, None])
            np.add.at(reached, children, shares * reached[nodes, None])
            np.add.at(taken, variables, shares * reached[nodes, None])
        surplus = taken - taken.sum(1, keepdims=True) * np.exp(self._weights)
        sizes = np.diff(circuit.branches, append=len(circuit.entries))
        shares = np.exp(self._table[circuit.entries] - np.repeat(self._branches, sizes))
        return np.bincount(circuit.entries, shares * np.repeat(surplus, sizes), len(self._table)).astype(
            float
        )
