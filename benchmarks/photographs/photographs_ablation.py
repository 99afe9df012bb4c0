"""CCO's ablation and pruning curve on real photographs, by cross-validation over those of gqa/dev.

    python -m benchmarks.photographs.photographs_ablation --data DIR [--encodings DIR] [--steps N]

Every run starts from the shipped scorer without its words' weights, and goes on training the shared ones.
A level says whether each word's magnitude, each word's bias and each step's weight are learned too.
Nothing is saved.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from benchmarks.command_line import Options
from symvqa.cli.cache import use_cache
from symvqa.evaluation.calibration import bootstrap_interval
from symvqa.evaluation.pruning import pruned
from symvqa.inference.semantics import find_semantics
from symvqa.models.reasoner.weights import OperationWeights, step_tokens
from symvqa.training.photographs.config import PhotographsConfig, PhotoSource
from symvqa.training.photographs.task import PhotographsTask, answered, surprises
from symvqa.training.task import in_batches

LEVELS = {
    "normalised, equal": (0, 0, 0),
    "normalised, learned": (0, 0, 1),
    "unnormalised, learned": (1, 0, 1),
    "calibrated, learned": (1, 1, 1),
}
FOLDS, BATCH, OBJECTS, SHARES = 5, 32, 12, (0.2, 0.4, 0.6)


class Model(nnx.Module):
    def __init__(self, scorer, weights):
        self.scorer, self.weights = scorer, weights


def at_level(model, level):
    """A level is data, so that one compilation serves all four."""
    scorer = nnx.clone(model.scorer)
    for table, learned in (
        (scorer.magnitudes, level[0]),
        (scorer.biases, level[1]),
        (scorer.found, level[1]),
    ):
        table.set_value(table[...] * learned)
    return scorer


@jax.jit
def step_weights(model, tokens, level):
    return jnp.where(level[2], model.weights(tokens), 1)


@jax.jit
def right(model, batch, weights, level):
    return answered(at_level(model, level), batch, weights, OBJECTS).codes == batch.answers


def trainer(task, steps):
    optimizer = optax.adam(optax.warmup_cosine_decay_schedule(0, 0.02, steps // 10, steps))

    @jax.jit
    def advance(model, state, batch, tokens, level):
        def loss(model):
            result = answered(at_level(model, level), batch, step_weights(model, tokens, level), OBJECTS)
            return surprises(result, batch.answers).mean() + task.penalty(model.scorer)

        updates, state = optimizer.update(jax.grad(loss)(model), state)
        # The LSTM is a network of the usual kind, which wants a smaller rate.
        updates.weights = jax.tree.map(lambda update: update / 5, updates.weights)
        return optax.apply_updates(model, updates), state

    def train(model, chosen, tokens, level):
        state, order = optimizer.init(model), np.random.default_rng(0).permutation(chosen)
        for places in np.resize(order, (steps, BATCH)):
            model, state = advance(model, state, task.data.batch(places), tokens[places], level)
        return model

    return train


def cross_validate(task, name, steps):
    """Whether each question is right, by level and by how the last level's steps are pruned."""
    semantics, examples = find_semantics(name, True), task.data.examples
    programs = [example.program for example in examples]
    task.data.pack_for(semantics)
    tokens = step_tokens(programs, task.data.batch(np.arange(1)).programs.layout.weights)
    weights = OperationWeights(programs[0].domain, most=min(1.4, semantics.heaviest), rngs=nnx.Rngs(0))
    start, train, marks = Model(task.model, weights), trainer(task, steps), {}
    folds = images_of(task) % FOLDS
    for title, level in LEVELS.items():
        for fold in range(FOLDS):
            tested, level = np.flatnonzero(folds == fold), np.array(level, np.float32)
            model = train(start, np.flatnonzero(folds != fold), tokens, level)
            trials = {title: np.asarray(step_weights(model, tokens, level))}
            for share in SHARES if level.all() else ():
                for order, rng in (("lightest", None), ("random", np.random.default_rng(0))):
                    trials[f"{share:.0%} pruned, {order} first"] = pruned(programs, trials[title], share, rng)
            for trial, given in trials.items():
                found = marks.setdefault(trial, np.zeros(len(examples), bool))
                for places, _ in in_batches(tested, 4 * BATCH):
                    found[places] = right(model, task.data.batch(places), given[places].astype("f"), level)
        print(f"{name}, {title}: {marks[title].mean():.1%}", flush=True)
    return marks


def images_of(task):
    return np.unique([str(example.image) for example in task.data.examples], return_inverse=True)[1]


def main():
    parser = Options(__doc__, ["gqa/dev/questions.json", "gqa/dev/images"], photos=True)
    parser.add_argument("--encodings", type=Path)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--semantics", nargs="+", default=["meanfield", "additive"])
    arguments = parser.parse_args()
    use_cache()
    source = PhotoSource(arguments.data / "gqa/dev/questions.json", arguments.data / "gqa/dev/images")
    config = PhotographsConfig(data=(source,), encodings=arguments.encodings)
    task = PhotographsTask(config, find_semantics("additive"))
    for table in (task.model.magnitudes, task.model.biases, task.model.found):
        table.set_value(0 * table[...])
    task.start_here()
    print(task.summary(), flush=True)
    for name in arguments.semantics:
        marks = cross_validate(task, name, arguments.steps)
        base = marks[next(iter(LEVELS))]
        for trial, found in marks.items():
            low, high = bootstrap_interval(found.astype(int) - base, images_of(task))
            print(f"| {name} | {trial} | {found.mean():.1%} | {low:+.1%} to {high:+.1%} |", flush=True)


if __name__ == "__main__":
    main()
