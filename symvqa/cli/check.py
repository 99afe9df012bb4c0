"""`symvqa check`: a program's type and its normal form, without loading JAX."""

from __future__ import annotations

import argparse

from symvqa.cli import options
from symvqa.language.printable import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_domain(parser)


def main(arguments: argparse.Namespace) -> int:
    from symvqa.vector.lowering.lower import lower

    program = options.read_program(arguments)
    # Some limits show only in lowering.
    lower(program)
    print(printable(f"# type: {program.type.value}\n{program}"))
    return 0
