"""CLEVR's operations on certain scenes, for a whole file's programs at once, with each Set in one word.

Nothing is lowered or compiled. Steps that have one operation, names and input types are checked once, and run
together.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, reduce
from typing import Any

import numpy as np

from symvqa.inference.result import Status
from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import members
from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.errors import InputError
from symvqa.language.frontend.signatures import apply, name_node
from symvqa.language.ir import CONSTANT, Node, Type
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.scenes.batch import places_in
from symvqa.scenes.numbers import are_crisp
from symvqa.scenes.scenes import Scenes
from symvqa.vector.packing.calls import FILTER, Calls

WORD = 63
"""The most objects in a scene."""

_NAMES = (Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE)
_PLAIN: dict[str, Callable[..., Any]] = {
    "unique": operator.pos,
    "count": np.bitwise_count,
    "exist": lambda objects: objects != 0,
    "union": operator.or_,
    "intersect": operator.and_,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "+": operator.add,
    "-": operator.sub,
}


class BitSets:
    """A file's programs, as steps of a few kinds.

    Attributes:
        examples: for each kind, a program that ends with such a step. Kind 0 is all others, and has None.
        last: the kind of each program's last step, or 0 if it has a step that is not run here or is invalid.
    """

    def __init__(self, calls: Calls) -> None:
        self._lexicon, self._lengths, self.examples = (
            calls.lexicon,
            calls.lengths,
            list[Program | None]([None]),
        )
        self._starts, self._inputs = np.cumsum(calls.lengths) - calls.lengths, calls.rows[:, 2:]
        self._kinds, kind_of = np.zeros(len(calls.rows) + 1, np.int64), cache(self._add_kind)
        self._types: list[tuple[Type, Any] | None] = [None]
        for depth, _, rows in self._by_depth(np.arange(len(calls.lengths))):
            # Each kind's type is known by the first kind that has it.
            types, given = np.array(list(map(self._types.index, self._types))), self._inputs[rows]
            earlier = types[self._kinds[(rows - depth)[:, None] + given.clip(0, depth)]]
            columns = [calls.rows[rows, 0] + 1, calls.rows[rows, 1], *np.where(given < 0, 0, 1 + earlier).T]
            sizes = [int(column.max()) + 1 for column in columns]
            keys, places = np.unique(np.ravel_multi_index(columns, sizes), return_inverse=True)
            distinct = zip(*(column.tolist() for column in np.unravel_index(keys, sizes)), strict=True)
            self._kinds[rows] = np.array([kind_of(*key) for key in distinct])[places]
        self.last = np.where(calls.lengths > 0, self._kinds[self._starts + calls.lengths - 1], 0)
        self.last[places_in(calls.lengths)[0][self._kinds[:-1] == 0]] = 0

    def run(self, programs: np.ndarray, scenes: Scenes, index: np.ndarray) -> tuple[np.ndarray, ...]:
        """For some programs on the scenes at `index`: whether those are certain, answers and statuses."""
        world, lengths = _Worlds(scenes), self._lengths[programs]
        # The last place stands for no input.
        starts, (values, statuses) = np.cumsum(lengths) - lengths, np.zeros((2, lengths.sum() + 1), np.int64)
        knows = cache(lambda step: scenes.known[:, list(named_slots(step))].all(1))
        for depth, running, rows in self._by_depth(programs):
            order = np.argsort(self._kinds[rows], kind="stable")
            for alike in np.split(order, np.flatnonzero(np.diff(self._kinds[rows[order]])) + 1):
                step: Any = self.examples[self._kinds[rows[alike[0]]]]
                lanes, given = running[alike], self._inputs[rows[alike]].T
                inputs = np.where(given < 0, -1, starts[lanes] + given)
                found = values[starts[lanes] + depth] = world.evaluate(
                    step.root, index[lanes], *values[inputs]
                )
                first, second = statuses[inputs]
                status = np.where((first == Status.OK) | (second == Status.MISSING_FACTS), second, first)
                if step.root.operation == "unique":
                    failure = np.where(found == 0, Status.NO_REFERENT, Status.AMBIGUOUS)
                    status = np.where((status == Status.OK) & (np.bitwise_count(found) != 1), failure, status)
                statuses[starts[lanes] + depth] = np.where(
                    knows(step)[index[lanes]], status, Status.MISSING_FACTS
                )
        ends, answer = starts + lengths - 1, cache(self._answer)
        answers = np.fromiter(
            map(answer, self.last[programs].tolist(), values[ends].tolist()), object, len(ends)
        )
        answers[statuses[ends] != Status.OK] = None
        return are_crisp(scenes)[index], answers, statuses[ends]

    def _by_depth(self, programs: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Which of some programs have a step at each depth, and its row."""
        for depth in range(self._lengths[programs].max(initial=0)):
            running = np.flatnonzero(self._lengths[programs] > depth)
            yield depth, running, self._starts[programs[running]] + depth

    def _add_kind(self, head: int, word: int, *inputs: int) -> int:
        """`head` and the kinds in `inputs` count from 1."""
        lexicon, domain = self._lexicon, self._lexicon.domain
        types = [self._types[kind - 1] for kind in inputs if kind]
        if not head or None in types:
            return 0
        number = lexicon.naming(list(lexicon.descriptions)[word]) if head - 1 == FILTER else head - 1
        operation, pattern = list(lexicon.heads)[number]
        names = [given for given in pattern if isinstance(given, Node)]
        if not all(
            given.operation == CONSTANT and given.type in _NAMES and _is_plain(given.detail)
            for given in names
        ):
            return 0
        if operation not in ("scene", "filter", "relate", "same", "query") and (
            names or operation not in _PLAIN
        ):
            return 0
        with suppress(InputError):
            given, stored = (
                [self._example(*kind) for kind in types if kind],
                domain.relations[word // 2 :][:1],
            )
            hop = [name_node(relation.inverse if word % 2 else relation) for relation in stored]
            root = apply(
                operation, [hop[0] if part == "word" else part or given.pop(0) for part in pattern], domain
            )
            self.examples.append(Program(root, domain))
            self._types.append((root.type, root.detail))
            return len(self.examples) - 1
        return 0

    def _example(self, type: Type, attribute: Any) -> Node:
        """A step of a type, which names nothing that every other of the type does not."""
        domain = self._lexicon.domain
        if type is Type.VALUE:
            return apply("query", [self._example(Type.OBJECT, None), name_node(attribute)], domain)
        scene, last = (
            apply("scene", [], domain),
            {Type.OBJECT: "unique", Type.NUMBER: "count", Type.BOOL: "exist"},
        )
        return apply(last[type], [scene], domain) if type in last else scene

    def _answer(self, kind: int, value: int) -> Any:
        root = self.examples[kind].root  # type: ignore[union-attr]
        if root.type in (Type.SET, Type.OBJECT):
            return list(members(value)) if root.type is Type.SET else value.bit_length() - 1
        if root.type is Type.VALUE:
            return root.outcomes[value]
        return answer_text(bool(value) if root.type is Type.BOOL else value)


def _is_plain(name: Attribute | Concept | Relation) -> bool:
    if isinstance(name, Attribute):
        return name.exclusive and not name.numeric and not name.numbers
    return isinstance(name, Concept) or not name.order


class _Worlds:
    """Scenes, with a word for each Set that they hold."""

    def __init__(self, scenes: Any) -> None:
        self._domain, self._bits = scenes.domain, 1 << np.arange(scenes.objects)
        self._columns, self._exists = self._words(scenes.concepts.mT), self._words(scenes.existence)
        self._relations, self._rows = scenes.relations, dict[tuple[int, bool], np.ndarray]()
        everywhere = np.arange(len(scenes))
        for sort, relation in scenes.domain.owners:
            self._exists &= ~self._having(sort, everywhere) | self._related(
                relation, everywhere, self._exists
            )

    def evaluate(self, step: Node, scene: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """A Value is the place of its outcome."""
        names, sorts = [given.detail for given in step.arguments if given.type in _NAMES], self._domain.sort
        match step.operation:
            case "scene":
                return self._exists[scene] & self._columns[scene, sorts.column]
            case "filter":
                return reduce(operator.and_, (self._having(concept, scene) for concept in names), first)
            case "relate":
                return self._related(names[0], scene, first) & self._exists[scene]
            case "query":
                return (self._columns[scene, names[0].columns] & first[:, None] != 0).argmax(1)
            case "same":
                holders = self._columns[scene, names[0].columns][:, : len(names[0].values), None]
                alike = holders & self._columns[scene, None, sorts.columns]
                shared = alike & first[:, None, None]
                others = np.where(np.bitwise_count(shared) > 1, alike, (alike ^ shared) * (shared != 0))
                return np.bitwise_or.reduce(others, (1, 2)) & self._exists[scene]
            case "==" if step.arguments[0].type is Type.VALUE:
                return (first == second) & (first < len(step.arguments[0].detail.values))
        return _PLAIN[step.operation](*(first, second)[: len(step.arguments)])

    def _words(self, chances: np.ndarray) -> np.ndarray:
        return (chances > 0.5) @ self._bits

    def _having(self, concept: Concept, scene: np.ndarray) -> np.ndarray:
        return np.bitwise_or.reduce(
            self._columns[scene[:, None], concept.attribute.column + np.array(concept.positions, int)], 1
        )

    def _related(self, relation: Relation, scene: np.ndarray, sources: np.ndarray) -> np.ndarray:
        if (key := (relation.index, relation.flipped)) not in self._rows:
            edges = self._relations[:, relation.index]
            self._rows[key] = self._words(edges.mT if relation.flipped else edges)
        rows = self._rows[key][scene]
        return np.bitwise_or.reduce(rows * (sources[:, None] & self._bits != 0), 1)
