"""How fast images become scenes and answers, and what training on a data set of CLEVR's size holds in memory.

    python -m benchmarks.learning.perception_speed --data DIR [--full]

`--full` adds the training run: 70,000 scenes with 700,000 questions, made by repeating 1,000.
"""

import json
import os
import tempfile
import time
from pathlib import Path

from PIL import Image

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.commands import measured
from symvqa.synthetic import generate


def rate(work, items):
    work(items[:2])
    start = time.perf_counter()
    work(items)
    return len(items) / (time.perf_counter() - start)


def full_size(folder):
    generate(folder / "few", 1000, images=True)
    (folder / "images").mkdir()
    for index in range(70_000):
        os.link(folder / f"few/images/CLEVR_train_{index % 1000:06d}.png", folder / f"images/{index}.png")
    for name in ("scenes", "questions"):
        records = json.loads((folder / f"few/{name}.json").read_text())[name]
        with (folder / f"{name}.json").open("w") as file:
            for first in range(0, 70_000, 1000):
                copies = [
                    record | {"image_filename": f"{first + record['image_index']}.png"} for record in records
                ]
                file.write(("," if first else "[") + json.dumps(copies)[1:-1])
            file.write("]")
    (folder / "run.toml").write_text(
        'model = "perception"\nsteps = 100\nbatch = 8\n'
        'objectives = { answers = 1 }\ndata = [{ folder = "." }]'
    )
    return ["train", folder / "run.toml", "--out", folder / "run"]


def main():
    parser = Options(__doc__, ["clevr/train/images", "clevr/train/questions.json"])
    parser.add_argument("--full", action="store_true")
    given, perception = parser.parse_args(), symvqa.load_perception()
    folder = given.data / "clevr/train"
    images = sorted((folder / "images").iterdir())
    decoding = rate(lambda paths: [Image.open(path).load() for path in paths], images)
    print(f"Pillow's decoding alone, on one thread: {decoding:.0f} images/s")
    print(f"files to scenes: {rate(perception.scenes, images):.0f} images/s")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        commands = {
            "run": ["run", "select(red) | count", "--image", images[0]],
            "eval": ["eval", "--questions", folder / "questions.json", "--images", folder / "images"],
        }
        for name, command in commands.items():
            first, later = (measured("-m", "symvqa", *command, runs=runs)[0] for runs in (1, 3))
            print(f"{name}: {first:.1f} s the first time, then {later:.1f} s")
        if given.full:
            print("train: {:.0f} s, {:.0f} MB".format(*measured("-m", "symvqa", *full_size(Path(scratch)))))


if __name__ == "__main__":
    main()
