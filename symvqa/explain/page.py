"""Traces as HTML. A view needs no script, so it works where a notebook or a policy allows none."""

from __future__ import annotations

import base64
import hashlib
import re
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from symvqa.explain.drawing import WIDTH
from symvqa.explain.things import FAINT
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.explain.tracing import Trace

_FOLDER = Path(__file__).with_name("templates")


def _shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else printable(str(value))


def _paint(color: str | None) -> str:
    """The XKCD survey's colours, unlike CSS's, are what people mean by `brown` or `tan`."""
    from matplotlib.colors import XKCD_COLORS

    return str(XKCD_COLORS.get(f"xkcd:{color}", XKCD_COLORS["xkcd:grey"]))


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)


def view(trace: Trace, name: str | None = None, level: int = 2) -> Markup:
    """One trace, for a `document`. Its ids start with `name`, and its first heading has this level."""
    name = name or f"trace-{uuid.uuid4().hex[:12]}"
    numbers = {f"#{step.number}" for step in trace.steps}

    def linked(text: str) -> Markup:
        """With a link for each step that is named outside quotes."""
        link = Markup('<a href="#{}-{}">{}</a>')
        parts = re.split(r'("[^"]*"|#\d+)', printable(text))
        return Markup().join(link.format(name, part[1:], part) if part in numbers else part for part in parts)

    given = {"trace": trace, "id": name, "level": level, "linked": linked, "WIDTH": WIDTH, "FAINT": FAINT}
    existence = [(entity.index, entity.confidence) for entity in trace.objects.values()]
    return Markup(TEMPLATES.get_template("trace.html").render(given, existence=existence, paint=_paint))


def embedded(trace: Trace) -> str:
    """A view with its style, for a notebook. MathJax is told to leave users' dollar signs alone."""
    frame = Markup('<div class="symvqa mathjax_ignore tex2jax_ignore"><style>{}</style>{}</div>')
    return str(frame.format(_asset("trace.css"), view(trace, level=3)))


def document(title: str, body: Markup, style: str = "") -> str:
    """A page of views, which may load nothing and run nothing but its own keys."""
    sheet, script = _asset("trace.css") + Markup(style), _asset("keys.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_source(sheet)}; script-src {_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    given = {"title": title, "body": body, "sheet": sheet, "script": script, "policy": Markup(policy)}
    return TEMPLATES.get_template("document.html").render(given)


def _asset(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text("utf-8"))


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
