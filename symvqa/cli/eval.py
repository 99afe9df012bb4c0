"""With `--json`, `eval` prints one object.

| field | meaning |
|---|---|
| `count` | The questions that were run and have a true `answer` |
| `accuracy` | From 0 to 1, or null if `count` is 0. A question that gets no answer is wrong |
| `skipped` | How many have no scene, image or program (with `--from-text`, no text) |
| `by_type` | `count` and `accuracy` for CLEVR's five types, or else by the program's last operation |
| `failures` | How many got no answer, by status, `invalid_program` or `no_prediction` |
| `methods` | The shares of the questions run that were `exact`, `sampled` or `approximate` |
| `by_file` | `count` and `accuracy` for each question file |
| `metrics` | Each metric that applies, or a text that starts "unavailable, because" |
| `mistakes` | With `--true-scenes`, each wrong one's `question`, true `answer`, `prediction` and `fault` |

With `--from-text`, types are those of the parsed programs. With `--images`, questions whose true answer is
object indices are skipped too, unless `--true-scenes` numbers the objects.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from symvqa.cli import eval_inputs, modules, options, outputs
from symvqa.datasets.files import shown
from symvqa.datasets.format import format_of
from symvqa.datasets.predictions import read_predictions, sentences
from symvqa.datasets.registry import FORMATS
from symvqa.datasets.writing import write_text
from symvqa.language.errors import InputError, listing
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.evaluation.accuracy import Report

_ANSWERLESS = "no question has an `answer`; use --predictions"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--questions",
        required=True,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="files in the format of " + listing(format.name for format in FORMATS if format.read_questions),
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--scenes", metavar="FILE", help="scenes, scene graphs or a detector's results")
    source.add_argument(
        "--images",
        metavar="DIR",
        help="a folder with the questions' images. Photographs need --domain, unless the questions are GQA's",
    )
    source.add_argument(
        "--from-predictions",
        metavar="FILE",
        help="score another system's answers: one a line, by id, or in a submission format",
    )
    parser.add_argument(
        "--from-text", action="store_true", help="parse the questions, and ignore their programs"
    )
    parser.add_argument(
        "--encodings",
        type=Path,
        metavar="DIR",
        help="cache the encodings of photographs there (default: no cache)",
    )
    options.add_numbering(parser)
    options.add_parser(parser)
    options.add_execution(parser)
    modules.add_option(parser)
    parser.add_argument(
        "--predictions",
        type=Path,
        metavar="OUT",
        help="write one answer a line, in the order of question_index, or the data set's submission format",
    )
    parser.add_argument(
        "--html",
        type=Path,
        metavar="OUT",
        help="write a page with the tables, a reliability plot and the 20 most confident mistakes' traces",
    )
    options.add_overwrite(parser)
    eval_inputs.add_metrics(parser)


def main(arguments: argparse.Namespace) -> int:
    modules.check_options(arguments)
    eval_inputs.check_options(arguments)
    eval_inputs.check_outputs(arguments)
    outputs.check_page(arguments)

    from tqdm import tqdm

    from symvqa.cli.cache import use_cache
    from symvqa.evaluation.accuracy import evaluate, score_predictions
    from symvqa.evaluation.report_tables import as_text
    from symvqa.evaluation.summary import summarise

    use_cache()
    system, files, inputs = eval_inputs.read(arguments)
    outputs.check_predictions(arguments, files)
    asked = ", ".join(arguments.questions)
    if not any(map(len, files)):
        raise InputError(f"{asked}: nothing was scored: there are no questions")
    answerless = all(record.answer is None for file in files for record in file.records)
    if (
        answerless
        and not arguments.predictions
        and (arguments.from_text or any(record.has_program for file in files for record in file.records))
    ):
        raise InputError(f"{asked}: nothing was scored: {_ANSWERLESS}")
    if arguments.modules is not None:
        report, summary = modules.evaluate(arguments, files, inputs)
    elif system is None:
        predictions = read_predictions(arguments.from_predictions, files)
        report = score_predictions(files, predictions)
        if wordy := sentences(predictions, files):
            print(
                f"warning: {len(wordy):,} of the predictions have more words than any true answer, such as "
                f"{printable(shown(wordy[0]))}; an answer is not looked for in a sentence",
                file=sys.stderr,
            )
    else:
        with tqdm(total=sum(map(len, files)), unit=" questions", leave=False, delay=1, disable=None) as bar:
            report = evaluate(
                files, system.scenes, system.semantics, bar.update, system.read, system.renumber
            )
    _check_report(arguments, report)
    if arguments.predictions:
        write_text(arguments.predictions, _submission(report))
    if arguments.modules is None:
        summary = summarise(report, inputs, system)
    print(json.dumps(summary) if arguments.json else printable(as_text(summary)), flush=True)
    if arguments.html:
        from symvqa.explain.report import report_page

        pictures = system.scenes.paths if system else None
        page = report_page(summary, report, system, _settings(arguments), pictures, inputs.truth)
        write_text(arguments.html, page)
    return 0


def _check_report(arguments: argparse.Namespace, report: Report) -> None:
    """Warn of what was not scored, and refuse a run that did nothing."""
    skipped = ", ".join(f"{count:,} with {cause}" for cause, count in report.skipped.items())
    advice = (
        next(filter(None, (file.advice() for file in report.files)), None)
        if report.skipped["no program"]
        else None
    )
    skipped += f"; {advice}" if advice else ""
    skipped += f"; {report.unjoined}" if report.unjoined else ""
    if not report.scored and not (arguments.predictions and report.skipped.total() < len(report.predictions)):
        cause = f"skipped {skipped}" if skipped else _ANSWERLESS
        raise InputError(f"{', '.join(arguments.questions)}: nothing was scored: {cause}")
    if skipped:
        hint = "; --true-scenes numbers an image's objects" * (
            "object indices for an answer" in report.skipped
        )
        print(f"warning: skipped {skipped}{hint}", file=sys.stderr)
    if lacking := report.failures["no_prediction"]:
        print(
            f"warning: {lacking:,} of the questions have no prediction, and count as wrong", file=sys.stderr
        )
    if report.invalid:
        count, first = len(report.invalid), printable(report.invalid[0])
        print(
            f"warning: {count:,} of the programs are invalid, and count as wrong; the first is {first}",
            file=sys.stderr,
        )
    if report.misfits:
        count, first = len(report.misfits), report.misfits[0]
        print(
            f"warning: {first}: answer: its program can never give it ({count:,} such, counted wrong)",
            file=sys.stderr,
        )


def _submission(report: Report) -> str:
    lines = (f"{'' if prediction is None else prediction}\n" for prediction in report.predictions)
    return format_of(report.files).submission(report.files, report.predictions) or "".join(lines)


def _settings(arguments: argparse.Namespace) -> dict[str, str]:
    given = {
        "questions": listing(arguments.questions),
        "predictions": arguments.from_predictions,
        **{
            name: getattr(arguments, name) for name in ("scenes", "images", "perception", "modules", "domain")
        },
        "true scenes": arguments.true_scenes,
        "parser": arguments.from_text and (arguments.parser or "the shipped one"),
        "semantics": (arguments.from_predictions, arguments.modules) == (None, None) and arguments.semantics,
    }
    return {name: value for name, value in given.items() if value}
