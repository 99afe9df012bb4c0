"""A parser and concepts trained together from answers, beside the two trained separately.

    python -m benchmarks.learning.joint --data DIR [--jobs 2] [--seeds 0 1 2]

Either way the only programs are the parser's 180. Separately, the parser learns from those alone, and the
concepts from its best program for each question. It runs recipes/joint.toml on noisy object features, with
CLEVR's official templates in place of symvqa's grammar.
"""

import json
import multiprocessing

from msgspec.structs import replace

from benchmarks.command_line import ROOT, Options
from benchmarks.learning.concepts import changed, spread
from benchmarks.learning.features import data_table
from symvqa.cli.cache import use_cache
from symvqa.synthetic import QuestionOptions
from symvqa.training.config import make_task, read_config
from symvqa.training.loop import fit
from symvqa.training.reasoner.config import ObjectSource

BUILD = ROOT / "build" / "joint"


def write_parser(templates):
    text, grammar = (ROOT / "recipes/joint-parser.toml").read_text(), 'grammar = "clevr"'
    assert grammar in text
    (BUILD / "joint-parser.toml").write_text(text.replace(grammar, f"templates = '{templates}'"))


def run(together, seed, settings):
    use_cache()
    assignments = [f"together={json.dumps(together)}", f"seed={seed}", "workers=1", *settings]
    files = {"questions": "questions.json", "features": "features.safetensors", "scenes": "scenes.json"}
    source = ObjectSource(**{key: BUILD / "data" / name for key, name in files.items()}, held_out=200)
    config = replace(
        read_config(ROOT / "recipes/joint.toml"),
        data=(source,),
        generate=(),
        parser=BUILD / "joint-parser.toml",
    )
    config = changed(config, assignments)
    return fit(make_task(config), config, BUILD / "-".join(assignments))["validation"]


def main():
    parser = Options(__doc__, ["clevr/templates/CLEVR_1.0_templates"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", nargs="+", default=[])
    arguments = parser.parse_args()
    templates = QuestionOptions(templates=arguments.data / "clevr/templates/CLEVR_1.0_templates")
    data_table(BUILD / "data", 2000, 200, noise=0.3, seed=7, question_options=templates)
    write_parser(arguments.data / "clevr/templates")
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
