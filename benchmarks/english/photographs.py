"""The shipped parser for photographs, or the one in `--parser`.

python benchmarks/english/photographs.py people calibration gqa speed
"""

import argparse
import statistics
import time
from pathlib import Path

import marking

import symvqa
from symvqa.language.program import Program
from symvqa.training.parser.task import outline

HERE = Path(__file__).resolve().parent


def as_written(parser):
    """A program's meaning is its operations and words, without the order of its filters."""
    return lambda label: outline(
        (label if isinstance(label, Program) else parser.grammar.meaning(label)).root
    )


def people(parser, gqa):
    labelled = marking.tested(parser, gqa / "train" / "daquar_questions.txt", HERE / "daquar_labels.json")
    marking.report(parser, labelled, as_written(parser))


def calibration(parser, gqa):
    recipe = marking.ROOT / "recipes" / "photograph-parser.toml"
    labelled = marking.held_out(parser, gqa / "train" / "daquar_questions.txt", recipe)
    marking.sweep(parser, labelled, as_written(parser))


def gqa(parser, gqa):
    """How often the text gives GQA's very program. Many of the others give its answer too."""
    questions = symvqa.read_questions(gqa / "dev" / "questions.json", "gqa").with_own_words()
    labelled = [
        (record.question, [program])
        for record, program in zip(questions.records, questions.programs, strict=True)
    ]
    print(marking.summary(marking.marks(parser, labelled, as_written(parser))).replace("misread", "other"))


def speed(parser, gqa):
    for name, texts in (
        (
            "GQA",
            [record.question for record in symvqa.read_questions(gqa / "dev" / "questions.json").records],
        ),
        ("DAQUAR", (gqa / "train" / "daquar_questions.txt").read_text().splitlines()),
    ):
        seconds = []
        for _ in range(4):
            start = time.perf_counter()
            parser.parse(texts)
            seconds.append(time.perf_counter() - start)
        print(f"{name}: {len(texts) / statistics.median(seconds[1:]):,.0f} questions/s")


def main():
    parts = {part.__name__: part for part in (people, calibration, gqa, speed)}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parts", nargs="+", choices=parts)
    options.add_argument("--parser", type=Path)
    options.add_argument("--data", type=Path, default=marking.ROOT.parent / "shared" / "data")
    arguments = options.parse_args()
    parser = symvqa.load_parser(arguments.parser, "gqa")
    for name in arguments.parts:
        parts[name](parser, arguments.data / "gqa")


if __name__ == "__main__":
    main()
