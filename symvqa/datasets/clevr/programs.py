"""CLEVR's nodes may say `function` and `value_inputs`, or the generator's `type` and `side_inputs`.

CLEVR-Math's `addition` and `subtraction` are `+` and `-`. Its `choose` and `replicate` are the number that
was drawn: their `_output`, or else the one number in the question. This follows its generator's source, and
has not been run on the released files.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from symvqa.datasets.clevr import superclevr_dialect as dialect
from symvqa.language import limits
from symvqa.language.domain import Attribute, Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.frontend.arguments import number_node
from symvqa.language.frontend.signatures import Mismatch, apply, name_node
from symvqa.language.ir import Node, too_long
from symvqa.language.program import Program
from symvqa.language.text import fold


class ClevrNode(msgspec.Struct, frozen=True, gc=False):
    """A step in either dialect: the release says `function` and `value_inputs`."""

    function: str | None = None
    type: str | None = None
    inputs: tuple[int, ...] = ()
    value_inputs: tuple[str, ...] = ()
    side_inputs: tuple[str, ...] = ()


class ClevrFunction(NamedTuple):
    """What a CLEVR function is here, and how many steps and values it takes.

    Attributes:
        relation: for a `relate` that a template has to name, since lowering treats it apart.
    """

    operation: str
    inputs: int
    values: int = 0
    attribute: Attribute | None = None
    relation: Relation | None = None


Call = tuple[ClevrFunction, list[Node]]

_PLAIN = {
    "scene": ClevrFunction("scene", 0),
    "unique": ClevrFunction("unique", 1),
    "relate": ClevrFunction("relate", 1, 1),
    "count": ClevrFunction("count", 1),
    "exist": ClevrFunction("exist", 1),
    "union": ClevrFunction("union", 2),
    "intersect": ClevrFunction("intersect", 2),
    "equal_integer": ClevrFunction("==", 2),
    "equal_object": ClevrFunction("==", 2),
    "less_than": ClevrFunction("<", 2),
    "greater_than": ClevrFunction(">", 2),
    # CLEVR-Math's.
    "addition": ClevrFunction("+", 2),
    "subtraction": ClevrFunction("-", 2),
}
_BY_ATTRIBUTE = {
    "filter": ClevrFunction("filter", 1, 1),
    "query": ClevrFunction("query", 1),
    "same": ClevrFunction("same", 1),
    "equal": ClevrFunction("==", 2),
}
DRAWN = ("choose", "replicate")
"""CLEVR-Math's functions that drew a number at random, which the question then states."""

ORDERS = {"left": "left in the picture", "right": "right in the picture", "front": "nearer the camera"}
"""What CLEVR-Ref+'s ordinals count along, in a domain that has these."""

_RANKS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_TOKEN = re.compile(r"([^\s\[\]]+)\s*(?:\[([^\]]*)\])?")
_PADDING = ("<start>", "<null>")


def find_function(name: str, domain: Domain) -> ClevrFunction:
    name = fold(name)
    if name in _PLAIN:
        return _PLAIN[name]
    family, _, attribute = name.partition("_")
    if family in _BY_ATTRIBUTE and any(
        isinstance(meaning, Attribute) for meaning in domain.meanings(attribute)
    ):
        return _BY_ATTRIBUTE[family]._replace(attribute=domain.find(Attribute, attribute))
    if name in dialect.FUNCTIONS:
        raise InputError(f"the function `{name}` {dialect.OTHER_DOMAIN}")
    known = [f"{family}_{attribute.name}" for family in _BY_ATTRIBUTE for attribute in domain.attributes[:-1]]
    raise unknown("function", name, [*_PLAIN, *known, *_further_functions(domain)])


def _further_functions(domain: Domain) -> Mapping[str, str]:
    return dialect.FUNCTIONS if dialect.is_superclevr(domain) else {}


def _check_counts(name: str, node: ClevrNode, inputs: int, values: int, domain: Domain) -> None:
    if len(node.inputs) != inputs:
        raise InputError(f"inputs: `{name}` takes {inputs}, but has {len(node.inputs)}")
    if (given := len(node.value_inputs or node.side_inputs)) != values:
        cause = f"; {dialect.LOST_VALUES}" if not given and dialect.is_superclevr(domain) else ""
        raise InputError(f"value_inputs: `{name}` takes {values}, but has {given}{cause}")


def read_calls(node: ClevrNode, domain: Domain) -> list[Call]:
    """What a step comes to. The first call takes the step's inputs, and each other the call before it."""
    name, values = fold(node.function or node.type or ""), node.value_inputs or node.side_inputs
    if name not in _further_functions(domain):
        return [read_node(node, domain)]
    pipeline = dialect.pipeline(name, values)
    _check_counts(name, node, 1, pipeline.count("*"), domain)
    calls = []
    for function, value in _TOKEN.findall(pipeline):
        inputs = (0,) * find_function(function, domain).inputs
        given = values if value == "*" else (value,) if value else ()
        calls.append(read_node(ClevrNode(function, None, inputs, given), domain))
    return calls


def read_node(node: ClevrNode, domain: Domain) -> Call:
    """A step's function, and the constants that follow its inputs as arguments."""
    name, values = node.function or node.type, node.value_inputs or node.side_inputs
    if not name:
        raise InputError("it has no `function`")
    function = find_function(name, domain)
    _check_counts(name, node, function.inputs, function.values, domain)
    with located("value_inputs"):
        if function.operation == "relate":
            return function, [name_node(domain.find(Relation, values[0]))]
        if function.attribute is None or function.operation == "==":
            return function, []
        named = domain.concept(function.attribute, values[0]) if values else function.attribute
        return function, [name_node(named)]


def steps_from_nodes(nodes: Sequence[ClevrNode | Mapping[str, Any]], domain: Domain) -> list[Node]:
    """The IR node of each step, in the file's order."""
    if not nodes:
        raise InputError("program: it has no steps")
    if len(nodes) > limits.OPERATIONS:
        raise too_long()
    steps: list[Node] = []
    for position, given in enumerate(nodes):
        with located(f"program[{position}]"):
            try:
                node = msgspec.convert(given, ClevrNode, strict=False)
                if (name := fold(node.function or node.type or "")) in DRAWN:
                    steps.append(_drawn_number(node, given))
                    continue
                calls = _ordinal(node, domain) if name == "filter_ordinal" else read_calls(node, domain)
                if stray := [source for source in node.inputs if not 0 <= source < position]:
                    raise InputError(f"inputs: {stray[0]} is not an earlier step")
                inputs = [steps[source] for source in node.inputs]
                for function, constants in calls:
                    inputs = [apply(function.operation, [*inputs[: function.inputs], *constants], domain)]
                steps += inputs
            except msgspec.ValidationError as error:
                raise InputError(str(error)) from None
            except Mismatch as error:
                raise InputError(f"inputs: {error.message}") from None
    return steps


def _ordinal(node: ClevrNode, domain: Domain) -> list[Call]:
    """CLEVR-Ref+'s "the second one of the ... from left", as a Set."""
    _check_counts("filter_ordinal", node, 1, 2, domain)
    rank, side = (fold(value) for value in node.value_inputs or node.side_inputs)
    rank, side = re.sub("^the | one of the$", "", rank).replace("nineth", "ninth"), side.removeprefix("from ")
    if rank not in _RANKS:
        raise unknown("ordinal", rank, _RANKS)
    order = ORDERS.get(side, side)
    relation = domain.find(Relation, order if domain.meanings(order) else side)
    return [
        (ClevrFunction("nth", 1), [number_node(_RANKS.index(rank) + 1), name_node(relation)]),
        (ClevrFunction("filter", 1), [name_node(domain.sort.concept(0))]),
    ]


def _drawn_number(node: ClevrNode, given: Any) -> Node:
    output = given.get("_output") if isinstance(given, Mapping) else None
    if (number := next(iter(node.value_inputs or node.side_inputs), output)) is None:
        raise InputError("it draws a number, so it needs that as its `_output` or in its `value_inputs`")
    return number_node(msgspec.convert(number, int, strict=False))


def program_from_nodes(
    nodes: Sequence[ClevrNode | Mapping[str, Any]], domain: DomainLike = "clevr"
) -> Program:
    """Translate the `program` of a question of CLEVR or one of its forks.

    Args:
        nodes: the steps, each with `inputs`, `function` or `type`, and `value_inputs` or `side_inputs`.
        domain: a domain, or what `load_domain` takes. Super-CLEVR's functions need `superclevr`.
    """
    domain = load_domain(domain)
    return Program(steps_from_nodes(nodes, domain)[-1], domain)


def program_from_tokens(tokens: str | Sequence[str], domain: DomainLike = "clevr") -> Program:
    """Translate a program in IEP's tokens. `<START>`, `<NULL>` and whatever follows `<END>` are dropped.

    Args:
        tokens: in prefix or postfix order, as a list or as one string.
        domain: a domain, or what `load_domain` takes.

    >>> program_from_tokens("count filter_color[red] scene")
    Program('scene | filter(red) | count')
    """
    domain = load_domain(domain)
    return program_from_nodes(nodes_from_tokens(tokens, domain), domain)


def nodes_from_tokens(tokens: str | Sequence[str], domain: Domain) -> list[ClevrNode]:
    text = (tokens if isinstance(tokens, str) else " ".join(tokens)).lower().partition("<end>")[0]
    if "(" in text or "|" in text:
        raise InputError(
            "program: expected CLEVR's tokens; a program in symvqa's language goes in `program_text`"
        )
    found = [match.groups() for match in _TOKEN.finditer(text) if match[1] not in _PADDING]
    # IEP can also write a program in postfix order, which starts where a prefix one ends.
    order = 1 if found and found[0][0] == "scene" else -1
    nodes: list[ClevrNode] = []
    waiting: list[int] = []
    for name, values in found[::order]:
        if len(waiting) < (arity := _arity(name, domain)):
            raise InputError(
                f"program: the tokens end before `{name}` has its {arity} input{'s' * (arity > 1)}"
            )
        inputs = tuple(waiting.pop() for _ in range(arity))[::-order]
        waiting.append(len(nodes))
        nodes.append(ClevrNode(name, inputs=inputs, value_inputs=tuple(values.split(",")) if values else ()))
    if len(waiting) > 1:
        raise InputError("program: there are more tokens after the program is complete")
    return nodes


@lru_cache(1024)
def _arity(name: str, domain: Domain) -> int:
    return (
        1
        if name == "filter_ordinal" or name in _further_functions(domain)
        else find_function(name, domain).inputs
    )
