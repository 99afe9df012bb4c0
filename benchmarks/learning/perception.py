"""Answer accuracy and calibration from real CLEVR images, clean and corrupted.

    python -m benchmarks.learning.perception --data DIR [--split val] [--perception DIR] [--clean]

`--split train` and `--split extra` use images that the shipped recipe holds out. Choose settings there.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import symvqa
from benchmarks.command_line import Options
from symvqa.evaluation.calibration import bootstrap_interval, brier_score, calibration_error
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions

HELD_OUT = {"val": 33, "train": 40, "extra": 200}
SEMANTICS = ("probabilistic", "crisp", "threshold")


def files_of(*splits):
    """The names under `--data` of some splits' scenes and images."""
    return [f"clevr/{split}/{name}" for split in splits for name in ("scenes.json", "images")]


def pictured_scenes(folder):
    """The scenes of a split that have an image there."""
    scenes = json.loads((folder / "scenes.json").read_text())["scenes"]
    return [scene for scene in scenes if (folder / "images" / scene["image_filename"]).exists()]


def write_questions(path, scenes, options, seed=0):
    """Generated questions about real scenes, joined to them by file name."""
    ask = QuestionGenerator(options, seed=seed)
    records = [one | {"image_filename": scene["image_filename"]} for scene in scenes for one in ask(scene)]
    path.write_text(json.dumps(records))


def workload(data, split, per_image=100, count=None):
    """The split's images, and generated questions about their true scenes."""
    folder = data / "clevr" / split
    scenes = pictured_scenes(folder)[-HELD_OUT[split] :][:count]
    ask = QuestionGenerator(QuestionOptions(per_scene=per_image), seed=0)
    records = [question | {"image_index": at} for at, scene in enumerate(scenes) for question in ask(scene)]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "questions.json").write_text(json.dumps(records))
        questions = symvqa.read_questions(Path(scratch, "questions.json"))
    images = [Image.open(folder / "images" / scene["image_filename"]).convert("RGB") for scene in scenes]
    return images, questions, np.array([record["image_index"] for record in records])


def noisy(deviation):
    rng = np.random.default_rng(0)
    return lambda image: np.clip(image + rng.normal(0, deviation, (*image.size[::-1], 3)), 0, 255).astype(
        np.uint8
    )


def blurred(radius):
    return lambda image: image.filter(ImageFilter.GaussianBlur(radius))


def scores(programs, scenes, index, truths):
    """For each question: whether it is right, the probability of its answer, and its Brier score."""
    answers = symvqa.describe(symvqa.execute(programs, scenes, index), scenes)
    right = np.array([answer.answer == truth for answer, truth in zip(answers, truths, strict=True)])
    confidence = np.array([answer.probability or 0.0 for answer in answers])
    return right, confidence, brier_score([answer.distribution for answer in answers], truths)


def main():
    parser = Options(__doc__, lambda given: files_of(given.split))
    parser.add_argument("--split", default="val", choices=HELD_OUT)
    parser.add_argument("--perception")
    parser.add_argument("--clean", action="store_true", help="skip the corrupted images")
    arguments = parser.parse_args()
    images, questions, index = workload(arguments.data, arguments.split)
    perception = symvqa.load_perception(arguments.perception)
    packed = {semantics: questions.pack(semantics) for semantics in SEMANTICS}
    changes = {"clean": lambda image: image}
    if not arguments.clean:
        changes |= {f"noise {level}": noisy(level) for level in (50, 150, 200, 300)}
        changes |= {f"blur {radius}": blurred(radius) for radius in (4, 10, 14, 18)}
    print(f"{len(images)} images, {len(questions):,} questions\n")
    print(
        "| images | refused | semantics | accuracy (95% interval) | ECE | Brier |\n|---|---|---|---|---|---|"
    )
    for name, change in changes.items():
        scenes = perception.scenes(map(change, images))
        for semantics, programs in packed.items():
            right, confidence, brier = scores(programs, scenes, index, questions.answers)
            low, high = bootstrap_interval(right, index)
            print(
                f"| {name} | {np.count_nonzero(scenes.refusal)} | {semantics} "
                f"| {right.mean():.2%} ({low:.2%} to {high:.2%}) "
                f"| {calibration_error(confidence, right):.4f} | {brier:.4f} |"
            )


if __name__ == "__main__":
    main()
