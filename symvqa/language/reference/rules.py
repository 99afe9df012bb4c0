"""The rule of each operation. It takes a `Run` and the values of the arguments."""

from __future__ import annotations

import operator
from fractions import Fraction
from typing import Any

from symvqa.language.crisp_scene import members
from symvqa.language.ir import OPTION, VARIABLE
from symvqa.language.operations import REGIONS
from symvqa.language.reference.run import Fails, Rule, Run, presupposed


def _plain(function: Rule) -> Rule:
    return lambda _, left, right: function(left, right)


def _summary(function: Rule) -> Rule:
    return lambda run, objects, attribute: function(presupposed(run.numbers(objects, attribute)))


def as_number(rule: Rule) -> Rule:
    def number(run: Run, *arguments: Any) -> Any:
        attribute, value = run.node.detail, rule(run, *arguments)
        if attribute.numeric:
            return value
        presupposed(attribute.outcomes.index(value) in attribute.numbers)
        return int(value)

    return number


def failing_later(rule: Rule) -> Rule:
    """In a scope that has an `if`, failure is a value that only an untaken branch does not pass on."""

    def tolerant(run: Run, *arguments: Any) -> Any:
        needed = arguments[:1] if run.node.operation == "if" else arguments
        try:
            return next((given for given in needed if isinstance(given, Fails)), None) or rule(
                run, *arguments
            )
        except Fails as failure:
            return failure

    return tolerant


RULES: dict[str, Rule] = {
    name: getattr(Run, name)
    for name in [
        "scene",
        "select",
        "filter",
        "union",
        "unique",
        "pick",
        "relate",
        "same",
        "query",
        "which",
        "where",
        "most",
        "nearest",
        "farthest",
        "reach",
    ]
} | {
    VARIABLE: lambda run, variable: run.bound[variable.detail],
    OPTION: lambda _, holds: holds,
    "intersect": Run.filter,
    "difference": lambda _, objects, others: objects & ~others,
    "inverse": lambda _, relation: relation.inverse,
    "count": lambda _, objects: objects.bit_count(),
    "exist": lambda _, objects: objects != 0,
    "all": lambda _, objects, concept: not objects & ~concept,
    "verify": lambda _, referent, concept: bool(referent & concept),
    "related": lambda run, subject, relation, anchor: bool(subject & run.relate(anchor, relation)),
    "==": Run.equal,
    "!=": lambda run, left, right: not run.equal(left, right),
    "not": lambda _, value: not value if isinstance(value, bool) else ~value,
    "and": _plain(operator.and_),
    "or": _plain(operator.or_),
    "+": _plain(operator.add),
    "-": _plain(operator.sub),
    "*": _plain(operator.mul),
    "/": lambda _, left, right: Fraction(left) / presupposed(right),
    "%": lambda _, left, right: left % presupposed(right),
    "sum": lambda run, objects, attribute: sum(run.numbers(objects, attribute)),
    "mean": _summary(lambda numbers: Fraction(sum(numbers), len(numbers))),
    "min": _summary(min),
    "max": _summary(max),
    "object": lambda run, slot: run.unique(sum(1 << at for at in members(run.world.exists) if at == slot)),
    "if": lambda _, condition, then, otherwise: then if condition else otherwise,
    "given": lambda _, value, evidence: presupposed(evidence) and value,
    **dict.fromkeys(REGIONS, Run.half),
    "<": _plain(operator.lt),
    "<=": _plain(operator.le),
    ">": _plain(operator.gt),
    ">=": _plain(operator.ge),
    "distinct": lambda run, objects, attribute: len(run.frequencies(objects, attribute)),
    "repeated": lambda run, objects, attribute: any(
        n > 1 for n in run.frequencies(objects, attribute).values()
    ),
    "commonest": lambda run, objects, attribute: run.extreme(objects, attribute, max),
    "rarest": lambda run, objects, attribute: run.extreme(objects, attribute, min),
    "choose": lambda run, referent, *concepts: run.which(*(referent & concept for concept in concepts)),
}
UNAPPLIED: dict[str, Rule] = {
    "select": lambda run, *_: run.select(),
    "filter": lambda run, objects, *_: objects,
    "relate": lambda run, *_: run.scene(run.node),
    "same": lambda run, *_: run.scene(run.node),
}
