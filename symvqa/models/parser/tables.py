"""A grammar's symbols and slots as arrays, for the network to index."""

from __future__ import annotations

import numpy as np

from symvqa.language.domain import Concept
from symvqa.language.ir import Type
from symvqa.models.parser.automaton import Automaton
from symvqa.models.parser.grammar import Grammar
from symvqa.models.parser.words import concept_form


class Tables:
    """It is compared by identity, so `jit` takes it as static.

    Attributes:
        kinds, forms: each symbol's rows in two embeddings. An attribute's concepts share their form.
        named, names, concepts: whether a symbol is a name or a number, a name, and a concept.
        needs: at `[name, operation]`, that the operation takes a name of that kind.
        consumes: whether a word that fills a slot is used up.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.automaton = Automaton(grammar)
        constants = [each.constant for each in grammar.productions.values()]
        kinds = [each.type.value if each else "" for each in constants]
        forms = [
            concept_form(each.detail) if each and isinstance(each.detail, Concept) else symbol
            for symbol, each in zip(grammar.symbols, constants, strict=True)
        ]
        self.kinds, self.forms = (np.unique(each, return_inverse=True)[1] for each in (kinds, forms))
        self.named = np.array([each is not None for each in constants], np.float32)
        self.concepts = np.array(kinds) == Type.CONCEPT.value
        self.names = np.isin(kinds, [each.value for each in (Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE)])
        # A Value's attribute may go unnamed, as in "how big".
        needed = [
            {slot.types[0].value for slot in each.slots if slot.types[0] in (Type.RELATION, Type.ATTRIBUTE)}
            for each in grammar.productions.values()
        ]
        valued = [each.type is Type.VALUE for each in grammar.productions.values()]
        self.needs = np.array([[kind in each for each in needed] for kind in kinds], np.float32) * ~np.array(
            valued
        )
        # A label is said again in its test, so pointing at it does not use it up.
        self.consumes = np.array([not (each.plain and Type.RELATION in each.types) for each in grammar.slots])
