"""The vector machine's rate on one device and on a mesh of them all, beside a plain crisp executor.

[JAX_NUM_CPU_DEVICES=2] python -m benchmarks.executor.throughput --data DIR [--baseline FILE] [--gradient]
"""

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.speed import arrays_of, baseline, batch_of, forward, gradient
from benchmarks.executor.workload import WORKLOAD, best_times, load


def main():
    parser = Options(__doc__, WORKLOAD, baseline=True)
    parser.add_argument("--batch", type=int, nargs="+", default=[1024, 65536])
    parser.add_argument("--gradient", action="store_true", help="also time the loss and its gradient")
    given = parser.parse_args()
    (questions, crisp, index), peer = load(given.data), baseline(given)
    programs, arrays = questions.pack("meanfield"), arrays_of(crisp)
    targets = symvqa.encode(programs, questions.answers)
    functions = {"forward": forward} | ({"value and gradient": gradient} if given.gradient else {})
    for size in given.batch:
        calls = dict(peer)
        for count in sorted({1, jax.device_count()}):
            mesh = Mesh(jax.devices()[:count], "questions")
            divided, whole = (
                NamedSharding(mesh, spec) for spec in (PartitionSpec("questions"), PartitionSpec())
            )
            batch = jax.device_put(
                batch_of(size, programs, targets, arrays, index), (whole, None, whole, whole, *[divided] * 3)
            )
            for name, function in functions.items():
                calls[f"{name}, devices: {count}"] = lambda function=function, batch=batch: function(*batch)
        times = best_times(calls, 5, 3)
        rate = len(questions) / times.pop("baseline") if peer else None
        for name, took in times.items():
            ratio = f", {size / took / rate:.1f}x" if rate else ""
            print(f"{size:,} at once, {name}: {size / took:,.0f}/s{ratio}", flush=True)


if __name__ == "__main__":
    main()
