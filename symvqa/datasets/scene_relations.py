"""A scene file's relations: those that it lists, and those that follow from where its objects are."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np

from symvqa.datasets.files import fields, probability, typed
from symvqa.executor.geometry import box_logits, further_along
from symvqa.executor.scenes import stored_relation
from symvqa.language.domain import Domain, Relation
from symvqa.language.errors import InputError, located
from symvqa.language.limits import TOLERANCE

Located = tuple[np.ndarray, np.ndarray]
"""Each object's coordinates, and the scenes that have them for every object."""


@cache
def _rows_type(objects: int) -> Any:
    index: Any = Annotated[int, msgspec.Meta(ge=0, lt=objects)]
    return msgspec.defstruct("Rows", [("rows", list[list[index] | dict[index, Any]])], array_like=True)  # type: ignore[valid-type]


class RelationReader:
    def __init__(self, domain: Domain, count: int, slots: int) -> None:
        self.domain, self.slots = domain, slots
        # The axes are the scene, the stored relation, whether it is listed by its converse, and the two objects.
        self.shape = (count, max(1, len(domain.relations)), 2, slots, slots)
        self.listed = np.zeros(self.shape[:3], bool)
        self.certain: list[int] = []
        self.soft: dict[int, float] = {}
        self.directions: dict[int, Any] = {}
        self.names: dict[str, Relation] = {}

    def add(self, scene: int, record: Mapping[str, Any], objects: int) -> None:
        name = ""
        try:
            for name, rows in fields(record.get("relationships", {})).items():
                if name not in self.names:
                    self.names[name] = stored_relation(self.domain, name)
                self.add_rows(scene, self.names[name], rows, objects)
        except InputError as error:
            raise InputError(f"relationships{name and '.'}{name}: {error}") from None
        if "directions" in record:
            self.directions[scene] = record["directions"]

    def add_rows(self, scene: int, relation: Relation, rows: Any, objects: int) -> None:
        try:
            rows = typed([rows], _rows_type(objects)).rows
        except InputError as error:
            cause = str(error).replace("`[0]", "`")
            raise InputError(
                f"{cause}; each row lists indices below {objects}, or maps them to probabilities"
            ) from None
        if len(rows) != objects:
            raise InputError(f"it has {len(rows)} rows, but the scene has {objects} objects")
        self.listed[scene, relation.index, int(relation.flipped)] = True
        start = ((scene * self.shape[1] + relation.index) * 2 + relation.flipped) * self.slots**2
        for index, row in enumerate(rows):
            if isinstance(row, list):
                self.certain += [start + other for other in row]
            else:
                with located(f"row {index}"):
                    self.soft |= {start + other: probability(weight) for other, weight in row.items()}
            start += self.slots

    def finish(
        self, places: list[str], mask: np.ndarray, world: Located, position: Located, box: Located
    ) -> tuple[np.ndarray, np.ndarray]:
        """The stored relations, and which of them each scene knows."""
        edges = np.zeros(self.shape, np.float32)
        edges.reshape(-1)[np.array(self.certain, np.intp)] = 1
        edges.reshape(-1)[np.array(list(self.soft), np.intp)] = list(self.soft.values())
        direct, converse = edges[:, :, 0], edges[:, :, 1].swapaxes(-1, -2)
        others = ~np.eye(self.slots, dtype=bool)
        clash = (direct > 0) & (converse > 0) & (np.abs(direct - converse) > TOLERANCE + 1e-6) & others
        if clash.any():
            at = scene, index, first, second = tuple(np.argwhere(clash)[0])
            raise InputError(
                f"{places[scene]}: relationships.{self.domain.relations[index].name}: row {first} gives object "
                f"{second} the probability {direct[at]:.3g}, but the converse gives {converse[at]:.3g}; "
                "they are one fact, so list it once"
            )
        relations, known = np.maximum(direct, converse), self.listed.any(-1) | (mask.sum(1) < 2)[:, None]
        for index, rule in enumerate(self.domain.geometry):
            if rule.world and (scenes := np.flatnonzero(world[1] & ~known[:, index])).size:
                along = np.array([self.direction(scene, index, places[scene]) for scene in scenes])
                relations[scenes, index] = further_along(world[0][scenes], along, rule.margin)
                known[scenes, index] = True
            if rule.position and (scenes := np.flatnonzero(position[1] & ~known[:, index])).size:
                along = np.array([*rule.position, 0, 0][:3])
                relations[scenes, index] = further_along(position[0][scenes], along, 0)
                known[scenes, index] = True
            if rule.box and (scenes := np.flatnonzero(box[1] & ~known[:, index])).size:
                logits = box_logits(rule.box, np.nan_to_num(box[0][scenes]))
                relations[scenes, index] = 0.5 + 0.5 * np.tanh(logits / 2)
                known[scenes, index] = True
        relations *= (mask[:, :, None] & mask[:, None, :] & others)[:, None]
        return relations, known[:, : len(self.domain.relations)]

    def direction(self, scene: int, index: int, place: str) -> Any:
        """The scene's own direction for a stored relation, or else the domain's."""
        name = self.domain.relations[index].name
        with located(f"{place}: directions"):
            given = fields(self.directions.get(scene, {})).get(name, self.domain.geometry[index].world)
            along = typed(given, tuple[float, float, float])
            if not np.isfinite(along).all():
                raise InputError(f"`{name}` needs finite numbers")
            return along
