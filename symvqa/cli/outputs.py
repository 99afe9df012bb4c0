"""`--html` and `--predictions` replace only an empty file or an earlier output, known by its content.

`--overwrite` lets them replace any file but an input or each other. They are checked before anything runs,
and written whole or not at all. A replaced file keeps its permissions.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from symvqa.cli import options
from symvqa.language.errors import InputError
from symvqa.language.text import fold

if TYPE_CHECKING:
    from symvqa.datasets.questions import Questions

_LONGEST = 2**28
"""Characters that are read of a file. The largest data set's submission has fewer."""

_OVERWRITE = "pass --overwrite"
_NUMBER = re.compile(r"(-?\d+([./]\d+)?(e[-+]?\d+)?)?")
_WORDLESS = re.compile(r"yes|no|True|False|\[[-\d, ]*\]")
"""A truth, or a set of objects."""


def check_page(arguments: argparse.Namespace) -> None:
    options.check_output("--html", arguments.html, options.inputs(arguments))
    if arguments.html is not None and not arguments.overwrite:
        check_kind("--html", Path(arguments.html), "a page", is_page, _OVERWRITE)


def check_predictions(arguments: argparse.Namespace, files: Sequence[Questions]) -> None:
    if arguments.predictions is not None and not arguments.overwrite:
        out = arguments.predictions
        check_kind("--predictions", out, "predictions", lambda text: _are_answers(text, files), _OVERWRITE)


def check_kind(option: str, out: Path, kind: str, is_of_kind: Callable[[str], bool], remedy: str) -> None:
    """An empty file, as from `mktemp`, has nothing to lose. Nor has a pipe or a device."""
    if not out.is_file():
        return
    with out.open(encoding="utf-8", errors="replace") as file:
        text = file.read(_LONGEST)
    if text and not is_of_kind(text):
        raise InputError(
            f"{out}: {option} would replace this file, which does not look like {kind} from symvqa\n"
            f"help: choose another name, or {remedy}"
        )


def is_page(text: str) -> bool:
    return text.startswith("<!doctype html>") and '<body class="symvqa">' in text


def _are_answers(text: str, files: Sequence[Questions]) -> bool:
    from symvqa.datasets.registry import FORMATS

    if any(format.is_submission(text) for format in FORMATS):
        return True
    words = {line for line in set(text.splitlines()) if not _NUMBER.fullmatch(line)}
    if not words:
        # Any column of numbers looks like counts, so it needs one for each question.
        return text.count("\n") == sum(map(len, files))
    unknown = _parts(word for word in words if not _WORDLESS.fullmatch(word))
    for file in files:
        unknown -= _parts((*file.domain.outcomes, *file.domain.names))
        # `which` answers with a label of the program's own, and `choose` with a word that it may bring.
        for record in file.records:
            if unknown and record.program_text:
                names = re.findall(r'"([^"]*)"|([\w-]+)', record.program_text)
                unknown -= _parts(quoted or bare for quoted, bare in names)
    return not unknown


def _parts(answers: Iterable[str]) -> set[str]:
    """An answer may be several values, as in `black/white`."""
    return {fold(part) for answer in answers for part in answer.split("/")}
