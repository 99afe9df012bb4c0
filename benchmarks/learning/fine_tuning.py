"""Whether answers alone improve a weak perception model.

    python benchmarks/learning/fine_tuning.py [--out DIR]

A small network learns from the labels of 100 images. It then sees 1,400 images with questions and answers,
and no labels. The control goes on with the 100 labelled images for as many steps.
"""

import argparse
import json
import tempfile
from pathlib import Path

from perception import DATA, scores, workload

import symvqa
from symvqa.evaluation.calibration import bootstrap_interval
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions
from symvqa.training import train

EXTRA = DATA / "clevr" / "extra"
SHARED = """
model = "perception"
batch = 8
checkpoint_every = 100
augmentation = { reframe = 0, compress = 0, corrupt = 0, foreign = 0 }
"""
LABELLED = f"data = [{{ folder = '{EXTRA}', limit = 100 }}]"
RUNS = {
    "weak": f"steps = 300\nnetwork = {{ channels = 16, crop = 32, features = 96 }}\n{LABELLED}",
    "answers": f"""
steps = 400
start = "weak"
optimizer = {{ learning_rate = 5e-4 }}
objectives = {{ labels = 0, answers = 1, questions = 32 }}
data = [{{ folder = ".", images = '{EXTRA / "images"}', limit = 1400 }}]
""",
    "control": f"steps = 400\nstart = 'weak'\noptimizer = {{ learning_rate = 5e-4 }}\n{LABELLED}",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume them")
    out = parser.parse_args().out or Path(tempfile.mkdtemp())
    out.mkdir(exist_ok=True)
    ask = QuestionGenerator(QuestionOptions(per_scene=32), seed=1)
    scenes = json.loads((EXTRA / "scenes.json").read_text())["scenes"]
    records = [
        question | {"image_filename": scene["image_filename"]} for scene in scenes for question in ask(scene)
    ]
    (out / "questions.json").write_text(json.dumps(records))
    images, questions, index = workload("val")
    for name, config in RUNS.items():
        (out / f"{name}.toml").write_text(SHARED + config)
        train(out / f"{name}.toml", out / name, resume=True, progress=True)
        seen = symvqa.load_perception(out / name).scenes(images)
        right = scores(questions.pack(), seen, index, questions.answers)[0]
        print(
            "{}: {:.1%} ({:.1%} to {:.1%})".format(name, right.mean(), *bootstrap_interval(right, index)),
            flush=True,
        )


if __name__ == "__main__":
    main()
