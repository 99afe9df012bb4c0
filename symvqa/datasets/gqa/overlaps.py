"""An object has one value of each type, so one that is black and white has the mixture `black/white`.

It matches each colour in `filter`, `verify` and `choose`. But `same`, `==` and `distinct` tell `black/white`
from `black`, and `zebras` from `zebra`, where GQA does not. So the reader links such pairs by the relations
`"overlapping in color"`, `material`, `shape` and `name`, which translated programs follow too. Mixtures of
other types equal only the same mixture.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np

from symvqa.datasets.gqa.graph_records import Graph
from symvqa.datasets.gqa.vocabulary import COMPARED, NAME, overlap_name

ByType = Callable[[tuple[str, ...]], Mapping[str, set[str]]]


def with_overlaps(
    graphs: list[Graph], by_type: ByType, plurals: Mapping[str, str], relations: dict[str, int]
) -> Iterator[Graph]:
    """Of two objects that overlap, the subject is the one with the plural, or with more or later values.

    Args:
        by_type: the values that an object's attributes stand for.
        plurals: for each singular name.
        relations: numbers the file's relations, and gains those that are new.
    """
    singulars = {plural: singular for singular, plural in plurals.items()}

    @cache
    def mixed(words: tuple[str, ...]) -> list[str]:
        return [kind for kind in COMPARED if len(by_type(words).get(kind, ())) > 1]

    def pairs(graph: Graph) -> Iterator[tuple[str, int, int]]:
        for subject, (name, words) in enumerate(zip(graph.names, graph.attributes, strict=True)):
            if (singular := singulars.get(name)) and singular in graph.names:
                yield from ((NAME, subject, at) for at, name in enumerate(graph.names) if name == singular)
            for kind in mixed(words):
                ours = by_type(words)[kind]
                for at, theirs in enumerate(by_type(attribute).get(kind) for attribute in graph.attributes):
                    if theirs and ours & theirs and (len(ours), sorted(ours)) > (len(theirs), sorted(theirs)):
                        yield kind, subject, at

    for graph in graphs:
        edges = [
            (relations.setdefault(overlap_name(kind), len(relations)), *ends) for kind, *ends in pairs(graph)
        ]
        yield graph._replace(edges=np.vstack([graph.edges, edges], dtype=np.int32)) if edges else graph
