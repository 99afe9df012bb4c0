"""What Super-CLEVR's scene files say of each object's azimuth and parts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.arrays import objects_of
from symvqa.datasets.scenes.object_fields import object_fields
from symvqa.datasets.superclevr.poses import angles_within, read_angles
from symvqa.language.domain import Attribute, Relation
from symvqa.models.perception.azimuths import AZIMUTHS, BIN

PART_FACTS = ("annotation", "color", "material", "spelling", "visibility")


class VehicleLabels(NamedTuple):
    """Attributes:
    azimuths: a distribution over `AZIMUTHS`, or zeros.
    parts: for each value of `name`, the outcome of each of `PART_FACTS`, or -1 if no such part is listed.
    """

    azimuths: Float[Any, "images slots azimuths"]
    parts: Int[Any, "images slots names facts"]


def read_vehicles(file: SceneFile, positions: list[int], slots: int) -> tuple[Any, VehicleLabels]:
    """Scenes of the objects alone, and the rest."""
    domain = file.domain
    scenes: Any = file.scenes(positions, max(slots, *(file.slots[position] for position in positions)))
    name, pose = domain.find(Attribute, "name"), domain.find(Attribute, "pose")
    columns = [domain.find(Attribute, fact).columns for fact in PART_FACTS]
    parts = np.full((len(positions), slots, len(name.values), len(PART_FACTS)), -1, np.int8)
    at, owner, part = np.nonzero(scenes.relations[:, domain.find(Relation, "part_of").index] > 0.5)
    concepts = scenes.concepts[at, part]
    outcomes = np.stack([concepts[:, span].argmax(1) for span in columns], 1)
    parts[at, owner, concepts[:, name.columns][:, :-1].argmax(1)] = outcomes

    mask = (scenes.mask & (scenes.concepts[..., domain.sort.column] > 0.5))[:, :slots]
    azimuths = np.zeros((*mask.shape, len(AZIMUTHS)), np.float32)
    for row, index in np.argwhere(mask & scenes.knows.attributes[:, pose.index, None]).tolist():
        item = object_fields(objects_of(file.records[positions[row]])[index])
        if "pose_degree" in item:
            angles = read_angles(item["pose_degree"])
        else:
            angles = angles_within(
                dict(zip(pose.outcomes, scenes.concepts[row, index, pose.columns], strict=True))
            )
        for angle, weight in angles.items():
            azimuths[row, index, int(angle // BIN) % len(AZIMUTHS)] += weight

    kept = {
        field: None if (array := getattr(scenes, field)) is None else array[:, :slots].copy()
        for field in ("existence", "concepts", "positions", "boxes")
    }
    relations = scenes.relations[..., :slots, :slots].copy()
    return replace(scenes, mask=mask, relations=relations, **kept), VehicleLabels(azimuths, parts)
