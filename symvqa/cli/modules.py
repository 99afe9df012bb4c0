"""`--modules`: `run` and `eval` by neural modules, in place of perception and the executor."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.cli import options, reporting
from symvqa.cli.cache import use_cache
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.errors import InputError

if TYPE_CHECKING:
    from symvqa.datasets.questions import Questions
    from symvqa.evaluation.accuracy import Report
    from symvqa.evaluation.summary import RunSettings
    from symvqa.language.program import Program

_UNUSED = dict.fromkeys([
    "scenes", "numbering", "index", "image_id", "picture", "from_predictions", "perception", "encodings",
    "training_scenes", "gold_boxes",
]) | {"diagnostics": False, "semantics": "probabilistic", "min_validity": MIN_VALIDITY}  # fmt: skip
"""The options that need objects, with their defaults."""


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--modules", metavar="DIR", help="trained neural modules, in place of perception and the executor"
    )


def check_options(arguments: argparse.Namespace) -> None:
    for name, default in _UNUSED.items():
        if arguments.modules is not None and getattr(arguments, name, default) != default:
            raise InputError(
                f"--modules runs on pixels, with no objects, so --{name.replace('_', '-')} has no use"
            )


def run(arguments: argparse.Namespace, program: Program) -> int:
    use_cache()
    from symvqa.explain.attention import attention_trace
    from symvqa.inference.causes import REFUSALS
    from symvqa.models.modules.answering import load_modules

    modules = load_modules(arguments.modules, program.domain)
    if arguments.trace or arguments.html is not None:
        modules.check_attends()
    answer = modules.run(program, arguments.image)
    text = (
        reporting.answer_lines(answer) if answer.status == "ok" else f"no answer: {REFUSALS[answer.status]}"
    )
    content = reporting.fields(answer) | {"program": str(program), "cause": None}
    return reporting.conclude(
        content, text, arguments, lambda _: attention_trace(modules, program, arguments.image)
    )


def evaluate(
    arguments: argparse.Namespace, files: Sequence[Questions], settings: RunSettings
) -> tuple[Report, dict[str, Any]]:
    """The report, and its summary. Of the metrics that need --true-scenes, only attention applies."""
    from tqdm import tqdm

    from symvqa.datasets.scene_files import SceneFile
    from symvqa.evaluation import accuracy
    from symvqa.evaluation.modules import measure_attention, run_modules
    from symvqa.evaluation.summary import summarise
    from symvqa.evaluation.true_scenes import TrueScenes
    from symvqa.models.modules.answering import load_modules
    from symvqa.models.modules.maps import FeatureMaps
    from symvqa.models.parser.parser import load_parser

    modules, truth = load_modules(arguments.modules, options.chosen_domain(arguments)), None
    maps = FeatureMaps(Path(arguments.images), modules.domain, modules.backbone)
    read = load_parser(arguments.parser, modules.domain).parse if arguments.from_text else None
    if arguments.true_scenes is not None:
        modules.check_attends()
        if maps.paths is None:
            raise InputError("--true-scenes measures attention in pixels, so it needs a folder of images")
        truth = TrueScenes(SceneFile(arguments.true_scenes, modules.domain), maps)
    with tqdm(total=sum(map(len, files)), unit=" questions", leave=False, delay=1, disable=None) as bar:
        report = accuracy.evaluate(
            files, maps, progress=bar.update, read=read, run=partial(run_modules, modules)
        )
    summary = summarise(report, replace(settings, diagnosed=0), None)
    if truth and report.scored:
        summary["metrics"]["attention"] = measure_attention(
            modules, maps, report, truth, arguments.sample, read
        )
    return report, summary
