"""Word vectors in GloVe's or word2vec's text format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from symvqa.datasets.documents import PathLike
from symvqa.language.errors import InputError


def phrase_vectors(path: PathLike, phrases: Sequence[str]) -> Float[np.ndarray, "phrases size"]:
    """The mean vector of each phrase's own words, with no sentence round them; zeros if none is listed."""
    words = [re.split(r"[\s_-]+", phrase) for phrase in phrases]
    wanted, found = {word for phrase in words for word in phrase}, dict[str, np.ndarray]()
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            word, *rest = line.split(maxsplit=1) or [""]
            # A cased file lists the commonest spelling first, and may have "words" with spaces in them.
            if (
                (word := word.lower()) in wanted
                and word not in found
                and re.match(r"[-+.]?\.?\d", rest[0] if rest else "")
            ):
                try:
                    found[word] = vector = np.array(rest[0].split(), np.float32)
                except ValueError:
                    raise InputError(f"{path}:{number}: expected a word and then numbers") from None
                if vector.shape != next(iter(found.values())).shape or not np.isfinite(vector).all():
                    raise InputError(
                        f"{path}:{number}: expected as many finite numbers as earlier words have"
                    )
    if not found:
        raise InputError(f"{path}: it has a vector for none of the domain's words")
    nothing = [np.zeros_like(next(iter(found.values())))]
    return np.stack(
        [np.mean([found[word] for word in phrase if word in found] or nothing, 0) for phrase in words]
    )
