"""The arguments that several commands take."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.inference.semantics import MIN_VALIDITY, SEMANTICS
from symvqa.language import limits
from symvqa.language.domain_file import load_domain, shipped_names
from symvqa.language.errors import InputError, listing, located
from symvqa.language.text import decode

if TYPE_CHECKING:
    from symvqa.language.domain import Domain
    from symvqa.language.program import Program


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program", metavar="PROGRAM", help="program text, a .svq file, or - for standard input"
    )


def add_domain(parser: argparse.ArgumentParser) -> None:
    names = listing(shipped_names())
    parser.add_argument(
        "--domain",
        metavar="D",
        help=f"{names}, or a TOML file (default: that of a given model, gqa for a photograph in `run`, "
        "`ask` and `repl`, that of the questions' format in `eval`, or else clevr)",
    )


def add_scenes(parser: argparse.ArgumentParser, pictures: str, **described: Any) -> None:
    """`--scenes`, or else the option that names pictures."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--scenes", metavar="FILE", help="scenes, scene graphs or a detector's results")
    source.add_argument(pictures, **described)
    add_numbering(parser)


def add_numbering(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--numbering",
        type=str.lower,
        choices=("ids", "from0", "from1"),
        help="the class numbers of detections in --scenes: the domain's category ids, or its classes in "
        "order from 0 (YOLO, Detectron2) or from 1 (Ultralytics' results files) (default: the file's own "
        "class names, or else ids for `category_id` and from0 for YOLO labels)",
    )


def add_subject(parser: argparse.ArgumentParser) -> None:
    """One scene of a file, or one image."""
    add_scenes(parser, "--image", metavar="FILE", help="a photograph or a CLEVR render")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--index", type=int, metavar="I", help="the scene's position in the file (default: 0)")
    which.add_argument("--image-id", metavar="ID", help="the scene's image_id, image_index or image_filename")
    parser.add_argument(
        "--picture",
        metavar="FILE",
        help="the scene's image, for the HTML page. Its name chooses the scene, and must not contradict "
        "--index or --image-id",
    )


def add_execution(parser: argparse.ArgumentParser, *, json: bool = True) -> None:
    parser.add_argument(
        "--perception",
        metavar="DIR",
        help="a trained perception model (default: the shipped one for CLEVR's renders, or OWL-ViT for "
        "photographs)",
    )
    add_domain(parser)
    parser.add_argument(
        "--semantics",
        default="probabilistic",
        type=str.lower,
        choices=SEMANTICS,
        help="how probabilities are computed (default: %(default)s)",
    )
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_explanation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", action="store_true", help="print each operation's weight and value")
    parser.add_argument("--html", metavar="OUT", help="write a page that shows each step on the scene")
    add_overwrite(parser)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="let OUT replace a file that is not an earlier output, but never an input",
    )


def add_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parser", metavar="DIR", help="a trained parser (default: the shipped one for the domain)"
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


def check_output(option: str, out: str | Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuses what cannot be written, a folder, one of the inputs, and a file in a folder of input."""
    if out is None:
        return
    _check_writable(option, Path(out))
    if not Path(out).exists():
        return
    if Path(out).is_dir():
        raise InputError(f"{out or '.'}: {option} needs the name of a file, and this is a folder")
    # Program text is among the inputs, and `Path.exists` fails on a name that is too long.
    given = [source for source in inputs if source is not None and os.path.exists(source)]  # noqa: PTH110
    is_page = Path(out).suffix.lower() == ".html"
    if any(
        Path(out).samefile(source) or (not is_page and Path(out).parent.samefile(source)) for source in given
    ):
        raise InputError(f"{out}: {option} would overwrite an input")


def _check_writable(option: str, out: Path) -> None:
    if out.exists() and not os.access(out, os.W_OK):
        raise InputError(f"{out}: {option} cannot write it: it is read-only")
    if out.is_file() or not out.exists():
        folder = next(parent for parent in out.resolve().parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{out}: {option} cannot write in {folder}: {error.strerror}") from None


def inputs(arguments: argparse.Namespace) -> list[str | None]:
    """The arguments that may name something to read."""
    names = ("program", "scenes", "image", "picture", "domain", "perception", "parser", "modules")
    return [getattr(arguments, name, None) for name in names]


def chosen_domain(arguments: argparse.Namespace) -> Domain:
    """`--domain`, or else that of `--modules`, `--perception` or `--parser`, or else CLEVR."""
    modules, perception, parser = (getattr(arguments, n, None) for n in ("modules", "perception", "parser"))
    if perception is not None and getattr(arguments, "scenes", None) is not None:
        raise InputError("--perception reads images, so it has no use with --scenes")
    folders = [folder for folder in (modules, perception, parser) if folder is not None]
    if arguments.domain is not None or not folders:
        return load_domain("clevr" if arguments.domain is None else arguments.domain)
    from symvqa.models.saving import describe_model

    return describe_model(folders[0], None, dict).domain


def picture_decides(arguments: argparse.Namespace) -> bool:
    """Whether the image has to say which perception and domain are for it."""
    chosen = (getattr(arguments, name, None) for name in ("domain", "perception", "parser", "modules"))
    return arguments.image is not None and all(value is None for value in chosen)


def read_program(arguments: argparse.Namespace) -> Program:
    from symvqa.language.frontend.checker import parse

    domain, (text, name) = chosen_domain(arguments), program_text(arguments)
    return parse(text, domain, name=name)


def program_text(arguments: argparse.Namespace) -> tuple[str, str]:
    """The text, and what errors call it."""
    given: str = arguments.program
    is_file = given.lower().endswith((".svq", ".svq.txt")) and "\n" not in given
    if given != "-" and not is_file:
        return given, "program"
    name = given if is_file else "<stdin>"
    with located(name), Path(given).open("rb") if is_file else sys.stdin.buffer as file:
        # No character takes more than four bytes, so this is enough to tell that the limit is passed.
        return decode(file.read(4 * limits.PROGRAM_CHARACTERS + 8)), name
