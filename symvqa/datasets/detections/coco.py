"""COCO's annotation files, which list their own images and categories."""

from __future__ import annotations

from typing import Any

import msgspec

from symvqa.datasets.detections.boxes import Thresholds
from symvqa.datasets.detections.classes import with_classes
from symvqa.datasets.detections.results import records_from_results
from symvqa.datasets.documents import Document
from symvqa.datasets.files import fields, typed
from symvqa.datasets.joining import same_id
from symvqa.datasets.scenes.records import Numbering
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located

_CROWD = "it has a crowd (`iscrowd`), which is an unknown number of objects; give each its own box"


class _Image(msgspec.Struct):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int
    name: str


class _File(msgspec.Struct):
    annotations: list[dict[str, Any]]
    images: list[_Image] = []
    categories: list[_Category] = []


def are_annotations(document: Document) -> bool:
    if not document.head.lstrip().startswith("{") or not isinstance(document.content, dict):
        return False
    keys = fields(document.content).keys()
    return "annotations" in keys and keys.isdisjoint(("scenes", "objects"))


def _segments(row: dict[str, Any]) -> list[dict[str, Any]]:
    """A panoptic file has one annotation for each image."""
    if "segments_info" not in row:
        return [row]
    segments = typed(row["segments_info"], list[dict[str, Any]])
    return [segment | {"image_id": row.get("image_id")} for segment in segments]


def read_annotations(
    content: Any, domain: Domain, numbering: Numbering | None, thresholds: Thresholds | None
) -> tuple[list[dict[str, Any]], Domain, dict[int, str]]:
    """A record for each image, the domain with the file's categories, and which scenes can answer nothing."""
    file: _File = typed(fields(content), _File)
    if file.categories:
        names = {category.id: category.name for category in file.categories}
        if len(set(map(msgspec.structs.astuple, file.categories))) > len(names):
            raise InputError("categories: two of them have one `id`")
        domain, numbering = with_classes(domain, names)
    with located("annotations"):
        rows = [segment for row in file.annotations for segment in _segments(row)]
        crowds = {same_id(row.get("image_id", "")) for row in rows if typed(row.get("iscrowd") or 0, bool)}
        found = records_from_results([row | {"iscrowd": 0} for row in rows], domain, numbering, thresholds)
    by_id = {same_id(record["image_id"]): record for record in found}
    records = []
    for image in file.images:
        listed = {
            "image_id": image.id,
            "image_filename": image.file_name,
            "width": image.width,
            "height": image.height,
        }
        records.append(by_id.pop(same_id(image.id), {"objects": []}) | fields(listed))
    records += by_id.values()
    gaps = {at: _CROWD for at, record in enumerate(records) if same_id(record["image_id"]) in crowds}
    for at in gaps:
        records[at]["unknown"] = [attribute.name for attribute in domain.attributes]
    return records, domain, gaps
