"""Answers are balanced by rejection sampling, within each family and each question type.

An answer stays within two questions of its share: a half for yes and no, 1/n for an attribute of n values,
and 30% for a number. Among a family's questions that sound alike (the same kind of clause, and descriptions
about as narrow), no answer gets much more than half.

Families take turns, and one that fails on a scene is skipped, so hard families are somewhat rarer. Scenes
with long-tailed concepts still get balanced answers, so families that need rare ones ask less.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from symvqa.language.ir import Type
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, VALUES, Subprogram, unfilter

_COUNT_SHARE = 0.3
_CUE_SHARE = 0.52
_TYPE_MARGIN = 0.01
_SLACK = 0.75
_PATIENCE = 60
# The rarer clauses share one cue, since a cue that seldom comes back balances nothing.
_COMMON_SOURCES = ("scene", "relate", "same")


def fair_share(question: Subprogram) -> float:
    """The share of a family's questions that may have one answer, going by the kind of answer."""
    if question.type is Type.NUMBER:
        return _COUNT_SHARE
    return 1 / len(VALUES[ATTRIBUTE_OF[question.value]]) if question.value in ATTRIBUTE_OF else 0.5


def cue(part: Subprogram | str | int) -> Hashable:
    """What the text alone suggests about an answer: the operations, and how narrow each set sounds."""
    if not isinstance(part, Subprogram):
        return ATTRIBUTE_OF.get(part, part) if isinstance(part, str) else part
    if part.type in (Type.SET, Type.CONCEPT):
        source = unfilter(part)[0].operation
        return source in _COMMON_SOURCES and source, round(math.log2(max(part.prior, 1 / 64)))
    return None if part.type is Type.OBJECT else (part.operation, *map(cue, part.arguments))


def kind(question: Subprogram) -> Hashable:
    """The question's type as CLEVR counts them: its last operation, and the attribute if it has one."""
    return question.operation, ATTRIBUTE_OF.get(question.value) or ATTRIBUTE_OF.get(
        question.arguments[0].value
    )


class Balance:
    """Limits each answer's share of a family, of a type, and of a family's questions with one cue.

    The limit by type matters while families are small and their slack adds up. The limit by cue
    stops "a large red metal cube" from meaning no and "a cube" yes.
    """

    def __init__(self) -> None:
        self._given: defaultdict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        self._refusals: Counter[int] = Counter()

    def admit(
        self, family: int, share: float, question: Subprogram, is_new: Callable[[Subprogram], bool]
    ) -> bool:
        """Whether the question may be asked, and if so count it. `is_new` is the last, dearest test."""
        answer, in_family = question.value, self._given[family]
        if not _has_room(in_family, answer, share):
            return False
        of_type, with_cue = self._given[kind(question)], self._given[family, cue(question)]
        # The limits can each wait for the answer that another refuses; then all but the family's yield.
        if self._refusals[family] < _PATIENCE and not (
            _has_room(of_type, answer, share + _TYPE_MARGIN, slack=0)
            and _has_room(with_cue, answer, max(share, _CUE_SHARE))
        ):
            self._refusals[family] += 1
            return False
        if not is_new(question):
            return False
        self._refusals[family] = 0
        for given in (in_family, of_type, with_cue):
            given[answer] += 1
        return True


def _has_room(given: Counter[Hashable], answer: Hashable, share: float, slack: float = _SLACK) -> bool:
    return given[answer] <= share * given.total() + slack
