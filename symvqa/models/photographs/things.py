"""Which of the detector's boxes are objects, and what they are called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Float

from symvqa.datasets.detections import RIVAL_IOU
from symvqa.language.domain import Concept, Domain
from symvqa.language.domain_file import load_domain
from symvqa.models.photographs.features import SAME_THING, Boxes, PhotoFeatures
from symvqa.models.photographs.priors import COMMON, FITTED, PRIORS, listed, sigmoid, softmax, spoken, stacked

_UNASKED, _CANDIDATES = 40, 64
_LEAST = 0.05
"""A box that is less likely than this is left out, unless it is the best for a name that was asked for."""

_PART = 0.9
"""How much less likely a part is to be an object, for a program that does not name it."""

_ONE_PLACE = 0.7
"""Boxes that overlap by this much are one object, unless a program names them differently."""


class Names:
    """The values of a domain's first attribute, or common names if an object may have several of those.

    Attributes:
        rivalrous: whether they truly exclude one another. An open domain's include synonyms.
    """

    def __init__(self, domain: Domain) -> None:
        self.rivalrous = domain.attributes[0].exclusive and not domain.open
        if not domain.attributes[0].exclusive:
            domain = load_domain({"attributes": {"name": {"values": COMMON}}})
        self.words = [spoken(value) for value in domain.attributes[0].values]
        masks = [domain.concept(domain.attributes[0], value).mask for value in domain.attributes[0].values]
        # A plural follows its singular and shares its mask. It would find a box round a whole group.
        firsts = {mask: at for at, mask in reversed(list(enumerate(masks)))}
        self.singular = np.array([firsts[mask] for mask in masks], int)
        self.plural = self.singular != np.arange(len(masks))
        forms = np.bincount(self.singular, minlength=len(masks))[self.singular]
        self.broad = np.array([mask.bit_count() for mask in masks]) > forms
        self.common = np.isin(self.words, COMMON)[self.singular]

    def naming(self, logits: Float[np.ndarray, "boxes words"]) -> Float[np.ndarray, "boxes words features"]:
        """Features of each word's being what a box is called."""
        return stacked(logits, self.common, self.plural, self.broad & ~self.common)


@dataclass
class ProposedObject:
    """An object. All its probabilities include the doubt that it is there at all.

    Attributes:
        guessed: its names, apart from those that a program asked for.
        asked: those.
        nouns: the concepts that it has by themselves, which rule out no name.
    """

    box: int
    guessed: np.ndarray
    asked: np.ndarray
    nouns: dict[Concept, float] = field(default_factory=dict)

    @property
    def names(self) -> np.ndarray:
        return self.asked / max(1, self.asked.sum()) + self.guessed * max(0, 1 - self.asked.sum())

    @property
    def sought(self) -> float:
        """That it is something that the program names."""
        return max([float(self.asked.sum()), *self.nouns.values()])

    @property
    def existence(self) -> float:
        return min(1.0, max([float(self.names.sum()), *self.nouns.values()]))


class Search:
    """Looks for one domain's names in one photograph."""

    def __init__(self, photo: PhotoFeatures, names: Names) -> None:
        self.photo, self.names, self.logits = photo, names, photo.logits(names.words)
        # A rare name is a weaker rival, by as much as it is less often the right one.
        weights = np.array(FITTED.naming, np.float32)
        self._priors = names.naming(np.zeros(len(names.words))) @ weights / weights[0]
        self._rivals = self.logits + (self._priors - weights[1] / weights[0]).astype(np.float32)

    def evidence(self, word: str, members: Sequence[int]) -> tuple[Boxes, np.ndarray, np.ndarray]:
        """The distinct boxes for a word that covers some names, best first, with scores and margins."""
        names, synonyms = self.names, {word, *(self.names.words[member] for member in members)}
        singulars = [member for member in members if not names.plural[member]]
        fits = self._rivals[:, singulars] if singulars else np.full((len(self.logits), 1), -np.inf)
        scores = np.maximum(self.photo.logits([word])[:, 0], fits.max(1))
        at = self.photo.distinct(scores, fits.argmax(1), SAME_THING, _CANDIDATES)
        rivals = [
            logits[at].max(1, where=np.array([word not in synonyms for word in words]), initial=-np.inf)
            for logits, words in ((self._rivals, names.words), (self.photo.common, COMMON))
        ]
        return at, scores[at], scores[at] - np.maximum(*rivals)

    def find(self, word: str, members: Sequence[int]) -> dict[int, float]:
        """The boxes that a word may fit, each with the probability that it does."""
        at, scores, margins = self.evidence(word, members)
        present = sigmoid(self.photo.presence(scores[0], margins[0]) @ FITTED.presence)
        chances = present * sigmoid(self.photo.instance(scores, margins) @ FITTED.instance)
        further = zip(at[1:].tolist(), chances.tolist(), strict=True)
        return {int(at[0]): float(present)} | {box: chance for box, chance in further if chance >= _LEAST}

    def called(self, box: int, members: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """A box's distribution over some of the names."""
        return softmax(FITTED.naming[0] * (self.logits[box] + self._priors)[members])

    @cached_property
    def _unasked(self) -> dict[int, float]:
        """The boxes that stand out, each with the probability of its own best name."""
        best = self.names.singular[self._rivals.argmax(1)]
        at = self.photo.distinct(self._rivals.max(1), best, _ONE_PLACE, _UNASKED)
        found = {name: self.find(self.names.words[name], [name]) for name in set(best[at].tolist())}
        return {box: found[best[box]][box] for box in at.tolist() if box in found[best[box]]}

    def things(self, asked: Sequence[Concept]) -> list[ProposedObject]:
        """What stands out, and whatever may be one of the concepts that a program asks for."""
        nothing = np.zeros(len(self.names.words))
        things = [
            ProposedObject(box, chance * self.called(box), nothing.copy())
            for box, chance in self._unasked.items()
        ]
        if asked:
            # Asked what is near a horse, nobody says its own leg.
            parts = self.photo.kinds(np.array(list(self._unasked), int))["part"]
            for thing, part in zip(things, parts, strict=True):
                thing.guessed *= 1 - _PART * part
        sought = nothing.astype(bool)
        # Narrow names go first, so that a class adds only what its members have not already given it.
        for concept in sorted(asked, key=lambda concept: (concept.mask.bit_count(), concept.mask)):
            members = concept.positions if concept.attribute.exclusive else []
            sought[members] = True
            unsaid = listed(PRIORS.unsaid.get(concept.name, ""))
            members = [member for member in members if self.names.words[member] not in unsaid] or members
            # Asked what kind of person someone is, nobody says "a person".
            kinds = [member for member in members if not self.names.broad[member]] or members
            for box, chance in self.find(spoken(concept.name), members).items():
                if members and self.names.rivalrous:
                    chance *= min(1, 2 * self.called(box)[members].sum())
                thing = self._thing_at(box, members, things)
                if members:
                    thing.asked[kinds] += max(0, chance - thing.asked[members].sum()) * self.called(
                        box, kinds
                    )
                else:
                    thing.nouns[concept] = max(chance, thing.nouns.get(concept, 0))
        for thing in things:
            thing.guessed[sought] = 0
            if thing.existence > thing.names.sum() and not sought.all():
                others = np.flatnonzero(~sought).tolist()
                lacking = (thing.existence - thing.names.sum()) / (1 - thing.asked.sum())
                thing.guessed[others] += lacking * self.called(thing.box, others)
        return [thing for thing in things if thing.sought > 0 or thing.existence >= _LEAST]

    def _thing_at(self, box: int, members: list[int], things: list[ProposedObject]) -> ProposedObject:
        """The object that a box shows, which is new unless one is in its place."""

        def needed(thing: ProposedObject) -> float:
            if not members or thing.nouns or thing.asked[members].any():
                return SAME_THING
            return RIVAL_IOU if thing.asked.any() else _ONE_PLACE

        if alike := [thing for thing in things if self.photo.iou[box, thing.box] > needed(thing)]:
            return max(alike, key=lambda x: (x.asked[members].any(), self.photo.iou[box, x.box]))
        things.append(ProposedObject(box, *np.zeros((2, len(self.names.words)))))
        return things[-1]
