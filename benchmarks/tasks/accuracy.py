"""The tasks of examples/rules, trained on MNIST from final answers, beside the same network on labels.

python -m benchmarks.tasks.accuracy --data DIR [--tasks TASK ...]
"""

import functools
import sys
import time

import numpy as np
import optax

from benchmarks.command_line import ROOT, Options

sys.path.insert(0, str(ROOT / "examples" / "rules"))
import formulas
import handwriting
import paths
import sudoku
import sums


def from_labels(data, seed):
    """With as many steps, and as many images in each, as the sums have."""
    training, testing = handwriting.digits(data)
    read = handwriting.train(
        lambda logits, labels: optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(),
        training,
        np.arange(len(training.labels)),
        training.labels,
        outputs=10,
        steps=2000,
        batch=128,
        seed=seed,
    )
    return {"digits": (read(testing.pixels[:, 0]).argmax(1) == testing.labels).mean()}


TASKS = {
    "labels": from_labels,
    **{f"sums-{length}": functools.partial(sums.main, length=length) for length in (1, 2, 4, 15)},
    **{f"formulas-{length}": functools.partial(formulas.main, length=length) for length in (3, 5, 7)},
    "sudoku": sudoku.main,
    "paths": paths.main,
}


def needs(given):
    names = ["mnist_5k.csv.gz", "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"]
    names += ["symbols.npz"] * any(task.startswith("formulas") for task in given.tasks)
    return [f"mnist/{name}" for name in names]


def main():
    parser = Options(__doc__, needs)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    given = parser.parse_args()
    handwriting.digits = functools.cache(handwriting.digits)
    for task in given.tasks:
        start = time.process_time()
        runs = [TASKS[task](given.data / "mnist", seed=seed) for seed in range(3)]
        scores = (f"{name} {', '.join(f'{run[name]:.1%}' for run in runs)}" for name in runs[0])
        print(
            f"{task}: {'; '.join(scores)}; {(time.process_time() - start) / 3:.0f} s of CPU a run", flush=True
        )


if __name__ == "__main__":
    main()
