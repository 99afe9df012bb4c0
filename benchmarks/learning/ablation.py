"""CCO's ablation on long-tailed, redundant, noisy generated data, with its two plots.

    python -m benchmarks.learning.ablation [--jobs 2] [--seeds 0 1 2] [--plot FILE]

A question is in the tail if it names, or is answered by, a concept with under half its even share of objects.
"""

import json
import multiprocessing
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import symvqa
from benchmarks.command_line import ROOT, Options
from benchmarks.learning.concepts import spread
from benchmarks.learning.features import data_table
from symvqa.cli.cache import use_cache
from symvqa.evaluation.pruning import pruned
from symvqa.language.ir import CONSTANT, Type, walk
from symvqa.models.reasoner.network import Reasoner
from symvqa.synthetic import QuestionOptions, SceneOptions
from symvqa.training.config import read_config
from symvqa.training.loop import fit
from symvqa.training.reasoner.task import ReasonerTask

BUILD = ROOT / "build" / "ablation"
SEMANTICS = ("meanfield", "additive")
LEVELS = [
    ("normalised", False),
    ("normalised", True),
    ("unnormalised", True),
    ("calibrated", True),
    ("calibrated", False),
]
SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.6)
CONFIG = """
model = "reasoner"
steps = 800
batch = 32
questions = 10
seed = {seed}
log_every = 200
checkpoint_every = 800
workers = 1
optimizer = {{ learning_rate = 4e-3 }}
network = {{ semantics = "{semantics}", scoring = "{scoring}", weights = {weights} }}
"""


def frequencies():
    scenes = symvqa.read_scenes(BUILD / "data/scenes.json")
    return np.asarray(scenes.concepts)[np.asarray(scenes.mask)].mean(0)[:-1]


def tail_questions():
    domain, often = symvqa.load_domain(), frequencies()
    rare = {
        value
        for attribute in domain.attributes[:-1]
        for value, share in zip(attribute.values, often[attribute.columns], strict=True)
        if share < 0.5 / len(attribute.values)
    }
    questions = symvqa.read_questions(BUILD / "data/questions.json")
    named = (
        {
            node.detail.name
            for node in walk(program.root)
            if node.operation == CONSTANT and node.type is Type.CONCEPT
        }
        for program in questions.programs
    )
    return np.array(
        [bool(rare & {*words, answer}) for words, answer in zip(named, questions.answers, strict=True)]
    )


def runs(table, tail, seeds, variant):
    """One semantics and level under each seed. A finished one is not run again."""
    use_cache()
    (semantics, (scoring, weights)), bank, rows = variant, None, []
    for seed in seeds:
        path = BUILD / f"{semantics}-{scoring}-{weights}-{seed}.json"
        if not path.exists():
            out = Path(tempfile.mkdtemp(dir=BUILD))
            text = CONFIG.format(
                seed=seed, semantics=semantics, scoring=scoring, weights=str(weights).lower()
            )
            (out / "run.toml").write_text(text + table)
            task = ReasonerTask(config := read_config(out / "run.toml"), bank)
            fit(task, config, out)
            bank, model = task.bank, Reasoner.load(out)
            places, right = map(np.array, zip(*task.marks(model).items(), strict=True))
            row = {
                "all": right.mean(),
                "head": right[~tail[places]].mean(),
                "tail": right[tail[places]].mean(),
            }
            row["norms"] = model.concepts.norms().tolist()
            for order in ("lightest", "random") if (scoring, weights) == ("calibrated", True) else ():
                rng = np.random.default_rng(seed) if order == "random" else None
                marks = (task.marks(model, partial(pruned, share=share, rng=rng)) for share in SHARES)
                row[order] = [np.mean(list(mark.values())) for mark in marks]
            path.write_text(json.dumps(row))
        rows.append(json.loads(path.read_text()))
    return rows


def plot(results, path):
    figure, often = Figure(figsize=(10, 6.5), layout="constrained"), frequencies()
    for semantics, (left, right) in zip(SEMANTICS, figure.subplots(2, 2), strict=True):
        for scoring in ("unnormalised", "calibrated"):
            norms = np.mean([run["norms"][: len(often)] for run in results[semantics, (scoring, True)]], 0)
            correlation = np.corrcoef(np.log(often), norms)[0, 1]
            left.semilogx(often, norms, "o", label=f"{scoring} (r = {correlation:.2f})")
            print(f"{semantics}, {scoring}: the norm's correlation with log frequency is {correlation:.2f}")
        for order in ("lightest", "random"):
            curves = np.array([accuracies[order] for accuracies in results[semantics, ("calibrated", True)]])
            right.plot(SHARES, curves.mean(0), "o-", label=f"{order} first")
            right.fill_between(SHARES, curves.min(0), curves.max(0), alpha=0.2)
            print(f"{semantics}, pruning {SHARES}, {order} first: {curves.mean(0).round(3).tolist()}")
        left.set(title=semantics, xlabel="share of objects with the concept", ylabel="learned norm")
        right.set(title=semantics, xlabel="share of operations pruned", ylabel="accuracy")
        left.legend(), right.legend()
    figure.savefig(path, dpi=80)


def main():
    parser = Options(__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--plot", default=BUILD / "ablation.png")
    arguments = parser.parse_args()
    options = {
        "scene_options": SceneOptions(distribution="long"),
        "question_options": QuestionOptions(redundancy="rd+"),
    }
    table, tail = data_table(BUILD / "data", 2000, 500, **options), tail_questions()
    variants = [(semantics, level) for semantics in SEMANTICS for level in LEVELS]
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        results = dict(
            zip(variants, pool.map(partial(runs, table, tail, arguments.seeds), variants, 1), strict=True)
        )
    print(f"{tail.mean():.0%} of the questions are in the tail\n")
    print("| semantics | concepts | operations | all | head | tail |\n|---|---|---|---|---|---|")
    for (semantics, (scoring, weights)), rows in results.items():
        figures = " | ".join(spread([row[part] for row in rows]) for part in ("all", "head", "tail"))
        print(f"| {semantics} | {scoring} | {'learned' if weights else 'equal'} | {figures} |")
    plot(results, arguments.plot)


if __name__ == "__main__":
    main()
