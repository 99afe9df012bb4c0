"""A trained parser: questions in, and for each the programs that it may mean."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import Any, overload

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.prefetch import cores, prefetched
from symvqa.inference.joint import Reading, Reply, reply
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, listing, located
from symvqa.language.opening import are_akin
from symvqa.language.program import Program
from symvqa.models.parser.architecture import (
    BEAM,
    CHARACTERS,
    KIND,
    WORDS,
    ParserDescription,
)
from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.network import IMPOSSIBLE, Network, Tokens
from symvqa.models.parser.operations import OperationGrammar
from symvqa.models.parser.reading import Reader
from symvqa.models.parser.refusal import PLAUSIBLE, Beam, Judge, with_their_words
from symvqa.models.parser.search import search_and_score
from symvqa.models.parser.steps import StepGrammar
from symvqa.models.parser.tables import GrammarTables
from symvqa.models.parser.tokens import Token
from symvqa.models.saving import SHIPPED, describe_model, domain_for, load_weights, save_model
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_LENGTHS, _BATCH, _SINGLY = (16, 24, 32, WORDS), 64, 8
"""The shapes that are compiled. Up to the last number of questions go one by one, at the greatest length."""

_WIDEST = 64


def grammar_of(description: ParserDescription, domain: Domain) -> Grammar[Any]:
    kind = StepGrammar if description.architecture.open else OperationGrammar
    return kind(domain, description.symbols, description.synonyms)


class Parser:
    """Turns English questions into programs. `load_parser` gives one.

    Attributes:
        domain: that of its programs.
    """

    network: Network

    def __init__(self, description: ParserDescription, domain: Domain) -> None:
        self.description, self.domain = description, domain
        self.grammar = grammar_of(description, domain)
        self.reader = Reader(self.grammar.lexicon, description.words)
        self._judge = Judge(self.grammar, description)
        self._forms = {form: number for number, form in enumerate(description.words, 2)}
        # A stray sign in training does not make it a word.
        self._known = {form for form in description.words if form.isalnum()}
        self._kinds = {kind: number for number, kind in enumerate(self.grammar.kinds)}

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
    def parse(  # type: ignore[overload-overlap]
        self, questions: str, *, beam: int = BEAM, confidence: float | None = None
    ) -> Reading: ...
    @overload
    def parse(
        self, questions: Sequence[str], *, beam: int = BEAM, confidence: float | None = None
    ) -> list[Reading]: ...
    def parse(
        self, questions: str | Sequence[str], *, beam: int = BEAM, confidence: float | None = None
    ) -> Reading | list[Reading]:
        """A question's `Reading`: its `candidates`, likeliest first, or else the `doubt` that refused it.

        Args:
            questions: one question, or a list, which gives a list and is much quicker than a loop.
            beam: how many programs are tried, up to 64. 1 is greedy.
            confidence: the probability below which a question is refused, in place of the parser's own. With
                0 it always takes its best guess.
        """
        if isinstance(questions, str):
            return self.parse([questions], beam=beam, confidence=confidence)[0]
        if not isinstance(beam, int) or not 1 <= beam <= _WIDEST:
            raise InputError(f"the beam is {beam!r}; give a whole number from 1 to {_WIDEST}")
        least = self.description.confidence if confidence is None else confidence
        if not isinstance(least, int | float) or not 0 <= least <= 1:
            raise InputError(f"the confidence is {least!r}; give a number from 0 to 1")
        read = [self._tokens(question) for question in questions]
        readings = [Reading((), outcome if isinstance(outcome, str) else None) for outcome in read]
        unsure = {place: tokens for place, tokens in enumerate(read) if not isinstance(tokens, str)}
        # Most greedy programs leave no room for a plausible rival, and so need no beam.
        for width in (1, beam) if beam > 1 and len(unsure) > _BATCH else (beam,):
            for place, found in self.beams(unsure, width, PLAUSIBLE if least else 0.0):
                if width == beam or (found and found[0][1][0] > math.log1p(-PLAUSIBLE)):
                    readings[place] = self._judge.reading(unsure.pop(place), found, least)
        return with_their_words(readings, self.domain)

    def beams(
        self, questions: dict[int, list[Token]], width: int, floor: float
    ) -> Iterator[tuple[int, Beam]]:
        order = sorted(questions, key=lambda place: len(questions[place]))
        size, network = _BATCH if len(order) > _SINGLY else 1, nnx.split(self.network) if order else ()

        def decoded(places: list[int]) -> tuple[list[int], Any]:
            needed = len(questions[places[-1]]) if size > 1 else WORDS
            length = next(length for length in _LENGTHS if length >= needed)
            tokens = self.arrays([questions[place] for place in places], size, length)
            return places, jax.device_get(search_and_score(*network, tokens, width, floor))

        # The next batches run while Python builds this one's programs.
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        for places, found in prefetched(decoded, batches, cores()):
            for place, rows, scores in zip(places, *(array.tolist() for array in found), strict=False):
                pairs = zip(rows, scores, strict=True)
                yield place, [(self._spelt(row), score) for row, score in pairs if score[0] > IMPOSSIBLE / 2]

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
        """Parse a question, and run its readings by joint inference.

        A `Reply` has the fields of an `Answer`, and `program`, `candidates` and `doubt`. For a photograph,
        first give the programs from `parse` to `Photographs.scene`, so that it looks for what they name.

        Args:
            questions: one question, or a list. Several questions or scenes give a list of replies.
            scenes: one scene, or a batch.
            index: the scene of each question. Without it, questions and scenes broadcast against each other.
            beam: how many programs are tried for each question.
            semantics: as for `run`.
            min_validity: the probability of the presuppositions below which there is no answer.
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
        forms, symbols, kinds = np.zeros((3, count, length), np.int32)
        for row, tokens in enumerate(questions):
            forms[row, : len(tokens)] = [self._forms.get(token.form, 1) for token in tokens]
            symbols[row, : len(tokens)] = [self.grammar.numbers.get(token.symbol, 0) for token in tokens]
            kinds[row, : len(tokens)] = [self._kinds.get(token.kind, 0) for token in tokens]
        return Tokens(forms, symbols, kinds)  # type: ignore[arg-type]

    def programs(
        self, tokens: Sequence[Token], rows: Sequence[Sequence[int]], scores: Sequence[float]
    ) -> Iterator[tuple[int, Program]]:
        """Of a question's rows of symbols, the programs that leave out none of its concepts."""
        for place, (row, score) in enumerate(zip(rows, scores, strict=True)):
            symbols = self._spelt(row)
            if score > IMPOSSIBLE / 2 and symbols != [REFUSE] and not self.grammar.dropped(tokens, symbols):
                # Its types are sound, but idioms within idioms can pass the language's limit on size.
                with suppress(InputError):
                    yield place, self.grammar.program(symbols, tokens)

    def _spelt(self, row: Sequence[int]) -> list[str]:
        return [self.grammar.symbols[symbol] for symbol in takewhile(bool, row)]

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
            token.form for token in tokens if not token.named and token.form not in self._known
        ):
            return (
                f"unknown word{'s' * (len(strange) > 1)} {listing((f'`{word[:40]}`' for word in strange), 5)}"
            )
        return tokens or "it has no words"


def load_parser(folder: PathLike | None = None, domain: DomainLike | None = None) -> Parser:
    """A saved parser; by default the one that ships for CLEVR, or for photographs if the domain is `gqa`.

    Args:
        folder: a parser that `symvqa train` saved.
        domain: in place of the parser's own. It may differ only in its name and synonyms, and for a parser
            with an open vocabulary in its words.
    """
    wanted = None if domain is None else load_domain(domain)
    shipped = "photograph-parser" if wanted and are_akin(wanted, load_domain("gqa")) else "clevr-parser"
    place = SHIPPED / shipped if folder is None else folder
    description, saved = describe_model(place, KIND, ParserDescription)
    if not (wanted and description.architecture.open and are_akin(wanted, saved)):
        wanted = domain_for(str(folder or "the shipped parser"), saved, wanted, "--parser")
    with located(place):
        parser = Parser(description, wanted)
    parser.network = load_weights(place, lambda: parser.build(rngs=nnx.Rngs(0)))
    return parser
