"""A domain's names for things, with what is known of each before a picture is seen."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int

from symvqa.datasets.gqa.vocabulary import singulars
from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.models.photographs.lexicon import spoken
from symvqa.models.photographs.priors import Priors

OFTEN = 0.25
"""In the search for boxes, the weight of a name's log frequency beside the detector's logit."""


class Names:
    """The values of a domain's first attribute.

    Attributes:
        singular: each one's singular, by its position.
        breadth: the logarithm of how many names it covers.
        frequency: as `Priors.frequency`. People ask about a class more often than they call a thing by it.
        hint: what the search for boxes adds to its logit.
        values: as `Priors.values` gives them.
    """

    def __init__(self, domain: Domain, priors: Priors) -> None:
        self.domain, self.priors, self.attribute = domain, priors, domain.attributes[0]
        self.words = [spoken(value) for value in self.attribute.values]
        masks = [domain.concept(self.attribute, value).mask for value in self.attribute.values]
        # A plural follows its singular and shares its mask.
        firsts = {mask: at for at, mask in reversed(list(enumerate(masks)))}
        self.singular = np.array([firsts[mask] for mask in masks], int)
        self.plural = self.singular != np.arange(len(masks))
        forms = np.bincount(self.singular, minlength=len(masks))[self.singular]
        self.breadth = np.log(np.array([mask.bit_count() for mask in masks]) / forms, dtype=np.float32)
        self.embeddings, self.directions = priors.embed(self.words), priors.directions(self.words)
        self.frequency, self.nearness = (
            priors.frequency(self.words) - self.breadth,
            priors.nearness(self.words),
        )
        self.surplus = priors.surplus(self.words) + self.breadth
        self.hint = OFTEN * (self.frequency - self.surplus / 2)
        self.values = priors.values(self.nearness)
        self.partners, self.positions = lru_cache(4096)(self._partners), lru_cache(8)(self._positions)
        self._places = {value: at for at, value in enumerate(self.attribute.values)}

    def covered(self, word: str) -> Int[np.ndarray, " names"]:
        """The names that fall under a word, or under its singular."""
        for form in (word, *singulars(word)):
            for meaning in self.domain.meanings(form):
                if isinstance(meaning, Concept) and meaning.attribute == self.attribute:
                    return np.array(meaning.positions, int)
        return np.zeros(0, int)

    def among(self, noun: Concept) -> list[int]:
        """The names that a noun covers, in a domain that may have gained others."""
        values = (noun.attribute.values[at] for at in noun.positions)
        return [self._places[value] for value in values if value in self._places]

    def _positions(self, attribute: Attribute) -> Int[np.ndarray, " names"]:
        """Where these names are in such a domain."""
        places = {value: at for at, value in enumerate(attribute.values)}
        return np.array([places.get(value, -1) for value in self.attribute.values], np.int32)

    def _partners(
        self, phrase: str | None, subject: bool, others: tuple[str, ...]
    ) -> Float[np.ndarray, " names"]:
        """Each name's lift at one end of a relation, with one of some words, if any, at the other."""
        counts = self.priors.partners(phrase, subject, self.priors.kinship(others) if others else None)
        return self.priors.lift(self.nearness, counts)
