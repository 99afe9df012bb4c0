"""Rejection of the answers that a family of questions has given too often."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from symvqa.language.ir import Type
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, VALUES, Term, unfilter

_COUNT_SHARE = 0.3
_CUE_SHARE = 0.52
_SLACK = 0.75
_PATIENCE = 60


def fair_share(question: Term) -> float:
    """The share of a family's questions that may have one answer, going by the kind of answer."""
    if question.type is Type.NUMBER:
        return _COUNT_SHARE
    return 1 / len(VALUES[ATTRIBUTE_OF[question.value]]) if question.value in ATTRIBUTE_OF else 0.5


def cue(part: Term | str | int) -> Hashable:
    """What the text alone suggests about an answer: the operations, and how narrow each set sounds."""
    if not isinstance(part, Term):
        return ATTRIBUTE_OF.get(part, part) if isinstance(part, str) else part
    if part.type in (Type.SET, Type.CONCEPT):
        return unfilter(part)[0].operation, round(math.log2(max(part.prior, 1 / 64)))
    return None if part.type is Type.OBJECT else (part.operation, *map(cue, part.arguments))


class Balance:
    """Keeps every answer of one family within its share, and near a half among questions with one cue.

    The second rule is what stops "a large red metal cube" from meaning no and "a cube" yes.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._overall: Counter[Hashable] = Counter()
        self._by_cue: defaultdict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        self._refusals = 0

    def admit(self, question: Term, is_new: Callable[[Term], bool]) -> bool:
        """Whether the question may be asked, and if so count it. `is_new` is the last, dearest test."""
        answer = question.value
        if not _has_room(self._overall, answer, self._share):
            return False
        alike = self._by_cue[cue(question)]
        # The two rules can each wait for the answer that the other refuses; then the second yields.
        if self._refusals < _PATIENCE and not _has_room(alike, answer, max(self._share, _CUE_SHARE)):
            self._refusals += 1
            return False
        if not is_new(question):
            return False
        self._refusals = 0
        self._overall[answer] += 1
        alike[answer] += 1
        return True


def _has_room(given: Counter[Hashable], answer: Hashable, share: float) -> bool:
    return given[answer] <= share * given.total() + _SLACK
