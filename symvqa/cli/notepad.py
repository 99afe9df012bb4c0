"""What a person has typed into the REPL so far: the definitions that persist, and the words to complete."""

from __future__ import annotations

import re
from collections.abc import Iterator

from symvqa.language.domain import Concept, Domain
from symvqa.language.errors import ProgramError, Source, Span
from symvqa.language.frontend import syntax
from symvqa.language.frontend.checker import functions_of, parse
from symvqa.language.operations import OPERATIONS
from symvqa.language.program import Program
from symvqa.language.text import fold


def syntax_error(text: str) -> ProgramError | None:
    """Of an entry, which may go on from the last one with `|`."""
    # A minus sign parses wherever a leading `|` should, and moves no error's place.
    try:
        syntax.parse_statements(syntax.read_source(re.sub(r"^(\s*)\|", r"\1-", text), "input"))
    except ProgramError as error:
        return error
    return None


def is_unfinished(text: str) -> bool:
    """Whether more lines could complete it: a bracket is open, or it ends with an operator."""
    error = syntax_error(text)
    return bool(error and error.message.endswith("the end of the program"))


class Notepad:
    """Each entry is read as a program that starts with the definitions of the earlier ones.

    Attributes:
        names: what each of the user's own names is, in the order of their definitions.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.names: dict[str, str] = {}
        self._kept: list[str] = []
        self._expression = ""
        self._last: tuple[list[str], str] = [], ""

    def enter(self, text: str) -> Program | None:
        """The program that an entry asks, if it ends with an expression. A faulty entry changes nothing."""
        kept, text = self._kept, syntax.read_source(text, "input").text.rstrip()
        if text.lstrip().startswith("|") and self._last[1]:
            kept, text = self._last[0], f"{self._last[1]}\n{text}"
        statements = syntax.parse_statements(Source("input", text))
        if not statements:
            return None
        last = statements[-1]
        cut = len(text) if isinstance(last, syntax.Binding | syntax.Definition) else last.at[0]
        try:
            program = parse("\n".join([*kept, text, "0" * (cut == len(text))]), self.domain)
        except ProgramError as error:
            error.span, error.called_from = (
                _within([*kept, text], span) for span in (error.span, error.called_from)
            )
            raise
        for statement in statements:
            if isinstance(statement, syntax.Binding | syntax.Definition):
                head = _usage(statement) if isinstance(statement, syntax.Definition) else statement.name.word
                self.names.pop(statement.name.word, None)
                self.names[statement.name.word] = f"{head} = {text[slice(*statement.body.at)]}"
        self._kept = [*kept, text[:cut].rstrip()] if statements[1:] or cut == len(text) else kept
        self._last, self._expression = (kept, text), text[cut:] or self._expression
        return program if text[cut:] else None

    def text(self) -> str:
        """A program of all the definitions and the last expression."""
        return "".join(f"{line}\n" for line in (*self._kept, self._expression) if line)

    def completions(self, before: str) -> Iterator[tuple[str, int, str]]:
        """For the text before the cursor: each word, how many characters it replaces, and what it means.

        >>> from symvqa import load_domain
        >>> next(Notepad(load_domain()).completions("select(cyl"))
        ('cylinder', 3, 'shape')
        """
        line = before.rpartition("\n")[2]
        quoted = line.count('"') % 2
        start = line.rpartition('"')[2] if quoted else re.split(r"\W", line)[-1]
        if not quoted:
            defined = {
                name: _usage(function.definition) for name, function in functions_of(self.domain).items()
            }
            built_in = {
                name: f"{operation.usage}: {operation.meaning}" for name, operation in OPERATIONS.items()
            }
            for word, meaning in sorted((built_in | defined | {"let": "", "def": ""} | self.names).items()):
                if word.isidentifier() and word.startswith(fold(start)):
                    yield word, len(start), " ".join(meaning.split())
        for word, meanings in sorted(self.domain.names.items()):
            if word.startswith(start.lower()):
                kinds = (
                    m.attribute.name if isinstance(m, Concept) else type(m).__name__.lower() for m in meanings
                )
                spelt = f'"{word}"' if quoted or not word.isidentifier() else word
                yield spelt, len(start) + quoted, ", ".join(dict.fromkeys(kinds))


def _usage(definition: syntax.Definition) -> str:
    return f"{definition.name.word}({', '.join(parameter.word for parameter in definition.parameters)})"


def _within(entries: list[str], span: Span | None) -> Span | None:
    """A place in the joined entries, as a place in one of them."""
    if span is None or span.source.name != "program":
        return span
    start = span.start
    for entry in entries[:-1]:
        if start <= len(entry):
            return Span(Source("earlier input", entry), start, start + span.end - span.start)
        start -= len(entry) + 1
    return Span(Source("input", entries[-1]), start, start + span.end - span.start)
