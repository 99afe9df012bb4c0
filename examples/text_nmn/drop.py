"""DROP (Dua et al. 2019), in the file where Subramanian et al. (2020) mark each module's spans.

A `Question` has all that may be seen at test time. Its answers and marked spans are kept apart, as `Gold`.
"""

import json
import re
import string
from typing import NamedTuple

from passages import Passage, segment


class Question(NamedTuple):
    passage: Passage
    text: str
    type: str


class Gold(NamedTuple):
    """Each annotator's answer, as a list of parts, and each module's spans."""

    answers: list[list[str]]
    spans: dict[str, list[range]]


def read(path):
    """For each passage, its pairs of a `Question` and its `Gold`."""
    return [list(_pairs(record)) for record in json.loads(path.read_bytes()).values()]


def _pairs(record):
    passage = segment(
        record["tokenized_passage"].split(" "),
        sentences=[range(*bounds) for bounds in record["passage_sent_idxs"]],
        numbers={range(at, at + 1): number for _, at, number in record["passage_NUM_mens"]},
        dates={range(first, last + 1): date for _, (first, last), date in record["passage_DATE_mens"]},
    )
    for pair in record["qa_pairs"]:
        answers = [pair["answer"], *pair.get("validated_answers", [])]
        parts = [[answer["number"]] if answer.get("number") else answer["spans"] for answer in answers]
        spans = {name: [range(*span) for span in spans] for name, spans in pair["module_output_annotations"]}
        question = Question(passage, pair["tokenized_question"], pair["qtype"].removesuffix("_qtype"))
        yield question, Gold([answer for answer in parts if answer], spans)


def f1(prediction, answers):
    """DROP's F1 for a prediction of one part, against the answer that suits it best."""
    return max(_f1(_bag(prediction), _bag(part)) / len(parts) for parts in answers for part in parts)


def _f1(predicted, true):
    numbers = {word for word in true if isinstance(word, float)}
    if not predicted & (numbers or true):
        return 0.0
    return 2 * len(predicted & true) / (len(predicted) + len(true))


def _bag(text):
    return {_normalised(word) for word in re.split("[ -]", text.lower())} - {"", "a", "an", "the"}


def _normalised(word):
    bare = word.translate(str.maketrans("", "", string.punctuation))
    return next((float(form) for form in (word, bare) if re.fullmatch(r"\d*\.?\d+", form)), bare)
