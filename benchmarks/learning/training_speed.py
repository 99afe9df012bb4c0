"""Training throughput on this machine's devices, in questions a second.

    python -m benchmarks.learning.training_speed [KIND ...] [--batch 1024 65536] [--precision bfloat16]

A batch counts questions, 16 to an image. A step is augmentation, forward, backward and the optimizer of the
default network, on a batch that is already on the devices.
"""

import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from benchmarks.command_line import Options
from benchmarks.learning.features import write_features
from symvqa.synthetic import QuestionOptions, generate
from symvqa.training.config import make_task, read_config
from symvqa.training.devices import Devices
from symvqa.training.step import stepping

KINDS = {
    "reasoner": (16, 'data = [{ questions = "questions.json", features = "features.safetensors" }]'),
    "parser": (1, 'data = [{ questions = "questions.json" }]'),
    "perception": (16, 'objectives = { answers = 1 }\ndata = [{ folder = "." }]'),
}
"""The questions for each row of a batch, and the rest of the config."""


def measured(folder, kind, questions, precision):
    per_image, rest = KINDS[kind]
    (folder / "run.toml").write_text(
        f'model = "{kind}"\nsteps = 100\nbatch = {questions // per_image}\nprecision = "{precision}"\n{rest}'
    )
    task = make_task(config := read_config(folder / "run.toml"))
    (_, state, advance), devices = stepping(task, config), Devices(config)
    state = jax.device_put(state, devices.everywhere)
    # The parser sorts eight batches by length, so only all eight are typical.
    batches = [devices.divided(task.batch(step)) for step in range(8 if kind == "parser" else 1)]
    seconds = []
    while len(seconds) < 4 or sum(seconds[1:]) < 3:
        start = time.perf_counter()
        jax.block_until_ready([advance(state, task.augment(batch, 0), 0, 1) for batch in batches])
        seconds.append(time.perf_counter() - start)
    rate = questions * len(batches) / np.median(seconds[1:])
    return f"{rate:,.0f} questions/s on {devices.count} x {jax.devices()[0].device_kind}"


def main():
    parser = Options(__doc__)
    parser.add_parts("kinds", KINDS)
    parser.add_argument("--batch", type=int, nargs="+")
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    sizes = arguments.batch or ([1024] if jax.default_backend() == "cpu" else [1024, 65536])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        generate(
            folder, 64, images="perception" in arguments.kinds, question_options=QuestionOptions(per_scene=16)
        )
        write_features(folder / "scenes.json", folder / "features.safetensors")
        for kind in arguments.kinds:
            for questions in sizes:
                try:
                    figure = measured(folder, kind, questions, arguments.precision)
                except jax.errors.JaxRuntimeError as error:
                    if "RESOURCE_EXHAUSTED" not in str(error):
                        raise
                    figure = "it does not fit in memory"
                print(f"{kind}, batch {questions:,}, {arguments.precision}: {figure}", flush=True)


if __name__ == "__main__":
    main()
