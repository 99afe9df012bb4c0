"""A mistake of perception is explained by a minimal set of misperceived facts, and the step that they reach.

All the facts that the program reads are corrected. Then as many errors as possible are restored, slightest
first, while the answer stays right. The step named is the first through which the rest reach the answer, and
each step shows its value with just those corrected. The search has 4 s, and does not cover positions or
measurements. Objects are matched by their boxes, or else by location and attributes, which no metric does.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from symvqa.exact.booleans import time_limit
from symvqa.explain.misperceptions import Misperception, compare
from symvqa.explain.steps import Step
from symvqa.explain.things import value_words
from symvqa.explain.traces import Correction, Trace
from symvqa.explain.values import step_answers
from symvqa.inference.answering import Answer, run
from symvqa.inference.engines.exact_host import TooHard
from symvqa.language.program import Program
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.scenes import Scenes

_SECONDS, _NAMED, _MOVED = 4, 3, 0.1

_FAULTS = {
    "parsing": "The question was read wrongly. Compare this program with the true one.",
    "reasoning": "Perception is not to blame: the answer is wrong on the true scene too, or right under the "
    "default semantics.",
    "perception": "The scene was seen wrongly, but the facts to blame could not be singled out.",
}


def as_mistake(traced: Trace, truth: str, fault: str | None) -> Trace:
    """The trace of a wrong answer, whose only cause is the stage at fault, if even that is known."""
    traced = replace(traced, correction=Correction(truth, [], {}))
    if fault:
        return traced.blaming(None, _FAULTS[fault])
    if not traced.cause and not any(step.weakest for step in traced.steps):
        return traced.blaming(None, "No step is in doubt, so the program or the scene is confidently wrong.")
    return traced


def as_misperception(
    traced: Trace, program: Program, seen: Scenes, true: Scenes, partners: Int[np.ndarray, " objects"]
) -> Trace:
    """A trace `as_mistake`, with the errors in its scene that make it one, if they can be found in time."""
    with time_limit(_SECONDS), suppress(TooHard):
        program, true = program.over(seen.domain), true.reshape(())
        found = compare(program, as_probabilities(seen.reshape(())), as_probabilities(true), partners)
        right = run(program, true).answer
        if isinstance(right, int | list):
            right = found.slots[right] if isinstance(right, int) else sorted(found.slots[at] for at in right)

        def mend(errors: Sequence[Misperception]) -> bool:
            return run(program, found.corrected(errors)).answer == right

        if right is None or mend([]) or not mend(found.errors):
            return traced
        errors = _fewest(found.errors, mend)[::-1]
        before, after = (step_answers(program, found.corrected(some), None, {}) for some in ([], errors))
        changed = {
            at + 1: new
            for (at, old), new in zip(before.items(), after.values(), strict=True)
            if old and new and _differ(old, new)
        }
        number = _goes_wrong(traced.steps, changed, any(error.field == "existence" for error in errors))
        values = {
            step.number: value_words(changed[step.number].answer, found.missed)
            for step in traced.steps
            if step.number in changed and changed[step.number].answer != step.answer
        }
        said = [error.statement for error in errors[:_NAMED]]
        said += [f"{len(errors) - _NAMED} more facts are wrong"] * (len(errors) > _NAMED)
        verdict = f"{'; '.join(said)}, so step #{number} goes wrong."
        objects = [at for error in errors for at in error.objects if at not in found.missed]
        correction = Correction(value_words(right, found.missed), list(dict.fromkeys(objects)), values)
        return replace(traced.blaming(number, verdict[0].upper() + verdict[1:]), correction=correction)
    return traced


def _fewest(
    errors: list[Misperception], mend: Callable[[Sequence[Misperception]], bool]
) -> list[Misperception]:
    """Drops ever shorter runs of them, from the first on, while the rest still mend the answer."""
    length = len(errors)
    while length > 1:
        length, start = (length + 1) // 2, 0
        while start < len(errors):
            if mend(rest := errors[:start] + errors[start + length :]):
                errors = rest
            else:
                start += length
    return errors


def _differ(old: Answer, new: Answer) -> bool:
    """A member that is itself in doubt may come or go and leave the likeliest value as it was."""
    before, after = old.distribution, new.distribution
    moves = (abs(before.get(name, 0) - after.get(name, 0)) for name in before | after)
    return old.answer != new.answer or max(moves, default=0) > _MOVED


def _goes_wrong(steps: Sequence[Step], differ: Collection[int], of_existence: bool) -> int:
    """The first of the steps through which a difference reaches the answer."""
    by_number, path = {step.number: step for step in steps}, [steps[-1]]
    while sources := [source for source in path[-1].inputs if source in differ]:
        path.append(by_number[sources[0]])
    # `scene` has every object, so a missed or imagined one counts from the description that it fits.
    while of_existence and path[1:] and path[-2].operation == "filter":
        path.pop()
    return path[-1].number
