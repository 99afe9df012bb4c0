"""A training step of neural modules, beside one that runs the same modules question by question.

    python -m benchmarks.learning.modules_speed --data DIR

As in the authors' code, the baseline batches the stem and the classifier, and calls a module for each step of
each question. Each module is compiled. Only our step includes the optimizer. Times are CPU seconds.
"""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from msgspec.structs import replace

from benchmarks.command_line import Options
from benchmarks.learning.modules import NEEDS, configs, make_data
from symvqa.cli.cache import use_cache
from symvqa.models.modules.blocks import blocks, run_block
from symvqa.training.config import make_task
from symvqa.training.modules.config import ModulesObjectives
from symvqa.training.step import stepping


def one_by_one(task, batch, step):
    """What gives the loss and its gradient, with each module's weights apart."""
    network, (_, questions, places) = task.model, task.drawn(step)
    graph, shared, others = nnx.split(network, nnx.Param, ...)
    compiled = {
        name: jax.jit(partial(run_block, block, batch.maps.shape[1]))
        for name, block in blocks(network.description.architecture).items()
    }
    stacks, tokens = network.weights(), task.modules.vocabulary.tokens.values()
    apart = {(kind, at): [(kernel[at], bias[at]) for kernel, bias in stacks[kind]] for kind, at, _ in tokens}
    stem = jax.jit(
        lambda shared: list(nnx.merge(graph, shared, others, copy=True).features(batch.maps, True))
    )
    programs = [task.modules.vocabulary.calls(program) for program in task.programs(None, questions)]

    @jax.jit
    def classified(shared, pooled):
        logits = nnx.merge(graph, shared, others).classify(jnp.stack(pooled))
        scores = jax.nn.log_softmax(logits, where=batch.choices[batch.roots])
        return -scores[np.arange(len(pooled)), batch.answers].mean()

    def loss(weights):
        (shared, apart), pooled = weights, []
        features = stem(shared)
        for calls, place in zip(programs, places, strict=True):
            made = {}
            for step, kind, module, _, inputs in calls:
                made[step] = compiled[kind](
                    apart[kind, module], features[place], [made[one] for one in inputs]
                )
            pooled.append(compiled["pool"](apart["pool", 0], features[place], [made[step]]))
        return classified(shared, pooled)

    return partial(jax.value_and_grad(loss), (shared, apart))


def seconds(work):
    start = time.process_time()
    jax.block_until_ready(work())
    return time.process_time() - start


def main():
    clevr = Options(__doc__, NEEDS).parse_args().data / "clevr"
    use_cache()
    make_data(clevr)
    for row in ("tbd", "published", "iep"):
        config = configs(clevr)[row]
        config = replace(config, objectives=ModulesObjectives(), data=config.data[-1:])
        task = make_task(config)
        batch, (_, state, advance) = task.batch(0), stepping(task, config)
        ours, theirs = partial(advance, state, batch, 0, 1), one_by_one(task, batch, 0)
        np.testing.assert_allclose(ours()[1]["loss"], theirs()[0], rtol=1e-3)
        fast, slow = np.median([(seconds(ours), seconds(theirs)) for _ in range(5)], 0)
        count = len(batch.roots)
        print(
            f"{row}: {count / fast:.0f} questions/s against {count / slow:.0f}, {slow / fast:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
