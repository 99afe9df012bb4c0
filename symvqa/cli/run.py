"""`symvqa run`: one program on one scene or image."""

from __future__ import annotations

import argparse
from functools import partial

from symvqa.cli import modules, options, outputs, reporting
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, ProgramError
from symvqa.language.program import Program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_subject(parser)
    options.add_execution(parser)
    modules.add_option(parser)
    options.add_min_validity(parser)
    options.add_explanation(parser)


def main(arguments: argparse.Namespace) -> int:
    modules.check_options(arguments)
    domain = options.chosen_domain(arguments)
    # A scene file may bring words of its own, which the program may use.
    program = None if arguments.scenes is not None else _program(arguments, domain)
    options.check_min_validity(arguments)
    outputs.check_page(arguments)
    if arguments.picture is not None and arguments.html is None:
        raise InputError("--picture is shown on the page, so it needs --html")
    if program and arguments.modules is not None:
        return modules.run(arguments, program)

    from symvqa.cli.cache import use_cache
    from symvqa.cli.subject import Subject

    use_cache()
    subject = Subject(arguments, program.domain if program else domain)
    program = program or options.read_program(arguments, subject.domain)
    subject.look_for(program)
    answer = subject.answer(program)
    traced = partial(subject.trace, program, answer=answer)
    return reporting.conclude(*subject.report(answer, program), arguments, traced)


def _program(arguments: argparse.Namespace, domain: Domain) -> Program:
    try:
        return options.read_program(arguments, domain)
    except ProgramError as error:
        is_a_word = error.message.startswith("unknown") and not error.message.startswith("unknown operation")
        if is_a_word and arguments.domain is None and arguments.perception is None:
            error.help = "\nhelp: ".join(filter(None, [error.help, reporting.PHOTOGRAPHS]))
        raise
