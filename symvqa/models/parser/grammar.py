"""What a parser writes: a sequence of symbols that stands for a program.

A program is written from the top down. Each symbol fills the next open slot and opens one for each of its
arguments.
"""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from symvqa.datasets.questions import Questions
from symvqa.language.domain import Domain
from symvqa.language.errors import unknown
from symvqa.language.ir import RUNNABLE, Node, Type
from symvqa.language.program import Program
from symvqa.models.parser.coverage import Bags, bag
from symvqa.models.parser.reading import Lexicon
from symvqa.models.parser.tokens import NUMBER, Token

END, REFUSE = "<end>", "<refuse>"

Label = TypeVar("Label")

Synonyms = Mapping[str, Sequence[str]]


class Slot(NamedTuple):
    """The place of an argument.

    Attributes:
        types: of what may fill it.
        plain: only a name may.
        fresh: the name has to differ from the one before it, as the options of a choice do.
        binds: a `where`'s variable may be used inside it.
    """

    owner: str
    position: int
    types: tuple[Type, ...]
    plain: bool = False
    fresh: bool = False
    binds: bool = False


ROOT, DONE = Slot("", 0, RUNNABLE), Slot(END, 0, ())


class Production(NamedTuple):
    """What a symbol stands for. Its slots are in the order in which they are filled.

    Attributes:
        form: symbols that have the same one share an embedding. By default it is the symbol.
        copied: it can be written only by pointing at a word.
    """

    type: Type | None
    slots: tuple[Slot, ...] = ()
    constant: Node | None = None
    form: str = ""
    copied: bool = False


class Grammar(abc.ABC, Generic[Label]):
    """Symbols, and their meaning in a domain. A `Label` is what training data says that a question means.

    Attributes:
        lexicon: turns words into the tokens that point at these symbols.
        kinds: the classes of tokens, in the order of their embeddings.
        optional: symbols that a new parser gets only if its training data has them.
    """

    lexicon: Lexicon
    kinds: tuple[str, ...]
    optional: frozenset[str] = frozenset()

    def __init__(
        self,
        domain: Domain,
        offered: Mapping[str, Production],
        symbols: Sequence[str] | None,
        slots: Iterable[Slot] = (),
    ) -> None:
        offered = {END: Production(None), REFUSE: Production(None), **offered}
        if strays := [symbol for symbol in symbols or () if symbol not in offered]:
            raise unknown("symbol", strays[0], offered)
        self.domain, self.symbols = domain, tuple(symbols or offered)
        self.productions = {symbol: offered[symbol] for symbol in self.symbols}
        self.numbers = {symbol: number for number, symbol in enumerate(self.symbols)}
        self._forms = {symbol: made.form or symbol for symbol, made in self.productions.items()}
        opened = [slot for production in self.productions.values() for slot in production.slots]
        self.slots = tuple(dict.fromkeys([DONE, ROOT, *slots, *opened]))

    def opens(self, slot: Slot, symbol: str) -> tuple[Slot, ...] | None:
        """The slots that a symbol opens by filling one, or None if it does not fit there."""
        type, slots, constant, *_ = self.productions[symbol]
        if type is None:
            return () if (symbol, slot) in ((END, DONE), (REFUSE, ROOT)) else None
        fits = type in slot.types or (type is Type.OBJECT and Type.SET in slot.types)
        return slots if fits and (constant or not slot.plain) else None

    def copied(self, tokens: Sequence[Token], symbols: Sequence[str]) -> Sequence[str]:
        """The symbols, with those of any further words that they copy."""
        return symbols

    def uncopied(self, tokens: Sequence[Token], symbols: Sequence[str]) -> list[Token]:
        """The words that a program does not repeat. Each of its symbols answers for one word."""
        spare, left = Counter(self.copied(tokens, symbols)), list[Token]()
        copied = False
        for token in tokens:
            if token.also and copied:
                continue
            if copied := spare[token.symbol] > 0:
                spare[token.symbol] -= 1
                del left[len(left) - token.also :]
            elif not token.also:
                left.append(token)
        return left

    def bags(self, tokens: Sequence[Token], symbols: Sequence[str]) -> Bags:
        said = {token.symbol for token in tokens}
        forms = [
            NUMBER if symbol in said and symbol.startswith("number:") else self._forms[symbol]
            for symbol in symbols
        ]
        return Bags(
            bag([token.form for token in tokens]),
            bag(forms),
            bag([token.form for token in self.uncopied(tokens, symbols)]),
            bag([self._forms[symbol] for symbol in symbols if symbol not in said]),
        )

    def dropped(self, tokens: Sequence[Token], symbols: Sequence[str]) -> Token | None:
        """A word that no reading of the question may leave out, and this one does."""
        return None

    @abc.abstractmethod
    def written(self, text: str) -> Label:
        """A label as phrasebooks and files of labels spell it."""

    @abc.abstractmethod
    def given(self, questions: Questions, position: int) -> Label:
        """The label of a question that has a program."""

    @abc.abstractmethod
    def spell(self, label: Label, tokens: Sequence[Token]) -> list[str]:
        """The symbols of a label, or an `InputError` if it has something that none stands for."""

    @abc.abstractmethod
    def program(self, symbols: Sequence[str], tokens: Sequence[Token]) -> Program:
        """What symbols mean, or an `InputError`. The domain does not yet have the program's new words."""

    @abc.abstractmethod
    def meaning(self, label: Label) -> Program:
        """The program of a label, in the form in which the parser would write it."""
