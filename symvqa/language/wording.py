"""What a program presupposes, in English."""

from __future__ import annotations

import re
from typing import Any

from symvqa.language.domain import SORT, Domain
from symvqa.language.ir import CONSTANT, VARIABLE, Node, Type, unconditional, walk
from symvqa.language.operations import OPERATIONS, presupposes
from symvqa.language.printer import print_expression

NOUNS = ("name", "class", "category", "kind", "type", "part", "product", "shape")
"""The attributes whose values say what an object is, the most telling first."""

_RELATIONS = {"left": "left of", "right": "right of", "front": "in front of", "larger": "larger than"}
_RELATIONS |= {"smaller": "smaller than"}
_EXTREMES = {"left": "leftmost", "right": "rightmost", "front": "frontmost", "behind": "backmost"}
_EXTREMES |= {"larger": "largest", "smaller": "smallest", "above": "highest", "below": "lowest"}
_FIXED = {"which": "option that holds", "if": "value in the branch that is taken"}
_CONDITIONS = {"given": ("the evidence holds", "the evidence {} false")}
_CONDITIONS |= dict.fromkeys("/%", ("the divisor is not zero", "the divisor {} zero"))
"""Presuppositions that are not of a thing: how each holds, and how it fails."""

_JOINTS = {"union": " or ", "intersect": " and ", "difference": " and not "}
_DEPTH, _LISTED = 2, 3


def relation_words(name: str) -> str:
    return _RELATIONS.get(name, name.replace("_", " "))


def with_article(noun: str) -> str:
    """A plural, as some of a photograph's names are, takes none."""
    if re.fullmatch(r"\w*[^sui]s", noun):
        return noun
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def failure(step: Node, domain: Domain, status: str, chance: float) -> str:
    """How a step's presupposition fails, given the `chance` that it holds.

    >>> from symvqa import parse
    >>> program = parse("select(red) | filter(small) | unique")
    >>> failure(program.root, program.domain, "no_referent", 1e-6)
    'there is probably no small red thing'
    """
    if status == "undetermined":
        return f"in no sampled world is it so that {requirement(step, domain)}"
    verb = "is" if not chance else "is probably" if chance < 0.5 else "may be"
    if step.operation in _CONDITIONS:
        return _CONDITIONS[step.operation][1].format(verb)
    return f"there {verb} {'more than one' if status == 'ambiguous' else 'no'} {_sought(step, domain)}"


def requirement(step: Node, domain: Domain) -> str:
    """What must be so for a step to have a value."""
    if step.operation in _CONDITIONS:
        return _CONDITIONS[step.operation][0]
    needs = OPERATIONS[step.operation].presupposes or ""
    how_many = "exactly one" if needs.startswith("exactly") or needs.endswith("no tie") else "some"
    return f"there is {how_many} {_sought(step, domain)}"


def requirements(root: Node, domain: Domain) -> str:
    """What a program's validity is the probability of."""
    steps = [step for step in unconditional(root) if presupposes(step) and step.operation != "if"]
    said = [requirement(step, domain) for step in steps[:_LISTED]]
    if len(steps) > _LISTED or not said:
        said.append(f"the program's {'other ' * bool(said)}presuppositions hold")
    return ", and ".join(dict.fromkeys(said))


def _sought(step: Node, domain: Domain, depth: int = _DEPTH) -> str:
    """A noun phrase for what a step needs one of."""
    name, arguments = step.operation, step.arguments
    if name in _FIXED or not presupposes(step):
        return _FIXED.get(name, "value")
    if name == "object":
        return f"object in slot {_code(arguments[0], domain).strip('`')}"
    if name in ("query", "choose"):
        asked = arguments[1].detail.name if name == "query" else f"choice of {' or '.join(step.outcomes)}"
        return f"{asked} for {_referent(arguments[0], domain, depth - 1)}"
    members = _description(arguments[0], domain, depth)
    if name in ("nearest", "farthest"):
        anchor = _referent(arguments[1], domain, depth - 1)
        return f"{members} {name} {'to' if name == 'nearest' else 'from'} {anchor}"
    if name == "most":
        relation, turned = _relation(arguments[1])
        if (end := _EXTREMES.get(relation)) is None:
            words = relation_words(relation)
            return f"{members} that is {words} no other" if turned else f"{members} that no other is {words}"
        ends = list(_EXTREMES.values())
        return f"{ends[ends.index(end) ^ turned]} {members}"
    if name in ("commonest", "rarest"):
        return f"{name} {arguments[1].detail.name} for {with_article(members)}"
    return members if name in ("unique", "pick") else f"{members} that has a {arguments[1].detail.name}"


def _description(members: Node, domain: Domain, depth: int) -> str:
    """A noun phrase for a member of a Set, without an article."""
    concepts, tested = list[Node](), False
    while members.operation in ("filter", "where", "given"):
        tested |= members.operation == "where"
        concepts = [*members.arguments[1:], *concepts] if members.operation == "filter" else concepts
        members = members.arguments[0]
    if members.operation == "select":
        concepts = [*members.arguments, *concepts]
    plain, clauses = list[list[Any]](), []
    for concept in dict.fromkeys(part for whole in concepts for part in _joined_by("and", whole)):
        options = _joined_by("or", concept)
        if concept.operation == CONSTANT and concept.detail.name == f"any {concept.detail.attribute.name}":
            clauses.append(f"has {with_article(concept.detail.attribute.name)}")
        elif all(option.operation == CONSTANT for option in options):
            plain.append([option.detail for option in options])
        else:
            formula = re.sub(r'"|\(\)', "", print_expression(concept, domain))
            clauses.append("is " + re.sub(r"\b(\w+)_half\b", r"in the \1 half", formula))
    naming = (*([domain.open.names] if domain.open else []), *NOUNS, SORT)
    noun = next(
        (some for name in naming for some in plain if {c.attribute.name for c in some} == {name}), None
    )
    # English puts size before the other adjectives.
    plain.sort(key=lambda some: (some is noun, some[0].attribute.name != "size", some[0].attribute.index))
    words = [
        " or ".join(f"{c.attribute.name}-" * c.name.isdecimal() + c.name for c in some) for some in plain
    ]
    clauses += ["meets its condition"] * tested
    words += ["thing"] * (noun is None) + _source(members, domain, depth)
    return " ".join(words) + (f" that {', and '.join(clauses)}" if clauses else "")


def _joined_by(operation: str, formula: Node) -> list[Node]:
    return [
        part
        for part in walk(formula, lambda part: part.operation == operation)
        if part.operation != operation
    ]


def _source(members: Node, domain: Domain, depth: int) -> list[str]:
    """The words after the noun that say where a Set comes from."""
    if members.operation in ("scene", "select"):
        return []
    if members.operation in _JOINTS and depth > 0:
        parts = (with_article(_description(part, domain, depth - 1)) for part in members.arguments)
        return [f"that is {_JOINTS[members.operation].join(parts)}"]
    if members.operation not in ("relate", "same"):
        return [f"in {_code(members, domain)}"]
    anchor = _referent(members.arguments[0], domain, depth - 1)
    if members.operation == "same":
        return [f"of the same {members.arguments[1].detail.name} as {anchor}"]
    relation, turned = _relation(members.arguments[1])
    words = relation_words(relation)
    return [f"that {anchor} is {words}" if turned else f"{words} {anchor}"]


def _referent(step: Node, domain: Domain, depth: int) -> str:
    if step.operation == VARIABLE:
        return "the member"
    if depth < 0:
        return "that object"
    if step.type is Type.SET:
        return f"any {_description(step, domain, depth)}"
    if step.operation in ("unique", "pick", "most", "nearest", "farthest"):
        return f"the {_sought(step, domain, depth)}"
    return _code(step, domain)


def _relation(node: Node) -> tuple[str, bool]:
    """Its name, and whether it is turned round."""
    turned = False
    while node.operation == "inverse":
        node, turned = node.arguments[0], not turned
    return node.detail.name, turned


def _code(node: Node, domain: Domain) -> str:
    text = print_expression(node, domain).replace("\n", "; ")
    return f"`{text if len(text) <= 80 else text[:76] + ' ...'}`"
