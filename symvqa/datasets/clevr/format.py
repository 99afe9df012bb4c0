"""CLEVR's format, which is that of any file that no other recognises."""

from __future__ import annotations

from symvqa.datasets.clevr.forks import locate
from symvqa.datasets.clevr.questions import read_clevr_questions
from symvqa.datasets.clevr.superclevr_dialect import check_scene_domain
from symvqa.datasets.documents import Document
from symvqa.datasets.format import Format
from symvqa.datasets.scenes.records import SceneRecords, listed_scenes
from symvqa.language.domain import Domain


def _read_scenes(document: Document, domain: Domain, _: object) -> SceneRecords:
    records, header = listed_scenes(document, domain)
    locate(records, domain)
    scenes = SceneRecords(document.name, records, domain, header)
    check_scene_domain(scenes.records[0], domain)
    return scenes


CLEVR = Format(
    "CLEVR",
    has_questions=lambda document: True,
    read_questions=read_clevr_questions,
    has_scenes=lambda document, domain: True,
    read_scenes=_read_scenes,
)
