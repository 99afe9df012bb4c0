"""GQA's programs as patterns with blanks. A file has few patterns, and each is translated once."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from symvqa.datasets.gqa.programs import translate
from symvqa.datasets.gqa.steps import GqaStep, Steps, negated, options, parts
from symvqa.datasets.gqa.terms import SCENE, Terms
from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.frontend.signatures import name_node
from symvqa.language.ir import Node
from symvqa.language.program import Program

BLANK = "B"
"""A file's words are in lower case, so none begins with this."""

_BLANKS = Attribute(BLANK, (BLANK,), -1, -1, exclusive=False)


class Pattern(NamedTuple):
    """Steps with a `BLANK` for each word that does not shape the program.

    Attributes:
        firsts: for each blank, the first one that stands for the same.
    """

    steps: Steps
    firsts: tuple[int, ...]


def blank_number(word: str) -> int | None:
    return int(word[1:]) if word.startswith(BLANK) else None


class Blanker:
    """Takes programs apart into patterns and the concepts and relations that fill them."""

    def __init__(self, terms: Terms) -> None:
        self._terms, self._filled, self._blanked = terms, _Filled(terms.domain), cache(self._step)

    def __call__(self, steps: Steps) -> tuple[Pattern, list[Node]]:
        blanked, fillings = [], list[Node]()
        for step in steps:
            if (found := self._blanked(step)) is None:
                return Pattern(steps, ()), []
            blanked.append(found[0])
            fillings += found[1]
        return Pattern(tuple(blanked), tuple(map(fillings.index, fillings))), fillings

    def program(self, pattern: Pattern) -> Program:
        """Its blanks are concepts and relations with names such as `B0`."""
        numbers = iter(pattern.firsts)
        steps = (
            step._replace(argument=re.sub(BLANK, lambda _: f"{BLANK}{next(numbers)}", step.argument))
            for step in pattern.steps
        )
        return translate(tuple(steps), self._filled)

    def _step(self, step: GqaStep) -> tuple[GqaStep, list[Node]] | None:
        """None if the step makes other steps' words matter."""
        verb, subject, argument, inputs = step
        if (verb == "select" and argument == SCENE) or (verb == "choose" and len(inputs) > 1):
            return None
        terms, fillings = self._terms, list[Node]()

        def blank(word: str, meaning: Node | None) -> str:
            fillings.extend([meaning] if meaning else [])
            return BLANK if meaning else word

        if verb == "select":
            argument = blank(argument, terms.called(argument))
        elif verb == "relate" or subject == "rel":
            name, relation, role = parts(step)
            kept = verb == "choose" or relation.startswith("same ")
            name = blank(name, terms.called(name))
            relation = blank(relation, None if kept else terms.relation(relation, inverse=False))
            argument = f"{name},{relation},{role}"
        elif verb in ("filter", "verify"):
            word = negated(argument)
            found = blank(argument, terms.concept(subject, argument if word is None else word, False))
            argument = found if word is None else f"not({found})"
            subject = "name" if verb == "verify" and terms.is_naming(subject, False) else ""
        elif verb == "choose" and not any(negated(option) is not None for option in options(argument)):
            concepts = {option: terms.concept(subject, option, False) for option in options(argument)}
            if all(getattr(node.detail, "name", None) == word for word, node in concepts.items()):
                subject, argument = "", "|".join(blank(*item) for item in concepts.items())
        return GqaStep(verb, subject, argument, inputs), fillings


class _Filled(Terms):
    def name(self, word: str) -> Node:
        return super().name(word) if blank_number(word) is None else name_node(Concept(word, _BLANKS, 1))

    def concept(self, kind: str, word: str, of_scene: bool) -> Node:
        return super().concept(kind, word, of_scene) if blank_number(word) is None else self.name(word)

    def relation(self, word: str, *, inverse: bool) -> Node:
        if blank_number(word) is None:
            return super().relation(word, inverse=inverse)
        node = name_node(Relation(word))
        return self.call("inverse", node) if inverse else node
