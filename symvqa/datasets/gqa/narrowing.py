"""Questions about scene graphs, each on a scene of only the facts that it names.

A graph is certain, so a concept is one fact of an object however many values it covers, and an attribute
needs only the values that the graph has. A question then reads some forty columns in place of thousands.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Int

from symvqa.datasets.gqa.blanks import Blanker, Pattern, blank_number
from symvqa.datasets.gqa.graphs import Graphs
from symvqa.datasets.gqa.questions import GqaQuestions
from symvqa.datasets.gqa.steps import Steps
from symvqa.datasets.gqa.terms import Terms
from symvqa.datasets.question_files import Questions
from symvqa.language.domain import Attribute, Concept, Domain, Meaning, Relation, named_slot
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.signatures import name_node
from symvqa.language.ir import CONSTANT, Node, Type, node, walk
from symvqa.language.program import Program
from symvqa.scenes.batch import padded_rows
from symvqa.scenes.known import Known
from symvqa.scenes.scenes import Scenes
from symvqa.vector.layout import needed_layout
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import Semantics

_KINDS = (Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE)
_LEAST, _MOST = (8, 3, 1), 32
"""The least room for each kind of term, and the most terms of a program that is narrowed."""

_RANK = "R"


class _Template(NamedTuple):
    """A pattern's program.

    Attributes:
        constants: the terms that it names itself, which follow those that fill its blanks.
        terms: for each kind, the nodes that it has and their places among all of those terms.
    """

    program: Program
    constants: list[Node]
    terms: list[dict[Node, int]]


class Narrowed(NamedTuple):
    """A batch with a scene for each program.

    Attributes:
        ranked: the columns of the domain that the values of each program's first attribute stand for.
    """

    programs: Programs
    scenes: Scenes
    ranked: Int[np.ndarray, "programs objects"]


class Narrower:
    """Narrows a file's programs, for any semantics that is exact on certain scenes.

    Attributes:
        narrow: which of them it can. The others are faulty, long, or read what has no single value.
    """

    def __init__(self, programs: Sequence[Steps], graphs: Graphs, semantics: Semantics) -> None:
        self._graphs, self._semantics, self._templates = graphs, semantics, list[_Template]()
        self._blanker, self._packed = Blanker(Terms(graphs.domain)), cache(self._pack)
        template_of, numbers = cache(self._add), dict[Node, int]()
        chosen, named = np.full(len(programs), -1), []
        for at, steps in enumerate(programs):
            terms: list[Node] = []
            with suppress(InputError):
                pattern, fillings = self._blanker(steps)
                if (number := template_of(pattern)) is not None:
                    chosen[at], terms = number, fillings + self._templates[number].constants
            named.append([numbers.setdefault(term, len(numbers) + 1) for term in terms])
        self._chosen, self.narrow, self._terms = chosen, chosen >= 0, _Terms(list(numbers), graphs.domain)
        # The last place, like term 0, is for a program that has fewer terms than there is room for.
        self._named = padded_rows(named, max(map(len, named)) + 1, 0)
        self._room = [
            max([least, *(len(template.terms[kind]) for template in self._templates)])
            for kind, least in enumerate(_LEAST)
        ]
        self._places = [
            padded_rows([list(template.terms[kind].values()) for template in self._templates], room, -1)
            for kind, room in enumerate(self._room)
        ]

    def batch(self, positions: np.ndarray, scenes: np.ndarray, slots: int) -> Narrowed:
        """Some programs, each on the graph at its place in `scenes`."""
        used, scene = np.unique(scenes, return_inverse=True)
        facts, terms, chosen = self._graphs.facts(used.tolist(), slots), self._terms, self._chosen[positions]
        named, packed, mask = self._named[positions], self._packed(slots), facts.mask[scene]
        concepts, relations, attributes = (
            np.take_along_axis(named, place[chosen], 1) for place in self._places
        )
        domain, ranked = packed.domain, np.zeros(mask.shape, np.int32)

        columns = np.zeros((*mask.shape, len(domain.outcomes)), np.float32)
        columns[..., domain.sort.column] = 1
        lanes, at = np.nonzero(concepts)
        columns[lanes, :, at] = terms.covers[
            concepts[lanes, at, None, None], facts.columns[scene[lanes]]
        ].any(2)
        for asked, attribute in reversed(list(zip(attributes.T, domain.attributes[1:-1], strict=True))):
            lanes, ranks = np.flatnonzero(asked), np.full(mask.shape, slots)
            held, lacking = facts.columns[scene[lanes]], terms.covers.shape[1]
            values = np.where(terms.covers[asked[lanes, None, None], held], held, lacking).min(2)
            # Ranks keep the values' order, which decides ties.
            ranks[lanes] = np.where(values < lacking, (values[..., None] > values[:, None]).sum(2), slots)
            np.put_along_axis(columns, attribute.column + ranks[..., None], 1, 2)
            ranked[lanes] = np.sort(values, 1)

        stored = np.take_along_axis(facts.relation_slots[scene], terms.stored[relations], 1)
        edges, flipped = facts.relations[scene[:, None], stored], terms.flipped[relations]
        edges[flipped] = edges[flipped].swapaxes(1, 2)
        needed = np.take_along_axis(facts.known[scene], terms.needs[named].reshape(len(named), -1), 1)
        informed = np.all(needed, axis=1, keepdims=True)
        narrow = Scenes.build(
            domain,
            mask=mask,
            concepts=columns,
            relations=edges.astype(np.float32),
            known=Known(informed, informed, informed[:, 0]),
            positions=np.zeros((*mask.shape, 3), np.float32),
        )
        return Narrowed(jax.tree.map(lambda array: array[chosen], packed), narrow, ranked)

    def answer(self, given: Any, position: int, ranked: np.ndarray) -> Any:
        """A narrowed program's answer, in the words of the graphs' domain."""
        if not isinstance(given, str):
            return given
        if given.startswith(_RANK):
            return self._graphs.domain.outcomes[ranked[int(given[1:])]]
        blank = blank_number(given)
        return given if blank is None else self._terms.nodes[self._named[position, blank] - 1].detail.name

    def _add(self, pattern: Pattern) -> int | None:
        program, constants = self._blanker.program(pattern), list[Node]()
        terms: list[dict[Node, int]] = [{} for _ in _KINDS]
        # The attribute of the answer comes first.
        asked = [name_node(program.root.detail)] if isinstance(program.root.detail, Attribute) else []
        for named in dict.fromkeys([*asked, *walk(program.root)]):
            if named.operation == CONSTANT and named.type in _KINDS:
                if named.type is Type.ATTRIBUTE and not named.detail.exclusive:
                    return None
                if (place := blank_number(named.detail.name)) is None:
                    place = len(pattern.firsts) + len(constants)
                    constants.append(named)
                terms[_KINDS.index(named.type)][named] = place
        if len(pattern.firsts) + len(constants) > _MOST:
            return None
        self._templates.append(_Template(program, constants, terms))
        return len(self._templates) - 1

    def _pack(self, slots: int) -> Programs:
        domain = _narrow_domain(slots, *self._room)
        programs = tuple(_over(domain, template) for template in self._templates)
        lowered = [self._semantics.lower(program) for program in programs]
        layout = replace(needed_layout(lowered, domain).rounded_up(), window=slots + 1)
        return pack_lowered(lowered, domain, self._semantics, layout).with_sources(
            programs, np.arange(len(programs))
        )


class _Terms:
    """Concepts, relations and attributes as rows of arrays, from row 1 on.

    Attributes:
        covers: a concept's or an attribute's columns, `none` aside. The last column is for padding.
        needs: some of `named_slot`s, which a graph has to know.
    """

    covers: Bool[np.ndarray, "terms columns"]

    def __init__(self, nodes: list[Node], domain: Domain) -> None:
        self.nodes, self.covers = nodes, np.zeros((len(nodes) + 1, len(domain.outcomes) + 1), bool)
        self.stored, self.flipped = np.zeros(len(self.covers), np.intp), np.zeros(len(self.covers), bool)
        needs: list[list[int]] = [[] for _ in self.covers]
        for row, term in enumerate(nodes, 1):
            # A word that has several meanings is the `or` of them.
            for meaning in (named.detail for named in walk(term) if named.operation == CONSTANT):
                if isinstance(meaning, Relation):
                    self.stored[row], self.flipped[row] = meaning.index, meaning.flipped
                elif isinstance(meaning, Concept):
                    self.covers[row, meaning.attribute.column + np.array(meaning.positions, int)] = True
                else:
                    self.covers[row, meaning.column : meaning.column + len(meaning.values)] = True
                needs[row].append(named_slot(domain, getattr(meaning, "attribute", meaning)))
        self.needs = padded_rows(needs, max(map(len, needs)), domain.sort.index)


def narrower_for(questions: Questions, records: Any, semantics: Semantics) -> Narrower | None:
    """For GQA's questions on scene graphs, unless the semantics or the domain asks for more than facts."""
    if not isinstance(questions, GqaQuestions) or not isinstance(records, Graphs) or semantics.logits:
        return None
    domain = records.domain
    if len(domain.sort.values) > 1 or any(
        "order" in attribute for attribute in domain.tables["attributes"].values()
    ):
        return None
    return Narrower([gqa_record.steps or () for gqa_record in questions.gqa_records], records, semantics)


@cache
def _narrow_domain(slots: int, concepts: int, relations: int, attributes: int) -> Domain:
    ranks = {"values": [f"r{position}" for position in range(slots)], "optional": True}
    facts = {"values": [f"c{position}" for position in range(concepts)], "exclusive": False}
    domain = load_domain(
        {
            "attributes": {"facts": facts} | {f"a{position}": ranks for position in range(attributes)},
            "relations": {f"s{position}": {} for position in range(relations)},
        }
    )
    # Capitals keep the ranks apart from the labels that a question has.
    values = tuple(f"{_RANK}{position}" for position in range(slots))
    renamed = [replace(attribute, values=values) for attribute in domain.attributes[1:-1]]
    return replace(domain, attributes=(domain.attributes[0], *renamed, domain.sort))


def _over(domain: Domain, template: _Template) -> Program:
    """The template, with each kind's terms in the order of the narrow domain's."""
    facts, *attributes, _ = domain.attributes
    concepts = [facts.concept(position) for position in range(len(facts.values))]
    meanings: tuple[Sequence[Meaning], ...] = concepts, domain.relations, attributes
    new: dict[Node, Node] = {}
    for terms, meaning in zip(template.terms, meanings, strict=True):
        new |= dict(zip(terms, map(name_node, meaning), strict=False))
    for step in walk(template.program.root):
        if step not in new:
            detail = new[name_node(step.detail)].detail if isinstance(step.detail, Attribute) else step.detail
            new[step] = node(step.operation, tuple(map(new.__getitem__, step.arguments)), step.type, detail)
    return Program(new[template.program.root], domain)
