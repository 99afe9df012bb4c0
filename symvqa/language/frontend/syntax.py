"""Program text to a syntax tree with source positions."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import lark

from symvqa.language import limits
from symvqa.language.errors import ProgramError, Source, Span
from symvqa.language.text import fold

Range = tuple[int, int]

_GRAMMAR = "grammar/symvqa.lark"


class Name(NamedTuple):
    at: Range
    word: str
    qualifier: str | None = None
    quoted: bool = False


class Numeral(NamedTuple):
    at: Range
    digits: str


class Call(NamedTuple):
    at: Range
    function: Name
    arguments: list[Expression]
    weight: Keyword | None = None


class Keyword(NamedTuple):
    at: Range
    name: str
    number: float


class Chain(NamedTuple):
    """A first value that goes through calls as their first argument: a pipeline, or infix operators."""

    at: Range
    first: Expression
    calls: list[Call]


class Predicate(NamedTuple):
    at: Range
    parameter: str
    body: Expression


class Option(NamedTuple):
    at: Range
    label: str
    body: Expression


class Binding(NamedTuple):
    name: Name
    body: Expression


class Definition(NamedTuple):
    name: Name
    parameters: list[Name]
    body: Expression


Expression = Name | Numeral | Call | Chain | Predicate | Option | Keyword
Statement = Binding | Definition | Expression


def read_source(text: str, name: str) -> Source:
    if len(text) > limits.PROGRAM_CHARACTERS:
        raise ProgramError(f"{name} is longer than {limits.PROGRAM_CHARACTERS:,} characters")
    return Source(name, unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))))


def parse_statements(source: Source) -> list[Statement]:
    try:
        statements: Any = _parser().parse(source.text)
    except lark.UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        raise ProgramError(
            f"unexpected character {error.char!r}", Span(source, start, start + 1), _HINTS.get(error.char)
        ) from None
    except lark.UnexpectedToken as error:
        raise _unexpected(error, source) from None
    return statements


_HINTS = {
    '"': "close the quotes on the same line",
    "'": "close the quotes on the same line",
    "&": "write `and`",
    "!": "write `not`, or `!=`",
    "[": "arguments go in round brackets",
    "=": "write `==` to compare, or `let name = ...` to name something",
    ".": "calls are chained with `|`",
    "|": "write `or` for alternatives; `|` passes a value to the next call",
}
_EXPECTED = {"NAME": "a name", "CLOSE": "`)`", "_COMMA": "`,`", "_IS": "`=`", "_BREAK": "the end of the line"}


def _unexpected(error: lark.UnexpectedToken, source: Source) -> ProgramError:
    token, accepted = error.token, error.accepts
    start, end = _range(token)
    found, hint = f"`{token}`", _HINTS.get(token)
    if token.type == "$END":
        found, start = "the end of the program", end
    elif token == "\n":
        found = "the end of the line"
    elif "DECIMAL" in accepted and "NAME" not in accepted:
        message = f"expected a weight from 0 up, found {found}"
        return ProgramError(message, Span(source, start, end), "to compare, write `==`")
    elif token.type == "COMPARE" and "AND" in accepted:
        hint = "comparisons do not chain; join them with `and`"
    elif token.type == "NAME" and "_COMMA" in accepted:
        hint = 'put a comma between arguments, or quotes round a name of several words: "school bus"'
    expected = [words for terminal, words in _EXPECTED.items() if terminal in accepted]
    wanted = "an expression" if "INTEGER" in accepted else " or ".join(expected) or "`(`"
    return ProgramError(f"expected {wanted}, found {found}", Span(source, start, end), hint)


def _range(token: lark.Token) -> Range:
    return token.start_pos or 0, token.end_pos or 0


def _name(token: lark.Token) -> Name:
    quoted = token.type == "QUOTED"
    return Name(_range(token), fold(token[1:-1] if quoted else token), quoted=quoted)


def _with_numbered_names(stream: Iterable[lark.Token]) -> Iterator[lark.Token]:
    name_end = None
    for token in stream:
        if token.start_pos == name_end and token.startswith(".") and token[1:].isdecimal():
            yield token.update("_DOT", ".")
            yield token.update("NAME", token[1:])
        else:
            yield token
        name_end = token.end_pos if token.type in ("NAME", "QUOTED") else None


class _Breaks(lark.lark.PostLex):
    """Drops the line breaks that do not end a statement."""

    _CONTINUING = frozenset(
        {"OR", "AND", "NOT", "COMPARE", "PLUS", "MINUS", "TIMES", "_PIPE", "_IS", "_ARROW"}
    )

    def process(self, stream: Iterable[lark.Token]) -> Iterator[lark.Token]:
        depth, previous, pending = 0, "", None
        for token in _with_numbered_names(stream):
            if token == "\n":
                if depth <= 0 and previous not in self._CONTINUING:
                    pending = pending or token
                continue
            if pending and token.type != "_PIPE":
                yield pending
            depth += (token.type == "OPEN") - (token.type == "CLOSE")
            previous, pending = token.type, None
            yield token


class _Tree(lark.Transformer[lark.Token, Any]):
    """One method for each rule of the grammar."""

    def start(self, statements: list[Statement]) -> list[Statement]:
        return statements

    def binding(self, parts: list[Any]) -> Binding:
        return Binding(_name(parts[0]), parts[1])

    def definition(self, parts: list[Any]) -> Definition:
        name, _, *parameters, _, body = parts
        return Definition(_name(name), list(map(_name, parameters)), body)

    def chain(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        operators, operands = map(_name, parts[1::2]), parts[2::2]
        calls = [
            Call((o.at[0], right.at[1]), o, [right]) for o, right in zip(operators, operands, strict=True)
        ]
        return self.pipeline([parts[0], *calls])

    def pipeline(self, parts: list[Any]) -> Chain:
        return Chain((parts[0].at[0], parts[-1].at[1]), parts[0], parts[1:])

    def prefix(self, parts: list[Any]) -> Expression:
        operator, operand = _name(parts[0]), parts[1]
        at = operator.at[0], operand.at[1]
        if operator.word == "not":
            return Call(at, operator, [operand])
        if isinstance(operand, Numeral) and not operand.digits.startswith("-"):
            return Numeral(at, "-" + operand.digits)
        return Call(at, operator, [Numeral(operator.at, "0"), operand])

    def call(self, parts: list[Any]) -> Call:
        function = _name(parts[0])
        arguments = parts[2:-1]
        last = arguments.pop() if arguments and isinstance(arguments[-1], Keyword) else None
        return Call((function.at[0], _range(parts[-1])[1]), function, arguments, last)

    def keyword(self, parts: list[Any]) -> Keyword:
        name = _name(parts[0])
        return Keyword((name.at[0], _range(parts[1])[1]), name.word, float(parts[1]))

    def bare_call(self, parts: list[Any]) -> Call:
        return Call(_range(parts[0]), _name(parts[0]), [])

    def bracketed(self, parts: list[Any]) -> Chain:
        return Chain((_range(parts[0])[0], _range(parts[2])[1]), parts[1], [])

    def name(self, parts: list[Any]) -> Name:
        first, last = _name(parts[0]), _name(parts[-1])
        return first if len(parts) == 1 else Name((first.at[0], last.at[1]), last.word, first.word, True)

    def numeral(self, parts: list[Any]) -> Numeral:
        return Numeral(_range(parts[0]), str(parts[0]))

    def predicate(self, parts: list[Any]) -> Predicate:
        parameter, body = _name(parts[0]), parts[1]
        return Predicate((parameter.at[0], body.at[1]), parameter.word, body)

    def option(self, parts: list[Any]) -> Option:
        label, body = _name(parts[0]), parts[1]
        return Option((label.at[0], body.at[1]), label.word, body)


@cache
def _parser() -> lark.Lark:
    # `grammar/` is inside the package in a wheel, and beside it in a checkout.
    package = Path(__file__).parents[2]
    home = package if (package / _GRAMMAR).exists() else package.parent
    grammar = (home / _GRAMMAR).read_text("utf-8")
    return lark.Lark(grammar, parser="lalr", lexer="basic", postlex=_Breaks(), transformer=_Tree())
