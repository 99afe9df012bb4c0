"""CLEVR-Ref+'s files are `{"refexps": [...]}`, whose true objects are the last node's `_output`.

In the domain `refplus`, `filter_ordinal` counts along `pixel_coords`, as the authors' engine does. An object
is `"partially visible"` if the `obj_mask` of a nearer one covers a fifth of its `obj_bbox`. Over `clevr`, as
with `--images`, ordinals follow `left` and `front` instead, and `filter_visible` is invalid. The reader
follows the generator's source, and has not been run on the released files.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np

from symvqa.datasets.clevr.forks import locate, pixel_order
from symvqa.datasets.clevr.programs import ORDERS
from symvqa.datasets.clevr.questions import ClevrQuestions, listed_questions
from symvqa.datasets.documents import Document
from symvqa.datasets.files import each_of, fields, typed
from symvqa.datasets.format import Format
from symvqa.datasets.questions import Question, Questions
from symvqa.datasets.scenes.arrays import scenes_from_records
from symvqa.datasets.scenes.object_fields import object_fields
from symvqa.datasets.scenes.records import SceneRecords, listed_scenes
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Scenes

_HIDDEN = 0.2
"""The share of an object's box that a nearer object covers if it is partially visible."""

_WIDTHS = {480 * 320: 480, 320 * 240: 320}
"""Of the images, by their numbers of pixels."""

_Pixels = Annotated[int, msgspec.Meta(ge=0, lt=2**20)]
Q = TypeVar("Q")


class _Expression(Question, gc=False):
    refexp: str | None = None
    refexp_index: int | None = None


class _File(msgspec.Struct, Generic[Q]):
    refexps: list[Q] = []
    questions: list[Q] = []
    info: Any = None

    def __post_init__(self) -> None:
        self.questions += self.refexps


class _Node(msgspec.Struct, gc=False):
    output: Any = msgspec.field(default=None, name="_output")


def _read_expressions(document: Document, domain: Domain) -> Questions:
    records = listed_questions(document, _Expression, _File)
    nodes = msgspec.json.Decoder(list[_Node]).decode
    for record in records:
        record.question = record.question or record.refexp
        if record.question_index is None:
            record.question_index = record.refexp_index
        # A program that is no list of nodes says so when it is read.
        with suppress(msgspec.DecodeError, UnicodeDecodeError, IndexError):
            if record.answer is None:
                record.answer = msgspec.convert(nodes(record.program)[-1].output, int | list[int] | None)
    return ClevrQuestions(records, domain, document.name)


def _read_scenes(document: Document, domain: Domain, _: object) -> SceneRecords:
    records, header = listed_scenes(document, domain)
    locate(records, domain)
    return SceneRecords(document.name, records, domain, header, _scenes)


def _scenes(records: Mapping[str, Mapping[str, Any]], domain: Domain, slots: int) -> Scenes:
    seen = each_of(list(records.values()), _as_seen, list(records).__getitem__)
    return scenes_from_records(dict(zip(records, seen, strict=True)), domain, slots)


def _as_seen(record: Mapping[str, Any]) -> dict[str, Any]:
    objects = each_of(record["objects"], object_fields, "objects[{}]".format)
    orders = {name: pixel_order(objects, rule) for rule, name in ORDERS.items() if rule != "right"}
    relationships = {name: rows for name, rows in orders.items() if rows} | fields(
        record.get("relationships", {})
    )
    if objects and "obj_bbox" in record:
        with located("obj_bbox"):
            boxes = _by_object(record["obj_bbox"], tuple[_Pixels, _Pixels, _Pixels, _Pixels], len(objects))
        for entity, (x, y, width, height) in zip(objects, boxes, strict=True):
            entity.setdefault("box", [x, y, x + width, y + height])
        if "obj_mask" in record and (nearer := orders[ORDERS["front"]]):
            with located("obj_mask"):
                masks = list(map(_mask, _by_object(record["obj_mask"], str, len(objects))))
            for entity, (x, y, width, height), others in zip(objects, boxes, nearer, strict=True):
                covered = max(
                    (masks[other][y : y + height, x : x + width].sum() for other in others), default=0
                )
                entity.setdefault(
                    "visible", "partially visible" if covered >= _HIDDEN * width * height else "fully visible"
                )
    return {**record, "objects": objects, "relationships": relationships}


def _by_object(table: Any, kind: Any, count: int) -> list[Any]:
    numbered = typed(table, dict[int, Any])
    if lacking := set(range(1, count + 1)) - numbered.keys():
        raise InputError(f"it numbers objects from 1, and lacks {min(lacking)}")
    return [typed(numbered[number + 1], kind) for number in range(count)]


def _mask(text: str) -> np.ndarray:
    """From the lengths of runs of 0 and of 1 in turn, along each row."""
    runs = typed(text.split(","), list[_Pixels])
    if sum(runs) not in _WIDTHS:
        raise InputError(
            f"its runs add up to {sum(runs):,}, which is not an image of 480 by 320, or 320 by 240"
        )
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, _WIDTHS[sum(runs)])


REFPLUS = Format(
    "CLEVR-Ref+",
    "refplus",
    has_questions=lambda document: (
        document.has_key("refexps?") or document.mentions('"filter_(ordinal|visible)')
    ),
    read_questions=_read_expressions,
    has_scenes=lambda document, domain: all(map(domain.meanings, ORDERS.values())),
    read_scenes=_read_scenes,
)
