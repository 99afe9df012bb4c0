"""A file of GQA's scene graphs, as scenes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, overload

import msgspec
import numpy as np

from symvqa.datasets.gqa.graph_records import Graph, read_graph
from symvqa.datasets.gqa.vocabulary import NAME, QUALITY, SCENE_WEATHER, Additions, mixture_name, vocabulary
from symvqa.datasets.scene_records import padded_texts
from symvqa.executor.batch import bucket
from symvqa.executor.geometry import centres
from symvqa.executor.scenes import Image, Scenes
from symvqa.language.domain import Domain, Relation
from symvqa.language.errors import InputError, located

_PLACES = ("hposition", "vposition")
_GENDERS = {"he": "male", "she": "female"}

Facts = dict[str, Any]
"""An object's value for each attribute that it has, or a list of them if the attribute is not exclusive."""


class Graphs(Sequence[dict[str, Any]]):
    """Scene graphs, each of which reads as a record of a scene file.

    Attributes:
        domain: the given one, with any words of the graphs that it lacks.
    """

    def __init__(self, given: Iterable[tuple[Any, Any]], domain: Domain) -> None:
        self._words, relations = vocabulary(domain), dict[str, int]()
        self.graphs: list[Graph] = []
        self.images: list[Image] = []
        for id, graph in given:
            if id is None:
                raise InputError("scene graphs are given by their images' ids, not in a list")
            with located(f"image {id}"):
                self.graphs.append(read_graph(graph, relations))
            self.images.append(Image(None, str(id)))
        self.domain = self._words.extended(self._additions(relations))
        self._words = vocabulary(self.domain)
        self._relations = [self.domain.find(Relation, each) for each in relations]
        self._stored = np.array([(each.index, each.flipped) for each in self._relations], np.int32).reshape(
            -1, 2
        )
        # Few sizes, since each takes a compilation.
        self.slots = [bucket(len(each.ids), 32) for each in self.graphs]
        self._room = bucket(
            1 + max((len(set(each.edges[:, 0].tolist())) for each in self.graphs), default=0), 8
        )
        self._described, self._column = cache(self._described_once), cache(self._column_once)

    def __len__(self) -> int:
        return len(self.graphs)

    @overload
    def __getitem__(self, position: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[dict[str, Any]]: ...
    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        graph = self.graphs[position]
        objects = [
            {**facts, "id": id} | ({} if np.isnan(box[0]) else {"box": box})
            for facts, id, box in zip(self._facts(graph), graph.ids, graph.boxes.tolist(), strict=True)
        ]
        rows: dict[str, list[list[int]]] = {}
        for number, subject, other in graph.edges.tolist():
            rows.setdefault(self._relations[number].name, [[] for _ in objects])[other].append(subject)
        return {"image_id": self.images[position].id, "objects": objects, "relationships": rows}

    def scenes(self, positions: Sequence[int], slots: int) -> Scenes:
        """Some scenes, as NumPy arrays. The relations that one lacks share a slot of zeros."""
        domain, graphs = self.domain, [self.graphs[each] for each in positions]
        counts = np.array([len(each.ids) for each in graphs])
        if counts.max() > slots:
            image = self.images[positions[int(counts.argmax())]].id
            raise InputError(f"image {image}: it has more objects than the {slots} slots")
        mask, nothing = np.arange(slots) < counts[:, None], self._nothing()
        concepts = mask[..., None] * nothing
        relations = np.zeros((len(graphs), self._room, slots, slots), np.float32)
        relation_slots = np.zeros((len(graphs), len(domain.relations)), np.int32)
        known = np.ones((len(graphs), len(domain.attributes) + len(domain.relations) + 1), bool)
        boxes = np.full((*mask.shape, 4), np.nan, np.float32)
        for at, graph in enumerate(graphs):
            facts = self._facts(graph)
            for row, entity in zip(concepts[at], facts, strict=False):
                for name, value in entity.items():
                    columns, weights = self._column(name, value)
                    row[columns] = weights
            stored, flipped = self._stored[graph.edges[:, 0]].T
            present, slot = np.unique(stored, return_inverse=True)
            relation_slots[at, present] = 1 + np.arange(len(present))
            subject, other = np.where(flipped, graph.edges[:, :0:-1].T, graph.edges[:, 1:].T)
            relations[at, 1 + slot, other, subject] = 1
            boxes[at, : len(facts)] = graph.boxes
            known[at, -1] = not np.isnan(graph.boxes).any()
            # What the graph does not say of the picture is unknown, where the rest is false.
            for name in self._words.attributes.keys() & {*_PLACES, "location", SCENE_WEATHER}:
                measured = name in _PLACES and known[at, -1] and not np.isnan(graph.size).any()
                known[at, self._words.attributes[name].index] = measured or any(
                    name in each for each in facts
                )
        ids = [json.dumps(id).encode() for graph in graphs for id in graph.ids]
        texts = padded_texts([b"", *ids])[mask.cumsum().reshape(mask.shape) * mask]
        arrays: dict[str, Any] = {
            "existence": mask.astype(np.float32),
            "mask": mask,
            "concepts": concepts,
            "relations": relations,
            "relation_slots": relation_slots,
            "known": known,
            "positions": np.pad(np.nan_to_num(centres(boxes)), ((0, 0), (0, 0), (0, 1))),
            "boxes": None if np.isnan(boxes).all() else boxes,
            "ids": texts,
            "images": padded_texts([msgspec.json.encode(self.images[each]) for each in positions]),
        }
        return Scenes(**arrays, domain=domain, logits=False)

    def _additions(self, relations: Iterable[str]) -> Additions:
        more = Additions({NAME: {name for each in self.graphs for name in each.names}}, set(relations))
        for words in {words for each in self.graphs for words in each.attributes}:
            for name, values in self._by_type(words).items():
                if name == QUALITY:
                    more.values.setdefault(name, set()).update(values)
                elif len(values) > 1 and self._words.attributes[name].exclusive:
                    more.mixtures.setdefault(name, set()).add(frozenset(values))
        for name, value in {each for graph in self.graphs for each in self._setting(graph).items()}:
            more.add(name, value)
        return more

    def _by_type(self, words: Iterable[str]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for word in words:
            meanings = [(each.attribute.name, each.name) for each in self._words.properties(word)]
            for name, value in meanings or [(QUALITY, word)]:
                found.setdefault(name, set()).add(value)
        return found

    def _setting(self, graph: Graph) -> Facts:
        """What holds of the whole picture. Its weather is the sky's, unless the graph gives one."""
        sky = (
            word
            for name, words in zip(graph.names, graph.attributes, strict=True)
            if name == "sky"
            for word in words
        )
        weather = graph.weather or next((each for each in sky if self._words.value("weather", each)), None)
        given = {"location": graph.location, SCENE_WEATHER: weather}
        return {name: value for name, value in given.items() if value and name in self._words.attributes}

    def _facts(self, graph: Graph) -> list[Facts]:
        setting, attributes = self._setting(graph), self._words.attributes
        return [
            setting
            | {
                name: value
                for name, value in zip(_PLACES, places, strict=True)
                if value and name in attributes
            }
            | self._described(name, words)
            for name, words, places in zip(graph.names, graph.attributes, graph.places(), strict=True)
        ]

    def _described_once(self, name: str, words: tuple[str, ...]) -> Facts:
        facts: Facts = {NAME: name}
        position = self.domain.outcome(self._words.names, name)
        for pronoun, gender in _GENDERS.items():
            covered = self._words.value(NAME, pronoun)
            if covered and covered.mask >> position & 1 and self._words.value("gender", gender):
                facts["gender"] = gender
        for kind, values in self._by_type(words).items():
            facts[kind] = (
                mixture_name(values) if self._words.attributes[kind].exclusive else tuple(sorted(values))
            )
        return facts

    def _column_once(self, name: str, value: str | tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The columns that a fact changes, and what they become."""
        attribute, words = self._words.attributes[name], [value] if isinstance(value, str) else value
        weights = {len(attribute.values): 0} if attribute.optional else {}
        weights |= {self.domain.outcome(attribute, word): 1 for word in words}
        return attribute.column + np.array(list(weights)), np.array(list(weights.values()), np.float32)

    def _nothing(self) -> np.ndarray:
        """The columns of an object of which nothing is said."""
        row = np.zeros(len(self.domain.outcomes), np.float32)
        row[[each.columns.stop - 1 for each in self.domain.attributes if each.optional]] = 1
        row[self.domain.sort.column] = 1
        return row
