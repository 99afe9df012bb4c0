"""What MkDocs needs to draw the reference from the code."""

import contextlib
import io
import re

import griffe

from symvqa.cli.main import COMMANDS, main

_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


class Readable(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: object) -> None:
        """A config key's `Annotated[int, msgspec.Meta(ge=2, le=64)]` becomes `int (>= 2, <= 64)`."""
        alias = attr.module.members.get(str(attr.annotation)) if str(attr.annotation)[0] == "_" else None
        text = str(alias.value if isinstance(alias, griffe.Attribute) else attr.annotation)
        if found := re.fullmatch(r"Annotated\[(.*), msgspec\.Meta\((.*)\)\]", text):
            bounds = re.sub(
                r"(\w+)=", lambda key: _BOUNDS.get(key[1], key[1].replace("_", " ")) + " ", found[2]
            )
            attr.annotation = f"{found[1]} ({bounds})"

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        """Markdown would take a doctest's `>>>` for a quotation."""
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value)


def section(command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return f"## {command}\n\n```text\n{printed.getvalue()}```\n"


def on_page_markdown(markdown: str, **_: object) -> str:
    before, marker, after = markdown.partition("<!-- commands -->")
    return before + "\n".join(map(section, COMMANDS)) + after if marker else markdown
