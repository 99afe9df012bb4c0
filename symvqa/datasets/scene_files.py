"""Scene files: CLEVR's format with probabilities, a detector's results, or GQA's scene graphs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symvqa.datasets import versions
from symvqa.datasets.detections.classes import Numbering
from symvqa.datasets.detections.results import empty_records, is_results, records_from_results
from symvqa.datasets.files import PathLike, each_of, fields, read_json
from symvqa.datasets.gqa.entries import entries, has_graphs
from symvqa.datasets.gqa.graphs import Graphs
from symvqa.datasets.joining import Key
from symvqa.datasets.open_scenes import OpenScenes
from symvqa.datasets.scene_records import image_fields, images_of, objects_of, scenes_from_records, slots_for
from symvqa.datasets.several_images import given_positions
from symvqa.datasets.superclevr.dialect import check_scene_domain
from symvqa.datasets.superclevr.scenes import has_nested_parts, scenes_with_parts, slots_with_parts
from symvqa.datasets.writing import write_text
from symvqa.language.domain import UNLISTED, Attribute, Domain
from symvqa.language.domain_file import DomainLike, load_domain, shipped_names
from symvqa.language.errors import InputError, located
from symvqa.scenes.batch import row_text
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.numbers import are_usable, as_probabilities
from symvqa.scenes.scenes import Image, Scenes

_PADDED_PAIRS = 2**26


class SceneFile:
    """A file's scenes, each made into arrays when it is asked for.

    Attributes:
        domain: the given one. If it is open, the file adds any of its words that it lacks.
        words: what reads the file's records over an open domain.
        of_detections: whether it is a results file, which has no row for an image that shows nothing.
    """

    numbered, of_detections = True, False
    records: Sequence[dict[str, Any]]
    words: OpenScenes | None = None

    def __init__(
        self,
        source: PathLike | Mapping[str, Any] | Sequence[Any],
        domain: DomainLike,
        numbering: Numbering | None = None,
    ) -> None:
        # That a program has a word does not mean that the file says anything of it.
        self.domain = load_domain(domain)
        self.domain = self.domain.given or self.domain
        in_memory = isinstance(source, Mapping | list | tuple)
        self.name = "scenes" if in_memory else str(source)
        with located(self.name):
            given: Any = source
            if _holds_graphs(given) if in_memory else has_graphs(given):
                self.records = graphs = Graphs(given.items() if in_memory else entries(given), self.domain)
                self.domain, self.slots, self.images = graphs.domain, graphs.slots, graphs.images
                return
            content = given if in_memory else read_json(given)
            self.of_detections, place = is_results(content), "scenes[{}]".format
            if self.of_detections:
                self.records = records_from_results(content, self.domain, numbering)
            else:
                self.records = _listed(content, self.domain)
            if self.domain.open:
                header = fields(content) if isinstance(content, Mapping) else {}
                self.words = OpenScenes(self.records, header, self.domain, place)
                self.records, self.domain = self.words.records, self.words.domain
            self.slots = each_of(self.records, lambda record: slots_for(len(objects_of(record))), place)
            self.images = images_of(self.records, place)
            if not self.records:
                raise InputError("it has no scenes")
            check_scene_domain(self.records[0], self.domain)
            self._nested = has_nested_parts(self.records, self.domain)
            if self._nested:
                self.slots = slots_with_parts(self.records)

    def add_undetected(self, images: Sequence[Key]) -> int:
        """Gives each of these images that a results file lacks its empty scene, and says how many did."""
        added = empty_records(images, self.images) if self.of_detections else []
        if added:
            self.records = [*self.records, *({**record, "complete": False} for record in added)]
            self.slots = self.slots + [min(self.slots)] * len(added)
            self.images = self.images + images_of(added, str)
        return len(added)

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        """Some distinct scenes, as NumPy arrays."""
        slots = slots or max(self.slots[position] for position in positions)
        if isinstance(self.records, Graphs):
            with located(self.name):
                return self.records.scenes(positions, slots)
        read = scenes_with_parts if self._nested else self.words.scenes if self.words else scenes_from_records
        return read(self.placed(positions), self.domain, slots)

    def check_padding(self) -> None:
        """Refuses one batch of all the scenes if it would be large, and nearly all padding."""
        pairs = np.array(self.slots, float) ** 2
        if (padded := len(pairs) * pairs.max()) > max(_PADDED_PAIRS, 16 * pairs.sum()):
            raise InputError(
                f"{self.name}: scenes[{pairs.argmax()}] needs {max(self.slots):,} object slots, and padding "
                f"all {len(pairs):,} scenes to that takes {padded * 4 / 1e9:.1f} GB for each relation; "
                "read it apart from the others, as `symvqa run` and `symvqa eval` do"
            )

    def placed(self, positions: Sequence[int]) -> dict[str, Any]:
        """Some records, each under the place that errors give."""
        return {f"{self.name}: scenes[{position}]": self.records[position] for position in positions}


def _holds_graphs(content: Any) -> bool:
    first = next(iter(content.values()), None) if isinstance(content, Mapping) else None
    return isinstance(first, Mapping) and isinstance(first.get("objects"), Mapping)


def _listed(content: Any, domain: Domain) -> list[dict[str, Any]]:
    """A file's records with folded keys. Those that give no `split` have the file's."""
    info = versions.checked_info(fields(content).get("info")) if isinstance(content, Mapping) else {}
    saved = info.get("domain")
    # A domain of the user's own may have been renamed since.
    if "symvqa_scenes" in info and saved not in (None, domain.name) and domain.name in shipped_names():
        raise InputError(f"it was saved with the domain `{saved}`, not `{domain.name}`; give that domain")
    records = each_of(_scene_list(content, domain), fields, "scenes[{}]".format)
    if records and _is_visual_genome(records[0]):
        raise InputError(
            "it is in Visual Genome's layout, whose `names`, boxes and list of `relationships` are not read; "
            "convert it to GQA's scene graphs"
        )
    if isinstance(info.get("split"), str):
        for record in records:
            record.setdefault("split", info["split"])
    return records


def _is_visual_genome(record: Mapping[str, Any]) -> bool:
    objects = record["objects"] if isinstance(record.get("objects"), list) else []
    return any(isinstance(entity, Mapping) and {"object_id", "names"} <= entity.keys() for entity in objects)


def _scene_list(content: Any, domain: Domain) -> Sequence[Any]:
    if isinstance(content, list | tuple):
        return content
    content = fields(content)
    if "objects" in content or (domain.images and "images" in content and "scenes" not in content):
        return [content]
    if not isinstance(content.get("scenes"), list):
        first = next(iter(content.values()), None)
        asks = "questions" in content or (isinstance(first, Mapping) and "imageId" in first)
        raise InputError("expected `scenes`, a list" + ", but this is a file of questions" * asks)
    return content["scenes"]


def read_scenes(
    source: PathLike | Mapping[str, Any] | Sequence[Any],
    domain: DomainLike = "clevr",
    *,
    numbering: Numbering | None = None,
    slots: int | None = None,
) -> Scenes:
    """A batch of scenes from a JSON file, or from its content.

    Args:
        numbering: for a detector's results, what their class numbers are, if not the domain's category ids.
        slots: the number of objects to pad to. By default, one of a few sizes that holds the largest scene.

    >>> read_scenes({"scenes": [{"objects": [{"color": {"red": 0.7, "brown": 0.3}}]}]})
    Scenes(shape=(1,), objects=10, domain='clevr')
    """
    file = SceneFile(source, domain, numbering)
    if slots is None:
        file.check_padding()
    return file.scenes(range(len(file.records)), slots).on_device()


def save_scenes(scenes: Scenes | Iterable[Scenes], path: PathLike) -> None:
    """Write scenes in the form that `read_scenes` reads, with their probabilities, ids and boxes."""
    batches = [scenes] if isinstance(scenes, Scenes) else list(scenes)
    if not batches or not all(
        isinstance(batch, Scenes) and batch.domain == batches[0].domain for batch in batches
    ):
        raise InputError("expected `Scenes`, or a list of them over one domain")
    domain, records = batches[0].domain, list[dict[str, Any]]()
    for batch in batches:
        records += records_of(batch, len(records))
    content: dict[str, Any] = {"info": {"symvqa_scenes": versions.SAVED_SCENES, "domain": domain.name}}
    if domain.open:
        # A word that nothing has is still one that was looked for.
        content["words"] = {name: domain.find(Attribute, name).values for name in domain.open}
    write_text(path, json.dumps(content | {"scenes": records}, ensure_ascii=False) + "\n")


def records_of(batch: Scenes, first: int = 0) -> list[dict[str, Any]]:
    """Scenes as a file has them. Errors number them from `first`."""
    flat, usable = as_probabilities(batch).flat(), are_usable(batch.map(np.asarray).flat())
    if not usable.all():
        raise InputError(f"scene {first + usable.argmin()} has a NaN or numbers that are not probabilities")
    if flat.refusal is not None and flat.refusal.any():
        raise InputError(
            f"scene {first + np.flatnonzero(flat.refusal)[0]} is of a refused image; "
            "leave out those whose `refusal` is not 0"
        )
    flat = replace(flat, positions=given_positions(flat))
    return [_record(flat, scene, image) for scene, image in enumerate(flat.image_names())]


def _record(scenes: Any, scene: int, image: Image) -> dict[str, Any]:
    domain, known = scenes.domain, Known.of(scenes.known[scene], scenes.domain)
    # Padding between objects is kept, with no confidence, so that indices stay the same.
    count = int(np.flatnonzero(scenes.mask[scene]).max(initial=-1)) + 1
    objects: list[dict[str, Any]] = [
        {"confidence": confidence} for confidence in _numbers(scenes.existence[scene, :count])
    ]
    for attribute in domain.attributes:
        if known.attributes[attribute.index] and (attribute is not domain.sort or len(attribute.values) > 1):
            for entity, weights in zip(objects, scenes.concepts[scene, :, attribute.columns], strict=False):
                named = _nonzero(attribute.outcomes, weights)
                entity[attribute.name] = next(iter(named)) if list(named.values()) == [1] else named
    boxes = np.full((count, 4), np.nan) if scenes.boxes is None else scenes.boxes[scene, :count]
    points = np.nan_to_num(scenes.positions[scene, :count])
    origin = None if scenes.origin is None or not scenes.origin[scene].any() else scenes.origin[scene]
    own_positions = known.positions and (
        origin is not None or points[:, 2].any() or not np.allclose(points[:, :2], centres(boxes))
    )
    for index, entity in enumerate(objects):
        if scenes.ids is not None and (name := row_text(scenes.ids[scene, index])):
            entity["id"] = json.loads(name)
        if not np.isnan(boxes[index]).any():
            entity["box"] = _numbers(boxes[index])
        if own_positions:
            entity["position"] = _numbers(points[index]) if origin is None else _moved(points[index], origin)
    relationships = {}
    for relation in domain.relations:
        if known.relations[relation.index]:
            slot = (
                relation.index
                if scenes.relation_slots is None
                else scenes.relation_slots[scene, relation.index]
            )
            edges = scenes.relations[scene, slot]
            lists = [_nonzero(range(count), row) for row in edges[:count]]
            relationships[relation.name] = [list(row) if set(row.values()) <= {1} else row for row in lists]
    # That no object has a required attribute already says that it is unknown.
    unknown = [
        attribute.name
        for attribute in domain.attributes
        if not known.attributes[attribute.index] and (attribute.optional or not attribute.exclusive)
    ]
    names = {
        "unknown": unknown or None,
        "complete": True
        if domain.open and known.attributes[domain.find(Attribute, UNLISTED).index]
        else None,
        **image_fields(image),
    }
    return {
        **{k: v for k, v in names.items() if v is not None},
        "objects": objects,
        "relationships": relationships,
    }


def _nonzero(names: Sequence[Any], weights: Any) -> dict[Any, float]:
    places = np.flatnonzero(weights).tolist()
    return dict(zip([names[place] for place in places], _numbers(weights[places]), strict=True))


def _moved(point: Any, origin: Any) -> list[float]:
    """A position from zero again, without the digits that adding makes up."""
    return [
        float(f"{offset + float(start):.15g}") for offset, start in zip(_numbers(point), origin, strict=True)
    ]


def _numbers(values: Any) -> list[float]:
    """With the fewest digits that give the same float32."""
    return [float(str(value)) for value in values]
