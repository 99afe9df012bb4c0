"""A trained parser: questions in, and for each the programs that it may mean."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations, takewhile
from typing import Any, overload

import numpy as np
from flax import nnx
from jaxtyping import Array

from symvqa.datasets.documents import PathLike
from symvqa.inference.joint import Candidate, Reading, Reply, reply
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.domain import Concept, Domain
from symvqa.language.domain_file import DomainLike
from symvqa.language.errors import InputError, ProgramError, listing, located
from symvqa.language.ir import CONSTANT, Type, walk
from symvqa.language.program import Program
from symvqa.models.parser.architecture import BEAM, CHARACTERS, KIND, WORDS, ParserDescription
from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.network import IMPOSSIBLE, Network, Tokens
from symvqa.models.parser.search import search
from symvqa.models.parser.tables import GrammarTables
from symvqa.models.parser.trees import name_symbol
from symvqa.models.parser.wordings import unsayable
from symvqa.models.parser.words import Lexicon, Reader, Token
from symvqa.models.saving import SHIPPED, describe_model, domain_for, load_weights, save_model
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_LENGTHS, _BATCH, _SINGLY = (16, 24, 32, WORDS), 64, 8
"""The shapes that are compiled. Up to the last number of questions go one by one, at the greatest length."""

_PLAUSIBLE = 0.02
"""A less likely program is no reading of a question, however well it would fit the scene."""

_UNDERSTOOD = 0.7
"""The probability that a question's plausible programs must have between them."""

_WIDEST = 64


class Parser:
    """Turns questions into programs. `load_parser` gives one."""

    network: Network

    def __init__(self, description: ParserDescription, domain: Domain) -> None:
        self.description, self.domain = description, domain
        self.grammar = Grammar(domain, description.symbols)
        self.reader = Reader(Lexicon(domain, description.synonyms), description.words)
        self._forms = {form: number for number, form in enumerate(description.words, 2)}
        # "How big" uses up "big" by asking for the size.
        self._uses = {
            symbol: {symbol, name_symbol(constant.detail.attribute)}
            for symbol, (_, _, constant) in self.grammar.productions.items()
            if constant and isinstance(constant.detail, Concept)
        }

    def __repr__(self) -> str:
        return f"Parser(domain={self.domain.name!r}, words={len(self.description.words)})"

    @cached_property
    def _tables(self) -> GrammarTables:
        return GrammarTables(self.grammar)

    def build(self, *, rngs: nnx.Rngs) -> Network:
        """An untrained network. Its first two words are padding, and any name that training did not have."""
        return Network(self.description.architecture, len(self._forms) + 2, self._tables, rngs=rngs)

    def save(self, folder: PathLike) -> None:
        save_model(folder, self.network, KIND, self.description, self.domain)

    @overload
    def parse(self, questions: str, *, beam: int = BEAM) -> Reading: ...  # type: ignore[overload-overlap]
    @overload
    def parse(self, questions: Sequence[str], *, beam: int = BEAM) -> list[Reading]: ...
    def parse(self, questions: str | Sequence[str], *, beam: int = BEAM) -> Reading | list[Reading]:
        """A `Reading` of a question, or of each of many. A `beam` of 1 is greedy."""
        if isinstance(questions, str):
            return self.parse([questions], beam=beam)[0]
        if not isinstance(beam, int) or not 1 <= beam <= _WIDEST:
            raise InputError(f"the beam is {beam!r}; give a whole number from 1 to {_WIDEST}")
        read = [self._tokens(question) for question in questions]
        readings = [Reading((), outcome if isinstance(outcome, str) else None) for outcome in read]
        legible = {place: tokens for place, tokens in enumerate(read) if not isinstance(tokens, str)}
        order = sorted(legible, key=lambda place: len(legible[place]))
        size, network = _BATCH if len(order) > _SINGLY else 1, nnx.split(self.network)

        def begin(places: list[int]) -> tuple[list[int], Any]:
            length = (
                next(length for length in _LENGTHS if length >= len(legible[places[-1]]))
                if size > 1
                else WORDS
            )
            tokens = self.arrays([legible[place] for place in places], size, length)
            return places, search(*network, tokens, beam, floor=_PLAUSIBLE)

        # The next batch is begun first, so that it runs while Python builds this one's programs.
        batches = (begin(order[start : start + size]) for start in range(0, len(order), size))
        pending = next(batches, None)
        while pending:
            (places, found), pending = pending, next(batches, None)
            for place, symbols, scores in zip(
                places, *(np.asarray(array).tolist() for array in found), strict=False
            ):
                readings[place] = self._reading(legible[place], symbols, scores)
        return readings

    def ask(
        self,
        questions: str | Sequence[str],
        scenes: Scenes,
        index: Sequence[int] | np.ndarray | Array | None = None,
        *,
        beam: int = BEAM,
        semantics: Semantics | str = "probabilistic",
        min_validity: float = MIN_VALIDITY,
    ) -> Any:
        """A `Reply` by joint inference, or a list of them.

        Args:
            index: the scene of each question. Without it, questions and scenes broadcast against each other.
        """
        if not isinstance(scenes, Scenes):
            raise InputError(f"expected `Scenes`, such as `read_scenes` gives, not a {type(scenes).__name__}")
        single, flat = isinstance(questions, str), scenes.flat()
        readings = self.parse([questions] if isinstance(questions, str) else questions, beam=beam)
        places = np.arange(len(flat)) if index is None else np.ravel(index)
        if len(readings) != len(places) and 1 not in (len(readings), len(places)):
            raise InputError(
                f"there are {len(readings)} questions for {len(places)} scenes; give each an `index`"
            )
        asked, places = np.broadcast_arrays(np.arange(len(readings)), places)
        replies: list[Reply] = reply(
            [readings[text] for text in asked], flat, places, semantics, min_validity
        )
        return replies[0] if single and not (scenes.shape if index is None else np.shape(index)) else replies

    def arrays(self, questions: Sequence[Sequence[Token]], count: int, length: int) -> Tokens:
        """Tokens as numbers, padded to a shape."""
        forms, symbols = np.zeros((2, count, length), np.int32)
        for row, tokens in enumerate(questions):
            forms[row, : len(tokens)] = [self._forms.get(token.form, 1) for token in tokens]
            symbols[row, : len(tokens)] = [self.grammar.numbers.get(token.symbol, 0) for token in tokens]
        return Tokens(forms, symbols)  # type: ignore[arg-type]

    def programs(
        self, tokens: Sequence[Token], rows: Sequence[Sequence[int]], scores: Sequence[float]
    ) -> Iterator[tuple[int, Program]]:
        """Of a question's rows of symbols, the programs that leave out none of its concepts."""
        said: list[set[str]] = []
        for token in tokens:
            if token.symbol in self._uses:
                said += [] if token.also else [set()]
                said[-1:] = [set().union(*said[-1:], self._uses[token.symbol])]
        for place, (row, score) in enumerate(zip(rows, scores, strict=True)):
            if score > IMPOSSIBLE / 2:
                symbols = [self.grammar.symbols[symbol] for symbol in takewhile(bool, row)]
                if symbols != [REFUSE] and not any(meant.isdisjoint(symbols) for meant in said):
                    # Its types are sound, but idioms within idioms can pass the language's limit on size.
                    with suppress(ProgramError):
                        yield place, self.grammar.program(symbols)

    def _tokens(self, question: str) -> list[Token] | str:
        """The question's tokens, or why it cannot be read."""
        if not isinstance(question, str):
            raise InputError(f"a question is text, not a {type(question).__name__}")
        too_long = f"it is longer than {WORDS} words or {CHARACTERS:,} characters"
        if len(question) > CHARACTERS:
            return too_long
        tokens = self.reader.tokens(question, WORDS)
        if len(tokens) > WORDS:
            return too_long
        if strange := dict.fromkeys(
            token.form for token in tokens if not token.named and token.form not in self._forms
        ):
            return (
                f"unknown word{'s' * (len(strange) > 1)} {listing((f'`{word[:40]}`' for word in strange), 5)}"
            )
        if wording := unsayable(tokens):
            return f"it cannot read {wording}"
        return tokens or "it has no words"

    def _reading(self, tokens: list[Token], rows: list[list[int]], scores: list[float]) -> Reading:
        found: dict[Program, float] = {}
        for place, program in self.programs(tokens, rows, scores):
            if not _contradicts_itself(program):
                found[program] = found.get(program, 0.0) + math.exp(scores[place])
        if (total := sum(found.values())) < _UNDERSTOOD:
            return Reading((), "no program is likely to be what it means")
        if len(found) > 1:
            # A rival may arrange the question's names otherwise, but not bring in others.
            allowed = _names(max(found, key=found.__getitem__)) | {token.symbol for token in tokens}
            found = {program: chance for program, chance in found.items() if _names(program) <= allowed}
            total = sum(found.values())
        return Reading(
            [Candidate(program, found[program] / total) for program in sorted(found, key=lambda p: -found[p])]
        )


def _names(program: Program) -> set[str]:
    """Its numbers and attributes."""
    constants = (node for node in walk(program.root) if node.operation == CONSTANT)
    return {
        name_symbol(constant.detail)
        for constant in constants
        if constant.type in (Type.NUMBER, Type.ATTRIBUTE)
    }


def _contradicts_itself(program: Program) -> bool:
    """Whether it looks for something like a red blue cube, which is two phrases misread as one."""
    for step in walk(program.root):
        if len(step.arguments) > 1 and step.operation in ("select", "filter"):
            concepts = [
                argument.detail for argument in step.arguments if isinstance(argument.detail, Concept)
            ]
            pairs = ((a, b) for a, b in combinations(concepts, 2) if a.attribute is b.attribute)
            if any(a.attribute.exclusive and not a.mask & b.mask for a, b in pairs):
                return True
    return False


def load_parser(folder: PathLike | None = None, domain: DomainLike | None = None) -> Parser:
    """A saved parser; by default the one for CLEVR that ships.

    Args:
        domain: in place of the parser's own. It may differ only in its name and synonyms.
    """
    place = SHIPPED / "clevr-parser" if folder is None else folder
    description, saved = describe_model(place, KIND, ParserDescription)
    wanted = domain_for(str(folder or "the shipped parser"), saved, domain, "--parser")
    with located(place):
        parser = Parser(description, wanted)
    parser.network = load_weights(place, lambda: parser.build(rngs=nnx.Rngs(0)))
    return parser
