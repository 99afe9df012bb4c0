"""Changes to an example's words: slight ones for a parser to ignore, and gross ones for it to refuse."""

from __future__ import annotations

from random import Random
from typing import Any

from symvqa.language.ir import Type
from symvqa.models.parser.grammar import REFUSE, Grammar
from symvqa.models.parser.open_lexicon import unknown_kind
from symvqa.models.parser.tokens import NUMBERS, Token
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


def sloppy(example: ParserExample, grammar: Grammar[Any], rng: Random) -> ParserExample:
    """The example with one light word dropped, doubled or exchanged."""
    tokens, uncopied = list(example.tokens), grammar.uncopied(*example)
    at = rng.randrange(len(tokens))
    for place in (*range(at, len(tokens)), *range(at)):
        if tokens[place] not in uncopied:
            continue
        form, choice = tokens[place].form, rng.random()
        if alike := [words for words in _ALIKE[:-1] if form in words] if choice < 0.4 else []:
            tokens[place] = tokens[place]._replace(form=rng.choice(alike[0]))
        elif form in _OPTIONAL and len(tokens) > 1:
            tokens[place : place + 1] = [tokens[place]] * (2 if choice > 0.9 else 0)
        else:
            continue
        break
    return example._replace(tokens=tuple(tokens))


def garbled(example: ParserExample, other: ParserExample, rng: Random) -> ParserExample:
    """Words that ask nothing, or two things, made from those of two examples."""
    tokens, choice = example.tokens, rng.random()
    dangling = [at for at in range(1, len(tokens)) if tokens[at].kind and not _may_end(tokens[at - 1])]
    if choice < 0.4 and dangling:
        made = tokens[: rng.choice(dangling)]
    elif choice < 0.6:
        made = tokens + other.tokens
    else:
        both = tokens + other.tokens
        made = tuple(rng.sample(both, rng.randint(1, len(tokens))))
    return ParserExample(made, (REFUSE,))


def _may_end(token: Token) -> bool:
    # In an open vocabulary any word may be a name, and so the end of a question, but for an article.
    return token.named and token.form not in ("the", "a", "an")


def joined(first: ParserExample, second: ParserExample, grammar: Grammar[Any], rng: Random) -> ParserExample:
    """Two questions as one, which is to be refused unless the answer to each is yes or no."""
    word = rng.choice(("and", "or"))
    tokens, symbols = (*first.tokens, Token(word), *second.tokens), (*first.symbols, *second.symbols)
    # With three parts it would be unclear which two belong together.
    if all(is_simple_test(example, grammar) for example in (first, second)):
        return ParserExample(tokens, (f"{word}/Bool", *symbols))
    return ParserExample(tokens, (REFUSE,))


def is_simple_test(example: ParserExample, grammar: Grammar[Any]) -> bool:
    root = example.symbols[0]
    return grammar.productions[root].type is Type.BOOL and root not in ("and/Bool", "or/Bool")


def unknown(example: ParserExample, grammar: Grammar[Any], share: float, rng: Random) -> ParserExample:
    """The example with some of its copied words as words that neither the parser nor the domain has."""
    copied = set(grammar.copied(*example))
    tokens = (
        token._replace(form="", kind=unknown_kind(token.text))
        if token.symbol in copied and token.text not in NUMBERS and rng.random() < share
        else token
        for token in example.tokens
    )
    return example._replace(tokens=tuple(tokens))
