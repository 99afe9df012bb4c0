"""Training on answers, and on modules' marked spans if they are given.

Each passage has its own numbers, so under `jit` the loss would compile again for every question. But the
gradient of log P(answer) in a fact's logit is its posterior less its prior, and `posterior` compiles nothing.
"""

import re
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
from drop import Gold, f1
from programs import DOMAIN
from scenes import Grounding
from scipy.special import expit
from scoring import Inputs, Scorer, joined, score

import symvqa

MARKED = 12.0
"""What a mark adds to a logit. It is finite, because some marks contradict their question's answer."""


class Example(NamedTuple):
    grounding: Grounding
    inputs: Inputs
    gold: Gold


def is_right(grounding, gold):
    """A program for whether the question's program gives the true answer, or None if nothing would."""
    if "role" in grounding.phrases:
        names = enumerate(grounding.passage.names, len(grounding.passage.events))
        texts = {f"object({at})": grounding.passage.in_full(name) for at, name in names}
    elif grounding.question.type.endswith("comparison"):
        texts = {name: " ".join(words) for name, words in grounding.phrases.items()}
    else:
        texts = {number: number for number in re.findall(r"\d+", gold.answers[0][0])}
    scores = {outcome: f1(text, gold.answers[:1]) for outcome, text in texts.items()}
    right = [f"answer == {outcome}" for outcome, score in scores.items() if 0 < score >= max(scores.values())]
    if not right:
        return None
    program = symvqa.parse(f"let answer = {grounding.program}; {' or '.join(right)}", DOMAIN)
    try:
        posterior(grounding, program, 0.0)
    except symvqa.InputError:  # No choice of facts gives it, as when a date was not recognised.
        return None
    return program


def marks(grounding, gold):
    """For each fact, `MARKED` if the modules' spans say that it holds, minus that if not, and otherwise 0."""

    def marked(*modules):
        spans = next((gold.spans[module] for module in modules if module in gold.spans), [])
        return {_event_at(grounding.passage.events, span) for span in spans}

    found, kept = marked("ground-two-nums", "ground-two-dates", "find-events"), marked("after-filter-events")
    relocated = marked("after-max-event", "after-min-event", "find-events")
    named = {at for span in gold.spans.get("relocate", []) for at in span}

    def holds(phrase, event, target):
        if "find-two-events" in gold.spans:  # The marks do not say which of the two is which.
            return None if event in found else False
        if phrase == "a":
            return event in found
        if phrase == "b":
            return event in kept if event in found else None
        return not named.isdisjoint(grounding.objects[target].tokens) if event in relocated else None

    return np.array([{True: MARKED, False: -MARKED, None: 0}[holds(*fact)] for fact in grounding.facts])


def _event_at(events, span):
    """The event that shares the most tokens with a span, of those whose mention does if there are any."""
    shared = [(not set(span).isdisjoint(e.mention), len(set(span) & set(e.tokens))) for e in events]
    return shared.index(max(shared))


def posterior(grounding, right, logits):
    """Each fact's probability once the answer is known. One that cannot be reached says nothing."""
    if right is None:
        return expit(logits)
    return grounding.probabilities(symvqa.posterior(right, grounding.scene(logits), True).scene)


def train(examples, *, supervised, steps, seed, batch=16):
    """A `Scorer`, from the examples' answers and, if `supervised`, their marked spans."""
    groundings, inputs, golds = zip(*examples, strict=True)
    rights = list(map(is_right, groundings, golds))
    marked = list(map(marks, groundings, golds)) if supervised else [0] * len(examples)
    rng, keys = np.random.default_rng(seed), jax.random.split(jax.random.key(seed), steps + 1)
    scorer = Scorer(inputs[0], keys[-1])
    state = _optimizer(steps).init(eqx.filter(scorer, eqx.is_array))
    for key in keys[:-1]:
        chosen = rng.permutation(len(examples))[:batch]
        rows, ends = joined([inputs[at] for at in chosen])
        logits = np.asarray(score(scorer, rows, key))
        labels = [
            posterior(groundings[at], rights[at], own + marked[at])
            for at, own in zip(chosen, np.split(logits, ends), strict=False)
        ]
        errors = np.zeros_like(logits)
        errors[: ends[-1]] = expit(logits[: ends[-1]]) - np.concatenate(labels)
        scorer, state = _step(scorer, state, rows, key, errors, steps)
    return scorer


def _optimizer(steps):
    return optax.adamw(optax.cosine_decay_schedule(2e-2, steps), weight_decay=0.1)


@eqx.filter_jit
def _step(scorer, state, rows, key, errors, steps):
    gradients = eqx.filter_grad(lambda scorer: scorer(rows, key) @ errors)(scorer)
    updates, state = _optimizer(steps).update(gradients, state, eqx.filter(scorer, eqx.is_array))
    return eqx.apply_updates(scorer, updates), state
