"""The tasks of examples/rules, trained on MNIST from final answers, beside the same network on labels."""

import argparse
import functools
import sys
import time
from pathlib import Path

import numpy as np
import optax

sys.path.insert(0, str(Path(__file__).parents[2] / "examples" / "rules"))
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

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as in examples/rules/handwriting.py")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    given = parser.parse_args()
    handwriting.digits = functools.cache(handwriting.digits)
    for task in given.tasks:
        start = time.process_time()
        runs = [TASKS[task](given.data, seed=seed) for seed in range(3)]
        scores = (f"{name} {', '.join(f'{run[name]:.1%}' for run in runs)}" for name in runs[0])
        print(
            f"{task}: {'; '.join(scores)}; {(time.process_time() - start) / 3:.0f} s of CPU a run", flush=True
        )
