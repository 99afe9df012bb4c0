"""The arguments that several commands take."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from symvqa.executor.semantics import SEMANTICS
from symvqa.language import limits
from symvqa.language.errors import located
from symvqa.language.text import decode

if TYPE_CHECKING:
    from symvqa.language.ir import Program


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program", metavar="PROGRAM", help="program text, a .svq file, or - for standard input"
    )


def add_domain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--domain", default="clevr", metavar="D", help="clevr (the default), coco, or a TOML file"
    )


def add_execution(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scenes", required=True, metavar="FILE", help="scenes in CLEVR's format, or COCO-style detections"
    )
    add_domain(parser)
    parser.add_argument(
        "--semantics", default="probabilistic", type=str.lower, choices=SEMANTICS, help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def read_program(arguments: argparse.Namespace) -> Program:
    from symvqa.language.checker import parse

    given: str = arguments.program
    is_file = given.lower().endswith(".svq") and "\n" not in given
    if given != "-" and not is_file:
        return parse(given, arguments.domain)
    name = given if is_file else "<stdin>"
    with located(name), Path(given).open("rb") if is_file else sys.stdin.buffer as file:
        # No character takes more than four bytes, so this is enough to tell that the limit is passed.
        text = decode(file.read(4 * limits.PROGRAM_CHARACTERS + 8))
    return parse(text, arguments.domain, name=name)
