"""The arguments that several commands take."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.executor.semantics import MIN_VALIDITY, SEMANTICS
from symvqa.language import limits
from symvqa.language.errors import InputError, located
from symvqa.language.text import decode

if TYPE_CHECKING:
    from symvqa.language.domain import Domain
    from symvqa.language.ir import Program


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program", metavar="PROGRAM", help="program text, a .svq file, or - for standard input"
    )


def add_domain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--domain", metavar="D", help="clevr (the default), coco, gqa, or a TOML file")


def add_scenes(parser: argparse.ArgumentParser, pictures: str, **described: Any) -> None:
    """`--scenes`, or else the option that names pictures."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--scenes", metavar="FILE", help="scenes in CLEVR's or GQA's format, or COCO detections"
    )
    source.add_argument(pictures, **described)


def add_execution(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--perception", metavar="DIR", help="a trained model, with its domain, in place of the shipped one"
    )
    add_domain(parser)
    parser.add_argument(
        "--semantics", default="probabilistic", type=str.lower, choices=SEMANTICS, help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parser", metavar="DIR", help="a trained parser, with its domain, in place of the shipped one"
    )


def add_min_validity(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-validity",
        type=float,
        default=MIN_VALIDITY,
        metavar="P",
        help="give no answer if the presuppositions are less likely than this (default: %(default)s)",
    )


def check_min_validity(arguments: argparse.Namespace) -> None:
    if not 0 <= arguments.min_validity <= 1:
        raise InputError("--min-validity is a probability, from 0 to 1")


def chosen_domain(arguments: argparse.Namespace) -> Domain:
    """`--domain`, or else that of `--perception`, or else that of `--parser`, or else CLEVR."""
    from symvqa.language.domain_file import load_domain

    perception, parser = (getattr(arguments, name, None) for name in ("perception", "parser"))
    if perception is not None and getattr(arguments, "scenes", None) is not None:
        raise InputError("--perception reads images, so it has no use with --scenes")
    if (perception is None and parser is None) or arguments.domain is not None:
        return load_domain("clevr" if arguments.domain is None else arguments.domain)
    from symvqa.models.parser import architecture as reading
    from symvqa.models.perception import architecture as seeing
    from symvqa.models.saving import describe_model

    if perception is not None:
        return describe_model(perception, seeing.KIND, seeing.Architecture).domain
    return describe_model(arguments.parser, reading.KIND, reading.Description).domain


def read_program(arguments: argparse.Namespace, domain: Domain | None = None) -> Program:
    from symvqa.language.checker import parse

    given: str = arguments.program
    domain = domain or chosen_domain(arguments)
    is_file = given.lower().endswith(".svq") and "\n" not in given
    if given != "-" and not is_file:
        return parse(given, domain)
    name = given if is_file else "<stdin>"
    with located(name), Path(given).open("rb") if is_file else sys.stdin.buffer as file:
        # No character takes more than four bytes, so this is enough to tell that the limit is passed.
        text = decode(file.read(4 * limits.PROGRAM_CHARACTERS + 8))
    return parse(text, domain, name=name)
