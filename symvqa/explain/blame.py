"""The step that is marked is the one at which an answer's confidence is lost.

Each step is run again with the answer as evidence, or for a Number with its side of the median. How far the
posterior of a step's outcome lies from its prior says how much of the answer's variance it explains. A step
is to blame for what it explains and its inputs do not, as far as the steps that read it pass that on. So
uncertainty that a later step resolves costs nothing, even if another branch has the same fact, and the order
in which a program is written does not count.

Uncertainty within a `where` is put down to the `where`. Only the 32 most uncertain steps are compared. Past
the time limit, the steps' own uncertainty decides, and the trace says so. This always uses the default
semantics, in which weights above 1 count as 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from symvqa.explain.facts import doubtable, stored_relations
from symvqa.explain.steps import Step
from symvqa.explain.things import FAINT
from symvqa.inference.answering import Answer
from symvqa.inference.engines.exact_host import TooHard
from symvqa.inference.evidence import steps_given, telling_evidence
from symvqa.language.ir import Node, Type, node
from symvqa.language.operations import OPERATIONS, named_slots
from symvqa.language.program import Program
from symvqa.scenes.numbers import as_probabilities
from symvqa.scenes.scenes import Scenes

_MOST_SUSPECTS = 32
_UNWEIGHED = 1e-6
"""The worth of doubt by itself. It decides only where no posterior tells the steps apart."""

_NARROWING = ("filter", "where")
_READING = ("scene", "where", "pick", "object")

Shares = dict[Any, float]
"""By outcome of a step, how much of the answer's variance it explains. None stands for having a value."""


class Blame(NamedTuple):
    """Attributes:
    step: the number of the one to blame, if any is.
    doubts: that step's doubtful outcomes with their probabilities, those that move the answer most first.
    """

    step: int | None
    verdict: str
    doubts: list[tuple[str | int, float]]


def lost_confidence(
    program: Program, scene: Scenes, steps: Sequence[Step], answer: Answer, weights: Any, exact: bool
) -> Blame:
    """For a program that has an answer. `exact` is whether its steps have the default semantics' values."""
    assert answer.probability is not None
    if answer.probability * answer.validity > 1 - FAINT:
        return Blame(None, "No step loses confidence.", [])
    nodes, plain = {step.number: program.steps[step.number - 1] for step in steps}, as_probabilities(scene)
    known = {step.number: step for step in steps if step.status == "ok" and not nodes[step.number].free}
    suspects = [step for step in known.values() if _doubt(step) and _adds_doubt(nodes[step.number], plain)]
    if not suspects:
        return Blame(None, "None of the steps that have a value here is to blame for the doubt.", [])
    suspects = sorted(suspects, key=_doubt, reverse=True)[:_MOST_SUSPECTS]
    numbers = sorted({at for step in suspects for at in (step.number, *step.inputs) if at in known})
    priors: list[Any] = [known[at] for at in numbers]
    posteriors, chance = priors, None
    with suppress(TooHard):
        asked, (evidence, chance) = [nodes[at] for at in numbers], telling_evidence(program, answer)
        if not exact:
            *priors, told = steps_given(program, scene, [*asked, evidence], None, weights)
            chance = told.validity * told.distribution.get("yes", 0)
        posteriors = steps_given(program, scene, asked, evidence, weights)
    weighed = posteriors is not priors and bool(chance) and any(given.validity for given in posteriors)
    shares = {
        at: _explained(nodes[at], prior, given if weighed else prior, chance if weighed else None)
        for at, prior, given in zip(numbers, priors, posteriors, strict=True)
    }
    passed = _passed_on(steps, known, shares, chance or 1)
    own = {
        step.number: {
            name: min(share, passed[step.number][name])
            for name, share in _beyond_inputs(step, shares).items()
        }
        for step in sorted(suspects, key=lambda step: step.number)
    }
    totals = {at: float(f"{sum(added.values()):.4g}") for at, added in own.items()}
    worst, *others = sorted(totals, key=totals.__getitem__, reverse=True)
    doubts = _doubts(known[worst], own[worst])
    verdict = f"Confidence is lost at #{worst}{_where(known[worst], doubts)}."
    if rivals := [f"#{at}" for at in others if totals[at] > totals[worst] / 2][:3]:
        verdict += f" About as much is lost at {' and '.join(rivals)}."
    if not weighed:
        verdict += " That goes by the steps' own doubt, since its effect on the answer could not be found."
    elif others and any(given.error for given in posteriors):
        verdict += " The steps' effects on the answer are sampled."
    return Blame(worst, verdict, doubts)


def _adds_doubt(step: Node, scene: Any) -> bool:
    """Whether it may be less sure than its inputs make it, since it draws lots or reads uncertain facts."""
    if step.operation in _READING or OPERATIONS[step.operation].weighted:
        return True
    if step.operation in ("==", "!="):
        return False
    words = [word for word in step.arguments if word.type in (Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE)]
    named = named_slots(Program(node(step.operation, tuple(words), step.type), scene.domain))
    facts = [
        scene.concepts[:, attribute.columns]
        for attribute in doubtable(scene.domain)
        if attribute.index in named
    ]
    facts += [scene.relations[slot] for slot in stored_relations(scene, named)]
    return any((np.minimum(chances, 1 - chances)[scene.mask] > FAINT).any() for chances in facts)


def _doubt(step: Step) -> float:
    return sum(p * (1 - p) for p in (*step.distribution.values(), step.validity or 1) if p < 1 - 1e-6)


def _explained(step: Node, prior: Any, given: Any, chance: float | None) -> Shares:
    """Var(P(evidence | outcome)) / P(evidence)^2, by Bayes' rule. `chance` is P(evidence)."""

    def moved(before: Any, after: Any) -> float:
        before, after = np.array(before, float), np.array(after, float)
        variance = np.divide((after - before) ** 2, before, where=before > 1e-6, out=np.zeros_like(before))
        return float(variance.sum() + _UNWEIGHED * (before * (1 - before)).sum())

    valid = min(1, given.validity / chance) if chance else prior.validity
    having = moved([prior.validity, 1 - prior.validity], [valid, 1 - valid])
    scale = valid**2 / prior.validity if prior.validity else 0
    pairs = {name: (p, given.distribution.get(name, 0)) for name, p in prior.distribution.items()}
    if step.type is not Type.SET:
        return {None: having + scale * moved(*zip(*pairs.values(), (0, 0), strict=True))}
    members = {at: having + scale * moved([p, 1 - p], [q, 1 - q]) for at, (p, q) in pairs.items()}
    return {None: having} | members


def _beyond_inputs(step: Step, shares: Mapping[int, Shares]) -> Shares:
    inputs = [shares[source] for source in step.inputs if source in shares]
    inherited = sum(max(source.values()) for source in inputs)
    # A filter takes over each member's own doubt. Any other step may take over that of any member.
    members = shares.get(step.inputs[0], {}) if step.operation in _NARROWING and step.inputs else {}
    return {
        name: max(0.0, share - members.get(name, inherited)) for name, share in shares[step.number].items()
    }


def _passed_on(
    steps: Sequence[Step], known: Container[int], shares: Mapping[int, Shares], chance: float
) -> dict[int, Shares]:
    """Each step's shares, cut to what its readers explain. The rest only correlates with the answer."""
    passed, readers = dict[int, Shares](), defaultdict[int, list[Step]](list)

    def through(reader: Step, source: int, name: Any) -> float:
        theirs = passed[reader.number]
        by_member = reader.operation in _NARROWING and reader.inputs[0] == source
        return theirs.get(name, theirs[None]) if by_member else sum(theirs.values())

    for step in reversed(steps):
        at = step.number
        # Without a posterior, a step's own variance bounds what it explains.
        bound: Shares = {None: _doubt(step) / chance**2 if at in known else np.inf}
        passed[at] = {
            name: min(share, sum(through(reader, at, name) for reader in readers[at]))
            if readers[at]
            else share
            for name, share in shares.get(at, bound).items()
        }
        for source in step.inputs:
            readers[source].append(step)
    return passed


def _doubts(step: Step, added: Shares) -> list[tuple[str | int, float]]:
    if step.type != Type.SET.value:
        return [(name, p) for name, p in step.likely if p < 1 - FAINT]
    most = max(added.values())
    members = [(at, p) for at, p in step.distribution.items() if added.get(at, 0) > most / 100]
    return sorted(members, key=lambda member: -added[member[0]])


def _where(step: Step, doubts: Sequence[tuple[str | int, float]]) -> str:
    if not doubts:
        return f", which has a value with probability {step.validity:.2f}" * (
            (step.validity or 1) < 1 - FAINT
        )
    name, chance = doubts[0]
    if step.type != Type.SET.value:
        return f", which gives {'object ' * step.over_objects}{name} with probability {chance:.2f}"
    said = f", where object {name} {'exists' if step.operation == 'scene' else 'is a member'}"
    more = len(doubts) - 1
    others = f", and {more} more {'is' if more == 1 else 'are'} in doubt" * bool(more)
    return f"{said} with probability {chance:.{2 if FAINT <= chance < 1 - FAINT else 3}f}{others}"
