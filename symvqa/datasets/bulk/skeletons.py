"""Programs as arrays in which each chain of filters is one step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from jaxtyping import Bool, Int

from symvqa.datasets.clevr_programs import ClevrNode, Function, read_calls
from symvqa.executor.lowering.sets import relation_slot
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError

T = TypeVar("T")

FILTERS = Function("filter", 1)

_LONGEST = 64


class Skeletons(NamedTuple):
    """
    Attributes:
        regular: the programs that the arrays describe. The others are to be read one by one.
        steps: each step's place in `functions`, and its two inputs. It is -1 where there is none.
        values: for a chain of filters, the value that it asks of each attribute, or -1.
        relations: for a `relate`, its `relation_slot`.
    """

    regular: Bool[np.ndarray, " programs"]
    functions: list[Function]
    steps: Int[np.ndarray, "programs steps 3"]
    values: Int[np.ndarray, "programs steps attributes"]
    relations: Int[np.ndarray, "programs steps"]


def read_skeletons(programs: Sequence[msgspec.Raw], domain: Domain) -> Skeletons:
    nodes, tokens, lengths = _tokenise(programs)
    functions = {FILTERS: 0}
    table = np.array([_describe(node, domain, functions) for node in nodes], np.int16).reshape(-1, 5)
    function, first, second, attribute, value = (column[tokens] for column in table.T)
    owner = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    starts = (np.cumsum(lengths, dtype=np.int32) - lengths)[owner]
    position = np.arange(len(tokens), dtype=np.int32) - starts

    regular = lengths > 0
    regular[owner[(function < 0) | (np.maximum(first, second) >= position)]] = False
    inputs = [np.where((each >= 0) & regular[owner], starts + each, -1) for each in (first, second)]
    uses = sum(np.bincount(each + 1, minlength=len(tokens) + 1)[1:] for each in inputs)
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
    asked = place[filters] * values.shape[2] + attribute[filters]
    values.reshape(-1)[asked] = value[filters]
    # A chain that asks twice about one attribute does not fit.
    regular &= (values >= 0).sum((1, 2)) == np.bincount(owner[filters], minlength=shape[0])
    relations = np.zeros(shape, np.int16)
    relations.reshape(-1)[place[~filters]] = value[~filters]
    return Skeletons(regular, list(functions), steps.reshape(*shape, 3), values, relations)


def _tokenise(programs: Sequence[msgspec.Raw]) -> tuple[list[ClevrNode], np.ndarray, np.ndarray]:
    """The distinct nodes, every program's nodes as places among them, and the programs' lengths."""
    # Nodes repeat, so they are told apart by their text and each text is decoded once.
    split, decode = msgspec.json.Decoder(list[msgspec.Raw]).decode, msgspec.json.Decoder(ClevrNode).decode
    texts: dict[bytes, int] = defaultdict(count().__next__)
    number, lengths = texts.__getitem__, []
    tokens: list[int] = []
    nothing: list[msgspec.Raw] = []
    for program in programs:
        parts = _decoded(split, program, nothing)
        parts = parts if len(parts) <= _LONGEST else []
        tokens += map(number, map(bytes, parts))
        lengths.append(len(parts))
    nodes: dict[ClevrNode, int] = defaultdict(count().__next__)
    places = np.array([nodes[_decoded(decode, text, ClevrNode())] for text in texts], np.int32)
    return list(nodes), places[np.fromiter(tokens, np.int32, len(tokens))], np.array(lengths, np.int32)


def _decoded(decode: Callable[[Any], T], text: Any, unreadable: T) -> T:
    """What does not decode makes its program irregular, and reading that by itself names the fault."""
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return unreadable


def _describe(node: ClevrNode, domain: Domain, functions: dict[Function, int]) -> tuple[int, ...]:
    """A node's function (-1 if it is irregular), its inputs, and its attribute and value or relation."""
    irregular = (-1, -1, -1, 0, 0)
    try:
        (function, constants), *more = read_calls(node, domain)
    except InputError:
        return irregular
    if more or not all(0 <= each < _LONGEST for each in node.inputs):
        return irregular
    inputs, named = (*node.inputs, -1, -1)[:2], constants[0].detail if constants else None
    if function.operation == "filter" and named:
        plain = named.attribute.exclusive and named.attribute != domain.sort and len(named.positions) == 1
        return (0, *inputs, named.attribute.index, named.positions[0]) if plain else irregular
    if function.operation == "relate" and named:
        return (
            irregular
            if named.order
            else (functions.setdefault(function, len(functions)), *inputs, 0, relation_slot(named))
        )
    if function.attribute and (not function.attribute.exclusive or function.attribute == domain.sort):
        return irregular
    return functions.setdefault(function, len(functions)), *inputs, 0, 0
