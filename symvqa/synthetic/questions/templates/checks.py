"""A template as it is written, checked and broken down into single operations."""

import re
from typing import Annotated, NamedTuple

import msgspec

from symvqa.datasets.clevr.programs import ClevrNode, read_node
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.frontend.signatures import Mismatch, apply
from symvqa.language.ir import Node, Type
from symvqa.language.text import fold
from symvqa.synthetic.questions.terms import ATTRIBUTES, DIRECTIONS, DOMAIN, VALUES

PLACEHOLDER = re.compile(r"<[^<>]*>")
RELATION = "relation"
CHOICES = {**VALUES, RELATION: DIRECTIONS}
"""The values that each type of parameter can take."""

_COMPOUND = re.compile(r"(relate_)?filter(?:_(unique|count|exist))?")
_MOST_NODES = 100


class _Parameter(msgspec.Struct):
    name: str
    type: str


class _Constraint(msgspec.Struct):
    type: str
    params: list[int | str]


class TemplateEntry(msgspec.Struct):
    text: Annotated[list[Annotated[str, msgspec.Meta(pattern=r"\S")]], msgspec.Meta(min_length=1)]
    nodes: Annotated[list[ClevrNode], msgspec.Meta(min_length=1, max_length=_MOST_NODES)]
    params: list[_Parameter]
    constraints: list[_Constraint]


class TemplateStep(NamedTuple):
    """A node: the hop, the filter and the last operation that it stands for, each if it has one.

    Attributes:
        relation: The parameter of its `relate`.
        slots: The parameter of each attribute that it filters by.
        unfiltered: The other attributes.
        attribute: What its `same` or `query` is about.
    """

    inputs: tuple[int, ...]
    relation: str | None
    slots: dict[str, str]
    unfiltered: tuple[str, ...]
    operation: str | None
    attribute: str | None = None


class Template(NamedTuple):
    """A checked template.

    Attributes:
        types: The type of each parameter.
        empty: The parameters that take no value.
        unequal_values: Pairs of parameters, from `NEQ`.
        unequal_outputs: Pairs of nodes, from `OUT_NEQ`.
    """

    texts: list[str]
    steps: list[TemplateStep]
    types: dict[str, str]
    empty: set[str]
    unequal_values: list[tuple[str, str]]
    unequal_outputs: list[tuple[int, int]]


def check_template(entry: TemplateEntry) -> Template:
    template = Template(entry.text, [], {}, set(), [], [])
    for position, parameter in enumerate(entry.params):
        with located(f"params[{position}]"):
            name = parameter.name.strip()
            if not PLACEHOLDER.fullmatch(name) or name in template.types:
                raise InputError(f"`{name}` is not a new name in angle brackets, such as `<C2>`")
            if fold(parameter.type) not in CHOICES:
                raise unknown("type", parameter.type, [choice.title() for choice in CHOICES])
            template.types[name] = fold(parameter.type)
    typed: list[Node] = []
    for position, node in enumerate(entry.nodes):
        with located(f"nodes[{position}]"):
            _add_step(node, template, typed)
    if typed[-1].type in (Type.SET, Type.OBJECT):
        raise InputError("the last node gives objects, not an answer; end with a count, a test or a query")
    if unused := set(range(len(typed) - 1)).difference(*(step.inputs for step in template.steps)):
        raise InputError(f"nodes[{min(unused)}]: no later node uses it")
    for position, constraint in enumerate(entry.constraints):
        with located(f"constraints[{position}]"):
            _add_constraint(constraint, template)
    _check_texts(template)
    return template


def _add_step(node: ClevrNode, template: Template, typed: list[Node]) -> None:
    """Read a node, and check its types on an instance with arbitrary values."""
    name = fold(node.type or node.function or "")
    names = [side_input.strip() for side_input in node.side_inputs or node.value_inputs]
    types = [_type_of(name, template) for name in names]
    if stray := [source for source in node.inputs if not 0 <= source < len(typed)]:
        raise InputError(f"inputs: {stray[0]} is not an earlier node")
    slots = dict(zip(types, names, strict=True))
    calls = [(name, [CHOICES[kind][0] for kind in types])]
    if compound := _COMPOUND.fullmatch(name):
        if len(slots) < len(names) or (RELATION in slots) != bool(compound[1]) or slots.keys() <= {RELATION}:
            first = "one Relation and " if compound[1] else ""
            raise InputError(f"side_inputs: `{name}` takes {first}up to one each of {', '.join(ATTRIBUTES)}")
        calls = [("relate", ["left"])] * bool(compound[1]) + [("filter_color", ["red"])]
        calls += [(compound[2], [])] * bool(compound[2])
    inputs = [typed[source] for source in node.inputs]
    for call, values in calls:
        function, constants = read_node(ClevrNode(call, None, (0,) * len(inputs), tuple(values)), DOMAIN)
        if function.operation in ("relate", "same") and inputs[0].type is not Type.OBJECT:
            raise InputError(f"inputs: `{name}` needs one object, such as `filter_unique` gives")
        try:
            inputs = [apply(function.operation, [*inputs, *constants], DOMAIN)]
        except Mismatch as error:
            raise InputError(f"inputs: {error.message}") from None
    typed += inputs
    operation = None if function.operation in ("relate", "filter") else function.operation
    attribute = function.attribute.name if operation in ("same", "query") and function.attribute else None
    if attribute and attribute not in ATTRIBUTES:
        raise unknown("attribute", attribute, ATTRIBUTES)
    if operation == "query" and (giveaway := template.steps[node.inputs[0]].slots.get(str(attribute))):
        template.empty.add(giveaway)
    relation, unfiltered = (
        slots.pop(RELATION, None),
        tuple(attribute for attribute in ATTRIBUTES if attribute not in slots),
    )
    template.steps.append(TemplateStep(node.inputs, relation, slots, unfiltered, operation, attribute))


def _type_of(name: str, template: Template) -> str:
    if name not in template.types:
        raise unknown("parameter", name, template.types)
    return template.types[name]


def _add_constraint(constraint: _Constraint, template: Template) -> None:
    kind, given = constraint.type.strip().upper(), [str(param).strip() for param in constraint.params]
    if kind not in ("NULL", "NEQ", "OUT_NEQ"):
        raise unknown("constraint", constraint.type, ("NULL", "NEQ", "OUT_NEQ"))
    if kind == "NULL":
        if RELATION in [_type_of(name, template) for name in given]:
            raise InputError("a Relation cannot be NULL")
        template.empty.update(given)
    elif len(given) != 2 or given[0] == given[1]:
        raise InputError(f"{kind} takes two different params, but has [{', '.join(given)}]")
    elif kind == "NEQ":
        for name in given:
            _type_of(name, template)
        template.unequal_values.append((given[0], given[1]))
    elif stray := set(given).difference(map(str, range(len(template.steps)))):
        raise InputError(f"`{min(stray)}` is not the number of a node; there are {len(template.steps)}")
    else:
        template.unequal_outputs.append((int(given[0]), int(given[1])))


def _check_texts(template: Template) -> None:
    """Every text says just what the program does."""
    used = {name for step in template.steps for name in (step.relation, *step.slots.values()) if name}
    for position, text in enumerate(template.texts):
        with located(f"text[{position}]"):
            for name in PLACEHOLDER.findall(text):
                if _type_of(name, template) and name not in used | template.empty:
                    raise InputError(f"no node uses {name}")
            certain, found = text, 1
            while found:
                certain, found = re.subn(r"\[[^\[\]]*\]", "", certain)
            if "[" in certain or "]" in certain:
                raise InputError("its square brackets do not match")
            if unsaid := used - template.empty - set(PLACEHOLDER.findall(certain)):
                fix = "say it outside square brackets, or give it a NULL constraint"
                raise InputError(f"the program uses {min(unsaid)}, but the text can leave it out; {fix}")
