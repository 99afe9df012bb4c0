"""Which symbols account for each word, and which words ask for each symbol, counted from examples."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean

from symvqa.models.parser.coverage import Bags, Coverage, Needs

_EVIDENCE = 8.0
"""The log-likelihood ratio at which a symbol goes with a word by more than chance."""

_EXCEPTIONS = 0.01
"""The share of a word's examples that may have none of its symbols. With more, it goes with anything."""

_CHANCE = 0.5
"""A need that more of all examples meet says too little to be worth its false alarms."""

_FEWEST = 10

_RARE, _UNCOMMON = 1 / 5000, 0.05
"""The shares of the examples that have a rare word at most, and a symbol that may account for one."""


def fit_coverage(
    examples: Sequence[Bags], start: Coverage | None, vocabulary: Iterable[str] = ()
) -> Coverage:
    """From a `start`, needs are only widened or dropped, since its own examples are not at hand.

    Args:
        vocabulary: words that are taken to matter, if they are too rare to show that they do not.
    """
    words = [(bags.words, bags.uncopied, bags.symbols) for bags in examples]
    symbols = [(bags.symbols, bags.unsaid, bags.words) for bags in examples]
    if start:
        return Coverage(_needs(words, start.words), _needs(symbols, start.symbols))
    return Coverage(_needs(words, None) | _rare_needs(examples, vocabulary), _needs(symbols, None))


def _rare_needs(examples: Sequence[Bags], vocabulary: Iterable[str]) -> Needs:
    """A rare word needs one of the uncommon symbols that it was seen with."""
    counts = Counter(chain.from_iterable(bags.words for bags in examples))
    rates = Counter(chain.from_iterable(bags.symbols for bags in examples))
    uncommon = {symbol for symbol, count in rates.items() if count < _UNCOMMON * len(examples)}
    seen: dict[str, set[str]] = {
        word: set() for word in vocabulary if counts[word] + 1 < _RARE * len(examples)
    }
    for bags in examples:
        for word in bags.words & seen.keys():
            seen[word] |= bags.symbols & uncommon
    return {word: tuple(sorted(symbols)) for word, symbols in seen.items()}


def _needs(examples: list[tuple[set[str], set[str], set[str]]], start: Needs | None) -> Needs:
    """Each example has items, those of them that have to be explained, and what may explain them."""
    totals = Counter(chain.from_iterable(items for items, _, _ in examples))
    rates = Counter(chain.from_iterable(others for _, _, others in examples))
    unexplained = defaultdict(list)
    for _, items, others in examples:
        for item in items:
            unexplained[item].append(others)
    needs, step = {}, 1 + len(examples) // 2000
    begun = {item: () for item in totals if totals[item] >= _FEWEST} if start is None else start
    for item, known in sorted(begun.items()):
        chosen, left = set(known), unexplained[item]
        # Greedy set cover, by whatever is most surely commoner in the examples that are left than in all.
        while left := [others for others in left if chosen.isdisjoint(others)]:
            evidence, best = max(
                (count * math.log(count / len(left) * len(examples) / rates[other]), other)
                for other, count in Counter(chain.from_iterable(left)).items()
            )
            if evidence < _EVIDENCE:
                break
            chosen.add(best)
        # `alike` is how the grammar writes two queries, so it accounts for whatever one of them does.
        chosen |= {"alike"} if "query" in chosen else set()
        by_chance = fmean(not chosen.isdisjoint(others) for *_, others in examples[::step])
        if len(left) <= _EXCEPTIONS * totals[item] and by_chance <= _CHANCE:
            needs[item] = tuple(sorted(chosen))
    return needs
