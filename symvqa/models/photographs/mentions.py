"""What a program says of the things in a picture, and to what end.

A word means a little more or less by its use, as in CCO's calibration for each kind of module: "the man" is
the one who stands out, while a count of men takes in the faintest.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from symvqa.language.domain import Attribute, Concept, Relation
from symvqa.language.ir import CONSTANT, Node, Type, walk
from symvqa.language.program import Program


class Use(enum.IntEnum):
    COUNTED = 0
    """Every instance matters. Whatever a program does not mention is scored this way too."""
    TESTED = 1
    CHOSEN = 2
    REFERENT = 3
    QUERIED = 4
    COMPARED = 5


class Usage(NamedTuple):
    """Attributes:
    sign: -1 under `not`.
    connective: 1 under `and`, and -1 under `or`.
    """

    use: Use
    sign: int = 1
    connective: int = 0


@dataclass(eq=False)
class Mention:
    """A set that a program describes.

    Attributes:
        clauses: each holds of its members, by one of its concepts. Negated concepts are left out.
        links: relations that its members bear to other mentions.
        presupposed: whether the program has no answer without it.
    """

    usage: Usage
    presupposed: bool
    clauses: list[list[Concept]] = field(default_factory=list)
    links: list[tuple[Relation, Mention]] = field(default_factory=list)


_WORDS = (Type.CONCEPT, Type.RELATION, Type.ATTRIBUTE)
_ANCHORED = ("most", "nth", "nearest", "farthest")


class Mentions:
    """Those of some programs. Where uses differ, a count goes first, and then the earliest program's.

    Attributes:
        concepts, attributes: how each is used.
        relations: the same, by each stored relation's index.
    """

    def __init__(self, programs: Sequence[Program]) -> None:
        self.sets: list[Mention] = []
        self.concepts: dict[Concept, Usage] = {}
        self.attributes: dict[Attribute, Usage] = {}
        self.relations: dict[int, Usage] = {}
        self._seen: dict[tuple[Node, Usage, bool], list[Mention]] = {}
        for program in programs:
            self._visit(program.root, Usage(Use.COUNTED), presupposed=False)

    def _visit(self, node: Node, usage: Usage, *, presupposed: bool) -> list[Mention]:
        """The mentions that a step's objects come from."""
        if (key := (node, usage, presupposed)) not in self._seen:
            self._seen[key] = self._step(node, usage, presupposed)
        return self._seen[key]

    def _step(self, node: Node, usage: Usage, presupposed: bool) -> list[Mention]:
        operation, arguments = node.operation, node.arguments
        if operation in ("scene", "select", "filter"):
            given = operation == "filter"
            found = self._visit(arguments[0], usage, presupposed=presupposed) if given else []
            found = found or [self._new(usage, presupposed)]
            for formula in arguments[given:]:
                self._note(formula, usage)
                for mention in found:
                    mention.clauses += _clauses(formula)
            return found
        if operation in ("relate", "same", "reach"):
            return [self._related(node, usage, presupposed)]
        if operation in ("pick", "unique"):
            use = Use.QUERIED if usage.use is Use.QUERIED else Use.REFERENT
            return self._visit(arguments[0], Usage(use), presupposed=True)
        inner = _inner(node, usage)
        found = []
        # What is asked of a thing goes before what describes it.
        for at, argument in sorted(enumerate(arguments), key=lambda pair: pair[1].type not in _WORDS):
            if argument.type in _WORDS:
                self._note(argument, inner)
            elif argument.type is Type.OBJECT:
                named = operation == "query" and arguments[1].detail.index == 0
                self._visit(argument, Usage(Use.QUERIED if named else Use.REFERENT), presupposed=True)
            else:
                needed = operation in _ANCHORED or (presupposed and operation == "intersect")
                members = self._visit(argument, inner, presupposed=needed)
                found += [] if at and operation == "difference" else members
        return found if node.type in (Type.SET, Type.OBJECT) else []

    def _related(self, node: Node, usage: Usage, presupposed: bool) -> Mention:
        source, link = node.arguments
        every = usage.use is Use.COUNTED and source.type is Type.SET
        others = self._visit(source, usage if every else Usage(Use.REFERENT), presupposed=presupposed)
        mention = self._new(usage, presupposed)
        self._note(link, Usage(Use.COMPARED) if node.operation == "same" else usage)
        if isinstance(relation := _relation(link), Relation):
            for other in others:
                mention.links.append((relation, other))
                other.links.append((relation.inverse, mention))
        return mention

    def _new(self, usage: Usage, presupposed: bool) -> Mention:
        self.sets.append(Mention(usage, presupposed))
        return self.sets[-1]

    def _note(self, node: Node, usage: Usage) -> None:
        # The words that lead up to a queried name describe it, and are not themselves asked for.
        if usage.use is Use.QUERIED and node.type is not Type.ATTRIBUTE:
            usage = usage._replace(use=Use.REFERENT)
        for meaning, used in _meanings(node, usage):
            if isinstance(meaning, Relation) and not meaning.order:
                note(self.relations, meaning.index, used)
            elif isinstance(meaning, Relation | Attribute):
                note(self.attributes, getattr(meaning, "order", meaning), used)
            elif isinstance(meaning, Concept):
                note(self.attributes, meaning.attribute, used)
                note(self.concepts, meaning, used)


def note(usages: dict, key: object, usage: Usage) -> None:  # type: ignore[type-arg]
    if key not in usages or usage.use is Use.COUNTED:
        usages[key] = usage


def _inner(node: Node, usage: Usage) -> Usage:
    """How a step uses its arguments."""
    match node.operation:
        case "and" | "or":
            return usage._replace(connective=1 if node.operation == "and" else -1)
        case "exist" | "verify" | "related" | "any":
            return usage._replace(use=Use.CHOSEN if usage.use is Use.CHOSEN else Use.TESTED)
        case "choose" | "which":
            return Usage(Use.CHOSEN)
        case "query":
            return Usage(Use.COMPARED if usage.use is Use.COMPARED else Use.QUERIED)
        case "==" | "!=":
            return Usage(Use.COMPARED)
        case "union" | "intersect" | "difference" | "not" | ":" | "given" | "if":
            return usage
    return Usage(Use.COUNTED)


def _relation(node: Node) -> object:
    """What a step follows, turned round by any `inverse`."""
    if node.operation == CONSTANT:
        return node.detail
    inner = _relation(node.arguments[0])
    return inner.inverse if isinstance(inner, Relation) else inner


def _meanings(formula: Node, usage: Usage) -> Iterator[tuple[object, Usage]]:
    affirmed = set(walk(formula, lambda node: node.operation != "not"))
    if usage.use is Use.TESTED:
        usage = _inner(formula, usage) if formula.operation in ("and", "or") else usage
    for node in walk(formula):
        if node.operation == CONSTANT:
            yield node.detail, usage if node in affirmed else usage._replace(sign=-1)


def _clauses(formula: Node) -> list[list[Concept]]:
    parts = walk(formula, lambda node: node.operation == "and")
    options = (walk(part, lambda node: node.operation == "or") for part in parts if part.operation != "and")
    leaves = ([node.detail for node in nodes if node.operation != "or"] for nodes in options)
    return [clause for clause in leaves if all(isinstance(leaf, Concept) for leaf in clause)]
