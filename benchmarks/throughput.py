"""The executor's rate on one device and on a mesh of them all, beside the reference interpreter.

    [JAX_NUM_CPU_DEVICES=2] python benchmarks/throughput.py [--batch 1024 65536] [--gradient]

A batch has the first questions and their scenes. One that is larger than the file repeats both.
"""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from speed import PUBLISHED_CRISP, loss_and_gradient, reference_rate
from workload import arguments, hardware, load, noisy, seconds

import symvqa


def main():
    parser = arguments(__doc__)
    parser.add_argument("--batch", type=int, nargs="+", default=[1024, 65536])
    parser.add_argument("--gradient", action="store_true", help="also time the loss and its gradient")
    given = parser.parse_args()
    questions, crisp, index = load(given.data)
    programs, scenes = questions.pack(), noisy(crisp).anonymous()
    targets, own = symvqa.encode(programs, questions.answers), reference_rate(given.data, questions)
    baseline = max(own, PUBLISHED_CRISP)
    print(f"{hardware()}; reference: {own:,.0f}/s; baseline: {baseline:,.0f}/s")
    calls = {"forward": lambda p, s, _, i: symvqa.execute(p, s, i)}
    if given.gradient:
        calls["forward and backward"] = lambda p, s, t, i: loss_and_gradient(s.concepts, p, s, t, i)
    for size in given.batch:
        copy, at = np.divmod(np.arange(size), len(programs))
        used, places = np.unique(copy * len(scenes) + index[at], return_inverse=True)
        for count in sorted({1, jax.device_count()}):
            mesh = Mesh(jax.devices()[:count], "questions")
            divided, whole = (
                NamedSharding(mesh, each) for each in (PartitionSpec("questions"), PartitionSpec())
            )
            batch = jax.device_put(
                (programs[at], scenes[used % len(scenes)], targets[at], places.astype(np.int32)),
                (divided, whole, divided, divided),
            )
            for name, call in calls.items():
                rate = size / seconds(lambda call=call, batch=batch: call(*batch), 2)
                print(
                    f"{name}, {size:,} at once, devices: {count}: {rate:,.0f}/s, {rate / baseline:.1f}x",
                    flush=True,
                )


if __name__ == "__main__":
    main()
