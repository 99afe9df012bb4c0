"""Measure the speed and peak memory of writing whole data sets, each in a fresh process."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.command_line import Options
from symvqa.synthetic import QuestionOptions, SceneOptions, generate


def measure(scenes, options):
    """Write one data set. The time includes setting up and, with images, importing JAX and compiling."""
    with tempfile.TemporaryDirectory() as folder:
        start, start_cpu = time.perf_counter(), time.process_time()
        summary = generate(folder, scenes, **options)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
        size = sum(path.stat().st_size for path in Path(folder).rglob("*"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    count, unit = (summary.images, "images") if summary.images else (summary.questions, "questions")
    return (
        f"{scenes:,} scenes: {count / seconds:,.1f} {unit}/s ({seconds:.1f} s, {cpu_seconds:.1f} s of CPU), "
        f"peak memory {peak / 1e6:.0f} MB, {size / 1e6:,.0f} MB written"
    )


def main():
    parser = Options(__doc__)
    parser.add_argument("--scenes", type=int, nargs="*", default=[1000, 100_000], help="sizes without images")
    parser.add_argument("--images", type=int, nargs="*", default=[1000], help="sizes with images")
    parser.add_argument("--complexity", default="easy")
    parser.add_argument("--templates", type=Path)
    arguments = parser.parse_args()
    options = {
        "scene_options": SceneOptions(complexity=arguments.complexity),
        "question_options": QuestionOptions(templates=arguments.templates),
    }
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for images, sizes in ((False, arguments.scenes), (True, arguments.images)):
            for scenes in sizes:
                print(fresh.submit(measure, scenes, options | {"images": images}).result(), flush=True)


if __name__ == "__main__":
    main()
