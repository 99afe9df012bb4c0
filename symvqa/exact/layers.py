"""Circuits as tables of one size, cut into the steps of a scan."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from symvqa.exact.circuits import TERMINALS, Circuit
from symvqa.scenes.batch import places_in

_STEP = 1024
"""A turn of the loop costs about as much as so many nodes in one lane."""

_CELLS, _MOST_CELLS = 100, 2**22
"""A node costs about as much as so many cells of `Layers.products`, which has at most so many."""


class Layers(NamedTuple):
    """Circuits of one size, whose layers are cut into steps of one width. Padding is false.

    Attributes:
        children: `[circuits, steps, width, 2]`.
        edges: the same shape: the row of weights on the way to each child, which is a branch or a product.
        entries: `[circuits, variables, 2, outcomes]`: each branch's places in the table, padded with -1.
        roots: `[circuits, roots]`.
        products: `[circuits, products, branches]`, if edges stand for several branches: 1 for each of them.
    """

    children: Any
    edges: Any
    entries: Any
    roots: Any
    products: Any = None


class _Graph(NamedTuple):
    """A circuit's nodes as in `Layers`, with the number of them in each layer."""

    children: np.ndarray
    edges: np.ndarray
    sizes: np.ndarray
    roots: np.ndarray


def layered(circuits: Sequence[Circuit], lanes: int) -> Layers:
    """In NumPy arrays. The circuits have equally many roots."""
    branches = [np.diff(circuit.branches, append=len(circuit.entries)) for circuit in circuits]
    variables, outcomes = (
        _rounded_up(max(map(len, branches)) // 2),
        max(int(sizes.max(initial=1)) for sizes in branches),
    )
    graphs = [
        _Graph(
            circuit.children, 2 * circuit.variables[:, None] + [0, 1], np.diff(circuit.layers), circuit.roots
        )
        for circuit in circuits
    ]
    products = None
    if len(graphs) == 1 and (shorter := _without_chains(graphs[0], 2 * variables)):
        graphs, products = [shorter[0]], shorter[1][None]

    def steps_at(width: int) -> int:
        return _rounded_up(max(int((-(-graph.sizes // width)).sum()) for graph in graphs))

    width = min((1 << power for power in range(15)), key=lambda at: steps_at(at) * (at * lanes + _STEP))
    count, steps = len(graphs), steps_at(width)
    children, edges = np.zeros((2, count, steps * width, 2), np.int32)
    entries, roots = np.full((count, 2 * variables, outcomes), -1, np.int32), []
    for at, graph in enumerate(graphs):
        padded, (layer, offset) = -(-graph.sizes // width) * width, places_in(graph.sizes)
        slots = (np.cumsum(padded) - padded)[layer] + offset
        moved = np.concatenate([np.arange(TERMINALS), TERMINALS + slots])
        children[at, slots], edges[at, slots] = moved[graph.children], graph.edges
        entries[at][places_in(branches[at])] = circuits[at].entries
        roots.append(moved[graph.roots])
    return Layers(
        children.reshape(count, steps, width, 2),
        edges.reshape(count, steps, width, 2),
        entries.reshape(count, variables, 2, outcomes),
        np.array(roots, np.int32),
        products,
    )


def _without_chains(graph: _Graph, branches: int) -> tuple[_Graph, np.ndarray] | None:
    """The graph without the nodes that have a false child, and its `products`, if that pays.

    Such a node only multiplies, and a tight rule has little else: seven in eight of Sudoku's nodes are such.
    """
    count = TERMINALS + len(graph.children)
    passing = np.append([False] * TERMINALS, (graph.children == 0).any(1))
    passing[graph.roots] = False
    if not passing.any():
        return None
    # Each node's next node that stays, the product on the way there, and the longest path below it.
    ends, paths, depths = np.arange(count), np.zeros(count, np.intp), np.zeros(count, np.intp)
    # A product is a branch times an earlier product, both in one key. Product 0 is empty.
    keys, edges, made = [np.zeros(1, np.intp)], np.zeros_like(graph.edges), 1
    for start, end in pairwise([0, *np.cumsum(graph.sizes).tolist()]):
        children, nodes = graph.children[start:end], TERMINALS + np.arange(start, end)
        new, places = np.unique(paths[children] * branches + graph.edges[start:end], return_inverse=True)
        edges[start:end] = np.where(children == 0, 0, made + places.reshape(-1, 2))
        keys.append(new)
        made += len(new)
        depths[nodes] = depths[children].max(1) + ~passing[nodes]
        ends[nodes] = np.where(passing[nodes], ends[children].max(1), nodes)
        paths[nodes] = edges[start:end].max(1) * passing[nodes]
    kept = np.flatnonzero(~passing[TERMINALS:])
    kept = kept[np.argsort(depths[TERMINALS + kept], kind="stable")]
    used, places = np.unique(edges[kept], return_inverse=True)
    if _rounded_up(len(used)) * branches > min(_MOST_CELLS, _CELLS * passing.sum()):
        return None
    products, rows = np.zeros((_rounded_up(len(used)), branches), np.float32), np.arange(len(used))
    earlier, branch = np.divmod(np.concatenate(keys), branches)
    while (left := used > 0).any():
        products[rows[left], branch[used[left]]] = 1
        used = earlier[used]
    moved = np.arange(count)
    moved[TERMINALS + kept] = TERMINALS + np.arange(len(kept))
    sizes = np.bincount(depths[TERMINALS + kept])[1:]
    return _Graph(
        moved[ends[graph.children[kept]]], places.reshape(-1, 2), sizes, moved[graph.roots]
    ), products


def _rounded_up(size: int) -> int:
    """To three significant bits, so that circuits of about one size share a compilation.

    >>> [_rounded_up(size) for size in (0, 7, 9, 100)]
    [1, 7, 10, 112]
    """
    unit = 1 << max(0, size.bit_length() - 3)
    return max(1, -(-size // unit) * unit)
