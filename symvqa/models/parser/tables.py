"""A grammar's symbols and slots as arrays, for the network to index."""

from __future__ import annotations

from typing import Any

import numpy as np

from symvqa.language.ir import Type
from symvqa.models.parser.automaton import Automaton
from symvqa.models.parser.grammar import Grammar


class GrammarTables:
    """It is compared by identity, so `jit` takes it as static.

    Attributes:
        kinds: how many classes of token there are.
        forms: each symbol's row in the embedding.
        copied: whether only pointing writes a symbol.
        named, names, concepts: whether a symbol is a name or a number, a name, and a concept.
        needs: at `[name, operation]`, that the operation takes a name of that kind.
        consumes: whether a word that fills a slot is used up.
    """

    def __init__(self, grammar: Grammar[Any]) -> None:
        self.automaton = Automaton(grammar)
        constants = [production.constant for production in grammar.productions.values()]
        kinds = [constant.type.value if constant else "" for constant in constants]
        forms = [production.form or symbol for symbol, production in grammar.productions.items()]
        self.kinds, self.forms = len(grammar.kinds), np.unique(forms, return_inverse=True)[1]
        self.copied = np.array([production.copied for production in grammar.productions.values()])
        self.named = np.array([constant is not None for constant in constants], np.float32)
        self.concepts = np.array(kinds) == Type.CONCEPT.value
        self.names = np.isin(kinds, [kind.value for kind in (Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE)])
        # A Value's attribute may go unnamed, as in "how big".
        needed = [
            {
                slot.types[0].value
                for slot in production.slots
                if slot.types[0] in (Type.RELATION, Type.ATTRIBUTE)
            }
            for production in grammar.productions.values()
        ]
        valued = [production.type is Type.VALUE for production in grammar.productions.values()]
        self.needs = np.array(
            [[kind in wanted for wanted in needed] for kind in kinds], np.float32
        ) * ~np.array(valued)
        # A label is said again in its test, so pointing at it does not use it up.
        self.consumes = np.array([not (slot.plain and Type.RELATION in slot.types) for slot in grammar.slots])
