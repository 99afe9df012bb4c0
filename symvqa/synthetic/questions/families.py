"""Families of questions, and a trial of each on fixed scenes that finds what it can ask."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from symvqa.language.errors import InputError, located
from symvqa.synthetic.questions.balance import fair_share
from symvqa.synthetic.questions.descriptions import DescriptionSampler
from symvqa.synthetic.questions.facts import SceneFacts
from symvqa.synthetic.questions.options import QuestionOptions
from symvqa.synthetic.questions.terms import Subprogram, Unfit, length
from symvqa.synthetic.scenes import sample_scene

LONGEST_SHORT = 10
"""Steps in the longest program that is `short`. All longer ones are `long`."""

_TRIAL_SCENES = 100
_TRIAL_ATTEMPTS = 10_000
_TRIAL_DRAFTS = 200
_WRONG_LENGTHS = 80
_RARE = 0.02


class Draft(NamedTuple):
    """A well-posed question, worded only if it is accepted.

    Attributes:
        terms: Steps in the order in which to list them. The last is the question.
        pattern: Gives the text, with its choices still open.
    """

    terms: Sequence[Subprogram]
    pattern: Callable[[], str]


class Family(NamedTuple):
    """A way to draft questions, which raises `Unfit` when its random choices lead nowhere.

    Attributes:
        number: Its `question_family_index`.
        weight: How often it is asked, relative to the others.
        share: The most that one answer may make up of its questions. The trial sets it.
    """

    number: int
    name: str
    draft: Callable[[DescriptionSampler], Draft]
    weight: float = 1.0
    share: float = 1.0


def has_length(draft: Draft, options: QuestionOptions) -> bool:
    return options.length == "any" or (length(draft.terms[-1]) > LONGEST_SHORT) == (options.length == "long")


def usable(families: Sequence[Family], options: QuestionOptions) -> list[Family]:
    """The families that have questions of the length asked for, each with a share that it can keep to."""
    kept = []
    for family in families:
        with located(family.name):
            questions = _trial(family, options)
        if questions:
            share = max(fair_share(questions[0]), 1 / len({question.value for question in questions}))
            # The text of a family with one answer gives that answer away, so it is seldom asked.
            kept.append(family._replace(share=share, weight=family.weight * (_RARE if share == 1 else 1)))
    if not kept:
        steps = f"{'more than' if options.length == 'long' else 'at most'} {LONGEST_SHORT} steps"
        raise InputError(f"the templates seldom or never make programs of {steps}; choose another length")
    return kept


def _trial(family: Family, options: QuestionOptions) -> list[Subprogram]:
    """Questions of the right length, until they show enough answers to balance; none if it is rare."""
    rng = Random(0)
    causes: Counter[str] = Counter()
    questions: list[Subprogram] = []
    answers = set()
    misfits = 0
    for attempt in range(_TRIAL_ATTEMPTS):
        try:
            draft = family.draft(
                DescriptionSampler(_trial_scene(attempt % _TRIAL_SCENES), rng, options.redundancy)
            )
        except Unfit as unfit:
            causes[str(unfit)] += 1
            continue
        if not has_length(draft, options):
            misfits += 1
            if misfits > _WRONG_LENGTHS * (1 + len(questions) / 5):
                return []
            continue
        questions.append(draft.terms[-1])
        answers.add(questions[-1].value)
        if len(questions) == _TRIAL_DRAFTS or len(answers) * fair_share(questions[0]) >= 1:
            break
    if not questions and not misfits:
        found = "; ".join(f"{cause} ({times:,} times)" for cause, times in causes.most_common(3))
        raise InputError(f"not satisfied in {_TRIAL_ATTEMPTS:,} attempts on {_TRIAL_SCENES} scenes: {found}")
    return questions


@cache
def _trial_scene(index: int) -> SceneFacts:
    return SceneFacts(sample_scene(0, index).to_clevr())
