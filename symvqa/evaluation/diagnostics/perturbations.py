"""`eval` measures context swap and dropped relations by perturbing scenes and questions.

**Context swap.** One object that is in none of the program's descriptions takes the concepts of a random
object from the data, 4 times a question. Swaps that change the answer in the likeliest world are discarded.
A swap edits the scene and not the picture, unlike SwapMix. So it measures how far uncertainty about other
objects reaches the answer, and is 0 on crisp scenes.

**Relations dropped.** Only questions that have a relation count. Each `relate` becomes `scene`, or with
`--from-text` the parser reads the question without its relation words. A description that then fits several
objects gives no answer.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symvqa.datasets.columns import Metric
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.evaluation.accuracy import Report, Scored
from symvqa.evaluation.scores import context_swap, relations_dropped
from symvqa.evaluation.system import System
from symvqa.evaluation.true_scenes import present
from symvqa.inference.semantics import SEMANTICS
from symvqa.language.answers import answer_spelling
from symvqa.language.domain import Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import Node, Type, node, walk
from symvqa.language.program import Program
from symvqa.scenes.scenes import Scenes

SWAPS, _DONOR_SCENES = 4, 64


def without_relations(program: ProgramLike) -> Program:
    """The program with `scene` in place of each `relate`, which is what a weight of 0 gives.

    >>> print(without_relations("the(cube) | relate(left) | filter(red) | count"))
    scene | filter(red) | count
    """
    if not isinstance(program, Program):
        [program] = checked([program], None)
    made: dict[Node, Node] = {}
    for step in walk(program.root):
        made[step] = (
            node("scene", (), Type.SET)
            if step.operation == "relate"
            else node(step.operation, tuple(map(made.__getitem__, step.arguments)), step.type, step.detail)
        )
    return Program(made[program.root], program.domain)


def drop_relation_words(text: str, domain: DomainLike = "clevr") -> str:
    """A question without the words that name the domain's stored relations.

    >>> drop_relation_words("What is left of the cube behind it?")
    'What is of the cube it?'
    """
    return re.sub(_relation_words(load_domain(domain)), "", text, flags=re.IGNORECASE).strip()


def _relation_words(domain: Domain) -> str:
    words = (
        word
        for word, meanings in domain.names.items()
        if any(isinstance(meaning, Relation) and not meaning.order for meaning in meanings)
    )
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return rf"\s*\b(?:{choices})\b" if choices else "(?!)"


def measure_relations_dropped(system: System, report: Report, marks: Scored) -> dict[str, Metric]:
    """A parser reads the questions without their relation words. Otherwise the programs lose theirs."""
    domain = system.scenes.domain
    if system.read:
        texts = [(questions.records[at].question or "").strip() for questions, at in report.places(marks)]
        shorter = [drop_relation_words(text, domain) for text in texts]
        rows = np.flatnonzero([a != b for a, b in zip(texts, shorter, strict=True)])
        ran = system.ask([shorter[at] for at in rows], marks.scene[rows])
    else:
        system, marks, programs = system.focus(report, marks)
        rows = np.flatnonzero(
            [any(step.operation == "relate" for step in program.steps) for program in programs]
        )
        ran = system.run([without_relations(programs[at]) for at in rows], marks.scene[rows])
    answers = report.files[0].as_submitted(system.numbered(ran, marks.scene[rows]))
    columns = marks.answer[rows], answers, marks.truth[rows]
    return relations_dropped(*(list(map(answer_spelling(domain), column)) for column in columns))


class _Swapped(NamedScenes):
    """Scenes of a source, each with one object's concepts replaced by a row of `donors`."""

    def __init__(self, source: NamedScenes, swaps: np.ndarray, donors: np.ndarray) -> None:
        self._source, self._swaps, self._donors, self.domain = source, swaps, donors, source.domain
        self.images = [source.images[at] for at in swaps[:, 0]]
        self.slots = [source.slots[at] for at in swaps[:, 0]]

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        origins, objects, donors = self._swaps[list(positions)].T
        used, places = np.unique(origins, return_inverse=True)
        scenes: Any = self._source.scenes(used.tolist(), slots).map(lambda array: np.asarray(array)[places])
        scenes.concepts[np.arange(len(places)), objects] = self._donors[donors]
        return scenes


def measure_context_swap(system: System, marks: Scored, programs: Sequence[Program]) -> dict[str, Metric]:
    """Each swap gives one object that a program does not rely on the concepts of a random one of its sort.

    Swaps that change the answer in the scene's likeliest world change the truth, and do not count.
    """
    source, rng = system.scenes, np.random.default_rng(0)
    likeliest = System(source, SEMANTICS["crisp"])
    uses = [(row, step) for row, program in enumerate(programs) for step in _descriptions(program)]
    described = likeliest.run([step for _, step in uses], [marks.scene[row] for row, _ in uses])
    relied: list[set[int]] = [set() for _ in programs]
    for (row, _), members in zip(uses, described.answers, strict=True):
        relied[row].update(np.ravel([] if members is None else members).tolist())

    sorts, pool = {}, [np.zeros((0, len(source.domain.outcomes)), np.float32)]
    for position in rng.permutation(np.unique(marks.scene)).tolist():
        scene = source.scenes([position])
        objects = np.flatnonzero(present(scene))
        concepts = np.asarray(scene.concepts)[0, objects]
        sorts[position] = dict(zip(objects.tolist(), _sorts(concepts, source.domain), strict=True))
        pool += [concepts] * (len(pool) <= _DONOR_SCENES)
    donors = np.concatenate(pool)
    donor_sorts = _sorts(donors, source.domain)
    tried = []
    for row, position in enumerate(marks.scene.tolist()):
        context = [index for index in sorts[position] if index not in relied[row]]
        for chosen in rng.choice(context, SWAPS).tolist() if context else ():
            fitting = np.flatnonzero(donor_sorts == sorts[position][chosen])
            tried += [(row, position, chosen, rng.choice(fitting))] if fitting.size else []

    table = np.array(tried, int).reshape(-1, 4)
    rows, swapped = table[:, 0], _Swapped(source, table[:, 1:], donors)
    asked, index = [programs[row] for row in rows], np.arange(len(rows))
    truths = likeliest.run(programs, marks.scene).answers
    kept = replace(likeliest, scenes=swapped).run(asked, index).answers
    after: list[list[object]] = [[] for _ in programs]
    answers = replace(system, scenes=swapped).run(asked, index).answers
    for row, truth, answer in zip(rows, kept, answers, strict=True):
        if truth is not None and truth == truths[row]:
            after[row].append(answer)
    return context_swap(system.run(programs, marks.scene).answers, after)


def _sorts(concepts: np.ndarray, domain: Domain) -> np.ndarray:
    """What a swap has to keep: the sort of entity, and the image that it is in."""
    images = concepts[:, domain.images.columns].argmax(1) if domain.images else 0
    return concepts[:, domain.sort.columns].argmax(1) + len(domain.sort.values) * images


def _descriptions(program: Program) -> list[Program]:
    """The Sets and Objects that a program uses whole, rather than only narrowing them further."""
    used = {argument for step in program.steps if step.operation != "filter" for argument in step.arguments}
    return [
        Program(step, program.domain)
        for step in program.steps
        if step.type in (Type.SET, Type.OBJECT) and not step.free and (step in used or step is program.root)
    ]
