"""Whether each kind of training gives one device's losses on several, and how much of its work each does.

    python -m benchmarks.learning.training_devices [KIND ...]

Each kind runs three steps on 1 CPU device, on 4, and on 2 processes of 2 that meet on loopback.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.command_line import Options
from symvqa.models.saving import SHIPPED
from symvqa.synthetic import QuestionOptions, generate

_COMMON = "steps = 3\nlog_every = 1\nbatch = 8\nworkers = 2\n"
_PARSER = f"model = 'parser'\nstart = '{SHIPPED / 'clevr-parser'}'\n"
KINDS = {
    "perception": """model = "perception"
network = { width = 96, height = 64, slots = 12, channels = 8, features = 32, crop = 16, object_size = 12 }
objectives = { answers = 1, questions = 2 }
data = [{ folder = "." }]""",
    "parser": _PARSER
    + """answers = { programs = 2 }
data = [{ questions = "questions.json", scenes = "scenes.json", programs = 16 }]""",
    "reasoner": """model = "reasoner"
questions = 2
network = { weights = true }
data = [{ questions = "questions.json", scenes = "scenes.json", images = "images" }]""",
    "joint": """model = "joint"
questions = 2
beam = 2
after = 0
parser = "taught.toml"
network = { semantics = "minmax" }
data = [{ questions = "questions.json", scenes = "scenes.json" }]""",
}


def write_configs(folder):
    generate(
        folder,
        16,
        images=True,
        image_size=(96, 64),
        question_options=QuestionOptions(per_scene=4, length="short"),
    )
    (folder / "taught.toml").write_text(_COMMON + _PARSER + 'data = [{ questions = "questions.json" }]')
    for kind, text in KINDS.items():
        (folder / f"{kind}.toml").write_text(_COMMON + text)


def worker(arguments):
    """`symvqa train`, which also prints the operations that XLA counts for each device in a step."""
    from functools import partial

    from jax._src.lib import _jax

    from symvqa.cli.main import main
    from symvqa.training import loop

    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    stepping, counts = loop.stepping, []

    def counting(*given):
        graph, state, advance = stepping(*given)

        def step(*inputs):
            result = advance(*inputs)
            counts[:] = counts or [advance.lower(*inputs).compile().cost_analysis()["flops"]]
            return result

        return graph, state, step

    loop.stepping = counting
    status = main(["train", *arguments])
    print(*counts)
    return status


def run(config, devices, processes):
    out = config.with_name(f"{config.stem}-{devices}-{processes}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", f"--processes={processes}"]
    command = [sys.executable, "-m", "benchmarks.learning.training_devices", "--worker", config, "--out", out]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    workers = [
        subprocess.Popen(
            command + [*shared, f"--process={position}"] * (processes > 1),
            env=environment,
            stdout=subprocess.PIPE,
        )
        for position in range(processes)
    ]
    outputs = [worker.communicate()[0] for worker in workers]
    assert not any(worker.returncode for worker in workers)
    rows = [json.loads(line)["train"] for line in (out / "metrics.jsonl").read_text().splitlines()]
    return [row[name] for row in rows for name in ("loss", "gradient_norm")], float(outputs[0].split()[-1])


def main():
    parser = Options(__doc__)
    parser.add_parts("kinds", KINDS)
    kinds = parser.parse_args().kinds
    with tempfile.TemporaryDirectory() as scratch:
        write_configs(Path(scratch))
        for kind in kinds:
            losses, work = run(config := Path(scratch, f"{kind}.toml"), 1, 1)
            for devices, processes in ((4, 1), (2, 2)):
                found, per_device = run(config, devices, processes)
                gap = max(abs(a - b) / max(abs(b), 1e-9) for a, b in zip(found, losses, strict=True))
                print(
                    f"{kind}, {processes} x {devices} devices: losses and gradient norms within {gap:.1e}; "
                    f"each device does {per_device / work:.0%} of the operations",
                    flush=True,
                )


if __name__ == "__main__":
    sys.exit(worker(sys.argv[2:]) if sys.argv[1:2] == ["--worker"] else main())
