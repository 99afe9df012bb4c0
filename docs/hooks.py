"""What MkDocs needs to draw the reference from the code."""

import contextlib
import io
import re

import griffe

from symvqa.cli.main import COMMANDS, main


class FencedDoctests(griffe.Extension):
    """Markdown would take `>>>` for a quotation."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value)


def section(command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return f"## {command}\n\n```text\n{printed.getvalue()}```\n"


def on_page_markdown(markdown: str, **_: object) -> str:
    before, marker, after = markdown.partition("<!-- commands -->")
    return before + "\n".join(map(section, COMMANDS)) + after if marker else markdown
