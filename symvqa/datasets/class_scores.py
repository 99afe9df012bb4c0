"""A detector's class scores, in any of their usual forms, to a distribution over an attribute's outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symvqa.datasets.files import probability, typed
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError
from symvqa.language.limits import TOLERANCE


def read_scores(domain: Domain, attribute: Attribute, given: Any) -> tuple[np.ndarray, np.ndarray]:
    """A score for each outcome, and which outcomes were given one."""
    weights, listed = np.zeros(len(attribute.outcomes)), np.zeros(len(attribute.outcomes), bool)
    if isinstance(given, list) and not all(isinstance(each, str) for each in given):
        ids = _category_ids(domain, attribute)
        if ids and len(given) != len(attribute.values) and len(given) - max(ids) in (1, 2):
            return read_scores(domain, attribute, {id: given[id] for id in ids})
        if len(given) not in (len(attribute.values), len(attribute.outcomes)):
            by_id = f", or for each category id up to {max(ids)}" if ids else ""
            raise InputError(
                f"expected a score for each of the {len(attribute.values)} values{by_id}, not {len(given)}; "
                "leave out any score for the background"
            )
        weights[: len(given)], listed[: len(given)] = [probability(each) for each in given], True
        return weights, listed
    if not isinstance(given, Mapping):
        given = dict.fromkeys(given if isinstance(given, list) else [given], 1)
    for name, score in given.items():
        position = _position(domain, attribute, name)
        weights[position], listed[position] = weights[position] + probability(score), True
    return weights, listed


def _category_ids(domain: Domain, attribute: Attribute) -> Mapping[int, str]:
    return domain.categories if attribute is domain.attributes[0] else {}


def _position(domain: Domain, attribute: Attribute, name: Any) -> int:
    if isinstance(name, str) and (not name.isdecimal() or domain.meanings(name)):
        return domain.outcome(attribute, name)
    categories = _category_ids(domain, attribute) or dict(enumerate(attribute.values))
    if (number := typed(name, int)) not in categories:
        raise InputError(
            f"the domain `{domain.name}` has no category {number}; give class names, or a domain whose "
            "[categories] table has your detector's ids, as `coco` has COCO's"
        )
    return domain.outcome(attribute, categories[number])


def as_distribution(attribute: Attribute, weights: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """What scores leave over goes evenly to the outcomes not listed. Otherwise they are rescaled."""
    if not attribute.exclusive:
        return np.minimum(weights, 1)
    if listed.all() and not weights.any():
        raise InputError("every score is zero")
    if weights.sum() > 1 + TOLERANCE:
        # These are independent sigmoids. Given that exactly one holds, each counts by its odds.
        odds = weights / np.maximum(1 - weights, 1e-9)
        return odds / odds.sum()
    weights = np.where(listed, weights, max(0, 1 - weights.sum()) / max(1, (~listed).sum()))
    return weights / weights.sum()
