"""The programs of one skeleton, as a few templates with placeholders.

A placeholder is an independent fact, which is right unless lowering would see a dependence. So a template
keeps what lowering can see: which steps are equal, and the values of an attribute that one formula mentions
more than once. It keeps hypernyms too, which take an instruction of their own. What is kept is renamed in its
order of appearance, so that many programs still share the template.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt8

from symvqa.datasets.bulk.skeletons import FILTERS
from symvqa.datasets.clevr_programs import Function
from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.ir import Node, Program, walk
from symvqa.language.signatures import apply, name_node

Step = tuple[Function, list[int]]


class Templates(NamedTuple):
    """
    Attributes:
        programs: the templates.
        chosen: each program's template.
        columns: for each program, the column of the domain that each of its template's stands for.
    """

    programs: list[Program]
    chosen: Int[np.ndarray, " programs"]
    columns: Int[np.ndarray, "programs columns"]


def group_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct row, and which of them each row equals."""
    rows = np.ascontiguousarray(rows.reshape(len(rows), -1))
    numbers: dict[bytes, int] = {}
    keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
    firsts = np.zeros(len(numbers), np.intp)
    firsts[groups[::-1]] = np.arange(len(groups))[::-1]
    return firsts, groups


def make_templates(
    steps: list[Step],
    values: Int[np.ndarray, "programs steps attributes"],
    relations: Int[np.ndarray, "programs steps"],
    hypernyms: list[list[Concept]],
    domain: Domain,
) -> Templates:
    equal = _first_equal(steps, values, relations)
    kept = values >= np.array([len(each.values) for each in domain.attributes])
    for chains, read in _formulas(steps):
        mentions = (values[:, chains] >= 0).sum(1) + np.isin(np.arange(values.shape[2]), read)
        kept[:, chains] |= (mentions > 1)[:, None] & (values[:, chains] >= 0)
    columns = np.tile(np.arange(len(domain.outcomes), dtype=np.int16), (len(values), 1))
    masks: dict[tuple[int, int], np.ndarray] = {}
    for attribute in domain.attributes:
        here = kept[..., attribute.index]
        if chains := np.flatnonzero(here.any(0)).tolist():
            asked = np.where(here, values[..., attribute.index], -1)[:, chains]
            order, renamed = _renamed(asked, len(attribute.values), hypernyms[attribute.index])
            columns[:, attribute.column : attribute.column + order.shape[1]] = attribute.column + order
            masks |= {(chain, attribute.index): renamed[:, at] for at, chain in enumerate(chains)}
    firsts, chosen = group_rows(np.concatenate([equal.astype(np.uint8), *masks.values()], 1))
    programs = [
        _template(
            steps,
            equal[each].tolist(),
            {place: int.from_bytes(bits[each].tobytes(), "little") for place, bits in masks.items()},
            domain,
        )
        for each in firsts
    ]
    return Templates(programs, chosen, columns)


def _renamed(
    asked: Int[np.ndarray, "programs chains"], count: int, hypernyms: list[Concept]
) -> tuple[Int[np.ndarray, "programs values"], UInt8[np.ndarray, "programs chains bytes"]]:
    """An attribute's values by the chains that ask for them, and each chain's mask of them in that order."""
    firsts, groups = group_rows(asked)
    # The last row, which -1 takes, covers nothing.
    covers = np.eye(count + len(hypernyms) + 1, count, dtype=bool)
    for row, hypernym in enumerate(hypernyms, count):
        covers[row, hypernym.positions] = True
    appears = covers[asked[firsts]]
    order = np.lexsort(~appears.swapaxes(0, 1)[::-1])
    masks = np.packbits(np.take_along_axis(appears, order[:, None], 2), 2, "little")
    return order[groups], masks[groups]


def is_faithful(template: Program) -> bool:
    """Whether a template is sure to lower as its programs do.

    It is not where a formula is used twice or is compound and compared, since placeholders would then use up
    lowering's allowance of repeated facts, nor where two referents might be one formula in different words.
    """
    combining = ("filter", "union", "intersect")
    uses = Counter(argument for step in template.steps for argument in step.arguments)
    if any(count > 1 and step.operation in combining for step, count in uses.items()):
        return False
    operations = Counter(step.operation for step in template.steps)
    if operations["count"] > 1 and (operations["union"] or operations["intersect"]):
        return False
    descriptions = [step.arguments[0] for step in template.steps if step.operation == "unique"]
    sources = [each.arguments[0] if each.operation == "filter" else each for each in descriptions]
    compound = [each for each in sources if each.operation in combining]
    # A referent's description cannot repeat that of one which it is built on.
    return all(len(descriptions) == 1 + sum(s.operation == "unique" for s in walk(each)) for each in compound)


def _first_equal(steps: list[Step], values: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """For each program and step, the first step that is the same expression."""
    equal = np.tile(np.arange(len(steps), dtype=np.int16), (len(values), 1))
    for later, (function, inputs) in enumerate(steps):
        for earlier in reversed(range(later)):
            if steps[earlier][0] == function:
                same = (equal[:, inputs] == equal[:, steps[earlier][1]]).all(1)
                same &= (values[:, later] == values[:, earlier]).all(1) & (
                    relations[:, later] == relations[:, earlier]
                )
                equal[same, later] = earlier
    return equal


def _formulas(steps: list[Step]) -> Iterator[tuple[list[int], list[int]]]:
    """The chains of filters that lowering sees together at each step, and any attribute that it reads."""
    reaching: list[set[int]] = []
    for position, (function, inputs) in enumerate(steps):
        chains = set().union(*(reaching[each] for each in inputs)) | (
            {position} if function == FILTERS else set()
        )
        reads = function.operation in ("query", "same")
        if len(chains) + reads > 1:
            yield sorted(chains), [function.attribute.index] if reads and function.attribute else []
        reaching.append(set() if reads or function.operation == "relate" else chains)


def _template(
    steps: list[Step], equal: list[int], kept: dict[tuple[int, int], int], domain: Domain
) -> Program:
    """Placeholders are numbered on from `orphan_row` and from the relations, by step and attribute.

    Args:
        kept: for a step and an attribute, the mask of the values that are no placeholder.
    """
    nodes: list[Node] = []
    for position, (function, inputs) in enumerate(steps):
        named: list[Node] = []
        if equal[position] < position:
            nodes.append(nodes[equal[position]])
            continue
        if function == FILTERS:
            # Equal chains are one node, which keeps what either of them has to.
            twins = [each for each in range(len(steps)) if equal[each] == position]
            for attribute in domain.attributes[:-1]:
                column = len(domain.outcomes) + 1 + position * len(domain.attributes) + attribute.index
                if mask := max(kept.get((each, attribute.index), 0) for each in twins):
                    named.append(name_node(Concept("?", attribute, mask)))
                elif attribute.exclusive:
                    named.append(
                        name_node(Attribute("?", ("?",), domain.sort.index, column, False).concept(0))
                    )
        elif function.operation == "relate":
            named.append(name_node(function.relation or Relation("?", len(domain.relations) + 1 + position)))
        elif function.operation in ("query", "same") and function.attribute:
            named.append(name_node(function.attribute))
        nodes.append(apply(function.operation, [*(nodes[each] for each in inputs), *named], domain))
    return Program(nodes[-1], domain)
