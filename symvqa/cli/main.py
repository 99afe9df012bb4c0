"""The exit status is 0 for an answer, 1 for none, and 2 for bad input.

There is no answer if a presupposition fails, or if an image or a question is refused. A scene that lacks
something that the program names is bad input, and so is an `eval` that skips every question.
"""

from __future__ import annotations

import argparse
import gc
import importlib
import re
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from symvqa.cli.reporting import print_error
from symvqa.language.errors import InputError

COMMANDS = {
    "run": "run a program on a scene or an image",
    "ask": "ask a question in English about an image",
    "repl": "write programs by hand, on a scene or an image",
    "check": "check a program and print its type",
    "eval": "run question files and score the answers",
    "generate": "make scenes, questions and images",
    "train": "train a model from a TOML config",
}


def command_line() -> NoReturn:
    """The process. Collecting cycles would take a third of its time, and there are hardly any to find."""
    if sys.argv[1:2] not in (["generate"], ["train"]):
        gc.disable()
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="symvqa", description="Run programs over uncertain scenes.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:
            module = importlib.import_module(f"symvqa.cli.{name}")
            module.add_arguments(command)
    # With a space in it, a program such as `-count(scene)` is not taken for an option.
    arguments = parser.parse_args(
        [argument + " " if re.match(r"-[^-].*[(|]", argument) else argument for argument in argv]
    )
    # Pillow warns of an image that our own limit is about to refuse.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    try:
        return module.main(arguments)
    except BrokenPipeError:
        return 141
    except (InputError, OSError) as error:
        print_error(error)
    except KeyboardInterrupt:
        return 130
    return 2
