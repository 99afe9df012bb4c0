"""Scenes in CLEVR's format, crisp or soft, to arrays."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, compress
from typing import Any

import msgspec
import numpy as np

from symvqa.datasets.files import all_typed, each_of, fields, probability, shown, typed
from symvqa.datasets.scenes.object_fields import (
    check_unread,
    confidence_keys,
    known_number,
    with_attributes,
)
from symvqa.datasets.scenes.pictures import places_in_picture
from symvqa.datasets.scenes.relations import Located, read_relations
from symvqa.language.answers import answer_text
from symvqa.language.domain import Attribute, Domain
from symvqa.language.errors import InputError, located
from symvqa.language.limits import TOLERANCE, check_objects
from symvqa.language.text import fold
from symvqa.scenes.batch import bucket, text_rows
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.measurements import as_words
from symvqa.scenes.origins import far_origins
from symvqa.scenes.scenes import Image, Scenes

_SLOTS = (10, 16, 24, 32, 48, 64, 100, 128, 192, 256, 384, 512, 768, 1024)
_ID = json.JSONEncoder(default=str)
_AXES = {
    "3d_coords": (3,),
    "position": (1, 2, 3),
    "box": (4,),
    "pixel_coords": (2, 3),
    "picture_position": (2, 3),
}


def slots_for(objects: int) -> int:
    """One of a few sizes that holds a scene, so that other scenes seldom need another compilation."""
    check_objects(objects)
    return next(size for size in _SLOTS if size >= objects)


def objects_of(record: Mapping[str, Any]) -> list[Any]:
    if not isinstance(record.get("objects"), list):
        hint = "; for one of several `images`, give `--domain nlvr2`" * isinstance(record.get("images"), list)
        raise InputError(f"a scene needs `objects`, a list{hint}")
    check_objects(len(record["objects"]))
    return record["objects"]


def images_of(records: Sequence[Mapping[str, Any]], place: Callable[[int], str]) -> list[Image]:
    """What each record, with folded keys, says of its image."""
    keys = set().union(*records)

    def column(kind: Any, name: str, *synonyms: str) -> list[Any]:
        values = all_typed(
            [record.get(name) for record in records], kind | None, lambda at: f"{place(at)}: {name}"
        )
        for key in filter(keys.__contains__, synonyms):
            given = (record.get(key) for record in records)
            whole = (int(other) if type(other) is float and other.is_integer() else other for other in given)
            others = (other if isinstance(other, kind) else None for other in whole)
            values = [other if value is None else value for value, other in zip(values, others, strict=True)]
        return values

    columns = (
        column(str, "image_filename", "file_name", "filename", "image"),
        column(int | str, "image_id", "imageid", "scene_id", "id", "image"),
        column(int | str, "split"),
        column(int, "image_index"),
        column(str, "image_name", "name"),
    )
    images = []
    for filename, id, split, index, name in zip(*columns, strict=True):
        if id is None or id == filename:
            id = name if index is None and filename is None else index
        images.append(Image(filename, id, None if split is None else str(split), index))
    return images


def image_fields(image: Image) -> dict[str, Any]:
    """The fields of a record from which `images_of` gives this image."""
    id = None if image.id == image.image_index else image.id
    given = {"image_filename": image.filename, "image_id": id, "image_index": image.image_index}
    return {name: value for name, value in (given | {"split": image.split}).items() if value is not None}


def scenes_from_records(records: Mapping[str, Mapping[str, Any]], domain: Domain, slots: int) -> Scenes:
    """Scenes of NumPy arrays, from records with folded keys, each under the place that errors give."""
    places, scenes = list(records), list(records.values())
    return ObjectRecords(each_of(scenes, objects_of, places.__getitem__), places, slots).scenes(
        scenes, domain
    )


def pixel_centres(records: Mapping[str, Mapping[str, Any]], slots: int) -> np.ndarray:
    """Each object's `pixel_coords` as `[scenes, slots, 2]`, with NaN where it has none."""
    places = list(records)
    objects = ObjectRecords(each_of(list(records.values()), objects_of, places.__getitem__), places, slots)
    return objects.geometry("pixel_coords")[0][..., :2].astype(np.float32)


class ObjectRecords:
    """The objects of all the scenes. They are read a field at a time, to keep work out of Python loops.

    Attributes:
        located: those that have rows in `relationships`, and places from which relations follow.
        complete: optional attributes whose probabilities must sum to 1 all the same.
    """

    complete: tuple[str, ...] = ()

    def __init__(self, lists: list[list[Any]], places: list[str], slots: int) -> None:
        self.places, self.slots, self.counts = places, slots, np.array([len(objects) for objects in lists])
        if self.counts.max() > slots:
            raise InputError(f"{places[self.counts.argmax()]}: it has more objects than the {slots} slots")
        self.mask = self.located = np.arange(slots) < self.counts[:, None]
        self.at = np.flatnonzero(self.mask)
        self.records = list(chain.from_iterable(lists))
        if set(map(type, self.records)) - {dict}:
            self.records = each_of(self.records, fields, lambda position: self.place(self.at[position]))
        self.keys = {key: fold(str(key)) for key in set().union(*self.records)}

    def scenes(self, scenes: Sequence[Mapping[str, Any]], domain: Domain) -> Scenes:
        """With the other fields of the scenes that the objects are from."""
        self._read_other_fields(scenes, domain)
        measured = {attribute: self.measurement(attribute, domain) for attribute in domain.measurements}
        concepts, known = zip(
            *(
                (self.mask[..., None].astype(np.float32), measured[attribute][1])
                if attribute.numeric
                else self.attribute(attribute, domain)
                for attribute in domain.attributes
            ),
            strict=True,
        )
        world, position, box = (self.geometry(name) for name in ("3d_coords", "position", "box"))
        relations, related = read_relations(scenes, self.places, domain, self.located, world, position, box)
        points = np.pad(centres(box[0]), ((0, 0), (0, 0), (0, 1)))
        for numbers, whole in (position, world):
            points[whole] = numbers[whole]
        with located(self.places[0] if len(self.places) == 1 else f"{self.places[0]}, or a later scene"):
            placed = world[1] | position[1]
            origin = far_origins(points, self.located & (placed | box[1])[:, None], ~placed)
        if origin is not None:
            points = np.where(self.mask[..., None], points - origin[:, None], 0)
        existence = self.mask.astype(np.float32)
        at, values, place = self.column(*confidence_keys(domain))
        existence.reshape(-1)[at] = each_of(values, probability, place)
        at, values, _ = self.column("id")
        images = images_of(scenes, self.places.__getitem__)
        ids = dict(zip(at.tolist(), map(str.encode, map(_ID.encode, values)), strict=True))
        with located("an image's name"):
            names = padded_texts([msgspec.json.encode(image) for image in images])
        texts = padded_texts([ids.get(slot, b"") for slot in range(existence.size)]) if ids else None
        return Scenes.build(
            domain,
            existence=existence,
            mask=self.mask,
            concepts=np.concatenate(concepts, -1),
            relations=relations,
            known=Known(
                np.column_stack(known) & ~_unknown(scenes, self.places, domain), related, placed | box[1]
            ),
            positions=np.nan_to_num(points).astype(np.float32),
            origin=origin,
            boxes=None if np.isnan(box[0]).all() else box[0].astype(np.float32),
            ids=None if texts is None else texts.reshape(len(scenes), self.slots, -1),
            images=names,
            measurements=as_words(
                {attribute: numbers for attribute, (numbers, _) in measured.items()}, domain
            ),
            places=places_in_picture(
                scenes, self.geometry("picture_position")[0], box[0], self.column("pixel_coords")
            ),
        )

    def _read_other_fields(self, scenes: Sequence[Mapping[str, Any]], domain: Domain) -> None:
        def place(position: int) -> str:
            return self.place(self.at[position])

        if "attributes" in self.keys.values():
            self.records = each_of(self.records, partial(with_attributes, domain=domain), place)
            self.keys = {key: key for key in set().union(*self.records)}
        check_unread(self.records, self.keys, domain, place)
        for scene, where in zip(scenes, self.places, strict=True):
            for key in () if scene.get("relationships") else ("relations", "relation", "relationship"):
                if scene.get(key):
                    raise InputError(f"{where}: `{key}` is not read; give them as `relationships`")

    def place(self, slot: int | np.integer) -> str:
        return f"{self.places[slot // self.slots]}: objects[{slot % self.slots}]"

    def column(self, name: str, *synonyms: str) -> tuple[np.ndarray, list[Any], Callable[[int], str]]:
        """The slots of the objects that have a field, its values, and what names the place of one."""
        slots = [self.at[:0]]
        values: list[Any] = []
        for key in (key for key, word in self.keys.items() if word == name or word in synonyms):
            found = [record.get(key) for record in self.records]
            given = [value is not None for value in found]
            slots.append(self.at[np.array(given, bool)])
            values += compress(found, given)
        at = np.concatenate(slots)
        if np.bincount(at, minlength=1).max() > 1:
            first: dict[int, Any] = {}
            for slot, value in zip(at.tolist(), values, strict=True):
                if first.setdefault(slot, value) != value:
                    both = f"{shown(first[slot])} and {shown(value)}"
                    raise InputError(f"{self.place(slot)}: it gives `{name}` twice, as {both}; keep one")
        return at, values, lambda position: f"{self.place(at[position])}: {name}"

    def needing(self, attribute: Attribute, domain: Domain) -> np.ndarray:
        """The objects that must have an attribute, unless their scene does not know it at all."""
        return self.mask & (attribute.exclusive and not attribute.optional and attribute is not domain.sort)

    def given(
        self, attribute: Attribute, domain: Domain
    ) -> tuple[np.ndarray, list[Any], Callable[[int], str]]:
        """The `column` of an attribute, under any of its names."""
        return self.column(
            attribute.name, *(w for w in self.keys.values() if attribute in domain.names.get(w, ()))
        )

    def lacking(self, attribute: Attribute, at: np.ndarray, domain: Domain) -> tuple[np.ndarray, Any]:
        """The objects that are not among some slots, and the scenes that know an attribute all the same."""
        lacking = self.mask.copy()
        lacking.reshape(-1)[at] = False
        needing = self.needing(attribute, domain)
        if (partly := lacking & needing & (needing & ~lacking).any(1)[:, None]).any():
            raise InputError(
                f"{self.place(int(partly.argmax()))}: it has no `{attribute.name}`, though others do"
            )
        return lacking, ~(lacking & needing).any(1)

    def measurement(self, attribute: Attribute, domain: Domain) -> tuple[np.ndarray, Any]:
        """The numbers, with NaN where there is none, and the scenes that know them."""
        at, values, place = self.given(attribute, domain)
        numbers = np.full(self.mask.shape, np.nan)
        numbers.reshape(-1)[at] = each_of(values, known_number, place)
        return numbers, self.lacking(attribute, at, domain)[1]

    def attribute(self, attribute: Attribute, domain: Domain) -> tuple[np.ndarray, Any]:
        """The columns, and the scenes that know them. If only some objects have it, it must be optional."""
        at, values, place = self.given(attribute, domain)
        if attribute.numbers:
            values = [answer_text(value) if type(value) in (int, float) else value for value in values]
        weights = np.zeros((self.mask.size, len(attribute.outcomes)), np.float32)
        outcome = cache(partial(domain.outcome, attribute))
        if set(map(type, values)) <= {str}:
            weights[at, np.array(each_of(values, outcome, place), np.intp)] = 1
        elif not attribute.exclusive and _are_lists_of_words(values):
            owners = np.repeat(np.arange(len(at)), list(map(len, values)))
            words = each_of(list(chain.from_iterable(values)), outcome, lambda word: place(owners[word]))
            weights[at[owners], np.array(words, np.intp)] = 1
        else:
            read_as = replace(attribute, optional=False) if attribute.name in self.complete else attribute
            rows = each_of(values, partial(_distribution, read_as, outcome), place)
            slots = np.repeat(at, [len(row) for row in rows])
            weights[slots, np.fromiter(chain.from_iterable(rows), np.intp)] = [
                p for row in rows for p in row.values()
            ]
        lacking, known = self.lacking(attribute, at, domain)
        if attribute.exclusive:
            weights[lacking.ravel(), -1 if attribute.optional else 0] = 1
        return weights.reshape(*self.mask.shape, -1), known

    def geometry(self, name: str) -> Located:
        at, values, place = self.column(name)
        numbers = np.full((self.mask.size, max(_AXES[name])), np.nan)
        if name == "pixel_coords":
            # Super-CLEVR's are followed by the picture's size.
            values = [v[0] if isinstance(v, list) and v and isinstance(v[0], list) else v for v in values]
        rows = each_of(all_typed(values, list[float], place), partial(coordinates, name), place)
        numbers[at] = np.fromiter(chain.from_iterable(rows), float).reshape(-1, numbers.shape[1])
        numbers = numbers.reshape(*self.mask.shape, -1)
        return numbers, ~(np.isnan(numbers[..., 0]) & self.located).any(1)


def _unknown(scenes: Sequence[Mapping[str, Any]], places: list[str], domain: Domain) -> np.ndarray:
    """The attributes under each scene's `unknown`. For optional ones, absence alone would mean `none`."""
    found = np.zeros((len(scenes), len(domain.attributes)), bool)
    for at, scene in enumerate(scenes):
        if isinstance(names := scene.get("unknown"), list) and names:
            with located(f"{places[at]}: unknown"):
                found[at, [domain.find(Attribute, name).index for name in typed(names, list[str])]] = True
    return found


def _are_lists_of_words(values: list[Any]) -> bool:
    return set(map(type, values)) == {list} and set(map(type, chain.from_iterable(values))) <= {str}


def _distribution(attribute: Attribute, outcome: Callable[[str], int], value: Any) -> dict[int, float]:
    if isinstance(value, str):
        return {outcome(value): 1}
    if isinstance(value, list) and not attribute.exclusive:
        value = dict.fromkeys(typed(value, list[str]), 1)
    if not isinstance(value, dict):
        raise InputError(f"expected a name, or names with their probabilities, not {shown(value)}")
    weights: dict[int, float] = {}
    for word, weight in zip(
        value, each_of(list(value.values()), probability, lambda at: list(value)[at]), strict=True
    ):
        position = outcome(str(word))
        weights[position] = weights.get(position, 0) + weight
    if not attribute.exclusive:
        return {position: min(weight, 1) for position, weight in weights.items()}
    if attribute.optional:
        weights.setdefault(len(attribute.values), max(0, 1 - sum(weights.values())))
    total = sum(weights.values())
    if abs(total - 1) > TOLERANCE + 1e-9:
        raise InputError(f"the probabilities sum to {total:.4g}, not 1")
    return {position: weight / total for position, weight in weights.items()}


def coordinates(name: str, numbers: list[float]) -> list[float]:
    """A checked point or `box`. A point gets three axes."""
    if len(numbers) not in _AXES[name] or not math.hypot(*numbers) < 1e15:
        raise InputError(
            f"expected {' or '.join(map(str, _AXES[name]))} finite numbers, not {shown(numbers)}"
        )
    if name == "box" and (numbers[2] < numbers[0] or numbers[3] < numbers[1]):
        raise InputError(f"a box is [x0, y0, x1, y1] with x0 <= x1 and y0 <= y1, not {shown(numbers)}")
    return numbers + [0.0] * (3 - len(numbers))


def padded_texts(texts: list[bytes]) -> np.ndarray:
    return text_rows(texts, bucket(max(map(len, texts)), 16))
