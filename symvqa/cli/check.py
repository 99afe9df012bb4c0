"""`symvqa check`: a program's type and normal form, and whether `meanfield` is exact for it."""

from __future__ import annotations

import argparse

from symvqa.cli import options
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.errors import Unsupported
from symvqa.language.printable import printable
from symvqa.language.program import Program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_domain(parser)


def main(arguments: argparse.Namespace) -> int:
    from symvqa.inference.engines.exactness import first_approximation

    program = options.read_program(arguments)
    verdict = "exact"
    try:
        # Some limits show only in lowering.
        MEANFIELD.lower(program)
        found = first_approximation(program)
    except Unsupported as error:
        verdict, found = f"refuses it: {error.message.replace('`meanfield`', 'it')}", None
    if found:
        step = " ".join(str(Program(found.step, program.domain)).replace("\n", "; ").split())
        verdict = f"approximates at step {program.steps.index(found.step) + 1}, `{step}`: {found.reason}"
    print(printable(f"# type: {program.type.value}\n# meanfield: {verdict}\n{program}"))
    return 0
