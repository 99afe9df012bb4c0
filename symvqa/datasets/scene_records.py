"""Scenes in CLEVR's format, crisp or soft, to arrays."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symvqa.datasets.files import fields, probability, shown, typed
from symvqa.datasets.scene_relations import RelationReader
from symvqa.executor.batch import bucket, text_rows
from symvqa.executor.geometry import centres
from symvqa.executor.scenes import Image, Scenes, check_objects
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError, located
from symvqa.language.limits import TOLERANCE

_SLOTS = (10, 16, 24, 32, 48, 64, 100, 128, 192, 256, 384, 512, 768, 1024)
_AXES = {"3d_coords": (3,), "position": (1, 2, 3), "box": (4,)}


def slots_for(objects: int) -> int:
    """One of a few sizes that holds a scene, so that scenes of other sizes seldom need another compilation."""
    check_objects(objects)
    return next(size for size in _SLOTS if size >= objects)


def objects_of(record: Mapping[str, Any]) -> list[Any]:
    if not isinstance(record.get("objects"), list):
        raise InputError("a scene needs `objects`, a list")
    check_objects(len(record["objects"]))
    return record["objects"]


def image_of(record: Mapping[str, Any]) -> Image:
    with located("image_filename"):
        filename = typed(record.get("image_filename"), str | None)
    with located("image_index"):
        index = typed(record.get("image_index"), int | None)
    with located("image_id"):
        return Image(filename, typed(record.get("image_id", index), int | str | None))


def scenes_from_records(records: Mapping[str, Mapping[str, Any]], domain: Domain, slots: int) -> Scenes:
    """Scenes of NumPy arrays, from records with folded keys, each under the place that errors give."""
    reader = _Reader(domain, len(records), slots)
    for scene, (place, record) in enumerate(records.items()):
        with located(place):
            reader.add(scene, record)
    return reader.finish(list(records))


class _Reader:
    def __init__(self, domain: Domain, count: int, slots: int) -> None:
        self.domain, self.slots = domain, slots
        self.existence = np.zeros((count, slots), np.float32)
        self.counts = np.zeros(count, int)
        self.known = np.ones((count, len(domain.attributes)), bool)
        # By flat position. They are gathered in lists, since writing to an array costs more than all the rest.
        self.places: list[int] = []
        self.weights: list[float] = []
        self.geometry: dict[str, dict[int, Sequence[float]]] = {name: {} for name in _AXES}
        self.ids: dict[int, bytes] = {}
        self.images: list[bytes] = []
        self.relations = RelationReader(domain, count, slots)
        self.attributes = {
            word: each
            for word, found in domain.names.items()
            for each in found
            if isinstance(each, Attribute)
        }
        self.positions: list[dict[str, int]] = [{} for _ in domain.attributes]

    def add(self, scene: int, record: Mapping[str, Any]) -> None:
        objects = objects_of(record)
        if len(objects) > self.slots:
            raise InputError(f"it has {len(objects)} objects, but there are {self.slots} slots")
        self.counts[scene] = len(objects)
        self.existence[scene, : len(objects)] = 1
        first, given = scene * self.slots, []
        for index, entity in enumerate(objects):
            try:
                given.append(self.add_object(first + index, fields(entity)))
            except InputError as error:
                raise InputError(f"objects[{index}]: {error}") from None
        if any(len(each) < len(self.domain.attributes) for each in given):
            self.add_defaults(scene, given)
        self.images.append(json.dumps(image_of(record)).encode())
        self.relations.add(scene, record, len(objects))

    def add_object(self, slot: int, entity: dict[str, Any]) -> set[int]:
        """Gives the attributes that the object has."""
        given: set[int] = set()
        start = slot * len(self.domain.outcomes)
        for name, value in entity.items():
            try:
                if attribute := self.attributes.get(name):
                    if attribute.index in given:
                        raise InputError(f"this gives the {attribute.name} a second time")
                    given.add(attribute.index)
                    self.add_values(start + attribute.column, attribute, value)
                elif name in _AXES:
                    self.geometry[name][slot] = coordinates(name, value)
                elif name == "confidence":
                    self.existence.flat[slot] = probability(value)
                elif name == "id":
                    self.ids[slot] = json.dumps(value).encode()
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        if (sort := self.domain.sort).index not in given:
            given.add(sort.index)
            self.add_values(start + sort.column, sort, sort.values[0])
        return given

    def add_values(self, start: int, attribute: Attribute, value: Any) -> None:
        if isinstance(value, str):
            known = self.positions[attribute.index]
            if value not in known:
                known[value] = self.domain.outcome(attribute, value)
            self.places.append(start + known[value])
            self.weights.append(1.0)
            return
        weights = self.distribution(attribute, value)
        self.places += [start + position for position in weights]
        self.weights += weights.values()

    def distribution(self, attribute: Attribute, value: Any) -> dict[int, float]:
        if isinstance(value, list) and not attribute.exclusive:
            value = dict.fromkeys(typed(value, list[str]), 1)
        if not isinstance(value, Mapping):
            raise InputError(f"expected a name, or names with their probabilities, not {shown(value)}")
        weights: dict[int, float] = {}
        known = self.positions[attribute.index]
        for word, weight in value.items():
            if word not in known:
                known[word] = self.domain.outcome(attribute, str(word))
            try:
                weights[known[word]] = weights.get(known[word], 0) + probability(weight)
            except InputError as error:
                raise InputError(f"{word}: {error}") from None
        if not attribute.exclusive:
            return {position: min(weight, 1) for position, weight in weights.items()}
        if attribute.optional:
            weights.setdefault(len(attribute.values), max(0, 1 - sum(weights.values())))
        total = sum(weights.values())
        if abs(total - 1) > TOLERANCE + 1e-9:
            raise InputError(f"the probabilities sum to {total:.4g}, not 1")
        return {position: weight / total for position, weight in weights.items()}

    def add_defaults(self, scene: int, given: list[set[int]]) -> None:
        """An attribute that no object has is unknown. One that only some have must be optional."""
        for attribute in self.domain.attributes:
            lacking = [index for index, each in enumerate(given) if attribute.index not in each]
            if lacking and attribute.exclusive and not attribute.optional:
                if len(lacking) < len(given):
                    raise InputError(f"objects[{lacking[0]}]: it has no `{attribute.name}`, though others do")
                self.known[scene, attribute.index] = False
            for index in lacking if attribute.exclusive else ():
                self.places.append(
                    (scene * self.slots + index) * len(self.domain.outcomes) + attribute.columns.stop - 1
                )
                self.weights.append(1.0)

    def located_by(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A field's numbers, NaN where it is absent, and the scenes in which every object has it."""
        given, width = self.geometry[name], max(_AXES[name])
        numbers = np.full((self.existence.size, width), np.nan)
        numbers[list(given)] = np.array(list(given.values())).reshape(-1, width)
        numbers = numbers.reshape(*self.existence.shape, width)
        return numbers, (~np.isnan(numbers[..., 0])).sum(1) == self.counts

    def finish(self, places: list[str]) -> Scenes:
        mask = np.arange(self.slots) < self.counts[:, None]
        concepts = np.zeros((*mask.shape, len(self.domain.outcomes)), np.float32)
        concepts.reshape(-1)[np.array(self.places, np.intp)] = self.weights
        world, position, box = (self.located_by(name) for name in _AXES)
        relations, related = self.relations.finish(places, mask, world, position, box)
        points = np.pad(centres(box[0]), ((0, 0), (0, 0), (0, 1)))
        for numbers, whole in (position, world):
            points[whole] = numbers[whole]
        ids = [self.ids.get(slot, b"") for slot in range(mask.size)] if self.ids else []
        arrays: dict[str, Any] = {
            "existence": self.existence,
            "mask": mask,
            "concepts": concepts,
            "relations": relations,
            "known": np.column_stack([self.known, related, world[1] | position[1] | box[1]]),
            "positions": np.nan_to_num(points).astype(np.float32),
            "boxes": box[0].astype(np.float32) if self.geometry["box"] else None,
            "ids": _texts(ids).reshape(*mask.shape, -1) if ids else None,
            "images": _texts(self.images),
        }
        return Scenes(**arrays, relation_slots=None, domain=self.domain, logits=False)


def coordinates(name: str, value: Any) -> Sequence[float]:
    """A checked `3d_coords`, `position` or `box`. A position gets three axes."""
    numbers: list[float] = typed(value, list[float])
    if len(numbers) not in _AXES[name] or not math.hypot(*numbers) < 1e15:
        raise InputError(f"expected {' or '.join(map(str, _AXES[name]))} finite numbers, not {shown(value)}")
    if name == "box" and (numbers[2] < numbers[0] or numbers[3] < numbers[1]):
        raise InputError(f"a box is [x0, y0, x1, y1] with x0 <= x1 and y0 <= y1, not {shown(value)}")
    return numbers + [0.0] * (3 - len(numbers))


def _texts(texts: list[bytes]) -> np.ndarray:
    return text_rows(texts, bucket(max(map(len, texts)), 16))
