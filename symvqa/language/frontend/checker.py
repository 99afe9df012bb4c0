"""Syntax trees to the typed IR: scopes, `def` expansion and the places of errors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from symvqa.language import limits
from symvqa.language.domain import Attribute, Concept, Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import ProgramError, Source, Span, did_you_mean
from symvqa.language.frontend import syntax
from symvqa.language.frontend.arguments import Argument, Word, number_node
from symvqa.language.frontend.signatures import (
    Mismatch,
    apply,
    describe,
    unknown_name,
    weighted,
)
from symvqa.language.ir import OPTION, RUNNABLE, Node, Type, node, predicate, too_long
from symvqa.language.operations import CORE, OPERATIONS
from symvqa.language.program import Program, with_new_words
from symvqa.language.text import read_number


class Bindings(NamedTuple):
    source: Source
    values: Mapping[str, Argument]
    functions: Mapping[str, Function]

    def span(self, at: syntax.Range) -> Span:
        return Span(self.source, *at)


class Function(NamedTuple):
    definition: syntax.Definition
    scope: Bindings


def parse(
    text: str,
    domain: DomainLike = "clevr",
    *,
    name: str = "program",
    functions: Mapping[str, Function] | None = None,
) -> Program:
    """Parse and type-check a program. A fault raises `InputError`, with its line and column.

    Args:
        text: the program. A quoted name in it is always the domain's, and never a `let` or a `def`.
        domain: a domain, or what `load_domain` takes. If it is open, the result's gains any new words.
        name: what errors call the text, such as its file's name.
        functions: replaces the prelude and the domain's `definitions`.

    >>> parse("count(select(RED, ball))")
    Program('select(red, sphere) | count')
    """
    source, checker = syntax.read_source(text, name), Checker(load_domain(domain))
    root = checker.read(source, functions or functions_of(checker.domain))
    # Text that needs a caller's own functions could not be read again without them.
    return with_new_words(Program(root, checker.domain, None if functions else source.text))


@cache
def prelude() -> Mapping[str, Function]:
    """The definitions that every program starts with."""
    return definitions(Path(__file__).with_name("prelude.svq"), {})


def definitions(path: Path, functions: Mapping[str, Function]) -> Mapping[str, Function]:
    """Some functions, followed by those of a file that has only `def`s."""
    scope = Bindings(syntax.read_source(path.read_text("utf-8"), path.name), {}, functions)
    for statement in syntax.parse_statements(scope.source):
        assert isinstance(statement, syntax.Definition)
        scope = _define(statement, scope)
    return scope.functions


def functions_of(domain: Domain) -> Mapping[str, Function]:
    """The prelude, followed by the domain's own `definitions`."""
    text = domain.tables.get("definitions")
    return _own_functions(text, domain) if text else prelude()


@lru_cache(16)
def _own_functions(text: str, domain: Domain) -> Mapping[str, Function]:
    scope = Bindings(syntax.read_source(text, f"{domain.name}: definitions"), {}, prelude())
    for statement in syntax.parse_statements(scope.source):
        if not isinstance(statement, syntax.Definition):
            at = statement.name.at if isinstance(statement, syntax.Binding) else statement.at
            raise ProgramError("a domain's `definitions` are all `def`s", scope.span(at))
        Checker(domain).check_names(statement, scope)
        scope = _define(statement, scope)
    return scope.functions


def _define(definition: syntax.Definition, scope: Bindings) -> Bindings:
    return scope._replace(functions={**scope.functions, definition.name.word: Function(definition, scope)})


def bind(body: Callable[[Node], Argument]) -> Node:
    """The predicate whose body a function gives for a new variable."""
    return predicate(lambda bound: _as_bool(body(bound)))


def option(label: str, body: Argument) -> Node:
    if not label or '"' in label:
        raise ProgramError("a label is not empty and has no double quote")
    return node(OPTION, (_as_bool(body),), Type.OPTION, label)


def _as_bool(body: Argument) -> Node:
    if isinstance(body, Node) and body.type is Type.BOOL:
        return body
    raise ProgramError(
        f"expected a Bool, but this is {describe(body)}", help="`verify` and `exist` give Bools"
    )


def _as_root(value: Argument, span: Span | None = None) -> Node:
    if isinstance(value, Word) or value.type not in RUNNABLE:
        hint = "ask something of the scene, such as `select(...) | count`"
        raise ProgramError(f"a program cannot be just {describe(value)}", span, hint)
    return value


class Checker:
    """Evaluates syntax to nodes for one program, keeping count of its size."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.operations = self.expansions = 0

    def read(self, source: Source, functions: Mapping[str, Function]) -> Node:
        """What a whole text asks."""
        scope, statements = Bindings(source, {}, functions), syntax.parse_statements(source)
        for position, statement in enumerate(statements, 1):
            if isinstance(statement, syntax.Binding):
                scope = scope._replace(
                    values={**scope.values, statement.name.word: self.let(statement, scope)}
                )
            elif isinstance(statement, syntax.Definition):
                self.check_names(statement, scope)
                scope = _define(statement, scope)
            elif position < len(statements):
                hint = "name it with `let`, or end the line with an operator to continue it"
                raise ProgramError(
                    "only the last statement can be an expression", scope.span(statement.at), hint
                )
            else:
                value = self.evaluate(statement, scope, 0)
                if isinstance(value, Word) and not value.meanings:
                    raise self.unknown(value, scope, statement.at)
                return _as_root(value, scope.span(statement.at))
        end = len(source.text.rstrip())
        raise ProgramError("the program asks nothing", scope.span((end, end)), "end it with an expression")

    def let(self, binding: syntax.Binding, scope: Bindings) -> Argument:
        value = self.evaluate(binding.body, scope, 0)
        if isinstance(value, Word) and value.unknown:
            raise self.unknown(value, scope, binding.body.at)
        return value

    def program(self, value: Argument) -> Program:
        return with_new_words(Program(_as_root(value), self.domain))

    def word(self, text: str, qualifier: str | None = None, quoted: bool = False) -> Word:
        """In an open domain a word may be new if it is quoted, or means nothing yet."""
        domain, meanings = self.domain, self.domain.meanings(text, qualifier)
        # Otherwise `next_to` would be a new word of an open domain, which holds of nothing.
        if not meanings and (qualifier or not quoted):
            meanings = domain.meanings(text.replace("_", " "), qualifier)
        if qualifier is None:
            return Word(text, meanings, bool(domain.open) and (quoted or not meanings), quoted)
        if not meanings and domain.open and qualifier in domain.open:
            meanings = (Concept(text, domain.find(Attribute, qualifier), 0),)
        return Word(f"{qualifier}.{text}", meanings)

    def evaluate(self, expression: syntax.Expression, scope: Bindings, depth: int) -> Argument:
        try:
            if depth > limits.NESTING:
                raise ProgramError(
                    f"this is nested more than {limits.NESTING} deep", help="name parts with `let`"
                )
            match expression:
                case syntax.Name(_, word, qualifier, quoted):
                    if not quoted and word in scope.values:
                        return scope.values[word]
                    if not quoted and word == "scene":
                        return apply(word, (), self.domain)
                    return self.word(word, qualifier, quoted)
                case syntax.Numeral(_, digits):
                    return number_node(read_number(digits))
                case syntax.Call():
                    return self.evaluate_call(expression, [], scope, depth)
                case syntax.Chain(_, first, calls):
                    # Infix operators and pipes are flat: only brackets and calls count as nesting.
                    while isinstance(first, syntax.Chain) and first.calls:
                        calls = first.calls + calls
                        first = first.first
                    value, at = self.evaluate(first, scope, depth + (not calls)), first.at
                    for call in calls:
                        value, at = self.evaluate_call(call, [(value, at)], scope, depth), (at[0], call.at[1])
                    return value
                case syntax.Predicate(_, parameter, body):
                    values = scope.values
                    return bind(
                        lambda x: self.evaluate(
                            body, scope._replace(values={**values, parameter: x}), depth + 1
                        )
                    )
                case syntax.Option(_, label, body):
                    return option(label, self.evaluate(body, scope, depth + 1))
                case syntax.Keyword():
                    raise ProgramError("only the last argument can be a weight")
        except RecursionError:
            raise ProgramError("this is nested too deeply", help="name parts with `let`") from None
        except ProgramError as error:
            error.span = error.span or scope.span(expression.at)
            raise

    def evaluate_call(
        self, call: syntax.Call, given: list[tuple[Argument, syntax.Range]], scope: Bindings, depth: int
    ) -> Argument:
        self.check_function(call.function, scope)
        for argument in call.arguments:
            given.append((self.evaluate(argument, scope, depth + 1), argument.at))  # noqa: PERF401
        try:
            result = self.call(call.function.word, [value for value, _ in given], scope.functions, depth)
        except ProgramError as error:
            if error.span:
                error.called_from = scope.span(call.at)
            elif isinstance(error, Mismatch):
                value, at = given[error.position]
                error.span = scope.span(at)
                if isinstance(value, Word) and not value.meanings:
                    error.help = did_you_mean(value.text, [*scope.values, "scene"]) or error.help
            else:
                error.span = scope.span(call.at)
            raise
        if call.weight is None:
            return result
        try:
            if call.weight.name != "weight":
                raise ProgramError(
                    f"only `weight` is set with `=`, not `{call.weight.name}`", help="to compare, write `==`"
                )
            return weighted(call.function.word, result, call.weight.number)
        except ProgramError as error:
            error.span = scope.span(call.weight.at)
            raise

    def call(
        self, name: str, arguments: Sequence[Argument], functions: Mapping[str, Function], depth: int
    ) -> Argument:
        """Apply an operation, or expand a `def`."""
        if name not in functions:
            self.operations += 1
            if self.operations > limits.OPERATIONS:
                raise too_long()
            return apply(name, arguments, self.domain)
        self.expansions += 1
        if self.expansions > 2 * limits.OPERATIONS:
            raise too_long()
        definition, scope = functions[name]
        parameters = [parameter.word for parameter in definition.parameters]
        if len(parameters) != len(arguments):
            takes = f"{len(parameters)} argument{'s' * (len(parameters) != 1)}"
            usage = f"write `{name}({', '.join(parameters)})`"
            if len(arguments) > len(parameters) and all(isinstance(argument, Word) for argument in arguments):
                usage += ", joining concepts with `and`"
            raise ProgramError(f"`{name}` takes {takes}, but has {len(arguments)}", help=usage)
        values = {**scope.values, **dict(zip(parameters, arguments, strict=True))}
        return self.evaluate(definition.body, scope._replace(values=values), depth + 1)

    def check_function(self, name: syntax.Name, scope: Bindings) -> None:
        if name.word not in OPERATIONS and name.word not in scope.functions:
            hint = did_you_mean(name.word, [*OPERATIONS, *scope.functions])
            if self.domain.meanings(name.word):
                hint = f"`{name.word}` is the domain's; give it to an operation, as in `filter({name.word})`"
            raise ProgramError(f"unknown operation `{name.word}`", scope.span(name.at), hint)

    def check_names(self, definition: syntax.Definition, scope: Bindings) -> None:
        """What can be checked of a `def` before its parameters have types."""
        declared, parameters = definition.name, [parameter.word for parameter in definition.parameters]
        if declared.word in CORE:
            raise ProgramError(
                f"`{declared.word}` is a built-in operation", scope.span(declared.at), "choose another name"
            )
        if len(set(parameters)) < len(parameters):
            raise ProgramError(f"`{declared.word}` has two parameters with one name", scope.span(declared.at))
        pending = [(definition.body, frozenset({*parameters, "scene"}), False)]
        while pending:
            expression, bound, compared = pending.pop()
            match expression:
                case syntax.Name(at, word, qualifier, quoted):
                    local = not quoted and (word in bound or word in scope.values)
                    # A name beside `==` may be a label, which only the other side can tell.
                    if not (local or compared) and self.word(word, qualifier, quoted).unknown:
                        raise self.unknown(self.word(word, qualifier), scope, at)
                case syntax.Call(_, function, arguments):
                    if function.word == declared.word and declared.word not in {
                        *scope.functions,
                        *OPERATIONS,
                    }:
                        raise ProgramError(f"`{declared.word}` cannot call itself", scope.span(function.at))
                    self.check_function(function, scope)
                    pending += [(argument, bound, function.word in ("==", "!=")) for argument in arguments]
                case syntax.Chain(_, first, calls):
                    pending.append((first, bound, bool(calls) and calls[0].function.word in ("==", "!=")))
                    pending += [(call, bound, False) for call in calls]
                case syntax.Predicate(_, parameter, body):
                    pending.append((body, bound | {parameter}, False))
                case syntax.Option(_, _, body):
                    pending.append((body, bound, False))

    def unknown(self, word: Word, scope: Bindings, at: syntax.Range) -> ProgramError:
        error = unknown_name(word, self.domain)
        error.span = scope.span(at)
        error.help = did_you_mean(word.text, [*scope.values, "scene"]) or error.help
        return error
