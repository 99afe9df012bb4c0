"""OWL-ViT here against Hugging Face's, on the same photographs and cores, one after the other.

    python -m benchmarks.photographs.photographs --data DIR [--torch PYTHON] [--images N]

PYTHON is an interpreter with `torch` and `transformers`. Both sides are timed from an image's file and some
texts to boxes and scores, with nothing cached. The first image warms up, and is not timed.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import symvqa
from benchmarks.command_line import Options, stop
from symvqa.models.photographs.checkpoint import MODEL
from symvqa.scenes.geometry import sigmoid

TEXTS = ["a photo of a boat", "person", "suitcase", "baseball glove", "T-shirt", "the café's 42 chairs?"]


def in_torch(python, **request):
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "request.json"), Path(folder, "arrays.npz")
        given.write_text(json.dumps(request))
        if subprocess.run([python, Path(__file__).with_name("photographs_torch.py"), given, made]).returncode:
            stop(
                f"{python} failed; it needs `pip install torch transformers`, or give --torch another Python"
            )
        return dict(np.load(made))


def main():
    parser = Options(__doc__, ["gqa/images"], photos=True)
    parser.add_argument("--torch", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--images", type=int, default=10, metavar="N")
    arguments = parser.parse_args()
    paths = sorted(map(str, (arguments.data / "gqa/images").glob("[0-9]*.jpg")))[: 1 + arguments.images]
    theirs = in_torch(arguments.torch, model=MODEL, images=paths, texts=TEXTS)

    detector, ours = symvqa.load_perception(domain="coco"), {name: [] for name in theirs}
    for path in paths:
        wall, cpu = time.perf_counter(), time.process_time()
        patches = detector.look(path).patches
        ours["scores"].append(sigmoid(patches.logits(detector.texts.encode(TEXTS))))
        ours["wall"].append(time.perf_counter() - wall)
        ours["cpu"].append(time.process_time() - cpu)
        ours["boxes"].append(patches.boxes)
    for name in ("boxes", "scores"):
        print(f"largest difference in {name}: {np.abs(ours[name] - theirs[name]).max():.1e}")
    for name in ("wall", "cpu"):
        here, there = (np.median(times[name][1:]) for times in (ours, theirs))
        print(f"{name} seconds an image: {here:.2f} here, {there:.2f} in PyTorch ({there / here:.2f}x)")


if __name__ == "__main__":
    main()
