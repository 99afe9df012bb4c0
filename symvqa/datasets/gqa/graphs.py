"""Scene graphs are `{imageId: graph}`, or a list or lines of graphs with an `imageId`.

Boxes, `width`, `height`, `location` and `weather` are optional. Graphs are certain, so a `confidence` or
`score` below 1 is refused. They add their own names, attributes and relations to the domain `gqa`.

| attribute | values |
|---|---|
| `name` | Names and plurals, under hypernyms such as `furniture`. One such as `man` implies a `gender` |
| `color`, `material`, `pose` and the other types | At most one each. `"any color"` covers every colour |
| `quality` | The attributes that have no type, such as `wet`. Each holds or not by itself |
| `hposition` | By the box's centre, as a share of the picture: `left` below 0.3, `right` above 0.7 |
| `vposition` | `top` below 0.18, `bottom` above 0.82, or `middle` |
| `location`, `"scene weather"` | The picture's, on each object. With no `weather` field it is the sky's |

`middle` is a centre from 0.35 to 0.65 on both axes, with the whole box from 0.15 to 0.85. What a graph does
not list is false. But positions, the location and the weather are unknown if it cannot give them.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any, overload

import msgspec
import numpy as np

from symvqa.datasets.files import fields
from symvqa.datasets.gqa.graph_records import Graph, read_graph
from symvqa.datasets.gqa.overlaps import with_overlaps
from symvqa.datasets.gqa.vocabulary import (
    NAME,
    QUALITY,
    SCENE_WEATHER,
    Additions,
    mixture_name,
    mixture_parts,
    vocabulary,
)
from symvqa.datasets.scenes.arrays import padded_texts
from symvqa.datasets.scenes.records import SceneRecords
from symvqa.language.domain import Domain, Relation
from symvqa.language.errors import InputError, located
from symvqa.scenes.batch import bucket, places_in
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.scenes import Image, Scenes

_PLACES = ("hposition", "vposition")
_GENDERS = {"he": "male", "she": "female"}

Values = dict[str, Any]
"""An object's value for each attribute that it has, or a list of them if the attribute is not exclusive."""


class GraphScenes(SceneRecords):
    """Scene graphs by their images' ids, which become arrays without becoming records first."""

    def __init__(self, name: str, given: Iterable[tuple[Any, Any]], domain: Domain) -> None:
        self.records = self._graphs = graphs = Graphs(given, domain)
        self.name, self.domain, self.slots, self.images = name, graphs.domain, graphs.slots, graphs.images

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        with located(self.name):
            return self._graphs.scenes(
                positions, slots or max(self.slots[position] for position in positions)
            )


class Graphs(Sequence[dict[str, Any]]):
    """Scene graphs, each of which reads as a record of a scene file.

    Attributes:
        domain: the given one, with any words of the graphs that it lacks.
    """

    def __init__(self, given: Iterable[tuple[Any, Any]], domain: Domain) -> None:
        self._words, relations = vocabulary(domain), dict[str, int]()
        self.graphs: list[Graph] = []
        self.images: list[Image] = []
        for key, graph in given:
            named = fields(graph) if key is None else {"id": key}
            if (
                id := next((named[name] for name in ("imageid", "image_id", "id") if name in named), None)
            ) is None:
                raise InputError(
                    f"graph {len(self.graphs) + 1} is not under its image's id, and has no `imageId`"
                )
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
        # For each column, the one that holds in its place if nothing else does: `none`, or else the sort's.
        self._defaults = np.full(len(self.domain.outcomes), self.domain.sort.column)
        for attribute in self.domain.attributes:
            if attribute.optional:
                self._defaults[attribute.columns] = attribute.columns.stop - 1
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

    def scenes(self, positions: Sequence[int], slots: int) -> Scenes:
        domain, graphs = self.domain, [self.graphs[position] for position in positions]
        counts = np.array([len(graph.ids) for graph in graphs])
        if counts.max() > slots:
            image = self.images[positions[int(counts.argmax())]].id
            raise InputError(f"image {image}: it has more objects than the {slots} slots")
        mask, held = np.arange(slots) < counts[:, None], list[list[int]]()
        known = np.ones((len(graphs), len(domain.attributes) + len(domain.relations) + 1), bool)
        knows = Known.of(known, domain)
        for at, graph in enumerate(graphs):
            entities = self._values(graph)
            held += [[c for pair in entity.items() for c in self._columns(*pair)] for entity in entities]
            knows.positions[at] = not np.isnan(graph.boxes).any()
            measured = knows.positions[at] and not math.isnan(sum(graph.size))
            # What the graph does not say of the picture is unknown, where the rest is false.
            for name in self._words.attributes.keys() & {*_PLACES, "location", SCENE_WEATHER}:
                said = (name in _PLACES and measured) or any(name in entity for entity in entities)
                knows.attributes[at, self._words.attributes[name].index] = said
        columns, objects = np.fromiter(chain.from_iterable(held), np.intp), np.flatnonzero(mask)
        owners = objects[places_in(list(map(len, held)))[0]]
        concepts = np.zeros((mask.size, len(domain.outcomes)), np.float32)
        concepts[objects[:, None], np.unique(self._defaults)] = 1
        concepts[owners, self._defaults[columns]] = 0
        concepts[owners, columns] = concepts[objects, domain.sort.column] = 1

        edges = np.concatenate([graph.edges for graph in graphs])
        scene = places_in([len(graph.edges) for graph in graphs])[0]
        stored, flipped = self._stored[edges[:, 0]].T
        present = np.zeros((len(graphs), len(domain.relations)), bool)
        present[scene, stored] = True
        relation_slots = present.cumsum(1, np.int32) * present
        subject, other = np.where(flipped, edges[:, :0:-1].T, edges[:, 1:].T)
        relations = np.zeros((len(graphs), self._room, slots, slots), np.float32)
        relations[scene, relation_slots[scene, stored], other, subject] = 1
        boxes = np.full((*mask.shape, 4), np.nan, np.float32)
        boxes[mask] = np.concatenate([graph.boxes for graph in graphs])
        places = centres(boxes) / np.array([graph.size for graph in graphs], np.float32)[:, None]
        ids = [json.dumps(id).encode() for graph in graphs for id in graph.ids]
        return Scenes.build(
            domain,
            mask=mask,
            concepts=concepts.reshape(*mask.shape, -1),
            relations=relations,
            relation_slots=relation_slots,
            known=Known.of(known, domain),
            positions=np.pad(np.nan_to_num(centres(boxes)), ((0, 0), (0, 0), (0, 1))),
            boxes=None if np.isnan(boxes).all() else boxes,
            places=None if np.isnan(places).all() else places,
            ids=padded_texts([b"", *ids])[mask.cumsum().reshape(mask.shape) * mask],
            images=padded_texts([msgspec.json.encode(self.images[position]) for position in positions]),
        )

    def _additions(self, relations: Iterable[str]) -> Additions:
        names = {
            frozenset(mixture_parts(name)) for name in {name for graph in self.graphs for name in graph.names}
        }
        more = Additions(
            {NAME: set().union(*names)}, set(relations), {NAME: {parts for parts in names if len(parts) > 1}}
        )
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
        facts: Values = {NAME: (name := mixture_name(set(mixture_parts(name))))}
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
