"""The metrics under `gqa` follow GQA's evaluation script.

They count only balanced questions and know no synonyms, so this `accuracy` can be a little under `eval`'s.

| field | meaning |
|---|---|
| `accuracy`, `open`, `binary` | Open questions are those of the structural type `query` |
| `validity`, `plausibility` | The share of answers among the question's choices in `--choices` |
| `consistency` | For each rightly answered question, the accuracy on those that it entails, averaged |
| `entailed_found` | The share of those entailed questions that were scored |
| `distribution` | Chi-square of predicted and true answers per global group, weighted by size, / 100 |

`consistency` is the official figure only if `entailed_found` is 1, which takes the `all` question file.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Mapping
from functools import cache
from typing import Any

import msgspec
import numpy as np

from symvqa.datasets.columns import (
    Column,
    Metric,
    as_flags,
    check_columns,
    mean_of,
    plain,
    spelt,
    unavailable,
)
from symvqa.datasets.documents import Document, PathLike
from symvqa.datasets.entries import entries
from symvqa.datasets.files import fields, typed
from symvqa.datasets.gqa.questions import GqaQuestion, GqaQuestions
from symvqa.datasets.predictions import predictions_by_id, record_id
from symvqa.language.errors import InputError, located

Choices = Mapping[str, Mapping[str, Collection[str]]]

_COMMON = ("color", "material", "shape")
"""What "What do they have in common?" may be answered with, whatever the choices file says."""


class _Choices(msgspec.Struct):
    valid: list[str]
    plausible: list[str]


def read_choices(path: PathLike, wanted: Container[str] | None = None) -> dict[str, dict[str, Any]]:
    """GQA's choices file: by question id, the `valid` and `plausible` answers. Only `wanted` ids are kept."""
    shared = cache(frozenset[str])
    document, found, name = Document(path), {}, None
    with located(path):
        for name, given in entries(document) if document.is_json else ():
            with located(f"question {name}"):
                if name is None:
                    raise InputError('expected {id: {"valid": [...], "plausible": [...]}}')
                if wanted is None or record_id(name) in wanted:
                    choices = msgspec.structs.asdict(typed(fields(given), _Choices))
                    found[record_id(name)] = {
                        kind: shared(tuple(answers)) for kind, answers in choices.items()
                    }
        if name is None:
            raise InputError("it is not a JSON object with each question's choices")
    return found


def gqa_metrics(
    questions: GqaQuestions | Iterable[GqaQuestion],
    predictions: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
    choices: Choices | None = None,
) -> dict[str, Metric]:
    """GQA's metrics, over the balanced questions that have an answer. One with no prediction is wrong.

    Args:
        questions: from `read_questions`.
        predictions: by question id, or a list in the submission format.
        choices: by question id, the `valid` and the `plausible` answers.

    Returns:
        Shares, but for `distribution`, where lower is better. `consistency` needs the entailed questions,
        and `entailed_found` is the share of them that are among the questions and have a prediction.
    """
    given = {name: spelt(prediction.answer) for name, prediction in predictions_by_id(predictions).items()}
    records = [record for record in _records(questions) if record.answer is not None]
    right = {record.question_id: given.get(record.question_id) == spelt(record.answer) for record in records}
    balanced = [record for record in records if record.balanced]
    if balanced and not any(question.question_id in given for question in balanced):
        raise InputError(f"no prediction has the id of a question, such as {balanced[0].question_id}")

    def accuracy(kind: str) -> Metric:
        typed = (question for question in balanced if question.structural_type)
        chosen = (question for question in typed if (question.structural_type == "query") == (kind == "open"))
        return mean_of(
            (right[question.question_id] for question in chosen), f"no question's `types` say it is {kind}"
        )

    def among(kind: str) -> Metric:
        if choices is None:
            return unavailable("it needs GQA's choices file")
        if lacking := [question.question_id for question in balanced if question.question_id not in choices]:
            return unavailable(f"the choices lack {len(lacking):,} of the questions, such as {lacking[0]}")
        allowed = (
            _COMMON if "Common" in (question.detailed_type or "") else choices[question.question_id][kind]
            for question in balanced
        )
        pairs = zip(balanced, allowed, strict=True)
        return mean_of(given.get(question.question_id) in map(spelt, allowed) for question, allowed in pairs)

    entailed = [
        [other for other in question.entailed.split() if other != question.question_id]
        for question in balanced
        if right[question.question_id]
    ]
    found = [[right[other] for other in others if other in right and other in given] for others in entailed]
    lacking = "no question that a rightly answered one entails has been scored"
    grouped = [question for question in balanced if question.global_group is not None]
    return {
        "accuracy": mean_of(
            (right[question.question_id] for question in balanced), "no question is balanced"
        ),
        "binary": accuracy("binary"),
        "open": accuracy("open"),
        "validity": among("valid"),
        "plausibility": among("plausible"),
        "consistency": mean_of((sum(flags) / len(flags) for flags in found if flags), lacking),
        **({"entailed_found": sum(map(len, found)) / sum(map(len, entailed))} if any(found) else {}),
        "distribution": _chi_square(
            Counter((question.global_group, spelt(question.answer)) for question in grouped),
            Counter((question.global_group, given.get(question.question_id)) for question in grouped),
        ),
    }


def _records(questions: Any) -> list[GqaQuestion]:
    if isinstance(questions, GqaQuestions):
        return list(questions.gqa_records)
    records = list(questions) if isinstance(questions, Iterable) else [questions]
    if not all(isinstance(record, GqaQuestion) for record in records):
        raise InputError('`questions` must be in GQA\'s format, as `read_questions(path, "gqa")` gives them')
    return records


def _chi_square(expected: Counter[tuple[Any, Any]], observed: Counter[tuple[Any, Any]]) -> Metric:
    """Each group's statistic over its true answers, weighted by its size, / 100."""
    if not expected:
        return unavailable("no question has a global group")
    sizes = Counter(group for group, _ in expected.elements())
    terms = (sizes[key[0]] * (observed[key] - count) ** 2 / count for key, count in expected.items())
    return sum(terms) / sizes.total() / 100


def ood_split(
    groups: Column, answers: Column, *, alpha: float = 0.2, all_groups: bool = False
) -> list[str | None]:
    """GQA-OOD's split: for each question `"head"`, `"tail"`, or None if its group is too even to be kept.

    A group is kept if its answers' normalised entropy is at most the mean less one standard deviation over
    the groups. An answer is tail if its count is under 1 + `alpha` times its group's mean count.

    Args:
        groups: each question's local group.
        all_groups: keep every group, for questions that are GQA-OOD's already.

    >>> ood_split(["a", "a", "a", "a", "b", "c"], ["red", "red", "red", "blue", "red", "red"])
    ['head', 'head', 'head', 'tail', None, None]
    """
    check_columns(groups=groups, answers=answers)
    keys = list(zip(map(plain, groups), map(spelt, answers), strict=True))
    counts: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    for (group, answer), count in Counter(keys).items():
        counts[group][answer] = count
    if not counts.keys() - {None}:
        return [None] * len(keys)
    entropies = np.array([_evenness(list(count.values())) for count in counts.values()])
    # When every group is even, the bound is 1 and would keep them all.
    kept = (entropies <= entropies.mean() - entropies.std() + 1e-12) & (entropies < 1 - 1e-9) | all_groups
    bounds = {
        group: (1 + alpha) * sum(answers.values()) / len(answers) - 1e-9
        for (group, answers), keep in zip(counts.items(), kept, strict=True)
        if keep
    }
    return [
        None if group not in bounds else "tail" if counts[group][answer] < bounds[group] else "head"
        for group, answer in keys
    ]


def _evenness(counts: list[int]) -> float:
    """Entropy over its maximum. The authors' script gives 1 to a group with one answer."""
    total = sum(counts)
    entropy = -sum(count / total * math.log(count / total) for count in counts)
    return entropy / math.log(len(counts)) if len(counts) > 1 else 1


def ood_accuracy(right: Column, split: Column) -> dict[str, Metric]:
    """Accuracy on all of GQA-OOD's questions, on its head and on its tail. `split` is as from `ood_split`.

    >>> ood_accuracy([True, False, True], ["head", "tail", None])
    {'all': 0.5, 'head': 1.0, 'tail': 0.0, 'head_count': 1, 'tail_count': 1}
    """
    check_columns(right=right, split=split)
    flags, parts = as_flags(right).tolist(), list(map(spelt, split))
    if not set(parts) <= {"head", "tail", None}:
        raise InputError('`split` has "head", "tail" or None for each question')
    head, tail = (
        [flag for flag, belongs in zip(flags, parts, strict=True) if belongs == part]
        for part in ("head", "tail")
    )
    return {
        "all": mean_of(head + tail, "no question is in a local group with uneven answers"),
        "head": mean_of(head, "no question is in the head"),
        "tail": mean_of(tail, "no question is in the tail"),
        "head_count": len(head),
        "tail_count": len(tail),
    }
