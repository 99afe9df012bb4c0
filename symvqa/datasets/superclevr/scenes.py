"""Super-CLEVR's scenes may be uncertain as any scene file may, in their parts too.

A scene's parts are those that it lists in `parts` or `occlusion`, and not all that the shape has. They are
entities numbered after the objects, with ids such as `2.hood`, and lie where their owners do. A program that
needs `pose`, `occlusion` or `parts` gets no answer on a scene without them.

| field | meaning |
|---|---|
| `parts` | By id, each one's attributes. A `name`, of ids with probabilities, replaces the key |
| a part's `confidence`, `size` | That it exists, given that its owner does; by default its owner's |
| `pose`, `pose_degree` | Either is enough, and either may be a distribution |
| `relationships` | May list the pose and occlusion relations too, in place of those that would follow |

Poses are compared by `pose_degree`, or else uniformly over the angles that `pose` allows. Derived relations
count as independent of one another, and of `pose` and `visibility`. `meanfield` counts an owner's
`confidence` again on the way back from its part, which the default semantics does not.

`save_scenes` writes parts as entities with a `sort`, and lists every relation. Such files read back the same.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symvqa.datasets.clevr.superclevr_dialect import spelling
from symvqa.datasets.files import each_of, fields, probability
from symvqa.datasets.scenes.arrays import ObjectRecords, objects_of, slots_for
from symvqa.datasets.scenes.object_fields import object_fields
from symvqa.datasets.superclevr import occlusion, poses
from symvqa.language.domain import Attribute, Domain, Relation
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Scenes

_SHARED_SLOTS, _FEWER_SLOTS, _MANY_SCENES = 48, 32, 10_000
_OF_PARTS = ("name", "spelling", "annotation")

_Edge = tuple[int, int, float]


def slots_with_parts(records: Sequence[Mapping[str, Any]]) -> list[int]:
    """Most scenes share a size. Each size is compiled, and a smaller one repays that only in a large file."""

    def slots(record: Mapping[str, Any]) -> int:
        return slots_for(sum(1 + len(parts) for _, parts, _ in _vehicles(record)))

    needed = each_of(records, slots, "scenes[{}]".format)
    least = min(max(needed), _SHARED_SLOTS if len(records) < _MANY_SCENES else _FEWER_SLOTS)
    return [max(least, size) for size in needed]


def scenes_with_parts(records: Mapping[str, Mapping[str, Any]], domain: Domain, slots: int) -> Scenes:
    """As `scenes_from_records`."""
    places = list(records)
    read = each_of(list(records.values()), _Scene, places.__getitem__)
    scenes: Any = _Entities(read, places, slots).scenes([scene.record for scene in read], domain)
    known, pose = scenes.knows.relations, domain.find(Attribute, "pose")
    owning = domain.find(Relation, "part_of").index
    known[:, owning] = False
    edges: dict[int, list[tuple[int, int, int, float]]] = defaultdict(list)
    stored = {relation.name: relation.index for relation in domain.relations}
    compared = [stored[name] for name in poses.RELATIONS]
    for at, (scene, listed) in enumerate(zip(read, known.tolist(), strict=True)):
        # What the scene lists under `relationships` comes before what follows from its other fields.
        for name, found in scene.edges.items():
            if not listed[stored[name]]:
                known[at, stored[name]] = True
                edges[stored[name]] += [(at, *edge) for edge in found]
        if scenes.knows.attributes[at, pose.index] and not all(listed[index] for index in compared):
            with located(places[at]):
                chances = scene.compare_poses(scenes.concepts[at, : scene.objects, pose.columns], pose)
            for index, matrix in zip(compared, chances, strict=True):
                if not listed[index]:
                    known[at, index] = True
                    scenes.relations[at, index, : scene.objects, : scene.objects] = matrix
    for index, rows in edges.items():
        if rows:
            scene_of, source, other, chance = zip(*rows, strict=True)
            scenes.relations[scene_of, index, source, other] = chance
            if index == owning:
                scenes.positions[scene_of, other] = scenes.positions[scene_of, source]
    return scenes


def _vehicles(record: Mapping[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any], dict[str, Any]]]:
    """Each object, its parts, and its occlusion entries. A part that only those name is None."""
    objects = each_of(objects_of(record), object_fields, "objects[{}]".format)
    annotated = each_of([entity.get("parts", {}) for entity in objects], fields, "objects[{}]: parts".format)
    entries = occlusion.entries_of(record, len(objects))
    for parts, entry in zip(annotated, entries, strict=True):
        parts.update({part: None for part in entry if part != occlusion.WHOLE and part not in parts})
    return list(zip(objects, annotated, entries, strict=True))


class _Scene:
    """A scene's entities in CLEVR's format, and the relations that its nested fields give.

    Attributes:
        objects: how many of the entities are objects.
        parts: each further entity's owner and id.
        edges: for each relation, an entity, another that is that relation of it, and the probability.
    """

    def __init__(self, record: Mapping[str, Any]) -> None:
        vehicles, deep = _vehicles(record), "occlusion" in record
        self.entities = [entity for entity, _, _ in vehicles]
        self.objects = len(vehicles)
        self.parts: list[tuple[int, str]] = []
        self.angles: list[poses.Angles | None] = []
        self.edges: dict[str, list[_Edge]] = {"part_of": []}
        if deep:
            self.edges |= {"occluding": [], "hiding": []}
        for index, (entity, parts, entries) in enumerate(vehicles):
            self._add_pose(index, entity)
            whole = self._add_occlusion(index, index, entries, occlusion.WHOLE) if deep else occlusion.CLEAR
            for part, given in parts.items():
                self._add_part(index, part, given)
                if deep:
                    self._add_occlusion(len(self.entities) - 1, index, entries, part, whole)
        lists_parts = not vehicles or any("parts" in vehicle for vehicle, _, _ in vehicles)
        self.record = {**record, "unknown": [] if lists_parts else list(_OF_PARTS)}

    def _add_pose(self, index: int, entity: dict[str, Any]) -> None:
        angles = None
        if "pose_degree" in entity:
            with located(f"objects[{index}]: pose_degree"):
                angles = poses.read_angles(entity["pose_degree"])
            if "pose" not in entity:
                entity["pose"] = poses.poses_at(angles)
        self.angles.append(angles)

    def _add_part(self, owner: int, part: str, given: Any) -> None:
        vehicle, entity = self.entities[owner], {}
        try:
            if given is not None:
                entity = {"size": vehicle.get("size"), "annotation": "annotated", **object_fields(given)}
            entity["spelling"] = _spellings(entity.setdefault("name", part))
        except InputError as error:
            raise InputError(f"objects[{owner}]: parts.{part}: {error}") from None
        entity["sort"] = "part"
        if "id" not in entity:
            entity["id"] = f"{vehicle.get('id', owner)}.{part}"
        self.edges["part_of"].append((owner, len(self.entities), 1))
        self.entities.append(entity)
        self.parts.append((owner, part))

    def _add_occlusion(
        self, at: int, owner: int, entries: dict[str, Any], key: str, whole: occlusion.Occlusion | None = None
    ) -> occlusion.Occlusion:
        """For the entity at a place. `whole` is given for a part, and is its owner's."""
        found = occlusion.CLEAR
        if key in entries:
            try:
                found = occlusion.read_entry(entries[key], self.objects, whole)
                if at in found.occluders:
                    raise InputError("an object cannot be its own occluder")
            except InputError as error:
                raise InputError(f"occlusion.{owner}.{key}: {error}") from None
            edges = self.edges["occluding" if whole is None else "hiding"]
            edges += [(at, occluder, chance) for occluder, chance in found.occluders.items()]
        self.entities[at]["visibility"] = found.visibility
        return found

    def compare_poses(self, chances: np.ndarray, pose: Attribute) -> np.ndarray:
        rows = chances.tolist()
        angles = [
            given or poses.angles_within({name: p for name, p in zip(pose.outcomes, row, strict=True) if p})
            for given, row in zip(self.angles, rows, strict=True)
        ]
        return poses.pose_relations(angles, 1 - chances[:, -1])


def _spellings(name: Any) -> str | dict[str, float] | None:
    """The `spelling` of a part's id, or of ids with their probabilities."""
    if not isinstance(name, dict):
        return _spelling(str(name))
    found: dict[str, float] = defaultdict(float)
    for part, weight in name.items():
        found[_spelling(str(part)) or "none"] += probability(weight)
    return {where: min(weight, 1) for where, weight in found.items()}


@lru_cache(1024)
def _spelling(part: str) -> str | None:
    if " " in part:
        raise InputError(f"a part goes by its id, such as `front_left_door` or `wheel_back`, not `{part}`")
    return spelling(part)


class _Entities(ObjectRecords):
    """The domain makes most attributes optional, for the sake of parts. Here they are needed all the same."""

    complete = ("shape", "color", "size", "material", "name")

    def __init__(self, scenes: list[_Scene], places: list[str], slots: int) -> None:
        super().__init__([scene.entities for scene in scenes], places, slots)
        self._scenes = scenes
        self.located = np.arange(slots) < np.array([scene.objects for scene in scenes])[:, None]
        self._annotated = np.zeros_like(self.mask)
        self._annotated.reshape(-1)[self.column("annotation")[0]] = True

    def place(self, slot: int | np.integer) -> str:
        at, index = divmod(int(slot), self.slots)
        if index < self._scenes[at].objects:
            return super().place(slot)
        owner, part = self._scenes[at].parts[index - self._scenes[at].objects]
        within = f"objects[{owner}]: parts" if self._annotated[at, index] else f"occlusion.{owner}"
        return f"{self.places[at]}: {within}.{part}"

    def needing(self, attribute: Attribute, domain: Domain) -> np.ndarray:
        if attribute.name in ("color", "size", "material"):
            return self.located | self._annotated
        return self.located if attribute.sort == "object" else super().needing(attribute, domain)
