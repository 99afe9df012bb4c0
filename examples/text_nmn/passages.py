"""A passage's objects: its events and names. They are found by rule, before any question is read."""

from itertools import groupby, pairwise
from math import nan
from typing import NamedTuple

BREAKS = {",", ";", "and", "but", "while", "before", "after", "followed"}
STOP_WORDS = {"a", "after", "an", "and", "did", "however", "in", "of", "on", "the", "to", "was", "with"}


class Span(NamedTuple):
    """An object. An event's `mention` is its number or date. If it has neither, that is all its tokens."""

    tokens: range
    mention: range
    sentence: range
    number: float = nan
    year: float = nan
    day: float = nan


class Passage(NamedTuple):
    tokens: list[str]
    sentences: list[range]
    events: list[Span]
    names: list[Span]

    @property
    def objects(self):
        return self.events + self.names

    def text(self, span):
        return " ".join(self.tokens[at] for at in span.tokens)

    def in_full(self, name):
        """The first name in the passage that ends as this one does, since a surname follows the full name."""
        return next(text for text in map(self.text, self.names) if f" {text}".endswith(f" {self.text(name)}"))


def segment(tokens, sentences, numbers, dates):
    """`numbers` and `dates` are keyed by their tokens. A date is (day, month, year), -1 where not given."""
    in_dates = {at for mention in dates for at in mention}
    values = {
        mention: {"number": number} for mention, number in numbers.items() if mention[0] not in in_dates
    }
    for mention, (day, month, year) in dates.items():
        if year != -1:
            values[mention] = {"year": year, "day": (year * 12 + max(month, 1)) * 31 + max(day, 1)}
    events = [event for sentence in sentences for event in _events(tokens, sentence, values)]
    names = [name for sentence in sentences for name in _names(tokens, sentence)]
    return Passage(tokens, sentences, events, names)


def _events(tokens, sentence, values):
    """A sentence, cut so that each piece has one number or date."""
    mentions = sorted((mention for mention in values if mention[0] in sentence), key=min)
    cuts = [_cut(tokens, before.stop, after.start) for before, after in pairwise(mentions)]
    pieces = [range(*bounds) for bounds in pairwise([sentence.start, *cuts, sentence.stop])]
    return [
        Span(piece, mention, sentence, **values.get(mention, {}))
        for piece, mention in zip(pieces, mentions or [sentence], strict=True)
    ]


def _cut(tokens, start, stop):
    """The break between clauses that is nearest to the middle, or else the middle."""
    middle = (start + stop + 1) // 2
    breaks = [at for at in range(start, stop) if tokens[at] in BREAKS]
    return min(breaks, key=lambda at: abs(at - middle), default=middle)


def _names(tokens, sentence):
    """Runs of capitalised words, without abbreviations such as QB."""

    def in_a_name(at):
        word = tokens[at]
        return (
            word[:1].isupper() and not (word.isupper() and word.isalpha()) and word.lower() not in STOP_WORDS
        )

    runs = [list(run) for is_name, run in groupby(sentence, in_a_name) if is_name]
    return [Span(name := range(run[0], run[-1] + 1), name, sentence) for run in runs]
