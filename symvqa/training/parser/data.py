"""All of a run's questions as tokens, and the draws from them that make its batches."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from symvqa.language.errors import InputError, located
from symvqa.models.parser.architecture import SYMBOLS, WORDS
from symvqa.models.parser.coverage import Bags
from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.operations import OperationGrammar
from symvqa.models.parser.reading import Reader
from symvqa.models.parser.tokens import Token
from symvqa.training.parser import noise
from symvqa.training.parser.config import ParserConfig, TextSource
from symvqa.training.parser.examples import ParserExample, Phrase, aligned
from symvqa.training.parser.recombination import Recombiner
from symvqa.training.parser.sources import Record, records
from symvqa.training.parser.vocabulary import closed_words, function_words, open_words

_BLOCK, _LONG_BLOCK = 8, 32
"""Batches that are drawn together and then sorted by length, so that little of each is padding."""

_JOINED = 10
"""Draws among which to find two questions to join."""

_COUNTED = 60_000
"""The most draws from which coverage is counted."""

_SIMPLEST = 0.08
"""The share of the questions that a curriculum begins with."""


class Answered(NamedTuple):
    tokens: tuple[Token, ...]
    answer: Any
    scene: dict[str, Any]


class Part(NamedTuple):
    """What one `[[data]]` table gives. Those that are `answered` have the fewest names first."""

    examples: list[tuple[ParserExample, list[Phrase]]]
    answered: list[Answered]
    held_out: list[Record]


def read_part(source: TextSource, seed: int, reader: Reader, grammar: Grammar[Any], *, answers: bool) -> Part:
    found = records(source, grammar, seed)
    part = Part([], [], found[len(found) - source.held_out :])
    left_out: Counter[str] = Counter()
    for question, program, answer, scene in found[: len(found) - source.held_out]:
        tokens = tuple(reader.tokens(question, WORDS if source.mend else 0))
        try:
            symbols = grammar.spell(program, tokens) if program else [REFUSE]
        except InputError as error:
            left_out[str(error)] += 1
            continue
        if not 0 < len(tokens) <= WORDS or len(symbols) > SYMBOLS:
            left_out[
                f"a question has from 1 to {WORDS} words, and its program at most {SYMBOLS} symbols"
            ] += 1
        elif program is not None and isinstance(grammar, OperationGrammar):
            part.examples.append(aligned(tokens, symbols, grammar))
        elif program is not None:
            part.examples.append((ParserExample(tokens, tuple(symbols)), []))
        elif answers and answer is not None and scene:
            part.answered.append(Answered(tokens, answer, scene))
        elif source.programs is None:
            left_out["they have no program" + ", and no answer with a scene" * answers] += 1
    for cause, count in left_out.most_common(3):
        print(f"warning: {count:,} questions are left out: {cause}", file=sys.stderr)
    part.answered.sort(
        key=lambda answered: (sum(bool(token.symbol) for token in answered.tokens), len(answered.tokens))
    )
    return part


class ParserData:
    """Every draw is a function of the config's seed and the step."""

    def __init__(self, config: ParserConfig, grammar: Grammar[Any], known: Sequence[str]) -> None:
        self.config, self.grammar, lexicon, parts = config, grammar, grammar.lexicon, []
        counts = Counter(noise.LIGHT if config.noise.sloppy else ())
        for number, source in enumerate(config.data):
            with located(f"data[{number}]"):
                reader = Reader(lexicon, [*known, *(word for word, _ in counts.most_common())])
                seed = config.seed * len(config.data) + number
                parts.append(read_part(source, seed, reader, grammar, answers=config.answers is not None))
            examples = [example for example, _ in parts[-1].examples]
            counts += closed_words(examples)
            counts.update(token.form for answered in parts[-1].answered for token in answered.tokens)
        if lexicon.open:
            examples = [example for part in parts for example, _ in part.examples]
            functional = function_words(examples, grammar) | set(known)
            counts = open_words(examples, functional)
            # A label that drops a noun or an adjective of its question would teach the parser to.
            for part in parts:
                part.examples[:] = [
                    (example, phrases)
                    for example, phrases in part.examples
                    if example.symbols == (REFUSE,)
                    or functional.issuperset(token.form for token in grammar.uncopied(*example))
                ]
        self.words = tuple(dict.fromkeys([*known, *(word for word, _ in counts.most_common())]))
        words = set(self.words)
        for part in parts:
            part.examples[:] = [
                example
                for example in part.examples
                if all(t.named or t.form in words for t in example[0].tokens)
            ]
        self.symbols = {
            symbol for part in parts for example, _ in part.examples for symbol in example.symbols
        }
        pairs = list(zip(config.data, parts, strict=True))
        self.taught = [(source, Recombiner(part.examples)) for source, part in pairs if part.examples]
        self.answered = [(source, part.answered) for source, part in pairs if part.answered]
        self.held_out = [record for part in parts for record in part.held_out]
        if lexicon.open and (config.answers or any(source.joined for source in config.data)):
            raise InputError("a parser with an open vocabulary trains without [answers] and `joined`")
        if lexicon.open and not self.taught:
            raise InputError(
                "no question is left to train from; an open vocabulary needs programs, and enough of them "
                "to tell which words are never copied, so give more questions, or a saved parser as `start`"
            )
        if config.answers and not self.answered:
            raise InputError(
                "[answers] needs questions with an answer and a scene, and without a program; "
                "`programs = 0` in a [[data]] table hides its programs"
            )
        if not self.taught and (not config.answers or config.answers.after):
            raise InputError(
                "no question has a program to train from; add an [answers] table without `after`"
            )
        self._batches = _LONG_BLOCK if config.is_long else _BLOCK
        self._block = lru_cache(2)(self._drawn)

    def examples(self, step: int) -> list[ParserExample]:
        return self._block(step // self._batches)[step % self._batches]

    def questions(self, step: int, progress: float) -> list[Answered]:
        """Questions of like length from among the simplest, which are all of them once `progress` is 1."""
        rng = Random(f"answers {self.config.seed} {step}")
        pools = rng.choices(
            [question for _, question in self.answered],
            [source.share for source, _ in self.answered],
            k=self.config.batch,
        )
        reach = _SIMPLEST ** max(0, 1 - progress)
        stratum = rng.randrange(_BLOCK)
        return [pool[int((stratum + rng.random()) / _BLOCK * reach * len(pool))] for pool in pools]

    def _drawn(self, block: int) -> list[list[ParserExample]]:
        rng, size = Random(f"programs {self.config.seed} {block}"), self.config.batch
        examples: list[ParserExample] = []
        while len(examples) < self._batches * size:
            example = self._example(rng)
            if len(example.tokens) <= WORDS and len(example.symbols) <= SYMBOLS:
                examples.append(example)
        examples.sort(key=lambda example: max(len(example.tokens), len(example.symbols)))
        return rng.sample(
            [examples[start : start + size] for start in range(0, len(examples), size)], self._batches
        )

    def bags(self) -> list[Bags]:
        """Of the different examples among some draws, without noise."""
        rng, count = Random(f"coverage {self.config.seed}"), self.config.steps * self.config.batch
        drawn = dict.fromkeys(self._clean(rng) for _ in range(min(count, _COUNTED)))
        return [self.grammar.bags(*example) for example in drawn if example.symbols != (REFUSE,)]

    def _clean(self, rng: Random) -> ParserExample:
        source, recombiner = rng.choices(self.taught, [source.share for source, _ in self.taught])[0]
        if not source.joined or rng.random() >= source.joined:
            return recombiner.draw(rng, source.recombine)
        draws = [recombiner.draw(rng, 0) for _ in range(_JOINED)]
        # Most pairs are of the kind that has a program.
        if rng.random() < 0.85:
            draws.sort(key=lambda example: not noise.is_simple_test(example, self.grammar))
        return noise.joined(draws[0], draws[1], self.grammar, rng)

    def _example(self, rng: Random) -> ParserExample:
        example, settings = self._clean(rng), self.config.noise
        if rng.random() < settings.garbled:
            return noise.garbled(example, self._clean(rng), rng)
        if rng.random() < settings.sloppy:
            example = noise.sloppy(example, self.grammar, rng)
        return (
            noise.unknown(example, self.grammar, settings.unknown, rng)
            if self.grammar.lexicon.open
            else example
        )
