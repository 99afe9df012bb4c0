"""What tracing costs. All times are CPU times."""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.workload import SCENES, WORKLOAD, load, noisy

PROGRAM = "the(large and brown) | relate(right) | filter(metal) | count"


def cpu_seconds(function, calls):
    start = time.process_time()
    for _ in range(calls):
        function()
    return (time.process_time() - start) / calls


def command(cache, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-m", "symvqa", *words], env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def main():
    data = Options(__doc__, WORKLOAD).parse_args().data
    questions, scenes, index = load(data)
    programs, scenes, index = questions.programs[:256], noisy(scenes), index[:256]
    singles = [(program, scenes[at]) for program, at in zip(programs[:40], index, strict=False)]
    pairs = itertools.cycle(singles)

    for name, function in (
        ("run", lambda: symvqa.run(*next(pairs))),
        ("trace, as a table", lambda: symvqa.trace(*next(pairs), facts=False).text()),
        ("trace with its facts, as a page", lambda: symvqa.trace(*next(pairs)).html()),
    ):
        cpu_seconds(function, len(singles))
        print(f"{name}: {1e3 * cpu_seconds(function, len(singles)):.1f} ms")

    for name in ("", "--trace", "--html"):
        with tempfile.TemporaryDirectory() as cache:
            more = {"": [], "--trace": [name], "--html": [name, f"{cache}/page.html"]}[name]
            words = "run", PROGRAM, "--scenes", str(data / SCENES), *more
            first, later = command(cache, *words), command(cache, *words)
            print(f"symvqa run {name}: {later:.2f} s, and {first:.2f} s the first time")


if __name__ == "__main__":
    main()
