"""Super-CLEVR's format."""

from __future__ import annotations

from symvqa.datasets.clevr.questions import read_clevr_questions
from symvqa.datasets.clevr.superclevr_dialect import is_superclevr
from symvqa.datasets.documents import Document
from symvqa.datasets.format import Format
from symvqa.datasets.scenes.records import SceneRecords, listed_scenes
from symvqa.datasets.superclevr.scenes import scenes_with_parts, slots_with_parts
from symvqa.language.domain import Domain


class _NestedScenes(SceneRecords):
    def __init__(self, document: Document, domain: Domain, _: object) -> None:
        records, header = listed_scenes(document, domain)
        super().__init__(document.name, records, domain, header)
        # Scenes from `save_scenes` list their parts as entities, each with its `sort`.
        entities = (entity for record in self.records for entity in record["objects"])
        if not any(isinstance(entity, dict) and "sort" in entity for entity in entities):
            self.slots, self._arrays = slots_with_parts(self.records), scenes_with_parts


SUPERCLEVR = Format(
    "Super-CLEVR",
    "superclevr",
    has_questions=lambda document: document.mentions(r'"image_filename"\s*:\s*"superclevr_'),
    read_questions=read_clevr_questions,
    has_scenes=lambda document, domain: is_superclevr(domain),
    read_scenes=_NestedScenes,
)
