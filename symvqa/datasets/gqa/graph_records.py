"""One of GQA's scene graphs, checked and made small."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np

from symvqa.datasets.files import fields, typed
from symvqa.datasets.gqa.steps import plain
from symvqa.language.errors import InputError, located
from symvqa.language.limits import check_objects

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_Place = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_Length = Annotated[float, msgspec.Meta(ge=0, lt=1e9)]


class _Edge(msgspec.Struct, gc=False):
    name: str
    object: str | int
    confidence: float | None = None
    score: float | None = None


class _Object(msgspec.Struct, gc=False):
    name: str
    attributes: list[str] | None = None
    relations: list[_Edge] | None = None
    x: _Place | None = None
    y: _Place | None = None
    w: _Length | None = None
    h: _Length | None = None
    confidence: float | None = None
    score: float | None = None


class _Graph(msgspec.Struct, gc=False):
    objects: dict[str, _Object]
    width: _Length | None = None
    height: _Length | None = None
    location: str | None = None
    weather: str | None = None


class Graph(NamedTuple):
    """
    Attributes:
        boxes: (x0, y0, x1, y1), or NaN.
        size: the picture's width and height, or NaN.
        edges: a relation's number in the file, its subject and its object.
    """

    ids: tuple[str, ...]
    names: tuple[str, ...]
    attributes: tuple[tuple[str, ...], ...]
    boxes: Float[np.ndarray, "objects 4"]
    size: tuple[float, float]
    edges: Int[np.ndarray, "edges 3"]
    location: str | None
    weather: str | None

    def places(self) -> list[tuple[str | None, str | None]]:
        """Each object's `hposition` and `vposition`, by the thresholds of GQA's generator."""
        shares = self.boxes / np.tile(self.size, 2)
        centres = (shares[:, :2] + shares[:, 2:]) / 2
        middle = (np.abs(centres - 0.5) <= 0.15).all(1) & (np.abs(shares - 0.5) <= 0.35).all(1)
        return [
            (
                "left" if x < 0.3 else "right" if x > 0.7 else None,
                "top" if y < 0.18 else "bottom" if y > 0.82 else "middle" if central else None,
            )
            for (x, y), central in zip(centres.tolist(), middle.tolist(), strict=True)
        ]


def read_graph(given: Any, relations: dict[str, int]) -> Graph:
    """`relations` numbers the file's relations, and gains those that are new."""
    graph = _typed(given)
    check_objects(len(graph.objects))
    objects, places = graph.objects.values(), {id: at for at, id in enumerate(graph.objects)}
    edges = []
    for subject, (id, entity) in enumerate(graph.objects.items()):
        if entity.confidence is not None or entity.score is not None:
            _check_certain(entity, f"object {id}")
        for edge in entity.relations or ():
            if edge.confidence is not None or edge.score is not None:
                _check_certain(edge, f"object {id}: relations")
            if (other := places.get(str(edge.object))) is None:
                raise InputError(f"object {id}: relations: the graph has no object {edge.object}")
            if other != subject:
                edges.append((relations.setdefault(_word(edge.name), len(relations)), subject, other))
    boxes = np.array([(entity.x, entity.y, entity.w, entity.h) for entity in objects], np.float32).reshape(
        -1, 4
    )
    boxes[:, 2:] += boxes[:, :2]
    boxes[np.isnan(boxes).any(1)] = np.nan
    return Graph(
        tuple(places),
        tuple(_word(entity.name) for entity in objects),
        tuple(_words(*entity.attributes or ()) for entity in objects),
        boxes,
        (graph.width or np.nan, graph.height or np.nan),
        np.array(edges, np.int32).reshape(-1, 3),
        *(_word(word) if word else None for word in (graph.location, graph.weather)),
    )


def _check_certain(fact: _Object | _Edge, place: str) -> None:
    if {fact.confidence, fact.score} - {None, 1}:
        raise InputError(
            f"{place}: it has a confidence below 1, but GQA's scene graphs are certain; "
            "give uncertain scenes as a scene file, with `scenes` and `relationships`"
        )


def _typed(given: Any) -> _Graph:
    # A file spells its keys one way throughout, so those of its objects are folded only if they do not fit.
    graph = fields(given)
    try:
        return typed(graph, _Graph)
    except InputError:
        if not isinstance(graph.get("objects"), dict):
            raise InputError("a scene graph needs `objects`, by their ids") from None
    objects = {}
    for id, entity in graph["objects"].items():
        with located(f"object {id}"):
            folded = fields(entity)
            if isinstance(folded.get("relations"), list):
                folded["relations"] = list(map(fields, folded["relations"]))
            objects[id] = typed(folded, _Object)
    found: _Graph = typed({**graph, "objects": {}}, _Graph)
    found.objects = objects
    return found


@lru_cache(2**16)
def _word(text: str) -> str:
    if not (word := plain(text)):
        raise InputError("a name, an attribute or a relation is empty")
    return sys.intern(word)


@lru_cache(2**16)
def _words(*texts: str) -> tuple[str, ...]:
    return tuple(_word(text) for text in texts if text.strip())
