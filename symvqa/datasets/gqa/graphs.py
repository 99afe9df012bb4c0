"""A file of GQA's scene graphs, as scenes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import msgspec
import numpy as np

from symvqa.datasets.gqa.graph_records import Graph, read_graph
from symvqa.datasets.gqa.overlaps import with_overlaps
from symvqa.datasets.gqa.vocabulary import NAME, QUALITY, SCENE_WEATHER, Additions, mixture_name, vocabulary
from symvqa.datasets.scene_records import padded_texts
from symvqa.language.domain import Domain, Relation
from symvqa.language.errors import InputError, located
from symvqa.scenes.batch import bucket, padded_rows, places_in
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.scenes import Image, Scenes

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

_PLACES = ("hposition", "vposition")
_GENDERS = {"he": "male", "she": "female"}

Values = dict[str, Any]
"""An object's value for each attribute that it has, or a list of them if the attribute is not exclusive."""


class GraphArrays(NamedTuple):
    """What holds in some graphs, with the axes of `Scenes`.

    Attributes:
        columns: those of the domain that hold of each object, padded with the one after the last.
        relations: those that a graph lacks share slot 0, which is empty.
    """

    mask: Bool[np.ndarray, "scenes objects"]
    columns: Int[np.ndarray, "scenes objects held"]
    relations: Bool[np.ndarray, "scenes relations objects objects"]
    relation_slots: Int[np.ndarray, "scenes stored"]
    known: Bool[np.ndarray, "scenes slots"]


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
        self._words = vocabulary(self._words.extended(self._additions(relations)))
        plurals = self._words.domain.tables["attributes"][NAME].get("plurals", {})
        self.graphs = list(with_overlaps(self.graphs, cache(self._by_type), plurals, relations))
        self.domain = self._words.extended(Additions(relations=set(relations)))
        self._words = vocabulary(self.domain)
        self._relations = [self.domain.find(Relation, relation) for relation in relations]
        self._stored = np.array(
            [(relation.index, relation.flipped) for relation in self._relations], np.int32
        ).reshape(-1, 2)
        # Few sizes, since each takes a compilation.
        self.slots = [bucket(len(graph.ids), 32) for graph in self.graphs]
        self._room = bucket(
            1 + max((len(set(graph.edges[:, 0].tolist())) for graph in self.graphs), default=0), 8
        )
        self._described, self._columns = cache(self._described_once), cache(self._columns_once)

    def __len__(self) -> int:
        return len(self.graphs)

    @overload
    def __getitem__(self, position: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[dict[str, Any]]: ...
    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return [self[at] for at in range(len(self))[position]]
        graph = self.graphs[position]
        objects = [
            {**facts, "id": id} | ({} if np.isnan(box[0]) else {"box": box})
            for facts, id, box in zip(self._values(graph), graph.ids, graph.boxes.tolist(), strict=True)
        ]
        rows: dict[str, list[list[int]]] = {}
        for number, subject, other in graph.edges.tolist():
            rows.setdefault(self._relations[number].name, [[] for _ in objects])[other].append(subject)
        return {"image_id": self.images[position].id, "objects": objects, "relationships": rows}

    def facts(self, positions: Sequence[int], slots: int) -> GraphArrays:
        domain, graphs = self.domain, [self.graphs[position] for position in positions]
        counts = np.array([len(graph.ids) for graph in graphs])
        if counts.max() > slots:
            image = self.images[positions[int(counts.argmax())]].id
            raise InputError(f"image {image}: it has more objects than the {slots} slots")
        mask, held = np.arange(slots) < counts[:, None], list[list[int]]()
        known = np.ones((len(graphs), len(domain.attributes) + len(domain.relations) + 1), bool)
        knows = Known.of(known, domain)
        for at, graph in enumerate(graphs):
            objects = self._values(graph)
            held += [[c for pair in entity.items() for c in self._columns(*pair)] for entity in objects]
            knows.positions[at] = not np.isnan(graph.boxes).any()
            measured = knows.positions[at] and not math.isnan(sum(graph.size))
            # What the graph does not say of the picture is unknown, where the rest is false.
            for name in self._words.attributes.keys() & {*_PLACES, "location", SCENE_WEATHER}:
                said = (name in _PLACES and measured) or any(name in entity for entity in objects)
                knows.attributes[at, self._words.attributes[name].index] = said
        columns = np.full((*mask.shape, max(map(len, held), default=1)), len(domain.outcomes), np.int32)
        columns[mask] = padded_rows(held, columns.shape[2], len(domain.outcomes))

        edges = np.concatenate([graph.edges for graph in graphs])
        scene = places_in([len(graph.edges) for graph in graphs])[0]
        stored, flipped = self._stored[edges[:, 0]].T
        present = np.zeros((len(graphs), len(domain.relations)), bool)
        present[scene, stored] = True
        relation_slots = present.cumsum(1, np.int32) * present
        subject, other = np.where(flipped, edges[:, :0:-1].T, edges[:, 1:].T)
        relations = np.zeros((len(graphs), self._room, slots, slots), bool)
        relations[scene, relation_slots[scene, stored], other, subject] = True
        return GraphArrays(mask, columns, relations, relation_slots, known)

    def scenes(self, positions: Sequence[int], slots: int) -> Scenes:
        """Some scenes, as NumPy arrays."""
        domain, graphs = self.domain, [self.graphs[position] for position in positions]
        mask, columns, relations, relation_slots, known = self.facts(positions, slots)
        concepts = np.zeros((*mask.shape, len(domain.outcomes) + 1), np.float32)
        np.put_along_axis(concepts, columns, 1, 2)
        concepts[..., domain.sort.column] = mask
        for attribute in domain.attributes:
            if attribute.optional:
                concepts[..., attribute.columns.stop - 1] = mask & ~concepts[..., attribute.columns].any(2)
        boxes = np.full((*mask.shape, 4), np.nan, np.float32)
        boxes[mask] = np.concatenate([graph.boxes for graph in graphs])
        ids = [json.dumps(id).encode() for graph in graphs for id in graph.ids]
        return Scenes.build(
            domain,
            mask=mask,
            concepts=concepts[..., :-1],
            relations=relations.astype(np.float32),
            relation_slots=relation_slots,
            known=Known.of(known, domain),
            positions=np.pad(np.nan_to_num(centres(boxes)), ((0, 0), (0, 0), (0, 1))),
            boxes=None if np.isnan(boxes).all() else boxes,
            ids=padded_texts([b"", *ids])[mask.cumsum().reshape(mask.shape) * mask],
            images=padded_texts([msgspec.json.encode(self.images[position]) for position in positions]),
        )

    def _additions(self, relations: Iterable[str]) -> Additions:
        more = Additions({NAME: {name for graph in self.graphs for name in graph.names}}, set(relations))
        for words in {words for graph in self.graphs for words in graph.attributes}:
            for name, values in self._by_type(words).items():
                if name == QUALITY:
                    more.values.setdefault(name, set()).update(values)
                elif len(values) > 1 and self._words.attributes[name].exclusive:
                    more.mixtures.setdefault(name, set()).add(frozenset(values))
        for name, value in {item for graph in self.graphs for item in self._setting(graph).items()}:
            more.add(name, value)
        return more

    def _by_type(self, words: Iterable[str]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for word in words:
            meanings = [(concept.attribute.name, concept.name) for concept in self._words.properties(word)]
            for name, value in meanings or [(QUALITY, word)]:
                found.setdefault(name, set()).add(value)
        return found

    def _setting(self, graph: Graph) -> Values:
        """What holds of the whole picture. Its weather is the sky's, unless the graph gives one."""
        sky = (
            word
            for name, words in zip(graph.names, graph.attributes, strict=True)
            if name == "sky"
            for word in words
        )
        weather = graph.weather or next((word for word in sky if self._words.value("weather", word)), None)
        given = {"location": graph.location, SCENE_WEATHER: weather}
        return {name: value for name, value in given.items() if value and name in self._words.attributes}

    def _values(self, graph: Graph) -> list[Values]:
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

    def _described_once(self, name: str, words: tuple[str, ...]) -> Values:
        facts: Values = {NAME: name}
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

    def _columns_once(self, name: str, value: str | tuple[str, ...]) -> list[int]:
        attribute, words = self._words.attributes[name], [value] if isinstance(value, str) else value
        return [attribute.column + self.domain.outcome(attribute, word) for word in words]
