"""Programs that say what their questions take for granted."""

from __future__ import annotations

from collections import Counter

from symvqa.language.ir import Node, Type, node
from symvqa.language.program import Program


def presupposing(program: Program) -> Program:
    """A yes-or-no program in which a relation starts from one thing, which is known to be there.

    GQA writes "Is the young woman left of a chair?" so that it is false if nobody is young.

    >>> from symvqa import parse
    >>> presupposing(parse("select(red) | relate(left) | exist"))
    Program('select(red) | pick | relate(left) | exist')
    """
    if program.type is not Type.BOOL:
        return program
    readers = Counter(argument for step in program.nodes for argument in step.arguments)
    tested = {step.arguments[0] for step in program.nodes if step.operation == "exist" and readers[step] < 2}
    for step in reversed(program.nodes):
        if step in tested and step.operation == "filter" and readers[step] == 1:
            tested.add(step.arguments[0])
    # A pick that two steps read would run the program once for each object.
    made: dict[Node, Node] = {}
    for step in program.nodes:
        arguments = [made[argument] for argument in step.arguments]
        follows = step in tested and step.operation in ("relate", "same")
        if follows and arguments[0].type is Type.SET and readers[step] == readers[step.arguments[0]] == 1:
            arguments[0] = node("pick", (arguments[0],), Type.OBJECT)
        made[step] = node(step.operation, tuple(arguments), step.type, step.detail)
    return Program(made[program.root], program.domain)
