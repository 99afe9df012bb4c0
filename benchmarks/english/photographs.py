"""The shipped parser for photographs, or the one in `--parser`.

python -m benchmarks.english.photographs [PART ...] --data DIR
"""

import statistics
import time
from pathlib import Path

import symvqa
from benchmarks.command_line import Options
from benchmarks.english import marking
from symvqa.language.program import Program
from symvqa.training.parser.task import outline

HERE = Path(__file__).resolve().parent
DAQUAR, DEV = "gqa/train/daquar_questions.txt", "gqa/dev/questions.json"
NEEDS = {"people": [DAQUAR], "calibration": [DAQUAR], "gqa": [DEV], "speed": [DEV, DAQUAR]}


def as_written(parser):
    """A program's meaning is its operations and words, without the order of its filters."""
    return lambda label: outline(
        (label if isinstance(label, Program) else parser.grammar.meaning(label)).root
    )


def people(parser, data):
    labelled = marking.tested(parser, data / DAQUAR, HERE / "daquar_labels.json")
    marking.report(parser, labelled, as_written(parser))


def calibration(parser, data):
    labelled = marking.held_out(parser, data / DAQUAR, "photograph-parser")
    marking.sweep(parser, labelled, as_written(parser))


def gqa(parser, data):
    """How often the text gives GQA's very program. Many of the others give its answer too."""
    questions = symvqa.read_questions(data / DEV, "gqa").with_own_words()
    labelled = [
        (record.question, [program])
        for record, program in zip(questions.records, questions.programs, strict=True)
    ]
    print(marking.summary(marking.marks(parser, labelled, as_written(parser))).replace("misread", "other"))


def speed(parser, data):
    for name, texts in (
        (
            "GQA",
            [record.question for record in symvqa.read_questions(data / DEV).records],
        ),
        ("DAQUAR", (data / DAQUAR).read_text().splitlines()),
    ):
        seconds = []
        for _ in range(4):
            start = time.perf_counter()
            parser.parse(texts)
            seconds.append(time.perf_counter() - start)
        print(f"{name}: {len(texts) / statistics.median(seconds[1:]):,.0f} questions/s")


def main():
    parts = {part.__name__: part for part in (people, calibration, gqa, speed)}
    options = Options(__doc__, lambda given: [name for part in given.parts for name in NEEDS[part]])
    options.add_parts("parts", parts)
    options.add_argument("--parser", type=Path)
    arguments = options.parse_args()
    parser = symvqa.load_parser(arguments.parser, "gqa")
    for name in arguments.parts:
        parts[name](parser, arguments.data)


if __name__ == "__main__":
    main()
