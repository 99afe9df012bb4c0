"""A parser and concepts trained together from answers, beside the two trained separately.

    python benchmarks/learning/joint.py [--jobs 2] [--seeds 0 1 2]

Either way the only programs are the parser's 180. Separately, the parser learns from those alone, and the
concepts from its best program for each question.
"""

import argparse
import json
import multiprocessing

from concepts import ROOT, changed, spread
from features import data_table
from perception import DATA

from symvqa.cli.cache import use_cache
from symvqa.synthetic import QuestionOptions
from symvqa.training.config import make_task, read_config
from symvqa.training.loop import fit

BUILD = ROOT / "build" / "joint"


def run(together, seed, settings):
    use_cache()
    assignments = [f"together={json.dumps(together)}", f"seed={seed}", "workers=1", *settings]
    config = changed(read_config(ROOT / "recipes/joint.toml"), assignments)
    return fit(make_task(config), config, BUILD / "-".join(assignments))["validation"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", nargs="+", default=[])
    arguments = parser.parse_args()
    templates = QuestionOptions(templates=DATA / "clevr/templates/CLEVR_1.0_templates")
    data_table(BUILD / "data", 2000, 200, noise=0.3, seed=7, question_options=templates)
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        started = {
            name: [
                pool.apply_async(run, (name == "together", seed, arguments.set)) for seed in arguments.seeds
            ]
            for name in ("together", "separately")
        }
        for name, pending in started.items():
            rows = [job.get() for job in pending]
            print(name, {figure: spread([row[figure] for row in rows]) for figure in rows[0]}, flush=True)


if __name__ == "__main__":
    main()
