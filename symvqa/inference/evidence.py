"""The values of a program's steps, given its answer."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from symvqa.inference.answering import Answer, describe
from symvqa.inference.engines.exact_host import exact_results
from symvqa.inference.targets import evidence_of
from symvqa.language.domain import NONE
from symvqa.language.ir import Node, Type, constant, node
from symvqa.language.program import Program
from symvqa.scenes.scenes import Scenes


def steps_given(
    program: Program, scene: Scenes, steps: Sequence[Node], evidence: Node | None, weights: Any
) -> list[Answer]:
    """The true values of some steps that use no variable, in the worlds where a Bool holds.

    Each one's validity is the probability that it has a value and that the Bool holds.
    """

    def conditioned(step: Node) -> Node:
        outcomes = step.detail if step.type is Type.VALUE else None
        return node("given", (step, evidence), step.type, outcomes) if evidence else step

    asked = [Program(conditioned(step), program.domain) for step in steps]
    by_step = dict(zip(program.steps, weights or (), strict=False))
    rows = [[by_step.get(step, 1.0) for step in alone.steps] for alone in asked] if weights else None
    return describe(exact_results(asked, scene, np.zeros(len(asked), int), rows, 0, None), scene)


def telling_evidence(program: Program, answer: Answer) -> tuple[Node, float]:
    """A Bool that says what a program's answer is, and the probability that it holds and is valid.

    Of a Number it says on which side of the median it lies. A count is about as likely to be just its mode
    with any one object as without, so the mode would tell little of the objects.
    """
    root, chance = program.root, answer.probability or 0.0

    def holds(operation: str, *arguments: Node) -> Node:
        return node(operation, arguments, Type.BOOL)

    def number(value: Any) -> Node:
        return constant(value, Type.NUMBER)

    def slot(index: Any) -> Node:
        return node("object", (number(index),), Type.OBJECT)

    if root.type is Type.BOOL:
        evidence = root if answer.answer == "yes" else holds("not", root)
    elif root.type is Type.OBJECT:
        evidence = holds("==", root, slot(answer.answer))
    elif root.type is Type.VALUE:
        # `none` is the one value that does not equal itself.
        is_none = answer.answer == NONE and not isinstance(root.detail, tuple)
        evidence = (
            holds("!=", root, root) if is_none else holds("==", root, constant(answer.answer, Type.LABEL))
        )
    elif root.type is Type.NUMBER:
        values: Any = sorted((evidence_of(program, text), p) for text, p in answer.distribution.items())
        below = zip((value for value, _ in values), accumulate(p for _, p in values), strict=True)
        median, chance = min(below, key=lambda pair: abs(pair[1] - 0.5))
        evidence = holds("<=", root, number(median))
    else:
        members = [slot(found.index) for found in answer.objects]
        evidence = holds("==", node("count", (root,), Type.NUMBER), number(len(members)))
        for member in members:
            evidence = holds("and", evidence, holds("exist", node("intersect", (member, root), Type.SET)))
    return evidence, chance * answer.validity
