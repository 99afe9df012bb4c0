"""For NLVR2's sentences, `--predictions` writes lines of `identifier,True`.

Where there is no answer, nothing follows the comma. By default a contrast set is one sentence's examples.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from symvqa.datasets.documents import Document
from symvqa.datasets.format import Format, GoldStep, Option
from symvqa.datasets.nlvr2.gold_boxes import read_gold_boxes
from symvqa.datasets.nlvr2.questions import HEADER, Sentences, read_sentences, with_programs
from symvqa.datasets.questions import Questions
from symvqa.language.ir import Type


def _has_sentences(document: Document) -> bool:
    if document.is_json:
        return document.has_key("identifier|annotation") and document.has_key("sentence")
    return bool(HEADER.search(document.head))


def _gold_steps(files: Sequence[Questions], path: str) -> dict[str, list[GoldStep]]:
    """By identifier, each annotated module on each image that the program applies it to."""
    gold, found = read_gold_boxes(path), dict[str, list[GoldStep]]()
    for file in files:
        for at, name in enumerate(file.ids):
            if name not in gold or not isinstance(file, Sentences) or not file.records[at].has_program:
                continue
            modules, found[name] = file.modules(at), []
            if all(
                drawn.line < len(modules) and modules[drawn.line].name == drawn.module for drawn in gold[name]
            ):
                found[name] = [
                    GoldStep(drawn.module, step, drawn.image, drawn.boxes)
                    for drawn in gold[name]
                    if (step := modules[drawn.line].steps[drawn.image]) and step.type is Type.SET
                ]
    return found


def _sentence_sets(files: Sequence[Questions]) -> list[list[str]]:
    """The examples that have one sentence: identifiers that differ only in the number of their pair."""
    sets = defaultdict(list)
    for name in (name for file in files for name in file.ids):
        if len(parts := name.split("-")) == 4:
            sets[*parts[:2], parts[3]].append(name)
    return list(sets.values())


def _submission(files: Sequence[Questions], answers: Sequence[Any]) -> str | None:
    """Lines of `identifier,True`, or None unless all the questions have identifiers."""
    names, truths = (
        [record.own_id for file in files for record in file.records],
        {"yes": "True", "no": "False", None: ""},
    )
    return (
        "".join(f"{name},{truths[said]}\n" for name, said in zip(names, answers, strict=True))
        if all(names)
        else None
    )


NLVR2 = Format(
    "NLVR2",
    "nlvr2",
    has_questions=_has_sentences,
    read_questions=read_sentences,
    joined=with_programs,
    options=(Option("gold_boxes", "NLVR2's table of each module's boxes, for faithfulness", _gold_steps),),
    contrast_sets=_sentence_sets,
    submission=_submission,
    is_submission=lambda text: all(
        re.fullmatch(r"[^,\s]+,(True|False|)", line) for line in text.splitlines()
    ),
)
