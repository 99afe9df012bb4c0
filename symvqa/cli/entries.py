"""The REPL's input, an entry at a time, from a terminal or from a pipe."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from symvqa.cli.notepad import Notepad, is_unfinished, syntax_error
from symvqa.language.printable import printable


def is_command(text: str) -> bool:
    return text.lstrip().startswith(":")


def piped(lines: Iterable[str]) -> Iterator[str]:
    """An unfinished line waits for the next. If that cannot go on from it, each is an entry of its own."""
    pending: list[str] = []
    for line in lines:
        text = "".join([*pending, line])
        error = syntax_error(text) if pending else None
        if is_command(line) or (error and error.span and error.span.start == len(text) - len(line.lstrip())):
            yield from _given_up(pending)
            pending, text = [], line
        if is_command(line) or not is_unfinished(text):
            pending = []
            yield text
        else:
            pending.append(line)
    yield from _given_up(pending)


def _given_up(pending: list[str]) -> Iterator[str]:
    """The first line is at fault, and those that it took in may be whole by themselves."""
    if pending:
        yield pending[0]
        yield from piped(pending[1:]) if len(pending) < 100 else pending[1:]


class Words(Completer):
    """Completes programs, and commands with their usages and meanings."""

    def __init__(self, notepad: Notepad, commands: dict[str, tuple[str, str]]) -> None:
        self.notepad, self.commands = notepad, commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor.lstrip()
        name, space, rest = before.partition(" ")
        if is_command(before) and not space:
            for command, (_, meaning) in self.commands.items():
                if command.startswith(name):
                    yield Completion(command, -len(name), display_meta=meaning)
        elif name in self.commands and "OUT" in self.commands[name][0]:
            yield from PathCompleter(expanduser=True).get_completions(Document(rest), complete_event)
        else:
            for word, length, meaning in self.notepad.completions(before):
                yield Completion(word, -length, printable(word), printable(meaning))


def typed(words: Words) -> Iterator[str]:
    """Enter ends an entry unless it is unfinished, which an empty line ends too. Ctrl-C drops it."""
    keys = KeyBindings()

    @keys.add("enter")
    def enter(event: KeyPressEvent) -> None:
        text = event.current_buffer.text
        if not is_command(text) and is_unfinished(text) and text.rpartition("\n")[2].strip():
            event.current_buffer.newline()
        else:
            event.current_buffer.validate_and_handle()

    session: PromptSession[Any] = PromptSession(
        ">>> ",
        multiline=True,
        prompt_continuation="... ",
        key_bindings=keys,
        completer=words,
        complete_while_typing=False,
    )
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
