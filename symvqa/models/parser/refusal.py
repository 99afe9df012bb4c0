"""Which of a beam's programs are readings of the question, and whether it is understood at all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from statistics import geometric_mean
from typing import Any

from symvqa.inference.joint import Candidate, Reading
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, listing
from symvqa.language.opening import holding, moved, unlisted_words
from symvqa.language.program import Program
from symvqa.models.parser.architecture import ParserDescription
from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.tokens import Token

PLAUSIBLE = 0.02
"""A less likely program is no reading of a question, however well it would fit the scene."""

Beam = list[tuple[list[str], list[float]]]
"""A question's programs as symbols, each with its log-probability under each member."""

_LEADING = 0.5
"""Several readings may share the confidence, if the likeliest has this much."""

_UNLIKELY = "no program is likely to be what it means"


class Judge:
    """A reading has to account for the question's words, and all of an ensemble has to find it likely."""

    def __init__(self, grammar: Grammar[Any], description: ParserDescription) -> None:
        self.grammar, self.coverage = grammar, description.coverage
        self._known = set(description.words)

    def reading(self, tokens: Sequence[Token], beam: Beam, confidence: float) -> Reading:
        """With a `confidence` of 0, the likeliest program stands in where no reading is good enough."""
        found: dict[Program, list[float]] = {}
        doubts = []
        for symbols, scores in beam:
            try:
                program = self._checked(tokens, symbols)
            except InputError as error:
                doubts += [str(error)] * (scores[0] > math.log(0.5))
                continue
            before = found.get(program) or [1e-30] * len(scores)
            found[program] = [total + math.exp(score) for total, score in zip(before, scores, strict=True)]
        agreed = {program: geometric_mean(chances) for program, chances in found.items()}
        ranked = sorted(agreed, key=lambda program: -agreed[program])
        ranked[1:] = [program for program in ranked[1:] if agreed[program] >= PLAUSIBLE]
        total = sum(map(agreed.__getitem__, ranked))
        if ranked and total >= confidence and agreed[ranked[0]] >= min(confidence, _LEADING):
            return Reading([Candidate(program, agreed[program] / total) for program in ranked])
        for symbols, _ in () if confidence else beam:
            with suppress(InputError):
                if symbols != [REFUSE]:
                    return Reading([Candidate(self.grammar.program(symbols, tokens), 1.0)])
        return Reading((), doubts[0] if doubts else _UNLIKELY)

    def _checked(self, tokens: Sequence[Token], symbols: list[str]) -> Program:
        if symbols == [REFUSE]:
            raise InputError(_UNLIKELY)
        words, unasked = self.coverage.unmet(self.grammar.bags(tokens, symbols))
        left = [token for token in tokens if token.form in words or f"{token.form} (twice)" in words]
        # A word that training did not have says nothing, unless it is copied.
        left += [t for t in self.grammar.uncopied(tokens, symbols) if t.form == t.text not in self._known]
        if left := list(filter(None, [self.grammar.dropped(tokens, symbols), *left])):
            texts = dict.fromkeys(f"`{(token.text or token.form)[:40]}`" for token in left)
            raise InputError(f"no program accounts for {listing(texts, 5)}")
        if unasked:
            raise InputError(_UNLIKELY)
        return self.grammar.program(symbols, tokens)


def with_their_words(readings: list[Reading], domain: Domain) -> list[Reading]:
    """The readings, where programs with new words are over one domain that has them all."""
    programs = (program for reading in readings if domain.open for program, _ in reading.candidates)
    if not (new := dict.fromkeys(program for program in programs if unlisted_words(program.root, domain))):
        return readings
    wider = holding([program.root for program in new], domain)
    over = {program: Program(moved(program.root, wider), wider) for program in new}
    return [
        Reading([Candidate(over.get(program, program), chance) for program, chance in candidates], doubt)
        for candidates, doubt in readings
    ]
