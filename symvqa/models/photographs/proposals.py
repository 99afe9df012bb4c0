"""The boxes that may be each thing that a program asks about, and the evidence for each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from symvqa.datasets.gqa.vocabulary import singulars
from symvqa.language.domain import Concept
from symvqa.models.photographs.features import Boxes, PhotoFeatures, softmax, stacked
from symvqa.models.photographs.lexicon import spoken
from symvqa.models.photographs.mentions import Use
from symvqa.models.photographs.names import OFTEN, Names
from symvqa.models.photographs.requests import Request, Subject
from symvqa.scenes.geometry import areas, centres, sigmoid

BOX_FEATURES, NAME_FEATURES = 23, 16

NAMES = 20
"""The likeliest names that a box keeps."""

_FEW, _SOME, _MANY = 6, 12, 24
_CLASS = 24
_SYNONYM, _SHARP, _STANDS_OUT = 0.55, 2.0, 2.0


class Proposals(NamedTuple):
    """One subject's boxes, best first.

    Attributes:
        names: what each may be called, by position among the domain's names, or -1.
        english: the likeliest of each one's everyday names, and `shares` how likely each is.
        share: less than 1 for a faint box that has no noun, or that a closed domain has a better name for.
    """

    boxes: Boxes
    features: Float[np.ndarray, "boxes features"]
    names: Int[np.ndarray, "boxes names"]
    naming: Float[np.ndarray, "boxes names features"]
    english: Int[np.ndarray, "boxes names"]
    shares: Float[np.ndarray, "boxes names"]
    share: Float[np.ndarray, " boxes"]


class Search:
    """Looks in one photograph for some subjects, which a box may be called by one of `names` for."""

    def __init__(self, photo: PhotoFeatures, names: Names, request: Request, crowd: int) -> None:
        self.photo, self.names, self.subjects, self.crowd = photo, names, request.subjects, crowd
        self.first = request.domain.attributes[0]

    def propose(self, subject: Subject) -> Proposals:
        photo, english, counted = self.photo, self.photo.english, subject.usage.use is Use.COUNTED
        members = self._members(subject)
        context = self._context(subject, self.names)
        hints = self.names.hint + OFTEN * context.sum(1) / 2
        if subject.noun:
            kinds = self._covered(subject.noun, english)
            scores, groups = self._scores(subject.noun, kinds, counted), np.zeros(len(photo.boxes), int)
            most = self.crowd if counted else _SOME if len(kinds) > 2 else _FEW
        else:
            kinds = np.arange(len(english.words))
            fits = photo.named(self.names) + np.where(self.names.plural & counted, -np.inf, hints)
            best = fits.argmax(1)
            scores, groups = fits[np.arange(len(best)), best], self.names.singular[best]
            most = self.crowd if counted else _MANY
        at = photo.distinct(scores, groups, most)
        everyday = photo.named(english)[at] + english.hint
        own = [self.names.words[name] for name in groups[at]] if not subject.noun else None
        features = self._features(subject, at, scores, groups, everyday, kinds, own)
        likely = np.where(np.isin(np.arange(everyday.shape[1]), kinds) | (not len(kinds)), everyday, -np.inf)
        closest = _top(likely)
        shares = softmax(_SHARP * np.take_along_axis(likely, closest, 1))
        names, naming = self._naming(subject, at, members, context, hints)
        return Proposals(
            at, features, names, naming, closest, shares, self._share(subject, at, members, scores)
        )

    def _covered(self, noun: Concept, names: Names) -> Int[np.ndarray, " names"]:
        """Those of some names that fall under a noun, by their own domain's hypernyms or by its."""
        found = names.covered(spoken(noun.name))
        if noun.attribute.name == names.attribute.name and len(found) == noun.mask.bit_count():
            return found
        words = (spoken(noun.attribute.values[at]) for at in noun.positions)
        return np.unique(np.concatenate([found, *map(names.covered, words)]))

    def _scores(self, noun: Concept, kinds: np.ndarray, counted: bool) -> Float[np.ndarray, " patches"]:
        """A class takes its best member's. A plural would find a box round a group, which is no instance."""
        english, word = self.photo.english, spoken(noun.name)
        listed = {english.words[at] for at in kinds}
        others = [word, *(spoken(noun.attribute.values[at]) for at in noun.positions)]
        others = [form for other in others if other not in listed for form in (other, *singulars(other))]
        kinds = kinds[~english.plural[kinds]] if counted else kinds
        rarity = english.hint[kinds] - english.hint[kinds].max(initial=-np.inf)
        scores = (self.photo.named(english)[:, kinds] + rarity).max(1, initial=-np.inf)
        return np.maximum(scores, self.photo.logits(others).max(1) - self.photo.level) if others else scores

    def _features(
        self,
        subject: Subject,
        at: Boxes,
        scores: np.ndarray,
        groups: np.ndarray,
        everyday: Float[np.ndarray, "boxes english"],
        kinds: np.ndarray,
        own: list[str] | None,
    ) -> Float[np.ndarray, "boxes features"]:
        photo, english, score = self.photo, self.photo.english, scores[at]
        words = own or [spoken(subject.noun.name if subject.noun else "")]
        nearness = english.priors.directions(words) @ english.directions.T
        inside = nearness > 0.999 if own else np.isin(np.arange(len(english.words)), kinds)[None]
        alike = inside | (nearness > _SYNONYM)
        rival, stranger, synonym = (np.where(mask, everyday, -9).max(1) for mask in (~inside, ~alike, alike))
        peers = groups[at, None] == groups[at]
        better = np.tril(peers, -1)
        best = np.where(peers, score, -np.inf).max(1)
        iou, within = photo.iou[np.ix_(at, at)], photo.within[np.ix_(at, at)]
        strength = np.exp(np.minimum(score - score[:, None], 0))
        boxes, first = photo.boxes[at], ~better.any(1)
        size = np.log(areas(boxes) + 1e-4)
        return stacked(
            1,
            score.clip(-3, 7) / 2,
            (score - best).clip(-5, 0),
            first,
            np.log1p(better.sum(1)),
            (score - rival).clip(-5, 3) / 2,
            (score - stranger).clip(-5, 4) / 2,
            (synonym - score).clip(-2, 3),
            (score + photo.level + 3).clip(-5, 4) / 2,
            size / 2 + 2,
            (size - size[peers.argmax(1)]) / 2,
            4 * np.linalg.norm(centres(boxes) - 0.5, axis=1) - 1,
            2 * (iou * better).max(1),
            (within.T * better).max(1),
            (within * better).max(1),
            np.log1p((strength * (within > 0.8) * peers).sum(1) - 1 + 1e-3).clip(0),
            np.log(np.exp(2 * (score - best[:, None])).sum(1, where=peers)),
            english.frequency[kinds].max(initial=-4) / 2,
            len(kinds) > 2,
            subject.usage.connective,
            bool(subject.links),
            bool(subject.values),
            english.surplus[kinds[english.hint[kinds].argmax()]] / 2 if len(kinds) else 0,
        )

    def _members(self, subject: Subject) -> Int[np.ndarray, " names"]:
        """What a subject's boxes may be called. A name that is looked for by itself has its own boxes."""
        allowed = np.full(len(self.names.words), not subject.is_a_name)
        if subject.noun and subject.is_a_name:
            allowed[self.names.among(subject.noun)] = True
        left = allowed.copy()
        for other in self.subjects:
            narrower = (
                other.is_a_name
                and subject.includes(other)
                and not (subject.is_a_name and other.includes(subject))
            )
            if other.noun and narrower and other.usage.use is not Use.REFERENT:
                left[self.names.among(other.noun)] = False
        return np.flatnonzero(left if left.any() else allowed)

    def _context(self, subject: Subject, names: Names) -> Float[np.ndarray, "names 4"]:
        """Each name's lifts by the subject's relations, with and without their other ends, and its values."""
        lifts, priors = np.zeros((len(names.words), 4), np.float32), names.priors
        for phrase, is_subject, nouns in subject.links:
            others = tuple(dict.fromkeys(spoken(noun.name) for noun in nouns))
            lifts[:, 0] += names.partners(phrase, is_subject, ())
            if others:
                lifts[:, 1] += names.partners(phrase, is_subject, others)
                lifts[:, 2] += names.partners(None, False, others)
        columns = [column for column in priors.columns(subject.values) if column >= 0]
        lifts[:, 3] = np.log(names.values[:, columns] / priors.usual_values[columns]).sum(1)
        return lifts

    def _naming(
        self, subject: Subject, at: Boxes, members: np.ndarray, context: np.ndarray, hints: np.ndarray
    ) -> tuple[Int[np.ndarray, "boxes names"], Float[np.ndarray, "boxes names features"]]:
        names, logits = self.names, self.photo.named(self.names)
        own = subject.noun.positions[0] if subject.noun and not len(members) else -1
        fits = np.full((len(at), max(NAMES, len(members))), -np.inf, np.float32)
        singular = names.singular[members]
        fits[:, : len(members)] = (
            np.maximum(logits[at[:, None], members], logits[at[:, None], singular]) + hints[members]
        )
        places = _top(fits)
        chosen = np.pad(members, (0, NAMES))[places]
        plural, singular = names.plural[chosen], names.singular[chosen]
        spelt, single = logits[at[:, None], chosen], logits[at[:, None], singular]
        score = np.maximum(spelt, single)
        behind = (logits[at] - self.photo.peaks(names))[:, singular]
        # About how many things of each name there are.
        crowd = np.log1p(np.exp(1.5 * behind).sum(0))
        said = [
            names.covered(other.noun.name) for other in self.subjects if other.noun and other is not subject
        ]
        said = [covered for covered in said if len(covered) <= _CLASS]
        word = spoken(subject.noun.name) if subject.noun else ""
        itself = names.words.index(word) if word in names.words else -1
        features = stacked(
            score,
            names.frequency[chosen],
            plural,
            names.breadth[chosen],
            (chosen == itself) & (len(members) > 2),
            np.isin(chosen, np.concatenate([[-1], *said])),
            behind[np.arange(len(at)), np.arange(len(at))].clip(-3, 0),
            *np.moveaxis(context[chosen], -1, 0),
            plural * (spelt - single).clip(-2, 1),
            plural * crowd,
            plural * (names.frequency[singular] - names.frequency[chosen]),
            plural * (subject.usage.use is Use.QUERIED),
            names.surplus[chosen],
        )
        # A name that the program brought has no place among these, and is its boxes' only one.
        return np.where(
            places < len(members),
            names.positions(self.first)[chosen],
            np.where(np.arange(NAMES) == 0, own, -1),
        ), features

    def _share(
        self, subject: Subject, at: Boxes, members: np.ndarray, scores: np.ndarray
    ) -> Float[np.ndarray, " boxes"]:
        if not subject.noun and subject.usage.use is Use.COUNTED:
            # The best of all names fits any box somewhat, and nobody has asked for it.
            return sigmoid(_SHARP * (scores[at] - _STANDS_OUT))
        if self.names.domain.open or not subject.is_a_name:
            return np.ones(len(at), np.float32)
        return np.minimum(1, 4 * softmax(_SHARP * self.photo.named(self.names)[at])[:, members].sum(1))


def _top(scores: Float[np.ndarray, "boxes all"]) -> Int[np.ndarray, "boxes names"]:
    places = np.argpartition(-scores, NAMES - 1, 1)[:, :NAMES]
    return np.take_along_axis(places, np.argsort(-np.take_along_axis(scores, places, 1), 1), 1)
