"""What is likely before a picture is seen: frequencies, smoothed so that any word has them.

A word borrows the counts of the words whose embeddings are near its own, and a relation those of the phrases
that have its layout. A lift is the logarithm of how much likelier something is than it is in general.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from symvqa.models.photographs.frequencies import Frequencies
from symvqa.models.photographs.layouts import layout_of
from symvqa.models.photographs.lexicon import spoken

Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts width"]]

_REACH = 0.15
"""The fall in cosine over which a neighbour's counts lose a factor of e."""

_SAME_LAYOUT, _VALUES, _TRIPLES = 0.1, 5.0, 1.5
"""What another phrase of a layout counts for, and the pseudo-counts of a name's values and of its triples."""

_SIDEWAYS = ("left", "right", "beside")


class Priors:
    """Attributes:
    names: those that were counted. Arrays over `known` follow them.
    """

    def __init__(self, frequencies: Frequencies, embed: Embed) -> None:
        said = {*frequencies.names, *(row[0] for row in frequencies.values)}
        said |= {name for row in frequencies.triples for name in (row[0], row[2])}
        self.names, self.embed, self._frequencies = sorted(said - {""}) or ["thing"], embed, frequencies
        vectors, places = embed(self.names), {name: at for at, name in enumerate([*self.names, ""])}
        self._mean = vectors.mean(0)
        self._directions = self.directions(self.names)
        self._values = {word: at for at, word in enumerate(sorted({row[1] for row in frequencies.values}))}
        self._said = np.zeros((len(self.names), len(self._values) + 1), np.float32)
        for name, value, count in frequencies.values:
            self._said[places[name], self._values[value]] = count
        self._phrases = sorted({row[1] for row in frequencies.triples})
        phrases = {phrase: at for at, phrase in enumerate(self._phrases)}
        rows = [(places[a], phrases[phrase], places[b]) for a, phrase, b, _ in frequencies.triples]
        self._subjects, self._relations, self._objects = np.array(rows, int).reshape(-1, 3).T
        self._counts = np.array([row[3] for row in frequencies.triples])
        self._layouts = np.array([layout_of(phrase) for phrase in self._phrases], str)
        self._usual = self.partners(None, False, None) + 0.1
        totals = self._said.sum(0) + 1
        self.usual_values = totals / totals.sum()
        self.kinship = lru_cache(4096)(self._kinship)

    def frequency(self, words: Sequence[str]) -> Float[np.ndarray, " words"]:
        """The logarithm of how often each is a thing's name, which is 0 for an everyday one."""
        return np.log([(self._frequencies.names.get(word, 0) + 1) / 100 for word in words], dtype=np.float32)

    def surplus(self, words: Sequence[str]) -> Float[np.ndarray, " words"]:
        """The logarithm of how much more often the detector gives each name than people do."""
        said, detected = self._frequencies.names, self._frequencies.detected
        ratios = [(detected[word] + 5) / (said.get(word, 0) + 5) if word in detected else 1 for word in words]
        return np.log(ratios, dtype=np.float32)

    def leanings(self, values: Sequence[str]) -> Float[np.ndarray, " values"]:
        return np.array([self._frequencies.leanings.get(value, 0) for value in values], np.float32)

    def directions(self, words: Sequence[str]) -> Float[np.ndarray, "words width"]:
        """Unit embeddings, without the part that all words share."""
        centred = self.embed([spoken(word) for word in words]) - self._mean
        return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)

    def nearness(self, words: Sequence[str]) -> Float[np.ndarray, "words known"]:
        return np.exp((self.directions(words) @ self._directions.T - 1) / _REACH)

    def _kinship(self, words: tuple[str, ...]) -> Float[np.ndarray, " known"]:
        """What each counted name counts for, as one of some words."""
        return self.nearness(words).max(0)

    def values(self, nearness: Float[np.ndarray, "things known"]) -> Float[np.ndarray, "things counted"]:
        """Of what is said of each thing, each value's share. `columns` finds a word in it."""
        counts = nearness @ self._said + _VALUES * self.usual_values
        return counts / counts.sum(1, keepdims=True)

    def columns(self, values: Sequence[str]) -> list[int]:
        return [self._values.get(spoken(value), -1) for value in values]

    def partners(
        self, phrase: str | None, subject: bool, others: Float[np.ndarray, " known"] | None
    ) -> Float[np.ndarray, " known"]:
        """How often each name is the subject, or else the object, of a relation to others. None is any."""
        weights, layout = self._counts, phrase and layout_of(phrase)
        if phrase is not None:
            shares = np.where(np.equal(self._phrases, phrase), 1, _SAME_LAYOUT * (self._layouts == layout))
            weights = weights * shares[self._relations]
        ends = [(self._subjects, self._objects), (self._objects, self._subjects)]
        chosen = ends if phrase is None or layout in _SIDEWAYS else [ends[not subject]]
        fits = np.ones(len(self.names) + 1) if others is None else np.append(others, 0)
        found = sum(np.bincount(ours, weights * fits[theirs], len(fits)) for ours, theirs in chosen)
        return np.asarray(found, np.float32)[:-1]

    def lift(
        self, nearness: Float[np.ndarray, "things known"], counts: Float[np.ndarray, " known"]
    ) -> Float[np.ndarray, " things"]:
        """Of each thing, among some `partners`."""
        expected = self._usual * (counts.sum() / self._usual.sum())
        found, usual = (nearness @ np.column_stack([counts, expected])).T
        return np.log((found + _TRIPLES) / (usual + _TRIPLES))
