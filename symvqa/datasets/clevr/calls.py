"""Many of CLEVR's programs, from their JSON straight to the calls that a `Packer` takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeVar

import msgspec
import numpy as np

from symvqa.datasets.clevr.programs import ClevrNode, read_calls
from symvqa.datasets.questions import ABSENT
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.scenes.batch import places_in
from symvqa.vector.packing.calls import LONGEST, UNREADABLE, Calls, CallTable, Row
from symvqa.vector.packing.texts import calls_in

T = TypeVar("T")


def calls_of_records(records: Sequence[Any], domain: Domain) -> Calls:
    """From the questions' `program`s or, if none has one, from their `program_text`s."""
    if domain.open or any(record.program != ABSENT for record in records):
        return _calls_from_json([record.program for record in records], domain)
    return calls_in([record.program_text or "" for record in records], domain)


def _calls_from_json(programs: Sequence[msgspec.Raw], domain: Domain) -> Calls:
    """A faulty program gets no rows or an unreadable one, and reading it by itself names the fault."""
    lexicon, (nodes, tokens, lengths) = CallTable(domain), _tokenise(programs)
    calls = [_rows(node, lexicon) for node in nodes]
    table = np.array([row for rows in calls for row in rows], np.int32).reshape(-1, 4)
    if len(table) == len(calls):
        return Calls(lexicon, table[tokens], lengths)
    # A node of Super-CLEVR's may make several calls.
    spans = np.array([len(rows) for rows in calls])
    before, bounds = (np.append(0, np.cumsum(sizes)) for sizes in (spans[tokens], lengths))
    token, offset = places_in(spans[tokens])
    rows, start = (
        table[(np.cumsum(spans) - spans)[tokens[token]] + offset],
        np.repeat(bounds[:-1], np.diff(before[bounds])),
    )
    for inputs in rows.T[2:]:
        # An input is the last call of a node, and one that is not an earlier node stays out of order.
        beyond = np.where(offset, before[token] + offset, before[np.minimum(start + inputs, token) + 1])
        inputs[:] = np.where(inputs < 0, -1, beyond - 1 - before[start])
    return Calls(lexicon, rows, np.diff(before[bounds]))


def _tokenise(programs: Sequence[msgspec.Raw]) -> tuple[list[ClevrNode], np.ndarray, np.ndarray]:
    """The distinct nodes, every program's nodes as places among them, and the programs' lengths."""
    # Nodes repeat, so they are told apart by their text and each text is decoded once. With the engine's
    # `_output` in them few texts repeat, so they are decoded first.
    by_text = b'"_output"' not in bytes(programs[0])
    split: Any = msgspec.json.Decoder(list[msgspec.Raw] if by_text else list[ClevrNode]).decode
    seen: dict[Any, int] = defaultdict(count().__next__)
    number, lengths = seen.__getitem__, []
    tokens: list[int] = []
    nothing: list[Any] = []
    for program in programs:
        parts = _decoded(split, program, nothing)
        parts = parts if len(parts) <= LONGEST else nothing
        tokens += map(number, map(bytes, parts) if by_text else parts)
        lengths.append(len(parts))
    decode = msgspec.json.Decoder(ClevrNode).decode
    nodes: dict[ClevrNode, int] = defaultdict(count().__next__)
    places = np.array(
        [nodes[_decoded(decode, node, ClevrNode()) if by_text else node] for node in seen], np.int32
    )
    return list(nodes), places[np.fromiter(tokens, np.int32, len(tokens))], np.array(lengths, np.intp)


def _decoded(decode: Callable[[Any], T], text: Any, unreadable: T) -> T:
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return unreadable


def _rows(node: ClevrNode, lexicon: CallTable) -> list[Row]:
    try:
        calls = read_calls(node, lexicon.domain)
    except InputError:
        return [UNREADABLE]
    if not all(0 <= given < LONGEST for given in node.inputs):
        return [UNREADABLE]
    rows = []
    for function, constants in calls:
        first, second, *_ = *node.inputs[: function.inputs], -1, -1
        rows.append(
            (*lexicon.call(function.operation, (*[None] * function.inputs, *constants)), first, second)
        )
    return rows
