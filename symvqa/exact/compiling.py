"""Programs as circuits for scenes whose numbers are not known yet, as under `jit` and `grad`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symvqa.exact import numbers, numerals, questions
from symvqa.exact.booleans import Booleans, Cases, OverBudget
from symvqa.exact.circuits import Circuit
from symvqa.exact.diagrams import Diagrams, with_diagrams
from symvqa.exact.facts import Facts, partitions_of
from symvqa.exact.grounding import ground, only
from symvqa.exact.layers import Layers, layered
from symvqa.exact.questions import EXACTLY, VALID, Roots
from symvqa.exact.table import FactTable, Key
from symvqa.language.ir import Type
from symvqa.language.operations import names_a_region
from symvqa.language.program import Program
from symvqa.language.text import Rational
from symvqa.scenes.batch import bucket, padded_rows, text_rows
from symvqa.scenes.scenes import Scenes

_BUDGETS, _SECONDS = (2**14, 2**18, 2**22), 10

NODES = 2**25
"""The most nodes in all lanes together, or in all circuits. A gradient takes about 40 bytes for each."""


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
    code: Rational | None = None


class Compiled(NamedTuple):
    """A circuit for each task. The roots are validity, `EXACTLY`, the failures and then the answers.

    Attributes:
        answers: the `numerals_of` each one's answers, as `Targets.code`s or numbers.
        places: of those in its distribution. With `first` and `labels`, they are a `Numbering`.
        outcomes: as long as the longest distribution. Only its shape matters.
        digits: the `digits_needed`, where `EXACTLY` compares a Number with the true answer's digits.
        regions: whether it reads where objects are in the picture.
    """

    layers: Layers
    log_scales: Any
    answers: Any
    places: Any
    first: Any
    labels: Any
    outcomes: Any
    digits: Any
    regions: Any


class _Built(NamedTuple):
    """A circuit, each root's name with its `log_scale`, and any `digits_needed`."""

    circuit: Circuit
    log_scales: dict[Any, float]
    digits: int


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
    failures = sorted({name for done in built for name in done.log_scales if isinstance(name, tuple)})
    answers = [[name for name in done.log_scales if isinstance(name, Rational)] for done in built]
    most = max(1, *map(len, answers))
    padded = [[*found, *[None] * (most - len(found))] for found in answers]
    circuits, log_scales = [], []
    for (circuit, scales, _), found in zip(built, padded, strict=True):
        names = [VALID, EXACTLY, *failures, *found]
        roots = dict(zip(scales, circuit.roots.tolist(), strict=True))
        circuits.append(circuit._replace(roots=np.array([roots.get(name, 0) for name in names])))
        log_scales.append([scales.get(name, 0.0) for name in names])
    layers = layered(circuits, lanes)
    if (layers.edges[0].size // 2 + layers.entries[0].size) * max(lanes, len(tasks)) > 2 * NODES:
        raise OverBudget
    places, first, labels = zip(
        *(
            numerals.numbering(found if purpose.distribution else ())
            if task.program.type is Type.NUMBER
            else (found, 0, b"")
            for task, found in zip(tasks, answers, strict=True)
        ),
        strict=True,
    )
    return tuple(offsets), Compiled(
        layers=layers,
        log_scales=np.array(log_scales, np.float32),
        answers=np.stack([numerals.numerals_of(found) for found in padded]),
        places=padded_rows(places, most, 2**30),
        first=np.array(first, np.int32),
        labels=text_rows(labels, bucket(max(map(len, labels)), 1)),
        outcomes=np.zeros(bucket(1 + max(max(listed, default=0) for listed in places), 1), bool),
        digits=np.array([done.digits for done in built], np.int32),
        regions=np.array([names_a_region(task.program) for task in tasks]),
    )


def _built(task: Specialisation, table: FactTable, purpose: Purpose, diagrams: Diagrams) -> _Built:
    facts, is_set = Facts(table, diagrams, partitions_of(task.program)), task.program.type is Type.SET
    weights, digits = None if task.weights is None else table.weights(task.weights), 0

    def read(booleans: Booleans, number: numbers.Sum) -> Cases:
        nonlocal digits
        if purpose.code is not None:
            return only(purpose.code)(booleans, number)
        if not purpose.distribution and (digits := numerals.digits_needed(number)):
            return {EXACTLY: numerals.has_the_digits(facts, number, digits)}
        return numbers.outcomes(booleans, number)

    grounded = ground(task.program, facts, weights, guessing=True, read=read)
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
    return _Built(circuit, {name: log_scale for name, (_, log_scale) in roots.items()}, digits)
