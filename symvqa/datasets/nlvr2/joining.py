"""Scenes of single images, over any domain, joined into scenes of several."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from symvqa.datasets.files import fields
from symvqa.datasets.garbage import uncollected
from symvqa.datasets.nlvr2.programs import images_of
from symvqa.datasets.scenes.open_scenes import with_vocabulary
from symvqa.datasets.scenes.records import SceneRecords
from symvqa.datasets.scenes.saving import records_of
from symvqa.language.domain import UNLISTED, Attribute, Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, listing
from symvqa.language.text import fold
from symvqa.scenes.scenes import Scenes


@uncollected()
def join_images(
    scenes: Iterable[Scenes], domain: DomainLike = "nlvr2", *, identifiers: str | Sequence[str] | None = None
) -> Scenes:
    """Make one scene from those of the left and the right image, or a batch from two batches.

    The result keeps their attributes and relations, so a box that may be a cat or a dog is never both.

    Args:
        scenes: one for each image, over any domain, such as a detector's or a perception model's.
        domain: `nlvr2`, or one made from it with more images.
        identifiers: what sentences call each pair of images, such as `dev-850-0`.
    """
    parts, domain = list(scenes), load_domain(domain)
    images = images_of(domain).values
    if len(parts) != len(images) or not all(
        isinstance(p, Scenes) and p.shape == parts[0].shape for p in parts
    ):
        raise InputError(f"expected `Scenes` of one shape for each of {listing(images)}")
    for tables_of, part in product((_vocabulary, _synonyms), parts):
        domain = with_vocabulary(domain, tables_of(part.domain, domain))
    columns = [[_image(record, part.domain) for record in records_of(part)] for part in parts]
    names: Sequence[str | None] = [None] * len(columns[0])
    if identifiers is not None:
        names = [identifiers] if isinstance(identifiers, str) else identifiers
    if len(names) != len(columns[0]):
        raise InputError(f"there are {len(names)} identifiers for {len(columns[0])} scenes")
    records = []
    for name, *halves in zip(names, *columns, strict=True):
        complete = all(half["complete"] for half in halves)
        unknown = [attribute for half in halves for attribute in half["unknown"]]
        records.append({"identifier": name, "images": halves, "complete": complete, "unknown": unknown})
    found = SceneRecords("scenes", records, domain)
    return found.scenes(range(len(records))).on_device().reshape(parts[0].shape)


def _vocabulary(source: Domain, domain: Domain) -> dict[str, Any]:
    """The tables of `source` that a domain can take, without what only its own sorts and geometry mean."""
    skipped = UNLISTED, source.images and source.images.name
    attributes = {
        fold(name): {key: value for key, value in fields(table).items() if key not in ("sort", "order")}
        # The other image may be over a domain that has no such attribute.
        | {"optional": source.find(Attribute, name).exclusive}
        for name, table in source.tables["attributes"].items()
        if fold(name) not in skipped
    }
    taken, relations = set(domain.spellings(Relation)), {}
    for name, table in fields(source.tables["relations"]).items():
        converse = fields(table).get("converse")
        if name not in taken or name in domain.tables["relations"]:
            relations[name] = {"converse": converse} if converse and fold(converse) not in taken else {}
    return {"attributes": attributes, "relations": relations}


def _synonyms(source: Domain, domain: Domain) -> dict[str, Any]:
    """Those of `source` that are not yet words of a domain, under the names that it declares."""
    synonyms: dict[str, list[str]] = {}
    for target, words in fields(source.tables["synonyms"]).items():
        for meaning in domain.meanings(target)[:1]:
            synonyms.setdefault(meaning.name, []).extend(
                word for word in words if not domain.meanings(fold(word))
            )
    return {"synonyms": synonyms}


def _image(record: Mapping[str, Any], source: Domain) -> dict[str, Any]:
    """A saved scene's record, as one of several images."""
    dropped = source.sort.name, UNLISTED, source.images and source.images.name
    objects = [
        {key: value for key, value in entity.items() if key not in dropped} for entity in record["objects"]
    ]
    lacking = [
        attribute.name
        for attribute in source.attributes
        if attribute.name not in dropped and not all(attribute.name in entity for entity in objects)
    ]
    relationships = {name: rows for name, rows in record["relationships"].items() if name != UNLISTED}
    return {
        "objects": objects,
        "relationships": relationships,
        "unknown": lacking,
        "complete": "complete" in record,
    }
