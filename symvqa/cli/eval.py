"""`symvqa eval`: question files, scored by type."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.cli import options
from symvqa.language.errors import InputError

if TYPE_CHECKING:
    from symvqa.evaluation.accuracy import Report
    from symvqa.evaluation.running import SceneSource


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--questions",
        required=True,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="files in CLEVR's or GQA's format",
    )
    options.add_scenes(parser, "--images", metavar="DIR", help="a folder with the questions' images")
    parser.add_argument(
        "--from-text", action="store_true", help="parse the questions, and ignore their programs"
    )
    options.add_parser(parser)
    options.add_execution(parser)
    parser.add_argument(
        "--predictions",
        type=Path,
        metavar="OUT",
        help="write one answer a line, in the order of question_index, or GQA's submission format",
    )


def main(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from symvqa.cli.cache import use_cache
    from symvqa.datasets.files import write_text
    from symvqa.datasets.gqa.questions import submission
    from symvqa.datasets.question_files import read_questions
    from symvqa.evaluation.accuracy import evaluate

    out = arguments.predictions
    if (
        out
        and out.exists()
        and any(map(out.samefile, (*arguments.questions, arguments.scenes or arguments.images)))
    ):
        raise InputError(f"{out}: --predictions would overwrite an input")
    if arguments.parser is not None and not arguments.from_text:
        raise InputError("--parser reads the questions' texts, so it needs --from-text")
    use_cache()
    scenes, read = _source(arguments), None
    if arguments.from_text:
        from symvqa.models.parser.parser import load_parser

        read = load_parser(arguments.parser, scenes.domain).parse
    files = [read_questions(path, scenes.domain) for path in arguments.questions]
    with tqdm(total=sum(map(len, files)), unit=" questions", leave=False, delay=1) as bar:
        report = evaluate(files, scenes, arguments.semantics, bar.update, read)

    skipped = ", ".join(f"{count:,} with {cause}" for cause, count in report.skipped.items())
    if not report.scored and not (out and report.skipped.total() < len(report.predictions)):
        unanswered = (
            "no question has an `answer`; use --predictions"
            if report.predictions
            else "there are no questions"
        )
        cause = f"skipped {skipped}" if skipped else unanswered
        cause += "; --from-text parses the questions" * ("no program" in report.skipped)
        raise InputError(f"{', '.join(arguments.questions)}: nothing was scored: {cause}")
    if skipped:
        print(f"warning: skipped {skipped}", file=sys.stderr)
    if report.misfits:
        count, first = len(report.misfits), report.misfits[0]
        print(
            f"warning: {first}: answer: its program can never give it ({count:,} such, counted wrong)",
            file=sys.stderr,
        )
    if out:
        lines = (f"{'' if each is None else each}\n" for each in report.predictions)
        write_text(out, submission(files, report.predictions) or "".join(lines))
    print(json.dumps(_summary(report)) if arguments.json else _table(report))
    return 0


def _source(arguments: argparse.Namespace) -> SceneSource:
    domain = options.chosen_domain(arguments)
    if arguments.scenes is not None:
        from symvqa.datasets.scene_files import SceneFile

        return SceneFile(arguments.scenes, domain)
    from symvqa.models.perception.folder import ImageFolder
    from symvqa.models.perception.seeing import load_perception

    return ImageFolder(arguments.images, load_perception(arguments.perception, domain))


def _summary(report: Report) -> dict[str, Any]:
    by_type = {
        kind: {"count": n, "accuracy": report.right[kind] / n} for kind, n in sorted(report.scored.items())
    }
    return {
        "count": report.scored.total(),
        "accuracy": report.accuracy,
        "skipped": report.skipped.total(),
        "by_type": by_type,
        "failures": report.failures,
    }


def _table(report: Report) -> str:
    summary = _summary(report)
    rows = [*summary["by_type"].items(), ("all", summary)] if report.scored else []
    lines = [f"{'type':<20}{'count':>10}{'accuracy':>10}"] if rows else ["no question has an answer to score"]
    lines += [f"{kind:<20}{row['count']:>10,}{row['accuracy']:>10.2%}" for kind, row in rows]
    lines += [
        f"{count:,} had no answer: {status.replace('_', ' ')}" for status, count in report.failures.items()
    ]
    return "\n".join(lines)
