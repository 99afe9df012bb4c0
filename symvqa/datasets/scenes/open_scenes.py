"""Over an open domain, a scene file brings its own words.

A word that the file has anywhere, even with probability 0, is false wherever it is not given. Any other gives
`missing_facts`.

| field of the file | meaning |
|---|---|
| `"complete": true` | It lists all that holds, so any other word is false. One scene may say this too |
| `"words": {"state": ["wet"]}` | Concepts that were looked for, whether or not any object has them |
| `vocabulary` | Tables of a domain file to add, which `save_scenes` writes for joined images |

Arrays have a column for every word of the file, so `read_scenes` refuses to make more than 2<sup>30</sup>
numbers. `eval` has no such limit.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from symvqa.datasets.files import each_of, fields, typed
from symvqa.datasets.scenes.arrays import objects_of, scenes_from_records
from symvqa.datasets.scenes.object_fields import object_fields, with_attributes
from symvqa.datasets.scenes.several_images import check_edges, flattened, within_images
from symvqa.language.domain import UNLISTED, Attribute, Domain, Relation
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError, located
from symvqa.language.opening import with_words
from symvqa.scenes.scenes import Scenes

_NUMBERS = 2**30


def with_vocabulary(domain: Domain, tables: Mapping[str, Any]) -> Domain:
    """A domain with whatever it lacks of some tables of another's file."""

    def merged(ours: Any, theirs: Any) -> Any:
        if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
            return {
                **ours,
                **{key: merged(ours[key], value) if key in ours else value for key, value in theirs.items()},
            }
        return (
            [*ours, *(item for item in theirs if item not in ours)]
            if type(ours) is type(theirs) is list
            else ours
        )

    return load_domain(merged(domain.tables, tables)) if tables else domain


class OpenScenes:
    """
    Args:
        header: the file's own fields, `complete`, `words` and `vocabulary`.

    Attributes:
        records: with folded keys throughout, and any `images` flattened.
        declared: the domain without the file's words.
        domain: with them.
        keys: for each field of an object that may hold new words, its attribute.
    """

    def __init__(
        self,
        records: Sequence[dict[str, Any]],
        header: Mapping[str, Any],
        domain: Domain,
        place: Callable[[int], str],
    ) -> None:
        with located("vocabulary"):
            self.declared = domain = with_vocabulary(
                domain, typed(header.get("vocabulary", {}), dict[str, dict[str, Any]])
            )
        assert domain.open
        self.keys = {
            word: meaning.name
            for word, found in domain.names.items()
            for meaning in found
            if isinstance(meaning, Attribute) and meaning.name in domain.open
        }
        with located("complete"):
            self._complete = typed(header.get("complete", False), bool)
        with located("words"):
            listed = typed(header.get("words", {}), dict[str, list[str]])
            self._words = {name: dict[str, None]() for name in domain.open}
            for name, words in listed.items():
                self._words.setdefault(name, {}).update(dict.fromkeys(words))
        self._relations: dict[str, Any] = {}
        self.records = each_of(records, self._read, place)
        self.domain = with_words(domain, self._words, self._relations)
        found = [self.domain.find(Relation, relation) for relation in self._relations]
        listed_relations = {
            self.domain.relations[relation.index].name for relation in found if not relation.order
        }
        self._unlisted = {relation.name for relation in domain.relations} - listed_relations

    def scenes(self, records: Mapping[str, Mapping[str, Any]], domain: Domain, slots: int) -> Scenes:
        """As `scenes_from_records`. A word that the file has anywhere is false wherever it is not given."""
        if len(records) * slots * (slots * len(domain.relations) + len(domain.outcomes)) > _NUMBERS:
            raise InputError(
                f"{len(records):,} scenes with {len(domain.outcomes):,} concepts and "
                f"{len(domain.relations):,} relations need more than {_NUMBERS:,} numbers; "
                "read fewer at once, or use `symvqa eval`"
            )
        scenes = scenes_from_records(records, domain, slots)
        known, complete = scenes.knows, np.array([record["complete"] for record in records.values()])
        known.relations[:] |= complete[:, None] | [
            relation.name not in self._unlisted for relation in domain.relations
        ]
        known.attributes[:, domain.find(Attribute, UNLISTED).index] = complete
        known.relations[:, domain.find(Relation, UNLISTED).index] = complete
        return within_images(scenes, domain.images) if domain.images else scenes

    def _read(self, given: dict[str, Any]) -> dict[str, Any]:
        images = self.declared.images
        record = flattened(given, images) if images else dict(given)
        if not (images and "images" in given):
            record["objects"] = each_of(objects_of(record), object_fields, "objects[{}]".format)
            with located("relationships"):
                record["relationships"] = fields(record.get("relationships", {}))
            if images:
                check_edges(record, images, self.declared)
        if any("attributes" in entity for entity in record["objects"]):
            spread = partial(with_attributes, domain=self.declared)
            record["objects"] = each_of(record["objects"], spread, "objects[{}]".format)
        with located("complete"):
            record["complete"] = typed(record.get("complete", self._complete), bool)
        self._relations |= dict.fromkeys(record["relationships"])
        for key, attribute in self.keys.items():
            # What is not a word is left for the reader of arrays to refuse.
            for value in (entity[key] for entity in record["objects"] if key in entity):
                words = value if isinstance(value, list | dict) else [value]
                self._words[attribute].update({word: None for word in words if isinstance(word, str)})
        return record
