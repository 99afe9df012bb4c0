"""Whether answers alone improve a weak perception model.

    python -m benchmarks.learning.fine_tuning --data DIR [--out DIR]

A small network learns from the labels of 100 images. It then sees 1,400 images with questions and answers,
and no labels. The control goes on with the 100 labelled images for as many steps.
"""

import json
import tempfile
from pathlib import Path

import symvqa
from benchmarks.command_line import Options
from benchmarks.learning.perception import files_of, scores, workload, write_questions
from symvqa.evaluation.calibration import bootstrap_interval
from symvqa.synthetic.questions import QuestionOptions
from symvqa.training import train

SHARED = """
model = "perception"
batch = 8
checkpoint_every = 100
augmentation = { reframe = 0, compress = 0, corrupt = 0, foreign = 0 }
"""
LABELLED = "data = [{ folder = '$extra', limit = 100 }]"
RUNS = {
    "weak": f"steps = 300\nnetwork = {{ channels = 16, crop = 32, features = 96 }}\n{LABELLED}",
    "answers": """
steps = 400
start = "weak"
optimizer = { learning_rate = 5e-4 }
objectives = { labels = 0, answers = 1, questions = 32 }
data = [{ folder = ".", images = '$extra/images', limit = 1400 }]
""",
    "control": f"steps = 400\nstart = 'weak'\noptimizer = {{ learning_rate = 5e-4 }}\n{LABELLED}",
}


def main():
    parser = Options(__doc__, files_of("extra", "val"))
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume them")
    given = parser.parse_args()
    out, extra = given.out or Path(tempfile.mkdtemp()), given.data / "clevr" / "extra"
    out.mkdir(exist_ok=True)
    scenes = json.loads((extra / "scenes.json").read_text())["scenes"]
    write_questions(out / "questions.json", scenes, QuestionOptions(per_scene=32), seed=1)
    images, questions, index = workload(given.data, "val")
    for name, config in RUNS.items():
        (out / f"{name}.toml").write_text(SHARED + config.replace("$extra", str(extra)))
        train(out / f"{name}.toml", out / name, resume=True, progress=True)
        seen = symvqa.load_perception(out / name).scenes(images)
        right = scores(questions.pack(), seen, index, questions.answers)[0]
        print(
            "{}: {:.1%} ({:.1%} to {:.1%})".format(name, right.mean(), *bootstrap_interval(right, index)),
            flush=True,
        )


if __name__ == "__main__":
    main()
