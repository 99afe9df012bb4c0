"""The scorer's numbers as scenes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symvqa.inference.result import Status
from symvqa.language.domain import Domain
from symvqa.models.photographs.evidence import Evidence
from symvqa.models.photographs.mentions import Use
from symvqa.models.photographs.requests import Request, is_seen
from symvqa.models.photographs.scorer import Scored
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.numbers import namespace
from symvqa.scenes.scenes import Scenes

SLOTS = 48

_LEAST, _UNASKED, _RARE = 0.005, 0.05, 0.002
"""Below these an object is left out, with a program and without, and so is one of an object's names."""

_ASKED_ABOUT = 3
"""The odds, before a picture is seen, that a thing which a program takes for granted is in it."""

_UNSEEN = 1e-4
"""The probability that is left to one that is probably absent: too little for the default least validity."""


def knowledge(request: Request) -> tuple[np.ndarray, np.ndarray]:
    """A scene's `known` and `relation_slots`."""
    domain = request.domain
    slots, relations = np.zeros(len(domain.relations) or 1, np.int32), np.zeros(len(domain.relations), bool)
    slots[request.relations], relations[request.relations] = np.arange(len(request.relations)), True
    named = {domain.attributes[0], domain.sort, *request.values, *request.mentions.attributes}
    attributes = np.array(
        [attribute in named and is_seen(attribute, domain) for attribute in domain.attributes]
    )
    return Known(attributes, relations, True).slots((), domain), slots


def as_scenes(domain: Domain, scored: Scored, mask: Any, known: Any, relation_slots: Any) -> Scenes:
    """Of a batch, in NumPy or JAX. Each object is of the domain's first sort."""
    xp, columns, attributes = namespace(scored.concepts), np.arange(len(domain.outcomes)), domain.attributes
    owners = np.repeat(np.arange(len(attributes)), [len(attribute.outcomes) for attribute in attributes])
    # An attribute that was not scored is not known, but still needs a distribution.
    lasts = np.isin(columns, [attribute.columns.stop - 1 for attribute in attributes if attribute.exclusive])
    sure = (lasts[None] & ~known[:, owners]) | (columns == domain.sort.column)[None]
    return Scenes(
        domain=domain,
        logits=False,
        existence=scored.existence,
        mask=mask,
        concepts=xp.where(sure[:, None], 1, scored.concepts[..., : columns.size]),
        relations=scored.relations,
        relation_slots=relation_slots,
        known=known,
        positions=xp.concatenate([centres(scored.boxes), xp.zeros_like(scored.boxes[..., :1])], -1),
        boxes=scored.boxes,
    )


def scene_of(
    request: Request, evidence: Evidence, scored: Scored, size: tuple[int, int], *, well_posed: bool
) -> Scenes:
    """A batch of one scene, with its likely objects from left to right.

    Args:
        size: the picture's.
        well_posed: whether whatever the programs take for granted is known to be there.
    """
    domain, (known, slots) = request.domain, knowledge(request)
    existence, concepts = np.array(scored.existence[:SLOTS]), np.array(scored.concepts[:SLOTS])
    # However faint a thing that is asked about, it is not impossible.
    faintest = min(_LEAST, existence.max()) if request.mentions.sets else _UNASKED
    kept = np.flatnonzero((existence >= faintest) & (existence > 0))
    if not well_posed:
        _doubt(request, evidence, scored.presence, existence, concepts)
    kept = kept[np.argsort(scored.boxes[kept, ::2].sum(1), kind="stable")]
    if domain.attributes[0].exclusive:
        names = concepts[:, domain.attributes[0].columns]
        names *= names >= _RARE
        names /= names.sum(1, keepdims=True) + 1e-30
    mask, at = np.arange(SLOTS) < len(kept), np.pad(kept, (0, SLOTS - len(kept)))
    relations = scored.relations[: max(1, len(request.relations)), at[:, None], at] * (mask[:, None] & mask)
    if request.whole:
        relations = (
            relations[slots[: len(domain.relations)]] * Known.of(known, domain).relations[:, None, None]
        )
    boxes = scored.boxes[at] * mask[:, None]
    arrays = existence[at] * mask, concepts[at] * mask[:, None], relations, boxes.round(1), scored.presence
    crowded = bool(request.mentions.sets) and scored.existence[SLOTS] > 0.5
    further: dict[str, Any] = {
        "relation_slots": None if request.whole else slots[None],
        "places": (centres(boxes[None]) / size).astype(np.float32),
        "refusal": np.array([crowded * int(Status.TOO_MANY_OBJECTS)], np.int32),
    }
    batch = Scored(*(array[None] for array in arrays))
    return replace(as_scenes(domain, batch, mask[None], known[None], slots[None]), **further)


def _doubt(
    request: Request, evidence: Evidence, presence: Any, existence: np.ndarray, concepts: np.ndarray
) -> None:
    """Weighs each referent by whether it is there at all. An unlikely one that is presupposed fades."""
    first = request.domain.attributes[0]
    for place, subject in enumerate(request.subjects, 1):
        if not subject.noun or (subject.usage.use < Use.REFERENT and not subject.presupposed):
            continue
        chance = float(presence[np.argmax(evidence.proposed.subject == place)])
        if subject.presupposed:
            chance = _ASKED_ABOUT * chance / (_ASKED_ABOUT * chance + 1 - chance)
            chance = _UNSEEN if chance < 0.5 else chance if subject.usage.use >= Use.REFERENT else 1
        columns = np.add(subject.noun.attribute.column, subject.noun.positions)
        lost = (1 - chance) * concepts[:, columns].sum(1)
        concepts[:, columns] *= chance
        if subject.is_a_name:
            existence *= np.maximum(1 - lost, chance)
            concepts[:, first.columns] /= concepts[:, first.columns].sum(1, keepdims=True) + 1e-30
