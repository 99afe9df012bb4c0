"""The evidence of one photograph for a request. Boxes that are proposed for one thing share a slot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from symvqa.models.photographs.attributes import VALUE_FEATURES, value_features
from symvqa.models.photographs.evidence import Evidence, Proposed, Related, Valued
from symvqa.models.photographs.features import ONE_PLACE, SAME_THING, Boxes, PhotoFeatures
from symvqa.models.photographs.layouts import LAYOUTS, layout_of
from symvqa.models.photographs.lexicon import spoken
from symvqa.models.photographs.mentions import Usage, Use
from symvqa.models.photographs.names import Names
from symvqa.models.photographs.proposals import Proposals, Search
from symvqa.models.photographs.requests import Request


def gather(
    photo: PhotoFeatures, names: Names, request: Request, rows: Mapping[str, int], crowd: int
) -> Evidence:
    """Args:
    rows: each word's place in the scorer's tables. Any other has 0.
    crowd: the most boxes that are tried for something that is counted.
    """
    search, subjects = Search(photo, names, request, crowd), request.subjects
    found = [search.propose(subject) for subject in subjects]
    whose = np.repeat(np.arange(len(found)), [len(proposals.boxes) for proposals in found])
    every = Proposals(*map(np.concatenate, zip(*found, strict=True)))
    includes = np.array([[one.includes(other) for other in subjects] for one in subjects])[
        np.ix_(whose, whose)
    ]
    loose = np.array([not subject.noun for subject in subjects])[whose]
    slots, firsts = _slots(photo, every.boxes, whose, includes & ~loose[:, None])
    words = np.array([rows.get(word, 0) for word in request.domain.attributes[0].values] + [0], np.int32)
    named = every.names if request.domain.attributes[0].exclusive else np.full_like(every.names, -1)

    def each(values: Sequence[int]) -> np.ndarray:
        return np.array(values, np.int32)[whose]

    proposed = Proposed(
        whose + 1,
        slots,
        each([subject.usage.use for subject in subjects]),
        each([rows.get(subject.noun.name, 0) if subject.noun else 0 for subject in subjects]),
        each(
            [
                1 + s.noun.attribute.column + s.noun.positions[0] if s.noun and not s.is_a_name else 0
                for s in subjects
            ]
        ),
        every.features,
        every.share,
        named + 1,
        words[named],
        every.naming,
        np.tril(includes & (slots[:, None] == slots), -1),
    )
    at, english, shares = every.boxes[firsts], every.english[firsts], every.shares[firsts]
    valued = _valued(photo, at, np.einsum("sn,snv->sv", shares, photo.english.values[english]), request, rows)
    boxes = photo.boxes[at] * np.tile(photo.size, 2).astype(np.float32)
    asks = any(subject.usage.use is Use.QUERIED for subject in subjects)
    referent = (asks & (proposed.use == Use.REFERENT) & ~loose) * proposed.subject
    return Evidence(
        boxes, referent[firsts], proposed, valued, _related(photo, english, shares, request, rows)
    )


def _slots(
    photo: PhotoFeatures, at: Boxes, whose: np.ndarray, akin: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """Each proposal's object, and each object's first proposal."""
    fits = photo.iou[np.ix_(at, at)]
    fits = fits * (fits > np.where(akin, SAME_THING, ONE_PLACE)) * (whose[:, None] > whose)
    slots, firsts = np.zeros(len(at), np.int32), list[int]()
    for proposal, row in enumerate(fits):
        if row.any():
            slots[proposal] = slots[row.argmax()]
            fits[whose == whose[proposal]] *= (slots != slots[proposal]) | (np.arange(len(at)) > proposal)
        else:
            slots[proposal] = len(firsts)
            firsts.append(proposal)
    return slots, firsts


def _valued(
    photo: PhotoFeatures, at: Boxes, said: np.ndarray, request: Request, rows: Mapping[str, int]
) -> Valued:
    mentions = request.mentions
    table, features = list[tuple[int, ...]](), [np.zeros((0, len(at), VALUE_FEATURES), np.float32)]
    for attribute, kept in request.values.items():
        none = attribute.columns.stop if attribute.exclusive and attribute.optional else 0
        first, use = len(table) + 1, mentions.attributes.get(attribute, Usage(Use.COUNTED)).use
        for position in kept:
            group = first if attribute.exclusive else len(table) + 1
            used = (
                use if attribute.exclusive else mentions.concepts.get(attribute.concept(position), [use])[0]
            )
            words = rows.get(attribute.name, 0), rows.get(attribute.values[position], 0)
            table.append(
                (group, 1 + attribute.column + position, none if attribute.exclusive else -1, used, *words)
            )
        features.append(value_features(photo, at, said, attribute, kept, mentions).swapaxes(0, 1))
    return Valued(*np.array(table, np.int32).reshape(-1, 6).T, np.concatenate(features))  # type: ignore[call-arg]


def _related(
    photo: PhotoFeatures, english: np.ndarray, shares: np.ndarray, request: Request, rows: Mapping[str, int]
) -> Related:
    domain, table, roles = request.domain, [], [np.zeros((0, len(english), 2), np.float32)]
    for index in request.relations:
        phrase, rule = spoken(domain.relations[index].name), domain.geometry[index].box
        usage = request.mentions.relations.get(index, Usage(Use.COUNTED))
        counted = usage.use is Use.COUNTED
        layout, use = LAYOUTS.index(rule or layout_of(phrase)), Use.TESTED if counted else usage.use
        table.append(
            (
                layout,
                bool(rule) and (counted or not domain.open),
                domain.relations[index].symmetric,
                use,
                usage.connective,
                rows.get(phrase, 0),
            )
        )
        lifts = [photo.english.partners(phrase, subject, ())[english] for subject in (True, False)]
        roles.append((np.array(lifts) * shares).sum(-1).T[None])
    layouts, ruled, symmetric, uses, connectives, words = np.array(table, np.int32).reshape(-1, 6).T
    return Related(
        layouts, ruled > 0, symmetric > 0, uses, connectives.astype(np.float32), words, np.concatenate(roles)
    )
