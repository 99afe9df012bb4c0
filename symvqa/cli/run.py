"""`symvqa run`: one program on one scene or image."""

from __future__ import annotations

import argparse
from functools import partial

from symvqa.cli import options, reporting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_subject(parser)
    options.add_execution(parser)
    options.add_min_validity(parser)
    options.add_explanation(parser)


def main(arguments: argparse.Namespace) -> int:
    domain = options.chosen_domain(arguments)
    # In an open domain a scene file brings words of its own, which the program may use.
    program = (
        None if domain.open and arguments.scenes is not None else options.read_program(arguments, domain)
    )
    options.check_min_validity(arguments)
    options.check_output("--html", arguments.html, options.inputs(arguments))

    from symvqa.cli.cache import use_cache
    from symvqa.cli.subject import Subject

    use_cache()
    subject = Subject(arguments, program.domain if program else domain)
    program = program or options.read_program(arguments, subject.domain)
    subject.look_for(program)
    return reporting.conclude(*subject.run(program), arguments, partial(subject.trace, program))
