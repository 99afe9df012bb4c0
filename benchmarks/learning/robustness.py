"""Super-CLEVR's robustness study, on symvqa's own generated scenes.

    python -m benchmarks.learning.robustness [--seeds 0 1 2] [--plot FILE]

It trains recipes/robustness.toml in build/robustness under each variant of the four shifts, and tests
every model across its shift. Run it again to go on after an interruption.
"""

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import replace

from benchmarks.command_line import ROOT, Options
from benchmarks.learning.studies import SEMANTICS, generated, tested, trained
from symvqa.cli.cache import use_cache
from symvqa.evaluation.robustness import distribution_degrade, relative_degrade
from symvqa.training.config import read_config

BUILD = ROOT / "build" / "robustness"
SIZE, IMAGES, QUESTIONS = (288, 192), {"train": 700, "test": 300}, 10
SHIFTS = {
    "complexity": (("easy", "mid", "hard"),) * 2,
    "distribution": (("balanced", "slight", "long"), ("balanced", "head", "tail", "long", "opposite")),
    "composition": (("co-0", "co-1", "co-2"),) * 2,
    "redundancy": (("rd-", "rd", "rd+"),) * 2,
}
"""The variants to train on, and those to test on."""
DEFAULTS = {"easy", "balanced", "co-0", "rd"}
PUBLISHED = {"complexity": 0.1288, "distribution": 0.1372, "composition": 0.07, "redundancy": 0.0084}
"""Prob-NSVQA on Super-CLEVR (Li et al. 2023)."""


def data(split, shift, variant):
    """The folder with the images, and the one with the questions."""
    options = {"count": IMAGES[split], "split": split, "questions": QUESTIONS}
    default = generated(BUILD / f"{split}-default", size=SIZE, **options)
    if variant in DEFAULTS:
        return default, default
    size = None if shift == "redundancy" else SIZE
    shifted = generated(BUILD / f"{split}-{variant}", size=size, **options, **{shift: variant})
    return shifted if size else default, shifted


def model(shift, variant, seed):
    """Perception learns from scene labels and sees no question, so every redundancy has the same model."""
    config, (images, _) = read_config(ROOT / "recipes/robustness.toml"), data("train", shift, variant)
    source = replace(config.data[0], folder=images)
    return trained(
        replace(config, seed=seed, data=(source,), generate=()), BUILD / f"{images.name}-model-{seed}"
    )


def counts(shift, seeds):
    """Right answers by (seed, semantics, trained, tested, image), and questions by (tested, image)."""
    trainings, tests = SHIFTS[shift]
    right = np.zeros((len(seeds), len(SEMANTICS), len(trainings), len(tests), IMAGES["test"]))
    asked = np.zeros(right.shape[-2:])
    for seed, row, column in np.ndindex(len(seeds), len(trainings), len(tests)):
        found = tested(model(shift, trainings[row], seeds[seed]), *data("test", shift, tests[column]))
        asked[column] = np.bincount(found["image"], minlength=IMAGES["test"])
        right[seed, :, row, column] = [
            np.bincount(found["image"], correct, IMAGES["test"]) for correct in found["right"]
        ]
    return right, asked


def degrades(shift, accuracies):
    """By seed and semantics."""

    def degrade(matrix):
        if shift == "distribution":
            return distribution_degrade(**dict(zip(SHIFTS[shift][1], matrix.T, strict=True)))
        return relative_degrade(matrix)

    return np.array([[degrade(matrix) for matrix in accuracy] for accuracy in accuracies])


def study(shift, seeds):
    """Prints a shift's figures. Gives each semantics' accuracies, relative degrade and its 95% interval."""
    (right, asked), (trainings, tests) = counts(shift, seeds), SHIFTS[shift]
    accuracies = right.sum(-1) / asked.sum(-1)
    # The test sets share their random numbers image by image, so one draw of images serves them all.
    draws = np.random.default_rng(0).multinomial(
        IMAGES["test"], np.full(IMAGES["test"], 1 / IMAGES["test"]), 2000
    )
    samples = np.array([degrades(shift, right @ draw / (asked @ draw)).mean(0) for draw in draws])
    found, intervals = degrades(shift, accuracies), np.quantile(samples, [0.025, 0.975], 0)
    print(f"\n{shift}: accuracy as {' / '.join(SEMANTICS)}\n\n| trained on | {' | '.join(tests)} |")
    print("|---" * (1 + len(tests)) + "|")
    for name, row in zip(trainings, 100 * accuracies.mean(0).transpose(1, 2, 0), strict=True):
        print(f"| {name} |", *(" / ".join(f"{figure:.1f}" for figure in cell) + " |" for cell in row))
    for at, name in enumerate(SEMANTICS):
        gap = np.quantile(samples[:, at] - samples[:, -1], [0.025, 0.975])
        print(
            "{}: relative degrade {:.1%} ({:.1%} to {:.1%}); above the default's by {:.1%} to {:.1%};".format(
                name, found[:, at].mean(), *intervals[:, at], *gap
            ),
            f"by seed {found[:, at].round(3).tolist()}",
            flush=True,
        )
    return accuracies.mean(0), found.mean(0), intervals


def plot(results, path):
    figure, places = Figure(figsize=(10, 3.6), layout="constrained"), np.arange(len(results))
    left, right = figure.subplots(1, 2)
    for at, name in enumerate(("crisp", "threshold", "default")):
        spots = places + 0.22 * (at - 1)
        left.bar(spots, [100 * result[1][at] for result in results.values()], 0.2, label=name)
        left.vlines(
            spots, *np.transpose([100 * result[2][:, at] for result in results.values()]), color="black"
        )
        cells = [100 * result[0][at] for result in results.values()]
        right.vlines(spots, [cell.min() for cell in cells], [cell.max() for cell in cells], color=f"C{at}")
        right.plot(spots, [cell.mean() for cell in cells], "o")
    published = [100 * PUBLISHED[result] for result in results]
    left.hlines(published, places - 0.36, places + 0.36, "gray", "dashed", label="Prob-NSVQA on Super-CLEVR")
    left.set(title="Relative degrade, with 95% intervals", ylabel="%, lower is better")
    right.set(title="Accuracy: mean and range of the matrix", ylabel="%")
    for axes in (left, right):
        axes.set_xticks(places, list(results))
    figure.suptitle("symvqa's generated scenes, not Super-CLEVR's")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=80)


def main():
    parser = Options(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--plot", default=BUILD / "robustness.png")
    arguments = parser.parse_args()
    use_cache()
    plot({shift: study(shift, arguments.seeds) for shift in SHIFTS}, arguments.plot)


if __name__ == "__main__":
    main()
