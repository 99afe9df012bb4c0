"""The default semantics: its speed and distance from the truth on a data set, and training through rules.

    python -m benchmarks.executor.exact [training] [data] --data DIR

`training` needs no files.
"""

import dataclasses
import time

import jax
import numpy as np

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.workload import WORKLOAD, load, noisy, seconds
from symvqa.exact.solving import Budget
from symvqa.inference.engines.exact_host import exact_results
from symvqa.inference.result import Method

TRUTH = Budget((2**14, 2**18), 2**20, 2**22, 2**26)
"""Larger diagrams than a batch gets, and past those a million accepted worlds."""

BATCH = 64


def all_noisy(scenes):
    """Relations and existence have the noise of an attribute with two values."""
    rng = np.random.default_rng(1)

    def logits(certain):
        return np.float32(3 * (3 * (2 * certain - 1) + np.sqrt(2) * rng.standard_normal(certain.shape)))

    more = {name: logits(np.asarray(getattr(scenes, name))) for name in ("existence", "relations")}
    return dataclasses.replace(noisy(scenes), **more).without_padding()


def data_set(name, questions, scenes, index):
    start = time.perf_counter()
    result = jax.block_until_ready(symvqa.execute(questions.pack(), scenes, index))
    rate = len(index) / (time.perf_counter() - start)
    exact = np.mean(result.method == Method.EXACT)
    print(f"{name}: {rate:,.0f} questions/s from the file's records, {exact:.1%} exact")
    truth = exact_results(questions.programs, scenes, index, None, 0, jax.random.key(1), TRUTH)
    print(f"  the truth is exact for {np.mean(truth.method == Method.EXACT):.1%}")
    true = [answer.distribution for answer in symvqa.describe(truth, scenes)]
    for semantics in ("probabilistic", "meanfield", "threshold", "crisp"):
        found = symvqa.describe(
            symvqa.execute(questions.pack(semantics), scenes, index, min_validity=0), scenes
        )
        # Whatever a result leaves unassigned, as it does when it has no answer, counts against it.
        distances = [
            1 - sum(min(chance, answer.distribution.get(outcome, 0)) for outcome, chance in wanted.items())
            for answer, wanted in zip(found, true, strict=True)
            if wanted
        ]
        right = np.mean(
            [answer.answer == given for answer, given in zip(found, questions.answers, strict=True)]
        )
        print(f"  {semantics}: mean total variation {np.mean(distances):.5f}, accuracy {right:.1%}")


def training(name, program, domain, sizes, objects, certain):
    rng = np.random.default_rng(0)
    logits = {key: rng.standard_normal((BATCH, objects, size), np.float32) for key, size in sizes.items()}
    certain = {key: np.broadcast_to(rows, (BATCH, *rows.shape)) for key, rows in certain.items()}
    start = time.perf_counter()
    packed = symvqa.pack(program, domain)

    @jax.jit
    @jax.value_and_grad
    def step(logits):
        return symvqa.loss(packed, symvqa.Scenes.from_logits(logits | certain, domain=domain), True)

    loss = float(step(logits)[0])
    first = time.perf_counter() - start
    later = seconds(lambda: step(logits))
    print(f"{name}: first gradient {first:.2f} s, a step {1e3 * later:.2f} ms, loss {loss:.3f}")


def sudoku():
    cells = np.arange(16)
    groups = {"row": cells // 4, "column": cells % 4, "block": cells // 8 * 2 + cells % 4 // 2}
    attributes = {name: {"values": [f"{name}{at}" for at in range(4)]} for name in ("digit", *groups)}
    program = " and ".join(f"all_different(select({name}{at}), digit)" for name in groups for at in range(4))
    layout = {name: np.eye(4, dtype=bool)[places] for name, places in groups.items()}
    training("4x4 Sudoku", program, symvqa.load_domain({"attributes": attributes}), {"digit": 4}, 16, layout)


def kandinsky(objects):
    """Two pairs with no object in common, each of one shape: one of one colour, and one of two."""
    values = {"color": ["red", "yellow", "blue"], "shape": ["circle", "square", "triangle"]}
    domain = symvqa.load_domain({"attributes": {name: {"values": names} for name, names in values.items()}})
    program = """exist(scene | where(a => exist(intersect(same(a, shape), same(a, color)) | where(b =>
        exist(others(union(a, b)) | where(c =>
            exist(difference(difference(same(c, shape), same(c, color)), union(a, b)))))))))"""
    training(
        f"Kandinsky's two pairs, {objects} objects", program, domain, dict.fromkeys(values, 3), objects, {}
    )


def main():
    parser = Options(__doc__, lambda given: WORKLOAD if "data" in given.parts else ())
    parser.add_parts("parts", ["training", "data"])
    given = parser.parse_args()
    if "training" in given.parts:
        sudoku()
        kandinsky(4)
        kandinsky(6)
    if "data" in given.parts:
        questions, crisp, index = load(given.data)
        data_set("noisy attributes", questions, noisy(crisp), index)
        data_set("noisy attributes, relations and existence", questions, all_noisy(crisp), index)


if __name__ == "__main__":
    main()
