"""Questions about scenes with no uncertainty, answered by the reference interpreter.

Over an open vocabulary that is quicker than the vector machine, which would read thousands of columns to
test the few that a program names, and would first have to lower programs that nearly all differ.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symvqa.datasets.scenes.records import NamedScenes
from symvqa.inference.result import Status
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.ir import Type
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.language.reference import Reference
from symvqa.scenes.scenes import Scenes
from symvqa.vector.lowering.coverage import first_uncovered

_PAIRS, _REMEMBERED = 2**15, 2**14
"""The pairs of objects in the scenes that are read at once, and the programs that are kept ready."""

_MOST_PICKS = 3
"""The interpreter runs a program once for each way in which its picks can fall."""


class Interpreted(NamedTuple):
    position: int
    program: Program
    answer: Any
    status: Status
    confidence: float


def crisp_scenes(scenes: Scenes, relations: Collection[int] | None = None) -> list[CrispScene | None]:
    """For a flat batch in NumPy arrays, each scene that is certain. Only some `relations` need be read."""
    given: Any = scenes
    domain, count, objects = scenes.domain, len(scenes), scenes.objects
    wanted = np.array(sorted(range(len(domain.relations)) if relations is None else relations), int)
    slots = wanted if given.relation_slots is None else given.relation_slots[:, wanted]
    certain = np.full(count, not scenes.logits and scenes.refusal is None)

    def holding(chances: np.ndarray) -> Iterator[tuple[int, ...]]:
        places = np.unravel_index(np.flatnonzero(chances != 0), chances.shape)
        certain[places[0][chances[places] != 1]] = False
        return zip(*(axis.tolist() for axis in places), strict=True)

    exists, columns = [0] * count, [[0] * len(domain.outcomes) for _ in range(count)]
    for scene, index in holding(given.existence):
        exists[scene] |= 1 << index
    for scene, index, column in holding(given.concepts):
        columns[scene][column] |= 1 << index
    stored, empty = wanted.tolist(), ([0] * objects, [0] * objects)
    edges = [[empty] * len(domain.relations) for _ in range(count)]
    for scene, slot, index, other in holding(given.relations[np.arange(count)[:, None], slots]):
        if (rows := edges[scene][stored[slot]]) is empty:
            rows = edges[scene][stored[slot]] = [0] * objects, [0] * objects
        rows[0][index] |= 1 << other
        rows[1][other] |= 1 << index
    return [
        CrispScene(domain, exists[at], columns[at], edges[at], given.positions[at]).with_owners()
        if certain[at]
        else None
        for at in range(count)
    ]


def by_scenes(
    positions: np.ndarray, index: np.ndarray, source: NamedScenes, pairs: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Some questions, in groups whose scenes have one size, and about so many pairs of objects in all."""
    sizes = np.array(source.slots)[index[positions]]
    for size in np.unique(sizes).tolist():
        sized = positions[sizes == size][np.argsort(index[positions[sizes == size]], kind="stable")]
        groups = np.unique(index[sized], return_inverse=True)[1] // max(1, pairs // size**2)
        yield from ((size, group) for group in np.split(sized, np.flatnonzero(np.diff(groups)) + 1))


def interpret(
    read: Callable[[int], Program], source: NamedScenes, index: np.ndarray
) -> Iterator[list[Interpreted]]:
    """Batches of those questions that the interpreter can answer, each on the scene at its `index`."""
    prepared, first_relation = lru_cache(_REMEMBERED)(_prepared), len(source.domain.attributes)
    relation_slots = range(first_relation, first_relation + len(source.domain.relations))
    for size, positions in by_scenes(np.arange(len(index)), index, source, _PAIRS):
        ready = [prepared(read(position)) for position in positions.tolist()]
        used, places = np.unique(index[positions], return_inverse=True)
        scenes = source.scenes(used.tolist(), size).map(np.asarray)
        named = frozenset[int]().union(*(slots for _, slots in ready))
        worlds = crisp_scenes(scenes, [slot - first_relation for slot in named if slot in relation_slots])
        if not any(worlds):
            return
        lacking = [{slot for slot in named if not known[slot]} for known in scenes.known]
        found = []
        for position, (reference, slots), place in zip(
            positions.tolist(), ready, places.tolist(), strict=True
        ):
            if reference and (world := worlds[place]):
                outcome = _outcome(reference, world) if slots.isdisjoint(lacking[place]) else _UNINFORMED
                found.append(Interpreted(position, reference.program, *outcome))
        yield found


_UNINFORMED = None, Status.MISSING_FACTS, 0.0


def _prepared(program: Program) -> tuple[Reference | None, frozenset[int]]:
    """None for a program with weights, or whose picks are many or leave its Set in doubt.

    Measurements and places in the picture are not read here, so what may need them is left out too.
    """
    if first_uncovered(program.nodes):
        return None, frozenset()
    picks = 0
    for step in program.nodes:
        if step.type is Type.SET and step.detail is not None:
            return None, frozenset()
        if step.operation == "pick":
            picks += _MOST_PICKS + 1 if step.free or program.type is Type.SET else 1
    return Reference(program) if picks <= _MOST_PICKS else None, named_slots(program)


def _outcome(reference: Reference, world: CrispScene) -> tuple[Any, Status, float]:
    distribution, validity, ambiguous = reference(world)
    if validity < MIN_VALIDITY:
        return None, Status.AMBIGUOUS if ambiguous else Status.NO_REFERENT, 0.0
    best, root = max(distribution.values()), reference.program.root
    answer, *tied = (answer for answer, chance in distribution.items() if chance > best - 1e-9)
    if tied:
        # As everywhere, a tie goes to the earlier outcome.
        answer = min(
            answer, *tied, key=root.outcomes.index if root.type is Type.VALUE else lambda outcome: outcome
        )
    if root.type in (Type.SET, Type.OBJECT, Type.VALUE):
        return sorted(answer) if root.type is Type.SET else answer, Status.OK, best
    return answer_text(answer), Status.OK, best
