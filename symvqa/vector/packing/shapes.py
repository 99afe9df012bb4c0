"""Programs sorted by shape. A chain of filters is one description of the set that the next step takes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from symvqa.language.domain import Attribute, Relation
from symvqa.language.frontend.signatures import apply, name_node
from symvqa.language.ir import Node, Type
from symvqa.language.program import Program
from symvqa.scenes.batch import places_in
from symvqa.vector.instructions import FIRST_CONCEPT_ROW
from symvqa.vector.lowering.writer import FIRST_PLACEHOLDER
from symvqa.vector.packing.calls import FILTER, Calls, CallTable

PLACEHOLDERS_PER_STEP = 3
"""A step's own word, and the description of each input."""


class Shape(NamedTuple):
    """
    Attributes:
        steps: for each, its head, its two inputs or -1, and its placeholders or -1. Equal parts share them.
        members: the programs that have it.
        words: what each of those has for each placeholder.
    """

    steps: Int[np.ndarray, "steps 6"]
    members: Int[np.ndarray, " members"]
    words: Int[np.ndarray, "members placeholders"]

    def template(self, lexicon: CallTable) -> Program:
        """Its placeholders are concepts from `FIRST_PLACEHOLDER` on, and relations past the domain's."""
        heads, domain, nodes = list(lexicon.heads), lexicon.domain, list[Node]()
        for head, first, second, word, *described in self.steps.tolist():
            inputs = [nodes[at] for at in (first, second) if at >= 0]
            for at, placeholder in enumerate(described):
                if placeholder >= 0:
                    fact = Attribute(
                        "?",
                        ("?",),
                        domain.sort.index,
                        FIRST_PLACEHOLDER - FIRST_CONCEPT_ROW + placeholder,
                        False,
                    )
                    inputs[at] = apply("filter", [inputs[at], name_node(fact.concept(0))], domain)
            operation, pattern = heads[head]
            relation = Relation("?", len(domain.relations) + 1 + word)
            arguments = [
                name_node(relation) if given == "word" else given or inputs.pop(0) for given in pattern
            ]
            nodes.append(apply(operation, arguments, domain))
        return Program(nodes[-1], domain)


def is_faithful(template: Program) -> bool:
    """It is not where lowering looks for one set in two places, which a program may spell in different ways.

    That is in the descriptions of two referents, and in a set that is both counted and chosen from.
    """
    counted, chosen_from = (
        {step.arguments[0] for step in template.steps if step.type in types and step.arguments}
        for types in ((Type.NUMBER, Type.BOOL), (Type.OBJECT,))
    )
    if counted & chosen_from:
        return False
    made_of: dict[Node, frozenset[Node | None]] = {}
    described: list[frozenset[Node | None]] = []
    for step in template.steps:
        # The hops that a set is made from, and None if it combines sets.
        parts = frozenset[Node | None]().union(*(made_of.get(argument, ()) for argument in step.arguments))
        if step.operation in ("union", "intersect", "difference"):
            made_of[step] = parts | {None}
        elif step.operation in ("relate", "same"):
            made_of[step] = frozenset([step])
        elif step.type is Type.SET:
            made_of[step] = parts
        elif step.type is Type.OBJECT:
            described.append(parts)
    return not any(
        None in first | second and first - {None} == second - {None}
        for first, second in combinations(described, 2)
    )


def shapes_of(calls: Calls, *, ordered: bool) -> Iterator[Shape]:
    """Of the programs that a template can stand for. Unless `ordered`, a description is a set of facts."""
    (head, word, *given), lengths = calls.rows.T, calls.lengths
    owner, position = places_in(lengths)
    starts = np.cumsum(lengths) - lengths
    gives_a_set = np.array([head.gives_a_set for head in calls.lexicon.heads])[head]
    regular = lengths > 0
    # The last place stands for no input.
    inputs = [np.where((places >= 0) & (places < position), starts[owner] + places, -1) for places in given]
    used, last = np.zeros(len(head) + 1, bool), position == lengths[owner] - 1
    used[inputs[0]] = used[inputs[1]] = True
    regular[
        owner[(head < 0) | (np.maximum(*given) >= position) | np.where(last, gives_a_set, ~used[:-1])]
    ] = False
    if not regular.any():
        return
    # Equal expressions of one program get equal digests.
    base, description = np.append(np.arange(len(head)), -1), np.append(gives_a_set.astype(np.int64) - 1, -1)
    digest, members = np.zeros(len(base), np.uint64), np.flatnonzero(regular)
    for at in range(lengths[members].max()):
        members = members[lengths[members] > at]
        call = starts[members] + at
        filters, others = call[head[call] == FILTER], call[head[call] != FILTER]
        source = inputs[0][filters]
        base[filters] = base[source]
        description[filters] = _joined(calls.lexicon, description[source].clip(0), word[filters], ordered)
        digest[others] = _digest(
            owner[others], head[others], word[others], *(digest[places[others]] for places in inputs)
        )
        digest[filters] = digest[base[filters]] + _digest(description[filters]) * (description[filters] > 0)

    call = np.flatnonzero(regular[owner] & (head != FILTER))
    sizes = np.bincount(owner[call], minlength=len(lengths))
    first, step = np.cumsum(sizes) - sizes, np.full(len(base), -1)
    step[call] = places_in(sizes)[1]
    sources = np.stack([call, *(places[call] for places in inputs)], 1)
    hops = np.array(["word" in head.arguments for head in calls.lexicon.heads])[head[call]]
    words = np.column_stack([np.where(hops, word[call], -1), description[sources[:, 1:]]])
    placeholders, filled = np.full(words.shape, -1), np.flatnonzero(words >= 0)
    keys = digest[sources.ravel()[filled]] + (filled % PLACEHOLDERS_PER_STEP == 0)
    _, earliest, equal = np.unique(keys, return_index=True, return_inverse=True)
    placeholders.ravel()[filled] = (
        filled[earliest[equal]] - first[owner[call[filled // PLACEHOLDERS_PER_STEP]]] * PLACEHOLDERS_PER_STEP
    )
    steps = np.column_stack([head[call], step[base[sources[:, 1:]]], placeholders])

    members = np.flatnonzero(regular)
    shape = np.add.reduceat(_digest(step[call], *steps.T), first[members])
    order = np.argsort(shape, kind="stable")
    for alike in np.split(members[order], np.flatnonzero(np.diff(shape[order])) + 1):
        places = first[alike, None] + np.arange(sizes[alike[0]])
        yield Shape(steps[places[0]], alike, words[places].reshape(len(alike), -1))


def _joined(lexicon: CallTable, first: np.ndarray, second: np.ndarray, ordered: bool) -> np.ndarray:
    known = list(lexicon.descriptions)
    pairs, places = np.unique(first * len(known) + second, return_inverse=True)
    facts = (known[pair // len(known)] + known[pair % len(known)] for pair in pairs.tolist())
    numbers = [lexicon.descriptions[listed if ordered else tuple(sorted(set(listed)))] for listed in facts]
    return np.array(numbers, np.int64)[places]


def _digest(*columns: np.ndarray) -> np.ndarray:
    """Of each row, in 64 bits, so that no two of a million are likely to share one."""

    def mixed(so_far: np.ndarray, column: np.ndarray) -> np.ndarray:
        so_far = (so_far + column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        return (so_far ^ so_far >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)

    return reduce(mixed, columns, np.ones(1, np.uint64))
