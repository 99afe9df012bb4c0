"""What tracing costs when it is off, and when it is on. All times are CPU times."""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from unittest import mock

import numpy as np
from workload import arguments, hardware, load, noisy

import symvqa
from symvqa.inference.origins import Origin

PROGRAM = "the(large and brown) | relate(right) | filter(metal) | count"


def cpu_seconds(function, calls):
    start = time.process_time()
    for _ in range(calls):
        function()
    return (time.process_time() - start) / calls


def off(name, function, calls):
    """For traces `run` only notes each answer's origin, so it is timed with and without that."""
    function()
    rounds = []
    for _ in range(15):
        with mock.patch.object(Origin, "of", lambda _, answers: answers):
            without = cpu_seconds(function, calls)
        rounds.append((without, cpu_seconds(function, calls)))
    without, noted = np.array(rounds).T
    low, middle, high = np.percentile(noted / without, [25, 50, 75])
    print(
        f"{name}: {1e3 * np.median(noted):.2f} ms, {middle:.3f} times that without ({low:.3f} to {high:.3f})"
    )


def command(cache, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-m", "symvqa", *words], env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def main():
    folder = arguments(__doc__).parse_args().data
    questions, scenes, index = load(folder)
    programs, scenes, index = questions.programs[:256], noisy(scenes), index[:256]
    singles = [(program, scenes[at]) for program, at in zip(programs[:40], index, strict=False)]
    pairs = itertools.cycle(singles)
    print(hardware())

    off("run, one question", lambda: symvqa.run(*next(pairs)), 2 * len(singles))
    off("run, 256 questions", lambda: symvqa.run(programs, scenes, index), 2)
    print(
        "tracing code loaded by then:",
        [module for module in sys.modules if module.startswith("symvqa.explain")],
    )

    from symvqa.explain import trace

    for name, function in (
        ("trace, as a table", lambda: trace(*next(pairs), facts=False).text()),
        ("trace with its facts, as a page", lambda: trace(*next(pairs)).html()),
    ):
        cpu_seconds(function, len(singles))
        print(f"{name}: {1e3 * cpu_seconds(function, len(singles)):.0f} ms")

    for name in ("", "--trace", "--html"):
        with tempfile.TemporaryDirectory() as cache:
            more = {"": [], "--trace": [name], "--html": [name, f"{cache}/page.html"]}[name]
            words = "run", PROGRAM, "--scenes", str(folder / "scenes.json"), *more
            first, later = command(cache, *words), command(cache, *words)
            print(f"symvqa run {name}: {later:.1f} s, and {first:.1f} s the first time")


if __name__ == "__main__":
    main()
