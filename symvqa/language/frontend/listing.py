"""A program's text with the place of each step, and the names that its author gave."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, Source
from symvqa.language.frontend import syntax
from symvqa.language.frontend.arguments import Argument
from symvqa.language.frontend.checker import Bindings, Checker, functions_of
from symvqa.language.ir import Node, walk
from symvqa.language.program import Program


class Listing(NamedTuple):
    """Attributes:
    text: as it was typed, or the normal form of a program that was not.
    spans: for each step, the words that ask for it. A step of the prelude has the word that calls it.
    names: a step's `let` name, and a predicate's name for its variable.
    """

    text: str
    spans: dict[Node, list[syntax.Range]]
    names: dict[Node, str]


def listing_of(program: Program) -> Listing:
    """It reads the text again, so that programs which are never shown pay nothing for their places."""
    text, found = program.text or str(program), {}
    recorder = _Recorder(program.domain, Source("program", text))
    # Words that an open domain lacks may not read back as they were. Such a text has no marks.
    with suppress(InputError):
        again = walk(recorder.read(recorder.source, functions_of(program.domain)))
        if [node.operation for node in again] == [node.operation for node in program.nodes]:
            found = dict(zip(program.nodes, map(_key, again), strict=True))
    return Listing(
        text,
        {step: sorted(recorder.spans[found[step]]) for step in program.steps if step in found},
        {node: recorder.names[key] for node, key in found.items() if key in recorder.names},
    )


def _key(node: Node) -> tuple[Any, ...]:
    """Without its type, which a comparison may change."""
    return node.operation, node.arguments, node.detail


class _Recorder(Checker):
    def __init__(self, domain: Domain, source: Source) -> None:
        super().__init__(domain)
        self.source = source
        self.spans: dict[Any, set[syntax.Range]] = defaultdict(set)
        self.names: dict[Any, str] = {}
        self._latest: Any = None

    def let(self, binding: syntax.Binding, scope: Bindings) -> Argument:
        if isinstance(value := super().let(binding, scope), Node):
            self.names.setdefault(_key(value), self.source.text[slice(*binding.name.at)])
        return value

    def evaluate(self, expression: syntax.Expression, scope: Bindings, depth: int) -> Argument:
        value: Any = super().evaluate(expression, scope, depth)
        if isinstance(expression, syntax.Predicate):
            # Binding renumbers the variable, and so makes new nodes of the body that was just evaluated.
            for before, after in zip(
                *(map(_key, walk(b)) for b in (self._latest, value.arguments[1])), strict=True
            ):
                if before in self.spans:
                    self.spans[after] |= self.spans[before]
                if before in self.names:
                    self.names.setdefault(after, self.names[before])
            self.names.setdefault(_key(value), expression.parameter)
        elif isinstance(expression, syntax.Name) and expression.word == "scene":
            self._mark(value, expression, scope)
        self._latest = value
        return value

    def evaluate_call(self, call: syntax.Call, given: Any, scope: Bindings, depth: int) -> Argument:
        value = super().evaluate_call(call, given, scope, depth)
        self._mark(value, call.function, scope, [argument for argument, _ in given])
        return value

    def _mark(self, value: Argument, word: syntax.Name, scope: Bindings, given: Any = ()) -> None:
        """Its own value has the word, and so do the steps behind it that no word of the text has."""
        if isinstance(value, Node) and scope.source is self.source:
            for node in walk(value, lambda node: node is value or _key(node) not in self.spans):
                if (node is value and node not in given) or _key(node) not in self.spans:
                    self.spans[_key(node)].add(word.at)
