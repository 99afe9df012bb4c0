"""Answer accuracy and calibration from real CLEVR images, clean and corrupted.

    python benchmarks/learning/perception.py [--split val] [--perception DIR] [--clean]

`--split train` and `--split extra` use images that the shipped recipe holds out. Choose settings there.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import symvqa
from symvqa.evaluation.calibration import bootstrap_interval, brier_score, calibration_error
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
HELD_OUT = {"val": 33, "train": 40, "extra": 200}
SEMANTICS = ("probabilistic", "crisp", "threshold")


def workload(split, per_image=100, count=None):
    """The split's images, and generated questions about their true scenes."""
    folder = DATA / "clevr" / split
    scenes = json.loads((folder / "scenes.json").read_text())["scenes"]
    scenes = [scene for scene in scenes if (folder / "images" / scene["image_filename"]).exists()]
    scenes = scenes[-HELD_OUT[split] :][:count]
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val", choices=HELD_OUT)
    parser.add_argument("--perception")
    parser.add_argument("--clean", action="store_true", help="skip the corrupted images")
    arguments = parser.parse_args()
    images, questions, index = workload(arguments.split)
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
