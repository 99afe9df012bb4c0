"""For GQA's questions, `--predictions` writes a list of `{"questionId", "prediction"}` in the files' order.

No answer is an empty prediction. `eval` also reports `gqa_ood`: the accuracy on `all` of GQA-OOD's questions,
on its `head` and on its `tail`. Its `split` says where the split came from.

| `split` | when |
|---|---|
| `given` | `--ood HEAD TAIL` names GQA-OOD's two files |
| `the files' names` | A question file has the word `head` or `tail` in its name |
| `computed` | Otherwise, by `ood_split`. Every group is kept if the files have `ood` in their names |

A computed split depends on the questions, so give a whole balanced file. The choice of groups follows the
authors' script, but has not been compared with its output.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, cast

import msgspec

from symvqa.datasets.columns import unavailable
from symvqa.datasets.documents import Document
from symvqa.datasets.entries import entries
from symvqa.datasets.format import Format, Marked, Option
from symvqa.datasets.gqa.graphs import GraphScenes
from symvqa.datasets.gqa.metrics import gqa_metrics, ood_accuracy, ood_split, read_choices
from symvqa.datasets.gqa.questions import PROGRAM_COLUMN, GqaQuestions, read_gqa_questions
from symvqa.datasets.questions import Questions
from symvqa.language.errors import InputError, located


def _has_questions(document: Document) -> bool:
    if not document.is_json:
        return bool(PROGRAM_COLUMN.search(document.head))
    return document.has_key("imageId|semantic|semanticStr") and not document.mentions(
        r'"(questions|program)"\s*:\s*\['
    )


def _read_ood(files: Sequence[Questions], *paths: str) -> dict[str, str]:
    ids = []
    for document in map(Document, paths):
        with located(document.name):
            ids.append(set(read_gqa_questions(document, files[0].domain).ids))
    head, tail = ids
    if head & tail:
        raise InputError(f"--ood: question {min(head & tail)} is in both the head and the tail")
    if "tail" in Path(paths[0]).name.lower() and "head" in Path(paths[1]).name.lower():
        raise InputError("--ood takes the head's file first, and then the tail's")
    return dict.fromkeys(head, "head") | dict.fromkeys(tail, "tail")


def _metrics(marked: Marked) -> dict[str, Any]:
    given = {
        record.question_id: answer for record, answer in zip(marked.records, marked.answers, strict=True)
    }
    return {"gqa": gqa_metrics(marked.records, given, marked.options.get("choices")), "gqa_ood": _ood(marked)}


def _ood(marked: Marked) -> dict[str, Any] | str:
    """The split that was given, or that the files' names say, or else that of all their questions."""
    files, split, source = cast("Sequence[GqaQuestions]", marked.files), marked.options.get("ood"), "given"
    words = [set(re.split("[^a-z]+", Path(file.name).stem.lower())) for file in files]
    parts = [word & {"head", "tail"} for word in words]
    if split is None and any(len(part) == 1 for part in parts):
        source, named = "the files' names", zip(files, parts, strict=True)
        split = {name: min(part) for file, part in named if len(part) == 1 for name in file.ids}
    if split is None:
        records = [record for file in files for record in file.gqa_records]
        records = [record for record in records if record.balanced and record.answer is not None]
        groups, answers = [record.local_group for record in records], [record.answer for record in records]
        found = ood_split(groups, answers, all_groups=all("ood" in word for word in words))
        split = {record.question_id: part for record, part in zip(records, found, strict=True) if part}
        source = "computed"
        if not split:
            return unavailable("no question is in a local group with uneven answers")
    scored = [split.get(record.question_id) for record in marked.records]
    return ood_accuracy(marked.right, scored) | {"split": source}


def _submission(files: Sequence[Questions], answers: Sequence[Any]) -> str:
    lines = (
        json.dumps({"questionId": name, "prediction": "" if answer is None else str(answer)})
        for name, answer in zip((name for file in files for name in file.ids), answers, strict=True)
    )
    return "[\n" + ",\n".join(lines) + "\n]\n"


def _is_submission(text: str) -> bool:
    with suppress(msgspec.DecodeError):
        return bool(msgspec.json.decode(text, type=list[dict[Literal["questionId", "prediction"], str]]))
    return False


GQA = Format(
    "GQA",
    "gqa",
    has_questions=_has_questions,
    read_questions=read_gqa_questions,
    has_scenes=lambda document, domain: (
        document.mentions(r'"objects"\s*:\s*\{') and not document.has_key("scenes")
    ),
    read_scenes=lambda document, domain, _: GraphScenes(document.name, entries(document), domain),
    options=(
        Option(
            "choices",
            "GQA's choices file, for validity and plausibility",
            lambda files, path: read_choices(path, {name for file in files for name in file.ids}),
        ),
        Option(
            "ood",
            "GQA-OOD's question files (default: split by the files' names, or else computed)",
            _read_ood,
            ("HEAD", "TAIL"),
        ),
    ),
    metrics=_metrics,
    titles={"gqa": "GQA", "gqa_ood": "GQA-OOD", "distribution": "distribution (lower is better)"},
    submission=_submission,
    is_submission=_is_submission,
    well_posed=True,
)
