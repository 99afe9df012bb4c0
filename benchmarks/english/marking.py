"""A parser's readings of labelled lines, each marked as right, misread or refused."""

import json
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.command_line import ROOT
from symvqa.training.parser.sources import labelled_lines

CONFIDENCES = (0.5, 0.65, 0.8, 0.9, 0.95, 0.97, 0.99)


def tested(parser, lines, labels):
    """A test set's questions, each with the programs that are accepted. It has none if all refuse it."""
    texts, grammar = lines.read_text().splitlines(), parser.grammar
    return [
        (texts[label["line"] - 1], [grammar.written(text) for text in label["readings"] if text])
        for label in json.loads(labels.read_text())["labels"]
    ]


def held_out(parser, lines, name):
    """The labelled lines that a shipped model's config keeps from training. They choose its `confidence`."""
    recipe = ROOT / "benchmarks" / "shipped" / f"{name}.toml"
    source = next(table for table in tomllib.loads(recipe.read_text())["data"] if "labels" in table)
    records = list(labelled_lines(lines, recipe.with_name(Path(source["labels"]).name), parser.grammar))
    return [(text, [label] if label else []) for text, label, *_ in records[-source["held_out"] :]]


def marks(parser, labelled, meaning, confidence=None):
    """Two programs are the same if `meaning` gives the same for both."""
    readings = parser.parse([question for question, _ in labelled], confidence=confidence)
    return [
        "refused"
        if not candidates
        else "right"
        if meaning(candidates[0].program) in map(meaning, accepted)
        else "misread"
        for (_, accepted), (candidates, _) in zip(labelled, readings, strict=True)
    ]


def summary(marked):
    counts = Counter(marked)
    shares = (
        f"{counts[mark]} {mark} ({counts[mark] / len(marked):.1%})"
        for mark in ("right", "misread", "refused")
    )
    return f"of {len(marked):,}: {', '.join(shares)}"


def report(parser, labelled, meaning):
    print(summary(marks(parser, labelled, meaning)))
    print(f"  {sum(not accepted for _, accepted in labelled)} have no program")


def sweep(parser, labelled, meaning):
    for confidence in CONFIDENCES:
        print(f"confidence {confidence}, {summary(marks(parser, labelled, meaning, confidence))}")
