"""`symvqa repl` reads programs and `:` commands from a terminal, or without prompts from a pipe.

A line that ends inside brackets or with an operator continues, until it is complete or the next is empty. An
error or Ctrl-C drops only the current entry. Errors go to standard error, and the exit status is 0 once the
session has begun.

Names can be redefined, and all definitions together are within the limits of one program. `:trace` may be
given a program, and `:scene` takes a position in the file, or an image's name or id. An image goes through
the network once, and a photograph is then searched for each program's words.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from symvqa.cli import options, outputs, reporting
from symvqa.cli.notepad import Notepad
from symvqa.inference.semantics import find_semantics
from symvqa.language.errors import InputError, unknown
from symvqa.language.printable import printable
from symvqa.language.program import Program

if TYPE_CHECKING:
    from symvqa.cli.subject import Subject

COMMANDS = {
    ":objects": ("", "list the scene's objects"),
    ":trace": ("[PROGRAM]", "show each step of a program, by default the last"),
    ":html": ("OUT", "write the last program's trace as a page"),
    ":scene": ("I", "go to the scene at a position in the file, or of an image's name"),
    ":semantics": ("S", "change the semantics"),
    ":names": ("", "list your definitions"),
    ":save": ("OUT", "write your definitions and the last expression as a .svq file"),
    ":help": ("", "show this"),
    ":quit": ("", "leave, as Ctrl-D does"),
}
"""Each one's argument and meaning. `Session` has a method of each name."""

_BARE = {"help": ":help", "?": ":help", "quit": ":quit", "exit": ":quit", ":exit": ":quit", ":q": ":quit"}

_HELP = """\
Type a program, such as `scene | count`. Names from `let` and `def` persist, and Tab completes.
A line that ends inside brackets or with an operator goes on. One that starts with `|` extends the last entry.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_subject(parser)
    options.add_execution(parser, json=False)
    options.add_min_validity(parser)


def main(arguments: argparse.Namespace) -> int:
    domain = options.chosen_domain(arguments)
    options.check_min_validity(arguments)

    from symvqa.cli.cache import use_cache
    from symvqa.cli.subject import Subject

    use_cache()
    session = Session(Subject(arguments, domain))
    for entry in _entries(session):
        try:
            if said := session.respond(entry):
                print(printable(said), flush=True)
            # Cycles are collected only here, since JAX's callback in a collection would swallow a Ctrl-C.
            gc.collect(0)
        except EOFError:
            break
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            reporting.print_error(error)
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
    return 0


def _entries(session: Session) -> Iterator[str]:
    from symvqa.cli import entries

    # Saying where we are reads the image, so a bad one is refused before anything is typed.
    where = session.where()
    if not sys.stdin.isatty():
        return entries.piped(line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)
    print(printable(f"{where}. Type :help for help."))
    return entries.typed(entries.Words(session.notepad, COMMANDS))


class Session:
    """Gives what to print for each entry."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.notepad = subject, Notepad(subject.domain)
        self.program: Program | None = None

    def respond(self, entry: str) -> str:
        word = entry.strip().lower()
        if word in _BARE and word not in self.notepad.names:
            entry = _BARE[word]
        if not entry.lstrip().startswith(":"):
            return self._run(entry)
        name, *given = entry.strip().split(maxsplit=1)
        if (name := name.lower()) not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        usage = COMMANDS[name][0]
        if bool(given) != bool(usage) and not usage.startswith("["):
            raise InputError(f"write `{f'{name} {usage}'.strip()}`")
        return getattr(self, name[1:])(*given)

    def where(self) -> str:
        subject, count = self.subject, len(self.subject.trace(None, page=False).objects)
        place = f"{subject.file.name}: scene {subject.position}" if subject.file else subject.arguments.image
        return f"{place}, with {count} object{'s' * (count != 1)} in the domain {subject.domain.name}"

    def objects(self) -> str:
        things = self.subject.trace(None, page=False).objects.values()
        return "\n".join(f"{thing.confidence:.3f}  {thing}" for thing in things) or "no objects"

    def trace(self, text: str = "") -> str:
        said = self._run(text)
        return f"{said}\n\n{reporting.table(self.subject.trace(self._last(), page=False))}".lstrip()

    def html(self, out: str) -> str:
        program = self._last()
        return self._write(
            ":html", out, self.subject.trace(program, page=True).html(), "a page", outputs.is_page
        )

    def scene(self, name: str) -> str:
        subject, name = self.subject, name.strip("\"'")
        if subject.file is None:
            raise InputError("`:scene` chooses among --scenes, and this is an image")
        # A number past the file's end may be an image's id.
        is_position = name in map(str, range(len(subject.file.records)))
        is_image = subject.find(name) >= 0
        numbered = is_position or (name.isdecimal() and len(name) < 20 and not is_image)
        subject.move_to(int(name) if numbered else subject.position_of(name))
        subject.picture = None
        return self.where()

    def semantics(self, name: str) -> str:
        self.subject.arguments.semantics = find_semantics(name).name
        return f"the semantics is {self.subject.arguments.semantics}"

    def names(self) -> str:
        return "\n".join(self.notepad.names.values()) or "no definitions yet"

    def save(self, out: str) -> str:
        if not (text := self.notepad.text()):
            raise InputError("there is nothing to save yet")
        return self._write(":save", out, text, "a program", self._is_program)

    def help(self) -> str:
        rows = (f"  {f'{name} {usage}':18} {meaning}" for name, (usage, meaning) in COMMANDS.items())
        return "\n".join([_HELP, *rows])

    def quit(self) -> str:
        raise EOFError

    def _run(self, text: str) -> str:
        if (program := self.notepad.enter(text)) is None:
            return ""
        self.subject.look_for(program)
        self.program = program
        return self.subject.report(self.subject.answer(program), program)[1]

    def _last(self) -> Program:
        if self.program is None:
            raise InputError("there is no program yet; run one first")
        return self.program

    def _is_program(self, text: str) -> bool:
        try:
            (notepad := Notepad(self.subject.domain)).enter(text)
        except InputError:
            return False
        return bool(notepad.text())

    def _write(self, command: str, out: str, text: str, kind: str, is_of_kind: Callable[[str], bool]) -> str:
        from symvqa.datasets.writing import write_text

        path = Path(os.path.expanduser(out.strip("\"'")))  # noqa: PTH111 (`Path`'s fails on an unknown user)
        options.check_output(command, path, options.inputs(self.subject.arguments))
        outputs.check_kind(command, path, kind, is_of_kind, "remove the file")
        write_text(path, text)
        return f"wrote {path}"
