"""Changes to an example's words: slight ones for a parser to ignore, and gross ones for it to refuse."""

from __future__ import annotations

from random import Random

from symvqa.models.parser.grammar import REFUSE
from symvqa.models.parser.words import Token
from symvqa.training.parser.examples import ParserExample

_ALIKE = (
    ("a", "an"),
    ("is", "are"),
    ("do", "does"),
    ("has", "have"),
    ("that", "which"),
    ("the", "a", "this"),
)
LIGHT = tuple(dict.fromkeys(word for words in _ALIKE for word in words))
"""Words that people leave out or mix up without changing what they mean."""

_OPTIONAL = ("the", "a", "an", "of", "to", "in", "as")


def sloppy(example: ParserExample, rng: Random) -> ParserExample:
    """The example with one light word dropped, doubled or exchanged."""
    tokens = list(example.tokens)
    at = rng.randrange(len(tokens))
    for place in (*range(at, len(tokens)), *range(at)):
        form, choice = tokens[place].form, rng.random()
        if alike := [words for words in _ALIKE[:-1] if form in words] if choice < 0.4 else []:
            tokens[place] = Token(rng.choice(alike[0]))
        elif form in _OPTIONAL and len(tokens) > 1:
            tokens[place : place + 1] = [tokens[place]] * (2 if choice > 0.9 else 0)
        else:
            continue
        break
    return example._replace(tokens=tuple(tokens))


def garbled(example: ParserExample, other: ParserExample, rng: Random) -> ParserExample:
    """Words that ask nothing, or two things, made from those of two examples."""
    tokens, choice = example.tokens, rng.random()
    dangling = [at for at in range(1, len(tokens)) if tokens[at].symbol and not tokens[at - 1].named]
    if choice < 0.4 and dangling:
        made = tokens[: rng.choice(dangling)]
    elif choice < 0.6:
        made = tokens + other.tokens
    else:
        both = tokens + other.tokens
        made = tuple(rng.sample(both, rng.randint(1, len(tokens))))
    return ParserExample(made, (REFUSE,))
