"""IEP's and NS-VQA's `questions.h5` is read with the `vocab.json` beside it, or the only `*vocab*.json`.

`image_idxs` gives each question's `image_index`, and `orig_idxs` its `question_index`.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec
import numpy as np

from symvqa.datasets.clevr.programs import nodes_from_tokens
from symvqa.datasets.clevr.questions import ClevrQuestions
from symvqa.datasets.documents import Document, read_json
from symvqa.datasets.files import typed
from symvqa.datasets.format import Format
from symvqa.datasets.questions import ABSENT, Question, Questions
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, listing, located

_TABLES = ("questions", "programs", "answers", "image_idxs", "orig_idxs")
_PADDING = ("<NULL>", "<START>")


def _read(document: Document, domain: Domain) -> Questions:
    tables, vocabulary = _tables(document), _vocabulary(document)
    count = len(tables["image_idxs"])

    def texts(kind: str) -> Iterator[str | None]:
        if (rows := tables.get(kind + "s")) is None:
            return iter([None] * count)
        tokens = {number: token for token, number in vocabulary.get(f"{kind}_token_to_idx", {}).items()}
        if strays := set(np.unique(rows).tolist()) - tokens.keys():
            raise InputError(
                f"{kind}s: token {min(strays)} is not in `{kind}_token_to_idx`; is the vocabulary its own?"
            )
        words = (
            takewhile("<END>".__ne__, map(tokens.__getitem__, row))
            for row in rows.reshape(count, -1).tolist()
        )
        return (" ".join(word for word in row if word not in _PADDING) or None for row in words)

    @cache
    def program(text: str | None) -> msgspec.Raw:
        """As nodes, which are packed many at once. One that is invalid says why when it is read."""
        with suppress(InputError):
            return msgspec.Raw(msgspec.json.encode(nodes_from_tokens(text, domain))) if text else ABSENT
        return msgspec.Raw(msgspec.json.encode(text))

    numbers = tables.get("orig_idxs", np.arange(count)).tolist()
    columns = *map(texts, ("question", "answer", "program")), tables["image_idxs"].tolist(), numbers
    records = [
        Question(question, answer, program(text), image_index=image, question_index=number)
        for question, answer, text, image, number in zip(*columns, strict=True)
    ]
    return ClevrQuestions(records, domain, document.name)


def _tables(document: Document) -> dict[str, Any]:
    import h5py

    try:
        with h5py.File(io.BytesIO(document.stored())) as file:
            keys, tables = list(file), {name: np.asarray(file[name]) for name in _TABLES if name in file}
    except (OSError, KeyError) as error:
        raise InputError(f"not a valid HDF5 file, or cut off: {error}") from None
    tables = {name: table for name, table in tables.items() if table.size}
    if "image_idxs" not in tables or tables.keys().isdisjoint(_TABLES[:2]):
        raise InputError(f"expected `questions`, `programs` and `image_idxs`, but it has {listing(keys)}")
    for name, table in tables.items():
        fits = table.ndim == 1 + (name in _TABLES[:2]) and table.shape[:1] == tables["image_idxs"].shape[:1]
        if table.dtype.kind not in "iu" or not fits:
            raise InputError(f"{name}: expected whole numbers, with a row for each question")
    return tables


def _vocabulary(document: Document) -> dict[str, dict[str, int]]:
    assert document.path
    named = document.path.with_name("vocab.json")
    found = [named] if named.exists() else list(document.path.parent.glob("*vocab*.json"))
    if len(found) != 1:
        raise InputError(f"its numbers need the vocabulary that they were made with; put that at {named}")
    with located(found[0]):
        content = typed(read_json(found[0]), dict[str, Any])
        return {
            name: typed(table, dict[str, int])
            for name, table in content.items()
            if name.endswith("_token_to_idx")
        }


IEP = Format("IEP", has_questions=lambda document: document.head[1:4] == "HDF", read_questions=_read)
