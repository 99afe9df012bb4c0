"""The shipped parser for CLEVR, or the one in `--parser`.

python -m benchmarks.english.parser [PART ...] --data DIR
"""

import random
import statistics
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import symvqa
from benchmarks.command_line import Options
from benchmarks.english import marking
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.frontend.signatures import apply
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.language.reference import Reference
from symvqa.models.perception.folder import ImageFolder
from symvqa.training.parser.task import outline

HERE = Path(__file__).resolve().parent
SCENES = 200
NEEDS = {
    "accuracy": ("val/scenes.json", "val/images", "val/official_text_questions.json", "closure"),
    "people": ("human_questions.txt", "train/scenes.json"),
    "pairs": ("val/questions.json",),
    "calibration": ("human_questions.txt", "train/scenes.json"),
    "slips": ("train/questions.json",),
    "speed": ("val/questions.json", "val/images"),
}


def official(clevr):
    return [symvqa.read_questions(clevr / "val" / "official_text_questions.json")]


def closure(clevr):
    paths = sorted((clevr / "closure").glob("*.json"))
    return [symvqa.read_questions(path) for path in paths if not path.stem.endswith("_baseline")]


def accuracy(parser, arguments):
    scenes = SceneFile(arguments.clevr / "val" / "scenes.json", "clevr")
    images = ImageFolder(arguments.clevr / "val" / "images", symvqa.load_perception())
    for name, files, source in (
        ("official, true scenes", official(arguments.clevr), scenes),
        ("CLOSURE, true scenes", closure(arguments.clevr), scenes),
        ("CLOSURE, images", closure(arguments.clevr), images),
    ):
        joint, greedy = (
            evaluate(files, source, read=lambda texts, beam=beam: parser.parse(texts, beam=beam))
            for beam in (4, 1)
        )
        right, count = joint.right.total(), joint.scored.total()
        print(f"{name}: {joint.accuracy:.2%} ({right:,} of {count:,}); greedy {greedy.accuracy:.2%}")


def on_scenes(parser, arguments):
    """A program's meaning is its answers on many scenes, and where it has none."""
    records = SceneFile(arguments.clevr / "train" / "scenes.json", "clevr").records[:SCENES]
    scenes = [CrispScene.from_record(record, parser.domain) for record in records]
    return cache(lambda program: [outcome.answer for outcome in map(Reference(program), scenes)])


def people(parser, arguments):
    labelled = marking.tested(parser, arguments.clevr / "human_questions.txt", HERE / "human_labels.json")
    marking.report(parser, labelled, on_scenes(parser, arguments))


def calibration(parser, arguments):
    labelled = marking.held_out(parser, arguments.clevr / "human_questions.txt", "parser")
    marking.sweep(parser, labelled, on_scenes(parser, arguments))


def pairs(parser, arguments):
    """Two of the official generator's yes-or-no questions, joined as a person would type them."""
    questions, rng = symvqa.read_questions(arguments.clevr / "val" / "questions.json"), random.Random(0)
    tests = [
        pair for pair in zip(questions.records, questions.programs, strict=True) if pair[1].type is Type.BOOL
    ]
    labelled = []
    for word in ("and", "or") * 250:
        (first, one), (second, other) = rng.sample(tests, 2)
        program = Program(apply(word, [one.root, other.root], parser.domain), parser.domain)
        labelled.append((f"{first.question.rstrip('?')} {word} {second.question.lower()}", [program]))
    # Few scenes have the referents of two questions at once, so programs are compared as they are written.
    print(marking.summary(marking.marks(parser, labelled, lambda p: outline(parser.grammar.meaning(p).root))))


def slipped(text, rng):
    """One word of four letters or more gets a letter dropped, doubled, swapped or replaced."""
    words = text.split()
    place = rng.choice([at for at, word in enumerate(words) if word.isalpha() and len(word) > 3])
    word = words[place]
    at = rng.randrange(len(word) - 1)
    one, other = word[at : at + 2]
    middle = rng.choice(
        [other, one + one + other, other + one, rng.choice("abcdefghijklmnopqrstuvwxyz") + other]
    )
    return " ".join([*words[:place], word[:at] + middle + word[at + 2 :], *words[place + 1 :]])


def slips(parser, arguments):
    rng = random.Random(0)
    texts = [
        record.question
        for record in symvqa.read_questions(arguments.clevr / "train" / "questions.json").records
    ]
    clean, typed = (
        [got[0].program if got else None for got, _ in parser.parse(batch)]
        for batch in (texts, [slipped(text, rng) for text in texts])
    )
    same = statistics.fmean(a == b for a, b in zip(clean, typed, strict=True))
    refused = statistics.fmean(a is not None and b is None for a, b in zip(clean, typed, strict=True))
    print(f"with a slip in each of {len(texts):,} questions, {same:.1%} keep their program")
    print(f"  {refused:.1%} are refused, and {1 - same - refused:.1%} get another")


def speed(parser, arguments):
    texts = [
        record.question
        for record in symvqa.read_questions(arguments.clevr / "val" / "questions.json").records
    ]
    for beam in (1, 4):
        parser.parse(texts, beam=beam)
        seconds = statistics.median(timed(parser.parse, texts, beam=beam) for _ in range(3))
        print(f"beam {beam}: {len(texts) / seconds:,.0f} questions/s, from text to checked programs")
    image, question = (
        min((arguments.clevr / "val" / "images").iterdir()),
        "How many things are left of the big cylinder?",
    )
    command = [sys.executable, "-m", "symvqa", "ask", image, question]
    command += ["--parser", arguments.parser] if arguments.parser else []
    first, *later = (timed(subprocess.run, command, check=True, capture_output=True) for _ in range(6))
    print(f"symvqa ask: {first:.1f} s, and then a median of {statistics.median(later):.2f} s")


def timed(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def main():
    parts = {part.__name__: part for part in (accuracy, people, pairs, calibration, slips, speed)}
    options = Options(
        __doc__, lambda given: [f"clevr/{name}" for part in given.parts for name in NEEDS[part]]
    )
    options.add_parts("parts", parts)
    options.add_argument("--parser", type=Path)
    arguments = options.parse_args()
    arguments.clevr = arguments.data / "clevr"
    parser = symvqa.load_parser(arguments.parser)
    for name in arguments.parts:
        parts[name](parser, arguments)


if __name__ == "__main__":
    main()
