"""A program's run on one scene, step by step."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike

from symvqa.datasets.inputs.images import ImageLike
from symvqa.exact.booleans import time_limit
from symvqa.explain.blame import lost_confidence
from symvqa.explain.drawing import draw
from symvqa.explain.facts import decisive_facts
from symvqa.explain.steps import described_steps
from symvqa.explain.things import FAINT, things_of
from symvqa.explain.traces import Trace
from symvqa.explain.values import TOO_SLOW, step_answers
from symvqa.inference import causes
from symvqa.inference.answering import Answer, run
from symvqa.inference.engines.exact_host import TooHard
from symvqa.inference.joint import NOT_UNDERSTOOD, Reply
from symvqa.inference.semantics import MIN_VALIDITY, find_semantics
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.frontend.listing import listing_of
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_BLAME_SECONDS, _FACT_SECONDS = 3, 6


def trace(
    program: ProgramLike | None,
    scene: Scenes,
    *,
    image: ImageLike | None = None,
    points: ArrayLike | None = None,
    question: str | None = None,
    weights: ArrayLike | None = None,
    semantics: Semantics | str = "probabilistic",
    min_validity: float = MIN_VALIDITY,
    key: Array | None = None,
    answer: Answer | None = None,
    facts: bool = True,
) -> Trace:
    """Run a program on one scene as `run` does, keeping the value of each step.

    Args:
        program: None for a question that was not understood.
        image: a path, a Pillow image or an array, on which the scene's boxes lie.
        points: `[objects, 2]`, where objects that have no box are in the image.
        question: the page's heading.
        answer: to show in place of the program's own, such as a `Reply`. Its own saves running it again.
        facts: whether to find those that the answer depends on most.
    """
    if not isinstance(scene, Scenes) or np.prod(scene.shape) != 1:
        raise InputError("a trace is of one scene, such as `read_scenes(path)[0]`")
    if np.ndim(weights) > 1:  # type: ignore[arg-type]
        raise InputError("`weights` has a number for each step of the program")
    scene, chosen = scene.reshape(()), find_semantics(semantics)
    parsed = None if program is None else checked([program], scene.domain)[0].over(scene.domain)
    plain = as_probabilities(scene)
    things, candidates = things_of(plain, parsed), answer.candidates if isinstance(answer, Reply) else []
    traced = Trace(
        question=question,
        rivals=[(str(program), p) for program, p in candidates if program != parsed and p >= FAINT],
        semantics=chosen.name,
        answer=answer or Answer(None, None, 0.0, {}, NOT_UNDERSTOOD, []),
        objects={thing.index: thing for thing in things},
        drawing=draw(plain, things, image, points),
    )
    if parsed is not None:
        given = (
            None if weights is None else np.ravel(np.asarray(weights, float))[: len(parsed.steps)].tolist()
        )
        options = {"semantics": chosen, "min_validity": min_validity, "key": key}
        traced = _with_run(traced, parsed, scene, given, options, answer, facts)
    if traced.answer.status == "ok":
        return replace(traced, cause=None)
    return replace(traced, cause=traced.cause or causes.no_answer(traced.answer, parsed, scene))


def _with_run(
    traced: Trace,
    program: Program,
    scene: Scenes,
    weights: list[float] | None,
    options: dict[str, Any],
    shown: Answer | None,
    facts: bool,
) -> Trace:
    known = shown if shown and not isinstance(shown, Reply) and shown.came_from(program) else None
    answers, typed = step_answers(program, scene, weights, options, known), listing_of(program)
    own = answers.get(len(program.steps) - 1) or run(program, scene, **options)
    traced = replace(
        traced,
        program=str(program),
        source=typed.text,
        answer=shown or own,
        validity_meaning=causes.validity_meaning(shown or own, program),
        steps=described_steps(program, typed, answers, weights or ()),
        omitted=len(program.steps) - len(answers),
    )
    if own.status in causes.FAILURES:
        by_step = {program.steps[at]: answer for at, answer in answers.items() if answer is not TOO_SLOW}
        failure = causes.failing_step(program, scene, own.status, by_step.get)
        number = program.steps.index(failure.step) + 1
        traced = traced.blaming(number, f"The program fails at #{number}: {failure.reason}.")
        traced = replace(traced, cause=failure.reason)
    if not (answers and own.status in ("ok", *causes.FAILURES) and _has_gradient(program)):
        return traced
    # Causes come from the default semantics, in which a weight is a probability.
    chances = weights and np.minimum(weights, 1).tolist()
    if own.status == "ok":
        with time_limit(_BLAME_SECONDS):
            exact = options["semantics"].exact
            traced = traced.blaming(*lost_confidence(program, scene, traced.steps, own, chances, exact))
    if facts and traced.objects:
        traced = replace(traced, sought_facts=True)
        with time_limit(_FACT_SECONDS), suppress(TooHard):
            found = decisive_facts(program, as_probabilities(scene), own, chances, options["min_validity"])
            traced = replace(traced, facts=found)
    return traced


def _has_gradient(program: Program) -> bool:
    """Whether the default semantics runs it. Only `additive` takes a weight above 1."""
    return all(step.type is not Type.SET or (step.detail or 0) <= 1 for step in program.steps)
