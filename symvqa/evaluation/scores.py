"""Metrics of any system's answers. Each takes plain lists or arrays, with one entry for each question."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np

from symvqa.datasets.columns import Column, Metric, as_flags, check_columns, mean_of, plain, spelt
from symvqa.language.errors import InputError


def are_right(predictions: Column, answers: Column) -> np.ndarray:
    """Whether each prediction is its question's answer. None is always wrong.

    >>> are_right(["Yes", 3, None], [True, "3", "red"]).tolist()
    [True, True, False]
    """
    check_columns(predictions=predictions, answers=answers)
    pairs = zip(map(spelt, predictions), map(spelt, answers), strict=True)
    return np.array([given is not None and given == truth for given, truth in pairs], bool)


def set_iou(predictions: Column, answers: Column) -> Metric:
    """The mean intersection over union of referring expressions' objects. Two empty sets score 1.

    Each entry is a collection of indices or ids, a single one, a Boolean mask, or None, which scores 0.

    >>> set_iou([[0, 1], 4, None, []], [[1, 2, 3], [4], [], []])
    0.5625
    """

    def members(entry: Any) -> set[Any]:
        array = np.asarray(list(entry) if isinstance(entry, set | frozenset) else entry)
        if array.dtype.kind == "f" and (array % 1).any():
            raise InputError("a set is indices, ids or a Boolean mask; of probabilities, give `p > 0.5`")
        return set(map(spelt, np.flatnonzero(array) if array.dtype == bool else array.ravel()))

    def overlap(given: Any, truth: Any) -> float:
        if plain(given) is None:
            return 0
        ours, theirs = members(given), members(truth)
        return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1

    check_columns(predictions=predictions, answers=answers)
    return mean_of(map(overlap, predictions, answers), "there are no referring expressions")


def contrast_consistency(right: Column, sets: Column) -> Metric:
    """The share of contrast sets whose members are all right. `sets` names each question's, or has None.

    >>> contrast_consistency([True, True, True, False, False], ["a", "a", "b", "b", None])
    0.5
    """
    check_columns(right=right, sets=sets)
    whole: dict[Hashable, bool] = {}
    for is_right, name in zip(as_flags(right).tolist(), map(plain, sets), strict=True):
        if not isinstance(name, Hashable):
            raise InputError("`sets` has the name of each question's set, such as [0, 0, 1], and no lists")
        if name is not None:
            whole[name] = whole.get(name, True) and is_right
    return mean_of(whole.values(), "no question is in a contrast set")


def entanglement(
    predictions: Column, values: Column, contexts: Column, seen: Iterable[tuple[Any, Any]]
) -> dict[str, Metric]:
    """TbD's entanglement: an attribute's accuracy on objects whose pair of values training had, and had not.

    Args:
        predictions: each object's predicted value, such as its shape.
        values: its true value.
        contexts: its true value of another attribute, such as its colour.
        seen: the (value, context) pairs of the training data.

    >>> entanglement(["cube", "cylinder"], ["cube", "cube"], ["gray", "red"], {("cube", "gray")})
    {'seen': 1.0, 'unseen': 0.0, 'seen_count': 1, 'unseen_count': 1}
    """
    check_columns(values=values, contexts=contexts)
    right, known = are_right(predictions, values), {tuple(map(spelt, pair)) for pair in seen}
    if any(len(pair) != 2 for pair in known):
        raise InputError('`seen` is pairs of a value and a context, such as [("cube", "gray")]')
    met = np.array([tuple(map(spelt, pair)) in known for pair in zip(values, contexts, strict=True)], bool)
    return {
        "seen": mean_of(right[met], "training had none of the objects' pairs"),
        "unseen": mean_of(right[~met], "training had all of the objects' pairs"),
        "seen_count": int(met.sum()),
        "unseen_count": int((~met).sum()),
    }


def context_swap(before: Column, after: Collection[Column]) -> dict[str, Metric]:
    """How often an answer changes when objects that the question does not rely on are swapped for others.

    Args:
        before: each question's prediction on its own scene.
        after: its predictions on any number of swapped scenes.

    Returns:
        The share of all `swaps` that `changed` the answer, and as `reliance` the share of the `count`
        questions whose answer some swap changed.

    >>> context_swap(["yes", "2"], [["yes", "no"], ["2", "2"]])
    {'changed': 0.25, 'reliance': 0.5, 'count': 2, 'swaps': 4}
    """
    check_columns(before=before, after=after)
    if not all(isinstance(plain(answer), list | tuple) for answer in after):
        raise InputError("`after` needs a list of predictions for each question, one for each swap")
    pairs = zip(before, after, strict=True)
    changes = [
        [spelt(other) != spelt(original) for other in others] for original, others in pairs if len(others)
    ]
    lacking = "no question has an object that can be swapped"
    return {
        "changed": mean_of((changed for row in changes for changed in row), lacking),
        "reliance": mean_of(map(any, changes), lacking),
        "count": len(changes),
        "swaps": sum(map(len, changes)),
    }


def relations_dropped(before: Column, after: Column, answers: Column) -> dict[str, Metric]:
    """Accuracy on questions with relations, and with those dropped. A small fall shows a shortcut.

    >>> relations_dropped(["red", "2"], ["red", "3"], ["red", "2"])
    {'accuracy': 1.0, 'dropped': 0.5, 'count': 2}
    """
    lacking = "no question has a relation"
    return {
        "accuracy": mean_of(are_right(before, answers), lacking),
        "dropped": mean_of(are_right(after, answers), lacking),
        "count": len(answers),
    }
