"""One attempt to give a template's parameters values that suit a scene."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from symvqa.synthetic.questions.descriptions import DescriptionSampler
from symvqa.synthetic.questions.facts import SceneFacts, combine, contains, count, exist, infix, unique
from symvqa.synthetic.questions.families import Draft
from symvqa.synthetic.questions.templates.checks import PLACEHOLDER, RELATION, Template, TemplateStep
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, Subprogram, Unfit

_OF_A_SET = {"unique": unique, "count": count, "exist": exist}
_OTHER = re.compile(r"\b([Aa])nother\b|\bother\b")


def instantiate(
    template: Template, synonyms: Mapping[str, Sequence[str]], describer: DescriptionSampler
) -> Draft:
    """Go through the nodes in order, choosing each value among those that keep the question well-posed."""
    values = dict.fromkeys(template.empty, "")
    terms: list[Subprogram] = []
    for position, step in enumerate(template.steps):
        inputs = [terms[source] for source in step.inputs]
        try:
            if step.relation:
                inputs = [_relate(inputs[0], step.relation, values, describer)]
            if step.slots:
                inputs = [_filter(inputs[0], step, values, describer)]
            terms.append(_finish(step, inputs, describer.facts))
        except Unfit as unfit:
            raise Unfit(f"nodes[{position}]: {unfit}") from None
    for first, second in template.unequal_outputs:
        if terms[first].value == terms[second].value:
            raise Unfit(f"OUT_NEQ: nodes {first} and {second} give the same result")
    for one, other in template.unequal_values:
        if values.get(one) and values[one] == values.get(other):
            raise Unfit(f"NEQ: {one} and {other} have the same value")
    return Draft(terms, partial(_pattern, template, synonyms, values, describer))


def _relate(
    source: Subprogram, name: str, values: dict[str, str], describer: DescriptionSampler
) -> Subprogram:
    if name not in values:
        values[name] = describer.direction(source)
    return describer.facts.relate(source, values[name])


def _filter(
    pool: Subprogram, step: TemplateStep, values: dict[str, str], describer: DescriptionSampler
) -> Subprogram:
    # A parameter that is NULL, or that an earlier node has set, keeps its value.
    hidden, settled = step.unfiltered, []
    for attribute, name in step.slots.items():
        if name in values:
            hidden += (attribute,)
            settled += [values[name]] if values[name] else []
        else:
            values[name] = ""
    pool = describer.facts.filter(pool, *settled)
    if step.operation == "unique":
        concepts = describer.single_out(pool, hidden)
    else:
        concepts = describer.narrow(pool, hidden, bare=bool(step.operation or step.relation or settled))
    for concept in concepts:
        values[step.slots[ATTRIBUTE_OF[concept]]] = concept
    return describer.facts.filter(pool, *concepts)


def _finish(step: TemplateStep, inputs: list[Subprogram], facts: SceneFacts) -> Subprogram:
    if step.operation is None:
        return inputs[0]
    if step.operation == "scene":
        return facts.scene()
    if step.operation in _OF_A_SET:
        return _OF_A_SET[step.operation](*inputs)
    if step.attribute:
        return (facts.same if step.operation == "same" else facts.query)(inputs[0], step.attribute)
    if step.operation in ("<", ">"):
        fewer, more = inputs if step.operation == "<" else inputs[::-1]
        if contains(fewer.arguments[0], more.arguments[0]):
            raise Unfit("the text gives the answer: the set that should be the smaller contains the other")
    return (combine if step.operation in ("union", "intersect") else infix)(step.operation, *inputs)


def _pattern(
    template: Template,
    synonyms: Mapping[str, Sequence[str]],
    values: dict[str, str],
    describer: DescriptionSampler,
) -> str:
    def word(found: re.Match[str]) -> str:
        value = values[found[0]] or ("thing" if template.types[found[0]] == "shape" else "")
        return describer.choose(synonyms.get(value, (value,)))

    text = describer.choose(template.texts)
    if any(step.operation == "same" for step in template.steps):
        # "Another cube of the same color as the ball" would call the ball a cube.
        said = {value for name, value in values.items() if value and template.types[name] != RELATION}
        if len({ATTRIBUTE_OF[value] for value in said}) < len(said):
            text = _OTHER.sub(r"\1", text)
    return PLACEHOLDER.sub(word, text)
