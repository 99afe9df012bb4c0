"""Visual Genome's files are read as scene graphs, over the domain `gqa`.

Give `scene_graphs.json`, `objects.json`, `attributes.json` or `relationships.json`; `region_graphs.json` is
refused. What a file lacks is unknown, so `objects.json` answers no question about a relation or a colour.

An object with several `names` has each, and `query(name)` gives `cup/mug`. An id in `merged_object_ids`
stands for the object that lists it. A relationship with no predicate, or of an unlisted object, is dropped.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from symvqa.datasets.documents import Document
from symvqa.datasets.entries import entries
from symvqa.datasets.files import fields, typed
from symvqa.datasets.format import Format
from symvqa.datasets.gqa.graphs import GraphScenes
from symvqa.datasets.gqa.steps import plain
from symvqa.datasets.gqa.vocabulary import NAME, mixture_name
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Scenes


class _Object(msgspec.Struct, gc=False):
    object_id: int | str
    names: list[str] = []
    name: str = ""
    attributes: list[str] | None = None
    x: float | None = None
    y: float | None = None
    w: float | None = None
    h: float | None = None
    score: float | None = None
    confidence: float | None = None
    merged_object_ids: list[int | str] = []


class _Attributed(_Object, gc=False):
    """The authors' script, which adds attributes to the scene graphs, puts each object under `attribute`."""

    object_id: int | str = ""
    attribute: _Object | None = None


class _Relationship(msgspec.Struct, gc=False):
    predicate: str
    subject_id: int | str | None = None
    object_id: int | str | None = None
    subject: _Object | None = None
    object: _Object | None = None
    score: float | None = None
    confidence: float | None = None


class _Image(msgspec.Struct, gc=False):
    image_id: int | str
    objects: list[_Object] = []
    attributes: list[_Attributed] = []
    relationships: list[_Relationship] | None = None
    width: float | None = None
    height: float | None = None


class _GenomeScenes(GraphScenes):
    """The release has attributes and relationships in files of their own. What a file lacks is unknown."""

    def __init__(self, document: Document, domain: Domain, _: object) -> None:
        self._has_attributes = self._has_relationships = False
        super().__init__(document.name, self._as_graphs(document), domain)

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        scenes = super().scenes(positions, slots)
        named = NAME, self.domain.sort.name, "hposition", "vposition"
        scenes.knows.attributes[:] &= [
            self._has_attributes or kind.name in named for kind in self.domain.attributes
        ]
        scenes.knows.relations[:] &= self._has_relationships
        return scenes

    def _as_graphs(self, document: Document) -> Iterator[tuple[int | str, dict[str, Any]]]:
        for position, (_, record) in enumerate(entries(document)):
            with located(f"[{position}]"):
                if "regions" in fields(record):
                    raise InputError("graphs of regions are not read; give scene_graphs.json")
                image: _Image = typed(fields(record), _Image)
                yield (
                    image.image_id,
                    {"objects": self._objects(image), "width": image.width, "height": image.height},
                )

    def _objects(self, image: _Image) -> dict[str, Any]:
        self._has_relationships |= image.relationships is not None
        ends = (end for edge in image.relationships or () for end in (edge.subject, edge.object) if end)
        objects: dict[str, Any] = {}
        entities = (*image.objects, *(entry.attribute or entry for entry in image.attributes), *ends)
        kept = {str(id): str(entity.object_id) for entity in entities for id in entity.merged_object_ids}

        def id_of(given: int | str) -> str:
            return kept.get(str(given), str(given))

        for entity in entities:
            if entity.object_id == "":
                raise InputError("attributes: each needs an `object_id`")
            self._has_attributes |= entity.attributes is not None
            name = mixture_name(set(filter(None, map(_word, (entity.name, *entity.names))))) or "object"
            described = msgspec.structs.asdict(entity) | {"name": name, "attributes": [], "relations": []}
            objects.setdefault(id_of(entity.object_id), described)["attributes"] += map(
                _word, entity.attributes or ()
            )
        for at, edge in enumerate(image.relationships or ()):
            subject = edge.subject.object_id if edge.subject else edge.subject_id
            other = edge.object.object_id if edge.object else edge.object_id
            if subject is None or other is None:
                raise InputError(f"relationships[{at}]: it needs a `subject_id` and an `object_id`")
            # The release has relationships with no predicate, and of objects that it has since removed.
            if _word(edge.predicate) and {id_of(subject), id_of(other)} <= objects.keys():
                relation = {
                    "name": _word(edge.predicate),
                    "object": id_of(other),
                    "score": edge.score,
                    "confidence": edge.confidence,
                }
                objects[id_of(subject)]["relations"].append(relation)
        return objects


def _word(text: str) -> str:
    """People typed these, and some with a full stop."""
    return plain(text.strip(" ."))


VISUAL_GENOME = Format(
    "Visual Genome",
    "gqa",
    has_scenes=lambda document, domain: (
        document.has_key("object_id")
        and document.has_key("names|predicate")
        and not document.has_key("scenes")
    ),
    read_scenes=_GenomeScenes,
)
