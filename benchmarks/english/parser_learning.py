"""What a parser learns from limited data. Each experiment trains a recipe from scratch, and scores answers.

    python -m benchmarks.english.parser_learning closure few-programs --seeds 0 1 2 --data DIR

CLEVR's official templates take the place of the recipes' grammar. A run that `--out` already holds
is not trained again.
"""

import statistics
from pathlib import Path

from msgspec.structs import replace

import symvqa
from benchmarks.command_line import ROOT, Options
from benchmarks.english.parser import closure, official
from symvqa.datasets.documents import read_json
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.models.parser.operations import OperationGrammar
from symvqa.synthetic.questions.families import LONGEST_SHORT
from symvqa.training.config import make_task, read_config
from symvqa.training.loop import fit
from symvqa.training.parser.config import TextSource
from symvqa.training.parser.sources import records

NEEDS = ("templates", "val/scenes.json", "val/questions.json", "val/official_text_questions.json", "closure")

# Relations in comparisons of counts, on both sides of other comparisons and under "or", and three hops.
# Family 3 stays, as the only other one that asks for equal counts is hardly ever drawn.
HELD_OUT = (*range(4, 9), 15, 18, 21, 24, 67, 70, 71, *range(72, 78))


def long_programs(clevr):
    questions = symvqa.read_questions(clevr / "val" / "questions.json")
    nodes = [question["program"] for question in read_json(clevr / "val" / "questions.json")["questions"]]
    return [questions.only([at for at, node in enumerate(nodes) if len(node) > LONGEST_SHORT])]


def held_out_templates(clevr):
    """Only this experiment chooses among designs, so it asks its own questions and leaves `val` alone."""
    source = TextSource(
        templates=clevr / "templates", count=2000, without=tuple(set(range(90)) - set(HELD_OUT))
    )
    return records(source, OperationGrammar(symvqa.load_domain()), seed=1000)


# The recipe, changes to its data, changes to its [answers], and the test.
EXPERIMENTS = {
    "held-out": ("parser", {"without": HELD_OUT}, {}, held_out_templates),
    "held-out-plain": ("parser", {"without": HELD_OUT, "recombine": 0.0}, {}, held_out_templates),
    "closure": ("parser", {}, {}, closure),
    "closure-plain": ("parser", {"recombine": 0.0}, {}, closure),
    "length": ("parser", {"length": "short"}, {}, long_programs),
    "length-plain": ("parser", {"length": "short", "recombine": 0.0}, {}, long_programs),
    "few-programs": ("parser-few-programs", {}, {}, official),
    "few-programs-reinforce": ("parser-few-programs", {}, {"estimator": "reinforce"}, official),
    "few-programs-alone": ("parser-few-programs", {}, None, official),
    "answers": ("parser-answers", {}, {}, official),
    "answers-reinforce": ("parser-answers", {}, {"estimator": "reinforce"}, official),
}


def train(name, seed, out, templates):
    recipe, data, answers, _ = EXPERIMENTS[name]
    config = read_config(ROOT / "recipes" / f"{recipe}.toml")
    config = replace(
        config,
        seed=seed,
        data=(replace(config.data[0], grammar=None, templates=templates, **data),),
        answers=replace(config.answers, **answers) if config.answers and answers is not None else None,
    )
    out.mkdir(parents=True, exist_ok=True)
    fit(make_task(config), config, out)


def accuracy(parser, test, beam, clevr):
    if test is held_out_templates:
        asked = test(clevr)
        scenes = symvqa.read_scenes([question.scene for question in asked])
        replies = parser.ask([question.question for question in asked], scenes, beam=beam)
        return statistics.fmean(
            got.answer == question.answer for got, question in zip(replies, asked, strict=True)
        )
    scenes = SceneFile(clevr / "val" / "scenes.json", "clevr")
    return evaluate(test(clevr), scenes, read=lambda texts: parser.parse(texts, beam=beam)).accuracy


def main():
    options = Options(__doc__, [f"clevr/{name}" for name in NEEDS])
    options.add_parts("experiments", EXPERIMENTS)
    options.add_argument("--seeds", nargs="+", type=int, default=[0])
    options.add_argument("--beam", type=int, default=4)
    options.add_argument("--out", type=Path, default=ROOT / "build" / "parsers")
    arguments = options.parse_args()
    clevr = arguments.data / "clevr"
    for name in arguments.experiments:
        found = []
        for seed in arguments.seeds:
            folder = arguments.out / f"{name}-{seed}"
            if not (folder / "model.json").exists():
                train(name, seed, folder, clevr / "templates")
            found.append(accuracy(symvqa.load_parser(folder), EXPERIMENTS[name][3], arguments.beam, clevr))
        seeds = ", ".join(f"{share:.2%}" for share in found)
        print(f"{name:<24}{statistics.fmean(found):.2%}  ({seeds})", flush=True)


if __name__ == "__main__":
    main()
