"""`--from-predictions` scores another system's answers, in any of these forms.

| file | example |
|---|---|
| One answer a line, or a JSON list, by file and then by `question_index` | `red`, `[0, 2]`, an empty line |
| GQA's submission format | `[{"questionId": "17", "prediction": "red", "confidence": 0.9}]` |
| JSON Lines of such records | `{"question_id": 17, "text": "Red."}` |
| Answers by id | `{"17": "red"}` |
| Rows of an id and an answer, or a table with `id` and `prediction` | `dev-850-0-0,True` |

`pred`, `response` and `output` stand for `prediction`. In JSON so do `text` and `answer`, but they are
refused beside a field that may be the prediction, such as `generation`. A `confidence` gives calibration.

A question's id is GQA's id, NLVR2's identifier, its `question_index`, or else its position from 0. Ids that
count from 1 are refused if the questions count from 0. A question with no prediction is wrong, unless GQA
marks it as not balanced.

Case, a final full stop, quotes and asterisks are ignored, and a count may be `3.0` or `Three`. An answer is
not looked for within a sentence, and sentences give a warning.

`--predictions` writes the first form, as CLEVR's submissions are, except for GQA's and NLVR2's questions.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symvqa.datasets.documents import Document, PathLike
from symvqa.datasets.files import fields, probability, shown, typed
from symvqa.datasets.questions import Questions
from symvqa.datasets.tables import cells_of, filled
from symvqa.language.errors import InputError, located
from symvqa.language.text import fold

_JSON = re.compile(r'\s*\[[-\d\s,.]*("|\[|true|false|null)|[^{]*\{')
"""No answer has a brace in it."""
_INDICES = re.compile(r"\[[-\d\s,]*\]")
_MARKS = " \n\"'*`\u2018\u2019\u201c\u201d\u201e"
_ID_KEYS = ("questionid", "question_id", "question_index", "refexp_index", "identifier", "id")
_ANSWER_KEYS = (
    "prediction",
    "pred",
    "predicted_answer",
    "pred_answer",
    "model_answer",
    "response",
    "output",
    "text",
    "answer",
)
_LOOSE_KEYS = _ANSWER_KEYS[-2:]
"""These may as well be the question and its true answer."""
_RIVAL_KEY = re.compile(r"^answer$|pred|generat|response|output|completion|reply|guess|(model|lm)_?ans")
_MEASURE_KEY = re.compile(r"(time|tokens|_ms|_id|_at|prob|probability|score|confidence|program)$")
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_CHANCE_KEYS = ("confidence", "probability")
_Answer = bool | int | float | str | list[int] | None


class Prediction(NamedTuple):
    """An answer, or None, with its probability if the system gave one."""

    answer: Any
    confidence: float | None = None


def line_order(questions: Questions) -> np.ndarray:
    """The questions' positions in the order of a predictions file, which is by `question_index`."""
    numbers = [record.question_index for record in questions.records]
    return np.arange(len(numbers)) if None in numbers else np.argsort(np.array(numbers), kind="stable")


def predictions_by_id(given: Mapping[Any, Any] | Iterable[Mapping[str, Any]]) -> dict[str, Prediction]:
    """From answers by question id, or from a list in GQA's submission format.

    >>> predictions_by_id([{"questionId": 7, "prediction": "red", "confidence": 0.5}])
    {'7': Prediction(answer='red', confidence=0.5)}
    """
    if isinstance(given, Mapping):
        return {record_id(name): Prediction(_bare(answer)) for name, answer in given.items()}
    found: dict[str, Prediction] = {}
    for position, entry in enumerate(given):
        with located(f"[{position}]"):
            record = fields(entry)
            name = next((record_id(record[key]) for key in _ID_KEYS if key in record), None)
            # A null is no answer, but a key of another name must not be taken for one.
            keys = fields(dict.fromkeys(entry, True))
            if name is None or not (key := next(filter(keys.__contains__, _ANSWER_KEYS), None)):
                raise InputError(f"expected a `questionId` and a `prediction`, not {shown(entry)}")
            for rival in keys.keys() - {key} if key in _LOOSE_KEYS else ():
                if _RIVAL_KEY.search(rival) and not _MEASURE_KEY.search(rival):
                    raise InputError(
                        f"either its `{key}` or its `{rival}` may be the prediction; call that `prediction`"
                    )
            answer = record.get(key)
            chance = record.get("confidence", record.get("probability"))
            prediction = Prediction(
                _bare(typed(answer, _Answer)), None if chance is None else probability(chance)
            )
            if found.setdefault(name, prediction).answer != prediction.answer:
                raise InputError(f"question {name} has another prediction earlier; keep one")
    return found


def read_predictions(path: PathLike, files: Sequence[Questions]) -> list[list[Prediction | None]]:
    """For each question of each file, its prediction or None.

    The file is GQA's submission format, JSON Lines of such records,
    a JSON object of answers by id, rows of an id and an answer, or one answer a line in `line_order`.
    """
    ids = [file.ids for file in files]
    known = {name for identifier in ids for name in identifier}
    document = Document(path)
    with located(path):
        text = document.text()
        # One list of numbers is a set for a single question, and otherwise a count for each.
        is_json = _JSON.match(text) or (sum(map(len, files)) > 1 and _INDICES.fullmatch(text.strip()))
        content: Any = document.content if is_json else _rows(text, known) or _lines(text)
        if isinstance(content, dict) and not fields(content).keys().isdisjoint(_ID_KEYS):
            content = [content]
        if isinstance(content, list) and not any(isinstance(entry, dict) for entry in content[:1]):
            return _in_order(typed(content, list[_Answer]), files)
        if isinstance(content, dict):
            with located('expected answers by id, such as {"17": "red"}'):
                content = typed(content, dict[str, _Answer])
        by_id = predictions_by_id(content)
        if known and known.isdisjoint(by_id):
            raise InputError(f"none of its ids is a question's, such as {min(known)}")
        if by_id.keys() == {str(number + 1) for number in range(len(known))} and "0" in known - by_id.keys():
            raise InputError("its ids count from 1, but the questions' count from 0; number them alike")
        _check_unambiguous(by_id, files, ids)
    return [[by_id.get(name) for name in identifier] for identifier in ids]


def sentences(predictions: Iterable[Iterable[Prediction | None]], files: Sequence[Questions]) -> list[str]:
    """The predictions that are too long to be answers, which may have two words whatever the true ones do."""
    longest = max(2, *(len(str(record.answer).split()) for file in files for record in file.records))
    answers = (prediction.answer for file in predictions for prediction in file if prediction)
    return [answer for answer in answers if isinstance(answer, str) and len(answer.split()) > longest]


def _rows(text: str, known: set[str]) -> list[dict[str, Any]]:
    """A table that names its columns, or that has only ids and answers. Any other text gives nothing."""
    # An answer on a line of its own may have a stray quote.
    numbered = list(cells_of(text.splitlines(), _INDICES.sub("", text[:4096]), strict=False))
    rows = [row for _, row in numbered]
    for at, names in enumerate([fold(cell) for cell in row] for row in rows[:10]):
        if set(names).isdisjoint(_ID_KEYS):
            continue
        if column := next((key for key in _ANSWER_KEYS if key in names and key not in _LOOSE_KEYS), None):
            names[names.index(column)] = "prediction"
            return [_row(line, dict(zip(names, row, strict=False))) for line, row in numbered[at + 1 :]]
        if not set(names).isdisjoint(_CHANCE_KEYS):
            raise InputError(f"line {numbered[at][0]}: the header has no column `prediction`")
    pairs = [row for row in rows if len(row) > 1 and not row[0].startswith("[")]
    named, answered = sum(record_id(row[0]) in known for row in pairs), sum(any(row[1:]) for row in pairs)
    # A spreadsheet may end each answer with an empty column, and a count looks like an id.
    if 2 * answered <= len(rows) and not (named and (answered or named == len(known))):
        return []
    if wide := next((row for row in rows if any(row[2:])), None):
        raise InputError(
            f"{shown(wide)}: a table of more than two columns needs a header with `id` and `prediction`"
        )
    return [
        {"id": row[0], "prediction": _answer("".join(row[1:]))}
        for row in rows
        if fold(row[0]) not in _ID_KEYS
    ]


def _row(line: int, cells: dict[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = filled(cells) | {"prediction": _answer(cells.get("prediction", ""))}
    for name in row.keys() & _CHANCE_KEYS:
        # A probability has no thousands, so a comma in it can only be a decimal one.
        with located(f"line {line}: {name} `{row[name][:40]}`"):
            row[name] = probability(row[name].replace(",", "."))
    return row


def _lines(text: str) -> list[Any]:
    return [_answer(line) for line in text.splitlines()]


def _answer(cell: str) -> str:
    return cell.strip(' \t,;"')


def _in_order(answers: list[Any], files: Sequence[Questions]) -> list[list[Prediction | None]]:
    count = sum(map(len, files))
    if len(answers) < count or any(answer != "" for answer in answers[count:]):
        raise InputError(
            f"it has {len(answers):,} answers for {count:,} questions; give one a line with no header, and "
            "an empty line where there is none, or use GQA's submission format"
        )
    starts = np.cumsum([0, *map(len, files)]).tolist()
    return [
        [Prediction(_bare(answers[start + line])) for line in np.argsort(line_order(questions)).tolist()]
        for start, questions in zip(starts, files, strict=False)
    ]


def read_contrast_sets(path: PathLike, files: Sequence[Questions]) -> list[list[str]]:
    """Lists of questions' `ids`, from a JSON list of them or an object that names them."""
    ids = [file.ids for file in files]
    document = Document(path)
    with located(path):
        content = document.content
        with located("expected lists of question ids, such as [[0, 1], [2, 3]]"):
            given = list(content.values()) if isinstance(content, dict) else content
            listed = typed(given, list[list[str | int]])
        sets = [[record_id(name) for name in members] for members in listed if members]
        _check_unambiguous({name for members in sets for name in members}, files, ids)
    return sets


def _check_unambiguous(used: Container[str], files: Sequence[Questions], ids: list[list[str]]) -> None:
    """A data set's own ids name one question in any file. Indices and positions start again in each."""
    numbered = Counter(
        name
        for questions, identifier in zip(files, ids, strict=True)
        for record, name in zip(questions.records, identifier, strict=True)
        if name in used and not record.own_id
    )
    if twice := next((name for name, count in numbered.items() if count > 1), None):
        raise InputError(f"several questions have the index {twice}; score one file at a time")


def _bare(answer: Any) -> Any:
    """Without the full stop, quotes and emphasis that a language model puts round a word.

    >>> _bare(' "**Red**."'), _bare("2.5"), _bare("[0, 2]")
    ('Red', '2.5', [0, 2])
    """
    if not isinstance(answer, str):
        return answer
    text = unicodedata.normalize("NFKC", answer).lstrip(_MARKS).rstrip(_MARKS + ".!")
    return list(map(int, re.findall(r"-?\d{1,9}", text))) if _INDICES.fullmatch(text) else text


def as_a_count(answer: Any, truth: Any) -> Any:
    """A number that is written as a word in figures, if the true answer is in figures."""
    is_word = isinstance(answer, str) and answer.lower() in _COUNTS and str(truth).isdecimal()
    return str(_COUNTS.index(answer.lower())) if is_word else answer


def record_id(given: Any) -> str:
    """A table that has passed through pandas may spell 17 as 17.0."""
    return str(given).strip().removesuffix(".0")
