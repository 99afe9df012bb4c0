"""`ask` adds two fields, and its `status` may also be `not_understood`, with a null `program`.

| field | meaning |
|---|---|
| `candidates` | Each `program` that was tried, with its `probability` given the scene |
| `doubt` | Why the question was not understood, or null |
"""

from __future__ import annotations

import argparse
from functools import partial

from symvqa.cli import options, outputs, reporting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", metavar="IMAGE", help="a photograph or a CLEVR render")
    parser.add_argument("question", metavar="QUESTION", help="in English, within quotes")
    options.add_parser(parser)
    options.add_execution(parser)
    options.add_min_validity(parser)
    options.add_explanation(parser)


def main(arguments: argparse.Namespace) -> int:
    domain = options.chosen_domain(arguments)
    options.check_min_validity(arguments)
    outputs.check_page(arguments)

    from symvqa.cli.cache import use_cache
    from symvqa.cli.subject import Subject
    from symvqa.inference import joint
    from symvqa.models.parser.parser import load_parser

    use_cache()
    subject = Subject(arguments, domain)
    [reading] = load_parser(arguments.parser, subject.domain).parse([arguments.question])
    if reading.candidates:
        subject.look_for(*(candidate.program for candidate in reading.candidates))
    [reply] = joint.reply([reading], subject.scene.flat(), [0], arguments.semantics, arguments.min_validity)
    if reply.program is None:
        content = reporting.fields(reply) | {"program": None, "cause": None}
        text = f"not understood: {reply.doubt}"
    else:
        content, text = subject.report(reply, reply.program)
        rivals = [
            candidate
            for candidate in reply.candidates
            if candidate.program != reply.program and candidate.probability >= 0.005
        ]
        text = "\n".join(
            [text, f"program: {reply.program}", *(f"or, at {p:.2f}: {program}" for program, p in rivals)]
        )
    candidates = [
        {"program": str(program), "probability": probability} for program, probability in reply.candidates
    ]
    content |= {"candidates": candidates, "doubt": reply.doubt}
    traced = partial(subject.trace, reply.program, question=arguments.question, answer=reply)
    return reporting.conclude(content, text, arguments, traced)
