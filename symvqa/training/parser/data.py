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
from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.words import Lexicon, Reader, Token
from symvqa.training.parser import noise
from symvqa.training.parser.config import ParserConfig, TextSource
from symvqa.training.parser.examples import ParserExample, Phrase, aligned
from symvqa.training.parser.recombination import Recombiner
from symvqa.training.parser.sources import Record, records

_BLOCK = 8
"""Batches that are drawn together and then sorted by length, so that little of each is padding."""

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


def read_part(source: TextSource, seed: int, reader: Reader, grammar: Grammar, *, answers: bool) -> Part:
    found = records(source, grammar.domain, seed)
    part = Part([], [], found[len(found) - source.held_out :])
    left_out: Counter[str] = Counter()
    for question, program, answer, scene in found[: len(found) - source.held_out]:
        tokens = tuple(reader.tokens(question, WORDS if source.mend else 0))
        try:
            symbols = grammar.spell(program) if program else [REFUSE]
        except InputError as error:
            left_out[str(error)] += 1
            continue
        if not 0 < len(tokens) <= WORDS or len(symbols) > SYMBOLS:
            left_out[
                f"a question has from 1 to {WORDS} words, and its program at most {SYMBOLS} symbols"
            ] += 1
        elif program is not None:
            part.examples.append(aligned(tokens, symbols, grammar))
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

    def __init__(
        self, config: ParserConfig, lexicon: Lexicon, grammar: Grammar, known: Sequence[str]
    ) -> None:
        self.config, parts = config, []
        counts = Counter(noise.LIGHT if config.noise.sloppy else ())
        for number, source in enumerate(config.data):
            with located(f"data[{number}]"):
                reader = Reader(lexicon, [*known, *(word for word, _ in counts.most_common())])
                seed = config.seed * len(config.data) + number
                parts.append(read_part(source, seed, reader, grammar, answers=config.answers is not None))
            # A word that only refused questions have stays unknown, which refuses it in any question.
            meant = [example.tokens for example, _ in parts[-1].examples if example.symbols != (REFUSE,)]
            meant += [answered.tokens for answered in parts[-1].answered]
            counts.update(token.form for tokens in meant for token in tokens)
        self.words = tuple(dict.fromkeys([*known, *(word for word, _ in counts.most_common())]))
        words = set(self.words)
        for part in parts:
            part.examples[:] = [
                example
                for example in part.examples
                if all(t.named or t.form in words for t in example[0].tokens)
            ]
        pairs = list(zip(config.data, parts, strict=True))
        self.taught = [(source, Recombiner(part.examples)) for source, part in pairs if part.examples]
        self.answered = [(source, part.answered) for source, part in pairs if part.answered]
        self.held_out = [record for part in parts for record in part.held_out]
        if config.answers and not self.answered:
            raise InputError(
                "[answers] needs questions with an answer and a scene, and without a program; "
                "`programs = 0` in a [[data]] table hides its programs"
            )
        if not self.taught and (not config.answers or config.answers.after):
            raise InputError(
                "no question has a program to train from; add an [answers] table without `after`"
            )
        self._block = lru_cache(4)(self._drawn)

    def examples(self, step: int) -> list[ParserExample]:
        return self._block(step // _BLOCK)[step % _BLOCK]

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
        while len(examples) < _BLOCK * size:
            example = self._example(rng)
            if len(example.tokens) <= WORDS and len(example.symbols) <= SYMBOLS:
                examples.append(example)
        examples.sort(key=lambda example: max(len(example.tokens), len(example.symbols)))
        return rng.sample([examples[start : start + size] for start in range(0, len(examples), size)], _BLOCK)

    def _example(self, rng: Random) -> ParserExample:
        source, recombiner = rng.choices(self.taught, [source.share for source, _ in self.taught])[0]
        example = recombiner.draw(rng, source.recombine)
        if rng.random() < self.config.noise.garbled:
            return noise.garbled(example, recombiner.draw(rng, 0), rng)
        return noise.sloppy(example, rng) if rng.random() < self.config.noise.sloppy else example
