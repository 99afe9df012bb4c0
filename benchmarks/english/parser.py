"""The shipped parser, or the one in `--parser`.

python benchmarks/english/parser.py accuracy people slips speed
"""

import argparse
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import symvqa
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.reference import Reference
from symvqa.models.perception.folder import ImageFolder
from symvqa.training.parser.sources import labelled_lines

HERE = Path(__file__).resolve().parent
CLEVR = HERE.parents[1] / "shared" / "data" / "clevr"
SCENES = 200


def official():
    return [symvqa.read_questions(CLEVR / "val" / "official_text_questions.json")]


def closure():
    paths = sorted((CLEVR / "closure").glob("*.json"))
    return [symvqa.read_questions(path) for path in paths if not path.stem.endswith("_baseline")]


def accuracy(parser, arguments):
    scenes = SceneFile(CLEVR / "val" / "scenes.json", "clevr")
    images = ImageFolder(CLEVR / "val" / "images", symvqa.load_perception())
    for name, files, source in (
        ("official, true scenes", official(), scenes),
        ("CLOSURE, true scenes", closure(), scenes),
        ("CLOSURE, images", closure(), images),
    ):
        joint, greedy = (
            evaluate(files, source, read=lambda texts, beam=beam: parser.parse(texts, beam=beam))
            for beam in (4, 1)
        )
        right, count = joint.right.total(), joint.scored.total()
        print(f"{name}: {joint.accuracy:.2%} ({right:,} of {count:,}); greedy {greedy.accuracy:.2%}")


def people(parser, arguments):
    """A program is right if it has the label's answer on every scene, and none where that has none."""
    labelled = list(labelled_lines(CLEVR / "human_questions.txt", arguments.labels, parser.domain))
    records = SceneFile(CLEVR / "train" / "scenes.json", "clevr").records[:SCENES]
    scenes = [CrispScene.from_record(record, parser.domain) for record in records]

    def answers(program):
        return [outcome.answer for outcome in map(Reference(program), scenes)]

    pairs = list(zip(labelled, parser.parse([label.question for label in labelled]), strict=True))
    sayable = [(label, reading) for label, reading in pairs if label.program]
    read = [(answers(label.program), answers(got[0].program)) for label, (got, _) in sayable if got]
    wrong = [list(zip(wanted, found, strict=True)) for wanted, found in read if wanted != found]
    shared = [[a == b for a, b in pairs if None not in (a, b)] for pairs in wrong]
    right, agreeing = (
        len(read) - len(wrong),
        sum(bool(agreements) and all(agreements) for agreements in shared),
    )
    refused = sum(not reading.candidates for label, reading in pairs if not label.program)
    others = len(pairs) - len(sayable)
    print(f"the language can say {len(sayable)} of {len(pairs)} questions")
    print(f"  right: {right} ({right / len(sayable):.1%}); refused: {len(sayable) - len(read)}")
    print(f"  another program: {len(wrong)}, of which {agreeing} agree wherever both have an answer")
    print(f"it cannot say {others}; refused: {refused} ({refused / others:.1%})")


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
    texts = [record.question for record in symvqa.read_questions(CLEVR / "train" / "questions.json").records]
    clean, typed = (
        [got[0].program if got else None for got, _ in parser.parse(batch)]
        for batch in (texts, [slipped(text, rng) for text in texts])
    )
    same = statistics.fmean(a == b for a, b in zip(clean, typed, strict=True))
    refused = statistics.fmean(a is not None and b is None for a, b in zip(clean, typed, strict=True))
    print(f"with a slip in each of {len(texts):,} questions, {same:.1%} keep their program")
    print(f"  {refused:.1%} are refused, and {1 - same - refused:.1%} get another")


def speed(parser, arguments):
    texts = [record.question for record in symvqa.read_questions(CLEVR / "val" / "questions.json").records]
    for beam in (1, 4):
        parser.parse(texts, beam=beam)
        seconds = statistics.median(timed(parser.parse, texts, beam=beam) for _ in range(3))
        print(f"beam {beam}: {len(texts) / seconds:,.0f} questions/s, from text to checked programs")
    image, question = (
        min((CLEVR / "val" / "images").iterdir()),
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
    parts = {part.__name__: part for part in (accuracy, people, slips, speed)}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parts", nargs="+", choices=parts)
    options.add_argument("--parser", type=Path)
    options.add_argument("--labels", type=Path, default=HERE / "human_labels.json")
    arguments = options.parse_args()
    parser = symvqa.load_parser(arguments.parser)
    for name in arguments.parts:
        parts[name](parser, arguments)


if __name__ == "__main__":
    main()
