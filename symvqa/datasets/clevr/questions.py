"""A question file is `{"questions": [...]}`, as in CLEVR and CLOSURE, or a list of questions.

| field | meaning |
|---|---|
| `question` | The text, for `--from-text` |
| `program` | CLEVR's nodes, or IEP's prefix or postfix tokens as a list or a string |
| `program_text` | In place of `program`, a program in symvqa's language |
| `answer` | Optional: `"yes"` or `true`; `3`, `"3"` or `"3.0"`; any name of a value; or a list of indices |
| `question_index` | Its id, and its place in a file of predictions. By default, its position |
| `image_filename`, `image_id`, `image_index`, `split` | What it is joined to its scene on |

In `eval`, an invalid program counts as wrong and has the type `unknown`, so that a model's programs can be
scored. A true answer that its program could never give counts as wrong too. Both give a warning, and a file
with no valid program is refused.
"""

from __future__ import annotations

import contextlib
import re
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from symvqa.datasets.clevr.programs import DRAWN, program_from_nodes, program_from_tokens
from symvqa.datasets.clevr.superclevr_dialect import check_question_domain
from symvqa.datasets.documents import Document
from symvqa.datasets.files import shown
from symvqa.datasets.questions import ABSENT, Question, Questions
from symvqa.datasets.versions import checked_info
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.program import Program

if TYPE_CHECKING:
    from symvqa.vector.packing.calls import Calls

_CAPITAL_KEY = re.compile(rb'"[a-z_]*[A-Z]\w*"(?=\s*:)')
Q = TypeVar("Q")


class _OtherwiseNamed(Question, gc=False):
    """With the other keys under which files name a question's image."""

    file_name: str | None = None
    filename: str | None = None
    scene_id: int | str | None = None
    image: Any = None


class _File(msgspec.Struct, Generic[Q]):
    questions: list[Q]
    info: Any = None


class _Header(msgspec.Struct):
    info: Any = None


class ClevrQuestions(Questions):
    """A record's `program` is CLEVR's nodes or IEP's tokens."""

    def translate(self, record: Question) -> Program:
        if record.program == ABSENT:
            return super().translate(record)
        try:
            given = msgspec.json.decode(record.program)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"program: {error}") from None
        if isinstance(given, str) or (isinstance(given, list) and set(map(type, given)) == {str}):
            return program_from_tokens(given, self.domain)
        if not isinstance(given, list):
            raise InputError(f"program: expected a list of steps, not {shown(given)}")
        drawn = [
            node
            for node in given
            if isinstance(node, dict) and node.get("function", node.get("type")) in DRAWN
        ]
        if len(drawn) == 1 and len(stated := re.findall(r"\d+", record.question or "")) == 1:
            drawn[0].setdefault("_output", stated[0])
        return program_from_nodes(given, self.domain)

    def calls(self) -> Calls:
        from symvqa.datasets.clevr.calls import calls_of_records

        return calls_of_records(self.records, self.domain)


def read_clevr_questions(document: Document, domain: Domain) -> Questions:
    if re.match(r"[^{\[\n]*\w[^{\[\n]*[,;\t]", document.head[:1000]):
        raise InputError(
            "this is not JSON; a table needs GQA's column `semantic_str`, "
            "or NLVR2's `sentence` and `annotation`"
        )
    records = listed_questions(document, Question)
    if any(record.image_filename is record.image_id is record.image_index is None for record in records):
        for record, other in zip(records, listed_questions(document, _OtherwiseNamed), strict=True):
            name, number = (other.image if type(other.image) is kind else None for kind in (str, int))
            record.image_filename = record.image_filename or other.file_name or other.filename or name
            if record.image_id is None:
                record.image_id = number if other.scene_id is None else other.scene_id
    check_question_domain(records[0].image_filename if records else None, domain)
    return ClevrQuestions(records, domain, document.name)


def listed_questions(document: Document, kind: Any, file: Any = _File) -> list[Any]:
    """The records of a `file`, a list or JSON Lines. Those that give no `split` have the file's."""
    data = document.utf8()
    # Python and pandas write a missing value as NaN, which this turns into null.
    if b"NaN" in data:
        data = msgspec.json.encode(document.content)
    # A file spells its keys one way throughout, so its start tells whether they need a pass.
    if _CAPITAL_KEY.search(data[: 2**16]):
        data = _CAPITAL_KEY.sub(lambda key: key[0].lower(), data)
    are_lines = document.has_key("question|refexp|program|program_text") and not document.has_key(
        "questions|refexps"
    )
    try:
        if are_lines and re.match(rb"\s*\{", data):
            return _lines(data, kind)
        content = msgspec.json.decode(data, type=file[kind] | list[kind], strict=False)
    except msgspec.ValidationError as error:
        # A later format may be laid out otherwise, and its version is then the cause.
        with contextlib.suppress(msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            checked_info(msgspec.json.decode(data, type=_Header).info)
        raise InputError(str(error).replace("`$.", "`")) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        # Bytes that are no text are the cause, if there are any.
        document.text()
        raise document.not_json(error) from None
    if isinstance(content, list):
        return content
    if isinstance(split := checked_info(content.info).get("split"), str):
        for record in content.questions:
            if record.split is None:
                record.split = split
    return content.questions


def _lines(data: bytes, kind: Any) -> list[Any]:
    decode, records = msgspec.json.Decoder(kind, strict=False).decode, list[Any]()
    try:
        records.extend(map(decode, msgspec.json.Decoder(msgspec.Raw).decode_lines(data)))
    except msgspec.ValidationError as error:
        raise InputError(f"questions[{len(records)}]: " + str(error).replace("`$.", "`")) from None
    return records
