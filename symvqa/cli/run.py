"""`symvqa run`: one program on one scene or image."""

from __future__ import annotations

import argparse
from functools import partial

from symvqa.cli import modules, options, outputs, reporting
from symvqa.language.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_subject(parser)
    options.add_execution(parser)
    modules.add_option(parser)
    options.add_min_validity(parser)
    options.add_explanation(parser)


def main(arguments: argparse.Namespace) -> int:
    from symvqa.language.frontend import syntax
    from symvqa.language.frontend.checker import parse

    modules.check_options(arguments)
    domain = options.chosen_domain(arguments)
    text, name = options.program_text(arguments)
    # What can be checked is, before anything slow. A scene file or a picture may yet bring other words.
    settled = arguments.scenes is None and not options.picture_decides(arguments)
    program = parse(text, domain, name=name) if settled else None
    if program is None:
        syntax.parse_statements(syntax.read_source(text, name))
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
    program = program or parse(text, subject.domain, name=name)
    subject.look_for(program)
    answer = subject.answer(program)
    traced = partial(subject.trace, program, answer=answer)
    return reporting.conclude(*subject.report(answer, program), arguments, traced)
