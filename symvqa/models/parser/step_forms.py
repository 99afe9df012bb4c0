"""The forms of step that a parser with an open vocabulary writes, and steps as trees of them.

A form is a step as GQA writes it, with blanks for its words: `relate: {noun},{relation},s`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from symvqa.datasets.files import shown
from symvqa.datasets.gqa.steps import GqaStep, Steps, plain
from symvqa.language.errors import InputError
from symvqa.language.ir import Type

SET, BOOL = Type.SET, Type.BOOL

BLANK = re.compile(r"\{(\w+)\}")

_SIGNS = ("==", "<", ">", "<=", ">=")
_EXTREMES = ("left", "right", "front", "behind", "larger", "smaller", "higher", "lower")
_COMPARATIVES = """older younger larger smaller taller shorter longer higher lower healthier"""
_PLACED = ("hposition", "vposition")
_OF_THE_SCENE = ("location", "weather", "place", "room")
_SUBJECTS = ("name", "rel", *_PLACED, *_OF_THE_SCENE)
"""The types that change what a `filter`, `verify` or `choose` means. An adjective tells the others itself."""


class Form(NamedTuple):
    inputs: tuple[Type, ...]
    result: Type


def _forms(inputs: tuple[Type, ...], result: Type, *texts: str) -> dict[str, Form]:
    return dict.fromkeys(texts, Form(inputs, result))


def _roles(text: str) -> tuple[str, str]:
    return f"{text},s", f"{text},o"


_VALUES = {
    subject: "{noun}" if subject in ("name", "place", "room") else "{adjective}"
    for subject in ("name", *_PLACED, *_OF_THE_SCENE)
}

FORMS = {
    **_forms((), SET, "select: {noun}"),
    **_forms(
        (SET,),
        SET,
        "filter: not({adjective})",
        "filter: {adjective}",
        *(f"filter {subject}: {{adjective}}" for subject in _PLACED),
        "relate: {noun},same {type},_",
        *_roles("relate: {noun},{relation}"),
        *(f"{verb}: {{noun}}" for verb in ("amid", "nearest", "farthest")),
        *(f"most: {extreme}" for extreme in _EXTREMES),
        "counted: {number}",
    ),
    **_forms((SET, SET), SET, "intersect", "union", "difference", "between: {noun}"),
    **_forms((SET,), Type.NUMBER, "count", "distinct: {type}"),
    **_forms(
        (SET,),
        BOOL,
        "exist",
        *(f"count {sign}: {{number}}" for sign in _SIGNS),
        "verify: not({adjective})",
        "verify: {adjective}",
        *(f"verify {subject}: {blank}" for subject, blank in _VALUES.items()),
        *(f"{verb}: {{adjective}}|{{adjective}}" for verb in ("both", "either")),
        "all: not({adjective})",
        "all: {adjective}",
        "same: {type}",
        "different: {type}",
    ),
    **_forms((SET, SET), BOOL, *(f"count {sign}" for sign in _SIGNS), "same {type}", "different {type}"),
    **_forms((BOOL,), BOOL, "not"),
    **_forms((BOOL, BOOL), BOOL, "and", "or"),
    **_forms(
        (SET,),
        Type.VALUE,
        "query: {type}",
        "choose: {adjective}|{adjective}",
        *(f"choose {subject}: {blank}|{blank}" for subject, blank in _VALUES.items()),
        *_roles("choose rel: {noun},{relation}|{relation}"),
    ),
    **_forms(
        (SET, SET),
        Type.VALUE,
        "common",
        "which: {relation}|{relation}",
        *(f"choose {comparative}" for comparative in (*_COMPARATIVES.split(), "less healthy")),
    ),
}

UNORDERED = {
    "and",
    "or",
    "union",
    "intersect",
    "between: {noun}",
    "common",
    "same {type}",
    "different {type}",
}
UNORDERED |= {form for form in FORMS if form.startswith("choose") and len(FORMS[form].inputs) > 1}
"""The forms whose inputs may change places."""

_PATTERNS = {form: re.compile("([^,|:()]+)".join(map(re.escape, BLANK.split(form)[::2]))) for form in FORMS}


class StepTree(NamedTuple):
    """A form, the words in its blanks, and its inputs."""

    form: str
    words: tuple[str, ...] = ()
    inputs: tuple[StepTree, ...] = ()

    def steps(self) -> Steps:
        found: list[GqaStep] = []

        def add(tree: StepTree) -> int:
            inputs = tuple(map(add, tree.inputs))
            operation, _, argument = (BLANK.sub("%s", tree.form) % tree.words).partition(": ")
            verb, _, subject = operation.partition(" ")
            found.append(GqaStep(verb, subject, argument, inputs))
            return len(found) - 1

        add(self)
        return tuple(found)


def tree_of_steps(steps: Steps) -> StepTree:
    """GQA's own steps, in which each names its inputs."""
    trees: list[StepTree] = []
    for step in steps:
        if not all(0 <= source < len(trees) for source in step.inputs):
            raise InputError("a step's inputs are earlier steps")
        inputs = [trees[source] for source in step.inputs]
        trees.append(_taking(f"{step.verb} {step.subject}", step.argument, inputs, len(inputs)))
    if not trees:
        raise InputError("its program has no steps")
    return trees[-1]


def read_tree(text: str) -> StepTree:
    """Steps in postfix order, in which each takes its inputs from those before it.

    >>> [step.verb for step in read_tree("select: man->relate: dogs,near,s->count").steps()]
    ['select', 'relate', 'count']
    """
    stack: list[StepTree] = []
    for step in text.split("->"):
        operation, _, argument = step.partition(":")
        stack.append(_taking(plain(operation), plain(argument), stack, None))
    if len(stack) > 1:
        raise InputError(f"no step takes the result of `{stack[0].form}`")
    return stack[0]


def _taking(operation: str, argument: str, stack: list[StepTree], count: int | None) -> StepTree:
    """A step's tree, with inputs that it removes from the stack."""
    verb, _, subject = operation.strip().partition(" ")
    argument = re.sub(r" *([,|]) *", r"\1", argument.removesuffix("?").strip())
    if (verb, subject) == ("verify", "rel"):
        return StepTree("exist", (), (_taking("relate", argument, stack, count),))
    if verb in ("filter", "verify", "choose") and argument and subject not in _SUBJECTS:
        subject = "name" if subject == "type" else ""
    subject = "vposition" if (subject, argument) == ("hposition", "middle") else subject
    text = f"{verb} {subject}".strip() + f": {argument}" * bool(argument)
    found = ((form, pattern.fullmatch(text)) for form, pattern in _PATTERNS.items())
    form, match = next((pair for pair in found if pair[1]), ("", None))
    wanted = list(FORMS[form].inputs) if match else []
    inputs = tuple(stack[max(0, len(stack) - len(wanted)) :])
    if not match or count not in (None, len(wanted)):
        raise InputError(f"the parser has no step like {shown(text)}")
    if [FORMS[tree.form].result for tree in inputs] != wanted:
        raise InputError(f"{shown(text)} takes {' and '.join(f'a {type.value}' for type in wanted)}")
    del stack[len(stack) - len(wanted) :]
    # "Is the cup red and tall?" describes the cup once.
    if verb in ("and", "or") and {tree.form for tree in inputs} == {"verify: {adjective}"}:
        first, second = inputs
        if first.inputs == second.inputs and first.words != second.words:
            form = f"{'both' if verb == 'and' else 'either'}: {{adjective}}|{{adjective}}"
            return StepTree(form, first.words + second.words, first.inputs)
    return StepTree(form, match.groups(), inputs)
