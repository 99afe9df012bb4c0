"""Programs as circuits for scenes whose numbers are not known yet, as under `jit` and `grad`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symvqa.exact import questions
from symvqa.exact.booleans import OverBudget
from symvqa.exact.circuits import Circuit
from symvqa.exact.diagrams import Diagrams, with_diagrams
from symvqa.exact.facts import Facts, partitions_of
from symvqa.exact.grounding import ground
from symvqa.exact.questions import EXACTLY, VALID, Roots
from symvqa.exact.scan import Layers, layered
from symvqa.exact.table import FactTable, Key
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.scenes import Scenes

_BUDGETS, _SECONDS = (2**14, 2**18, 2**22), 10

NODES = 2**25
"""The most nodes in all lanes together, or in all circuits. A gradient takes about 40 bytes for each."""

NO_CODE = -(2**31)


class Specialisation(NamedTuple):
    """A program on some scenes.

    Attributes:
        scenes: a flat batch of NumPy arrays, in which only what is certain matters. Tasks may share one.
        weights: for each of the program's steps, as far as they are known.
    """

    program: Program
    scenes: Scenes
    weights: np.ndarray | None


class Purpose(NamedTuple):
    """Which roots are needed, besides a Set's being exactly the given members.

    Attributes:
        distribution: a Set's memberships, and how the presuppositions fail.
        code: if it is not None, the only answer that is asked about.
    """

    distribution: bool
    code: int | None = None


class Compiled(NamedTuple):
    """A circuit for each task. The roots are validity, a Set's `exactly`, the failures and then the codes."""

    layers: Layers
    log_scales: Any
    codes: Any


def compile_tasks(
    tasks: Sequence[Specialisation], purpose: Purpose, lanes: int
) -> tuple[tuple[Key, ...], Compiled]:
    """The blocks of the table that the circuits read, and the circuits. It raises `OverBudget`."""
    offsets: dict[Key, range] = {}
    tables = {id(task.scenes): FactTable(task.scenes, offsets) for task in tasks}
    deadline, built = time.monotonic() + _SECONDS, []
    for task in tasks:
        table = tables[id(task.scenes)]
        built.append(with_diagrams(partial(_built, task, table, purpose), table, _BUDGETS, deadline))
        if len(built[-1][0].children) * max(lanes, len(tasks)) > NODES:
            raise OverBudget
    failures = sorted({name for _, scales in built for name in scales if isinstance(name, tuple)})
    codes = [[name for name in scales if isinstance(name, int)] for _, scales in built]
    most = max(1, *map(len, codes))
    codes = [found + [NO_CODE] * (most - len(found)) for found in codes]
    circuits, log_scales = [], []
    for (circuit, scales), found in zip(built, codes, strict=True):
        names, roots = (
            [VALID, EXACTLY, *failures, *found],
            dict(zip(scales, circuit.roots.tolist(), strict=True)),
        )
        circuits.append(circuit._replace(roots=np.array([roots.get(name, 0) for name in names])))
        log_scales.append([scales.get(name, 0.0) for name in names])
    layers = layered(circuits, lanes)
    if (layers.variables[0].size + layers.entries[0].size) * max(lanes, len(tasks)) > 2 * NODES:
        raise OverBudget
    return tuple(offsets), Compiled(layers, np.array(log_scales, np.float32), np.array(codes, np.int32))


def _built(
    task: Specialisation, table: FactTable, purpose: Purpose, diagrams: Diagrams
) -> tuple[Circuit, dict[Any, float]]:
    """A circuit, and each root's name with its `log_scale`."""
    facts, is_set = Facts(table, diagrams, partitions_of(task.program)), task.program.type is Type.SET
    weights = None if task.weights is None else table.weights(task.weights)
    grounded = ground(task.program, facts, weights, guessing=True)
    roots: Roots = {}
    if purpose.distribution:
        roots = questions.answers(grounded) | questions.failures(grounded)
    elif not is_set:
        wanted = {code: case for code, case in grounded.cases.items() if purpose.code in (None, code)}
        roots = questions.answers(grounded._replace(cases=wanted))
        del roots[VALID]
    if is_set:
        slots = table.scenes.objects
        block = table.block(Key("members"), np.full((1, slots), 0.5))
        roots |= questions.exactly(
            grounded, {index: facts.flag(index, block, index) for index in range(slots)}
        )
    circuit = diagrams.circuit([root for root, _ in roots.values()])
    return circuit, {name: log_scale for name, (_, log_scale) in roots.items()}
