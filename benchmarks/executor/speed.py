"""The vector machine beside a plain crisp executor, in interleaved rounds of one run.

python -m benchmarks.executor.speed --data DIR [--baseline FILE]
"""

import dataclasses
import json
import runpy
import time

import jax
import numpy as np

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.workload import QUESTIONS, SCENES, WORKLOAD, best_times, load, noisy

EXTENDED = [
    "select(cube) | where(x => exist(relate(x, left) | filter(red))) | count",
    "select(cube) | pick | query(color)",
    "select(cube) | leftmost | query(color)",
    "nearest(select(red), the(cube))",
    "distinct(select(cube), color)",
    "repeated(select(cube), color)",
    "commonest(scene, color) == rarest(scene, color)",
    "which(red: exist(select(red, cube)), blue: exist(select(blue)))",
    "choose(the(cube), red, blue)",
    "select(cube) | relate(left) | same(color) | count",
]


def baseline(given):
    """The call of `--baseline` that answers every question, by name. There is none without that option."""
    if not given.baseline:
        return {}
    answer = runpy.run_path(str(given.baseline))["answer"]
    scenes, questions = (
        json.loads((given.data / file).read_text())[name]
        for name, file in (("scenes", SCENES), ("questions", QUESTIONS))
    )
    scenes = {scene["image_filename"]: scene for scene in scenes}
    pairs = [(question["program"], scenes[question["image_filename"]]) for question in questions]
    return {"baseline": lambda: len([answer(*pair) for pair in pairs])}


def arrays_of(crisp):
    """What a user has: the attributes' logits, the relations as bools, and the mask."""
    domain, concepts = crisp.domain, np.asarray(noisy(crisp).concepts)
    logits = {attribute.name: concepts[..., attribute.columns] for attribute in domain.attributes[:-1]}
    relations = {
        relation.name: np.asarray(crisp.relations)[:, relation.index] > 0.5 for relation in domain.relations
    }
    return logits, relations, np.asarray(crisp.mask)


@jax.jit
def forward(logits, weights, relations, mask, programs, targets, index):
    return symvqa.execute(
        programs, symvqa.Scenes.from_logits(logits, relations, mask=mask), index, weights=weights
    )


@jax.jit
def gradient(logits, weights, relations, mask, programs, targets, index):
    def loss(logits, weights):
        return symvqa.loss(
            programs, symvqa.Scenes.from_logits(logits, relations, mask=mask), targets, index, weights=weights
        )

    return jax.value_and_grad(loss, (0, 1))(logits, weights)


def batch_of(size, programs, targets, arrays, index):
    """The first questions and their own scenes, as in training. A batch larger than the file repeats both."""
    copy, at = np.divmod(np.arange(size), len(programs))
    count = len(arrays[2])
    used, places = np.unique(copy * count + index[at], return_inverse=True)
    logits, relations, mask = jax.tree.map(lambda array: array[used % count], arrays)
    weights = (
        np.full((size, programs.layout.weights), 0.9, np.float32) if programs.semantics.weighted else None
    )
    return jax.device_put(
        (logits, weights, relations, mask, programs[at], targets[at], places.astype(np.int32))
    )


def first_call(function, batch):
    start = time.perf_counter(), time.process_time()
    jax.block_until_ready(function(*batch))
    return f"{time.perf_counter() - start[0]:.1f} s ({time.process_time() - start[1]:.1f} s of CPU)"


def packing(questions):
    texts = [str(program) for program in questions.programs]
    forms = {"text": texts, "IR": questions.programs}
    calls = {
        name: lambda given=given: symvqa.pack(given, semantics="meanfield") for name, given in forms.items()
    }
    for name, took in best_times(
        calls | {"a file's JSON": lambda: questions.pack("meanfield")}, 3, 1
    ).items():
        print(f"packing {name}: {len(texts) / took:,.0f}/s")


def main():
    parser = Options(__doc__, WORKLOAD, baseline=True)
    parser.add_argument("--batch", type=int, nargs="+", default=[1024, 256])
    parser.add_argument(
        "--extended", action="store_true", help="also compile the extended operations' gradient"
    )
    given = parser.parse_args()
    (questions, crisp, index), peer = load(given.data), baseline(given)
    arrays, plain = arrays_of(crisp), questions.pack("meanfield")
    weighted, targets = questions.pack("meanfield", weighted=True), symvqa.encode(plain, questions.answers)
    print(f"{len(questions):,} questions on {len(crisp)} scenes")
    packing(questions)
    for size in given.batch:
        calls = {}
        for label, programs in (("", plain), (" with weights", weighted))[: 1 + (size == given.batch[0])]:
            batch = batch_of(size, programs, targets, arrays, index)
            for name, function in (("value and gradient", gradient), ("forward", forward)):
                print(f"{name}{label}, {size:,} at once, the first time: {first_call(function, batch)}")
                calls[name + label] = lambda function=function, batch=batch: function(*batch)
        times = best_times(calls | peer)
        rate = len(questions) / times.pop("baseline") if peer else None
        if rate:
            print(f"baseline: {rate:,.0f}/s")
        for name, took in times.items():
            ratio = f", {size / took / rate:.2f}x" if rate else ""
            print(f"{name}, {size:,} at once: {size / took:,.0f}/s{ratio}", flush=True)
    if given.extended:
        programs = symvqa.pack(EXTENDED, semantics="meanfield")
        targets = dataclasses.replace(targets[: len(EXTENDED)], code=np.zeros(len(EXTENDED), np.int32))
        batch = batch_of(256, programs, targets, arrays, index)
        print(f"the first gradient with `where` and the extended operations: {first_call(gradient, batch)}")


if __name__ == "__main__":
    main()
