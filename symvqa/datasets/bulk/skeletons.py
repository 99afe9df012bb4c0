"""Programs as arrays in which each chain of filters is one step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from jaxtyping import Bool, Int

from symvqa.datasets.clevr_programs import ClevrNode, Function, read_calls
from symvqa.language.domain import Concept, Domain
from symvqa.language.errors import InputError
from symvqa.scenes.batch import places_in
from symvqa.vector.lowering.sets import owned_sorts, relation_slot

T = TypeVar("T")

FILTERS = Function("filter", 1)

_LONGEST = 64

_Row = tuple[int, ...]
"""A call's function (-1 if it is irregular), its two inputs, and its attribute and value or relation."""

_IRREGULAR = (-1, -1, -1, 0, 0)


class Skeletons(NamedTuple):
    """
    Attributes:
        regular: the programs that the arrays describe. The others are to be read one by one.
        steps: each step's place in `functions`, and its two inputs. It is -1 where there is none.
        values: for a chain of filters, the value that it asks of each attribute, or -1. An attribute's
            `hypernyms` are numbered on from its values.
        relations: for a `relate`, its `relation_slot`.
    """

    regular: Bool[np.ndarray, " programs"]
    functions: list[Function]
    steps: Int[np.ndarray, "programs steps 3"]
    values: Int[np.ndarray, "programs steps attributes"]
    relations: Int[np.ndarray, "programs steps"]
    hypernyms: list[list[Concept]]


def read_skeletons(programs: Sequence[msgspec.Raw], domain: Domain) -> Skeletons:
    nodes, tokens, lengths = _tokenise(programs)
    functions = {FILTERS: 0}
    hypernyms: list[list[Concept]] = [[] for _ in domain.attributes]
    calls = [_describe(node, domain, functions, hypernyms) for node in nodes]
    (function, first, second, attribute, value), lengths = _spelt_out(calls, tokens, lengths)
    owner = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    starts = (np.cumsum(lengths, dtype=np.int32) - lengths)[owner]
    position = np.arange(len(owner), dtype=np.int32) - starts

    regular = lengths > 0
    regular[owner[(function < 0) | (np.maximum(first, second) >= position)]] = False
    inputs = [np.where((each >= 0) & regular[owner], starts + each, -1) for each in (first, second)]
    uses = sum(np.bincount(each + 1, minlength=len(owner) + 1)[1:] for each in inputs)
    regular[owner[(uses == 0) & (position < lengths[owner] - 1)]] = False
    filters = function == 0
    continues = filters & (first == position - 1) & np.roll(filters & (uses == 1), 1) & regular[owner]
    counted = np.cumsum(~continues, dtype=np.int32)
    step = counted - counted[starts]

    shape = (len(lengths), step.max(initial=0) + 1)
    place, heads = owner * shape[1] + step, ~continues
    steps = np.full((np.prod(shape), 3), -1, np.int16)
    columns = function, *(np.where(each >= 0, step[each], -1) for each in inputs)
    steps[place[heads]] = np.stack([column[heads] for column in columns], 1)
    values = np.full((*shape, len(domain.attributes)), -1, np.int16)
    # A filter that keeps everything adds nothing to a next one about the same attribute.
    idle = value == _keeping_everything(hypernyms)[attribute]
    asking = filters & ~(idle & np.roll(continues, -1) & (attribute == np.roll(attribute, -1)))
    values.reshape(-1)[place[asking] * values.shape[2] + attribute[asking]] = value[asking]
    # A chain that asks twice about one attribute does not fit.
    regular &= (values >= 0).sum((1, 2)) == np.bincount(owner[asking], minlength=shape[0])
    relations = np.zeros(shape, np.int16)
    relations.reshape(-1)[place[~filters]] = value[~filters]
    return Skeletons(regular, list(functions), steps.reshape(*shape, 3), values, relations, hypernyms)


def _spelt_out(
    calls: list[list[_Row]], tokens: np.ndarray, lengths: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """The columns of all the programs' calls, and how many each program has. A node may make several."""
    table = np.array([row for rows in calls for row in rows], np.int16).reshape(-1, 5)
    if len(table) == len(calls):
        return [column[tokens] for column in table.T], lengths
    spans = np.array([len(rows) for rows in calls], np.int32)
    before = np.concatenate([[0], np.cumsum(spans[tokens])]).astype(np.int32)
    token, offset = (each.astype(np.int32) for each in places_in(spans[tokens]))
    rows = (np.cumsum(spans, dtype=np.int32) - spans)[tokens[token]] + offset
    columns = [column[rows] for column in table.T]
    bounds = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    start = np.repeat(bounds[:-1], np.diff(before[bounds]))
    for inputs in columns[1:3]:
        # An input is the last call of a node, and one that is not an earlier node stays out of order.
        beyond = np.where(offset, before[token] + offset, before[np.minimum(start + inputs, token) + 1])
        inputs[:] = np.where(inputs < 0, -1, beyond - 1 - before[start])
    return columns, np.diff(before[bounds])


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
        parts = parts if len(parts) <= _LONGEST else []
        tokens += map(number, map(bytes, parts) if by_text else parts)
        lengths.append(len(parts))
    decode = msgspec.json.Decoder(ClevrNode).decode
    nodes: dict[ClevrNode, int] = defaultdict(count().__next__)
    places = np.array(
        [nodes[_decoded(decode, each, ClevrNode()) if by_text else each] for each in seen], np.int32
    )
    return list(nodes), places[np.fromiter(tokens, np.int32, len(tokens))], np.array(lengths, np.int32)


def _decoded(decode: Callable[[Any], T], text: Any, unreadable: T) -> T:
    """What does not decode makes its program irregular, and reading that by itself names the fault."""
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return unreadable


def _describe(
    node: ClevrNode, domain: Domain, functions: dict[Function, int], hypernyms: list[list[Concept]]
) -> list[_Row]:
    """A row for each of a node's calls. Functions and hypernyms are added to their tables as they appear."""
    try:
        calls = read_calls(node, domain)
    except InputError:
        return [_IRREGULAR]
    if not all(0 <= each < _LONGEST for each in node.inputs):
        return [_IRREGULAR]
    rows: list[_Row] = []
    for function, constants in calls:
        inputs, named = (
            (*node.inputs[: function.inputs], -1, -1)[:2],
            constants[0].detail if constants else None,
        )
        attribute = function.attribute
        if attribute and (not attribute.exclusive or attribute == domain.sort):
            return [_IRREGULAR]
        if function.operation == "filter" and named and attribute:
            rows.append((0, *inputs, attribute.index, _value(named, hypernyms[attribute.index])))
        elif function.operation == "relate" and named:
            if named.order:
                return [_IRREGULAR]
            hop = function._replace(relation=named) if owned_sorts(domain, named) else function
            rows.append((functions.setdefault(hop, len(functions)), *inputs, 0, relation_slot(named)))
        else:
            rows.append((functions.setdefault(function, len(functions)), *inputs, 0, 0))
    return rows


def _keeping_everything(hypernyms: list[list[Concept]]) -> np.ndarray:
    """For each attribute, the number of a hypernym that covers all of its outcomes, or -1."""
    numbers = np.full(len(hypernyms), -1, np.int16)
    for each in chain.from_iterable(hypernyms):
        if each.mask.bit_count() == len(each.attribute.outcomes):
            numbers[each.attribute.index] = _value(each, hypernyms[each.attribute.index])
    return numbers


def _value(concept: Concept, hypernyms: list[Concept]) -> int:
    if concept.mask.bit_count() == 1:
        return concept.mask.bit_length() - 1
    if concept not in hypernyms:
        hypernyms.append(concept)
    return len(concept.attribute.values) + hypernyms.index(concept)
