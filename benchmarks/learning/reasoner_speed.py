"""The speed of a training step from object features, and its memory at GQA's size.

    python -m benchmarks.learning.reasoner_speed [speed] [memory] [cco-memory] --data DIR

A step is forward, backward and the optimizer, on a batch that is already in memory.
"""

import json
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import h5py
import jax
import numpy as np

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.commands import measured
from benchmarks.executor.workload import QUESTIONS, SCENES, WORKLOAD
from benchmarks.learning.features import write_features
from symvqa.training.config import make_task, read_config
from symvqa.training.step import stepping

GQA = "gqa/model_written/questions.json"
NETWORKS = {
    "default": "",
    "default, with operation weights": "weights = true",
    "additive, with operation weights": 'semantics = "additive", weights = true',
    "minmax": 'semantics = "minmax"',
}


def speed(data, folder):
    """The 5,000 questions on 500 validation scenes, 1,000 at a time. No model is kept."""
    write_features(data / SCENES, folder / "features.safetensors")
    table = f"data = [{{ questions = '{data / QUESTIONS}', features = 'features.safetensors' }}]"
    for name, network in NETWORKS.items():
        text = f'model = "reasoner"\nsteps = 100\nbatch = 100\nquestions = 10\nnetwork = {{ {network} }}'
        (folder / "run.toml").write_text(f"{text}\n{table}")
        task = make_task(config := read_config(folder / "run.toml"))
        (_, state, advance), batches = (
            stepping(task, config),
            jax.device_put([task.batch(position) for position in range(5)]),
        )
        rates = []
        for _ in range(11):
            start = time.perf_counter()
            jax.block_until_ready([advance(state, batch, 0, 1) for batch in batches])
            rates.append(sum(batch.asked.real.sum() for batch in batches) / (time.perf_counter() - start))
        print(
            f"{name}: {np.median(rates):,.0f} questions/s (from {min(rates[1:]):,.0f} to {max(rates):,.0f})",
            flush=True,
        )


def memory(data, folder, name, size):
    """A whole run of `symvqa train` on 256 images of 100 objects with `size` features, in GQA's files."""
    rng, given = np.random.default_rng(0), json.loads((data / GQA).read_text())
    questions = list(given.values())
    questions = {str(at): questions[at % len(questions)] | {"imageId": str(at)} for at in range(256)}
    (folder / "questions.json").write_text(json.dumps(questions))
    index = {
        str(at): {"objectsNum": 100, "idx": at, "file": 0, "width": 640, "height": 480} for at in range(256)
    }
    (folder / "gqa_objects_info.json").write_text(json.dumps(index))
    with h5py.File(folder / "gqa_objects_0.h5", "w") as file:
        file["features"] = rng.random((256, 100, size), np.float32)
        file["bboxes"] = np.sort(rng.uniform(0, 480, (256, 100, 2, 2)), 2).reshape(256, 100, 4)
    domain = symvqa.load_domain("gqa")
    print(f"{len(domain.outcomes):,} concepts and {len(domain.relations)} relations")
    (folder / "run.toml").write_text(
        'model = "reasoner"\ndomain = "gqa"\nsteps = 2\nbatch = 256\nquestions = 1\ncache_gb = 0\n'
        f"network = {{ {NETWORKS[name]} }}\n"
        'data = [{ questions = "questions.json", features = "gqa_objects_info.json" }]'
    )
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    for run in ("compiling", "cached"):
        seconds, megabytes, _ = measured("-m", "symvqa", "train", folder / "run.toml", "--out", folder / run)
        print(f"{name}, {size} features, {run}: {megabytes:,.0f} MB at the peak, {seconds:.0f} s", flush=True)


PARTS = {
    "memory": partial(memory, name="default", size=256),
    "cco-memory": partial(memory, name="additive, with operation weights", size=2048),
    "speed": speed,
}


def needs(given):
    return [name for part in given.parts for name in (WORKLOAD if part == "speed" else [GQA])]


def main():
    parser = Options(__doc__, needs)
    parser.add_parts("parts", PARTS)
    given = parser.parse_args()
    for part in given.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](given.data, Path(scratch))


if __name__ == "__main__":
    main()
