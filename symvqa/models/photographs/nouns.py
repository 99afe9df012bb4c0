"""Whether a word that a program brings names a thing, or says something of one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from symvqa.datasets.gqa.vocabulary import singulars
from symvqa.language.domain_file import load_domain
from symvqa.models.photographs.priors import Embed

_RIDGE = 0.1


def are_nouns(phrases: Sequence[str], embed: Embed) -> list[bool]:
    """A phrase that begins with a relation, as `wearing a collar` does, is not one. A plural is."""
    relations, weights = {relation.name for relation in load_domain("gqa").relations}, _direction(embed)
    nounlike = (embed(phrases) @ weights[:-1] + weights[-1] > 0).tolist()
    return [
        (like or bool(singulars(phrase))) and phrase.split()[0] not in relations
        for phrase, like in zip(phrases, nounlike, strict=True)
    ]


@lru_cache(1)
def _direction(embed: Embed) -> np.ndarray:
    """Ridge regression from embeddings to whether a word of GQA's is a name. Both sides weigh alike."""
    domain = load_domain("gqa")
    names = domain.attributes[0].values
    others = {*domain.outcomes, *(relation.name for relation in domain.relations)} - set(names)
    rows = np.pad(embed([*names, *sorted(others)]).astype(float), ((0, 0), (0, 1)), constant_values=1)
    targets = np.repeat([1, -len(names) / len(others)], [len(names), len(others)])
    return np.linalg.solve(rows.T * np.abs(targets) @ rows + _RIDGE * np.eye(rows.shape[1]), rows.T @ targets)
