"""CoGenT on generated images: train on condition A alone, and answer questions about condition B.

    python -m benchmarks.learning.cogent [--seeds 0 1 2] [--choosing]

It trains recipes/cogent.toml in build/cogent, then a second stage with a shape-blind colorimeter, and the
models that they are compared with. Run it again to go on after an interruption. With `--choosing` it scores
only the two-stage model, on the validation images of B, which is how settings are chosen.
"""

from functools import partial

import numpy as np
from flax import nnx
from msgspec.structs import replace

from benchmarks.command_line import ROOT, Options
from benchmarks.learning.studies import SEMANTICS, generated, tested, trained
from symvqa.cli.cache import use_cache
from symvqa.evaluation.calibration import bootstrap_interval
from symvqa.models.perception.colorimeter import Colorimeter
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.models.saving import DESCRIPTION
from symvqa.training.config import read_config

BUILD = ROOT / "build" / "cogent"
TRAINING = {"min_objects": 5, "crowding": 0.5}
DATA = {
    "trainA": {"count": 4000, **TRAINING},
    "trainB": {"count": 300, **TRAINING},
    "valB": {"count": 300, "questions": 20},
    "testA": {"count": 400, "questions": 20},
    "testB": {"count": 800, "questions": 20},
}


def data(name):
    return generated(BUILD / name, split=name, size=(384, 256), cogent=name[-1], **DATA[name])


def recipe(seed):
    data("trainA")
    return replace(read_config(ROOT / "recipes/cogent.toml"), seed=seed)


def second_stage(seed):
    """Shorter and slower than the first. It still needs a `start` or a `network`."""
    config = recipe(seed)
    return replace(
        config, steps=2000, network=None, optimizer=replace(config.optimizer, learning_rate=2.5e-3)
    )


def recolored(seed):
    """The first stage."""
    return trained(recipe(seed), BUILD / f"recolored-{seed}")


def both(seed):
    """The second stage: the model of the first gets a new colorimeter, and trains on."""
    start = BUILD / f"recolored-{seed}-grafted"
    if not (start / DESCRIPTION).exists():
        network = PerceptionNetwork.load(recolored(seed))
        network.architecture = replace(network.architecture, shapeblind=("color",))
        network.colorimeter = nnx.data(Colorimeter(network.architecture, network.domain, rngs=nnx.Rngs(seed)))
        network.save(start)
    return trained(replace(second_stage(seed), start=start), BUILD / f"shapeblind-{seed}")


def unaugmented(seed):
    """The second stage from scratch, and without recolouring."""
    config = second_stage(seed)
    network = replace(recipe(seed).network, shapeblind=("color",))
    augmentation = replace(config.augmentation, recolor=0.0, colorblind=())
    config = replace(config, network=network, augmentation=augmentation)
    return trained(config, BUILD / f"unaugmented-{seed}")


def fine_tuned(model, seed):
    """On B alone and without recolouring, as published, so that a model may forget A."""
    config, start = second_stage(seed), model(seed)
    changes = {
        "steps": 200,
        "optimizer": replace(config.optimizer, learning_rate=3e-4),
        "augmentation": replace(config.augmentation, recolor=0.0, colorblind=()),
        "data": (replace(config.data[0], folder=data("trainB"), held_out=48),),
    }
    return trained(replace(config, start=start, **changes), BUILD / f"{start.name}-tuned")


MODELS = {
    "recolor and shapeblind": both,
    "shapeblind alone": unaugmented,
    "recolor alone": recolored,
    "recolor and shapeblind, then B": partial(fine_tuned, both),
    "shapeblind alone, then B": partial(fine_tuned, unaugmented),
}


def report(name, runs, test):
    """A row of the table. The interval resamples images, and leaves out the spread between seeds."""
    results = [tested(run, data(test)) for run in runs]
    right = np.array([result["right"] for result in results])
    default = right[:, SEMANTICS.index("probabilistic")]
    color, shape, seen_color, seen_shape = np.concatenate([result["objects"] for result in results]).T
    # Spheres come in every colour under both conditions.
    tied, gray = shape != "sphere", color == "gray"
    cells = [
        "{:.1%} ({:.1%} to {:.1%})".format(
            default.mean(), *bootstrap_interval(default.mean(0), results[0]["image"])
        ),
        ", ".join(f"{share:.1%}" for share in default.mean(1)),
        *(f"{right[:, SEMANTICS.index(semantics)].mean():.1%}" for semantics in ("crisp", "threshold")),
        *(f"{(shape == seen_shape)[subset].mean():.1%}" for subset in (tied, tied & gray)),
        f"{(color == seen_color)[tied].mean():.1%}",
    ]
    print(f"| {name} | {test} | {' | '.join(cells)} |", flush=True)


def main():
    parser = Options(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--choosing", action="store_true")
    arguments = parser.parse_args()
    use_cache()
    print(
        "| model | test | accuracy (95% interval) | by seed | crisp | threshold | shape | if gray | colour |"
    )
    print("|---" * 9 + "|")
    for name, model in list(MODELS.items())[: 1 if arguments.choosing else None]:
        runs = [model(seed) for seed in arguments.seeds]
        for test in ("valB",) if arguments.choosing else ("testA", "testB"):
            report(name, runs, test)


if __name__ == "__main__":
    main()
