"""A trace's page is written even if there is no answer. Its steps share 2,400 rows, likeliest first.

Pointing at a row or focusing it shows its object, and pointing at an object marks its row. Tab reaches every
step and row. ← and →, or k and j, move between steps, as do ↑, ↓, Home and End once a step has the focus.
Escape closes an enlarged picture. Only the keys and the links between rows and objects need JavaScript, so a
view works where a notebook or a policy allows none. Colours follow the system's light or dark setting.
"""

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
from symvqa.explain.labels import figure
from symvqa.explain.steps import marked, numbered
from symvqa.explain.things import FAINT, value_words
from symvqa.inference.causes import SURE
from symvqa.language.printable import printable

if TYPE_CHECKING:
    from symvqa.explain.traces import Trace

_FOLDER = Path(__file__).with_name("templates")

_ROWS, _FEWEST_ROWS = 2400, 12
"""The rows of objects that a page's steps share, and the least that each step may list."""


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
TEMPLATES.globals |= {"WIDTH": WIDTH, "FAINT": FAINT, "SURE": SURE, "paint": _paint, "said": value_words}
TEMPLATES.globals |= {"figure": figure, "marked": marked, "numbered": numbered}
TEMPLATES.filters["sentence"] = lambda text: text[:1].upper() + text[1:]


def view(trace: Trace, name: str | None = None, level: int = 2, *, folded: bool = False) -> Markup:
    """One trace, for a `document`. Its ids start with `name`, and its first heading has this level.

    A `folded` one goes under another's heading, and keeps all but its verdict closed.
    """
    name = name or f"trace-{uuid.uuid4().hex[:12]}"
    numbers = {f"#{step.number}" for step in trace.steps}

    def linked(text: str) -> Markup:
        """With a link for each step that is named outside quotes, and with code for what is in backticks."""
        link, code = Markup('<a href="#{}-{}">{}</a>'), Markup("<code>{}</code>")
        return Markup().join(
            link.format(name, part[1:], part)
            if part in numbers
            else code.format(part[1:-1])
            if re.fullmatch("`.+`", part)
            else part
            for part in re.split(r'("[^"]*"|`[^`]*`|#\d+)', printable(text))
        )

    given = {"trace": trace, "id": name, "level": level, "folded": folded, "linked": linked}
    given["most_rows"] = max(_FEWEST_ROWS, _ROWS // (len(trace.steps) + 1))
    existence = [(thing.index, thing.confidence) for thing in trace.objects.values()]
    return Markup(
        TEMPLATES.get_template("trace.html").render(given, existence=existence, focus=_focus(trace))
    )


def _focus(trace: Trace) -> dict[Any, float]:
    """The objects that were seen wrongly, or else those that the answer is about or that the failure has."""
    if trace.correction and trace.correction.objects:
        return dict.fromkeys(trace.correction.objects, 1.0)
    last, shares = {step.number for step in trace.steps[-1:]}, dict[Any, float]()
    wanted = {step.number for step in trace.steps if step.weakest and step.status != "ok"} or last
    for step in reversed(trace.steps):
        if step.number in wanted and step.over_objects and step.status == "ok":
            shares |= {at: max(share, shares.get(at, 0)) for at, share in step.likely}
        elif step.number in wanted:
            wanted.update(step.inputs)
    return shares


def embedded(trace: Trace) -> str:
    """A view with its style, for a notebook. MathJax is told to leave users' dollar signs alone."""
    frame = Markup('<div class="symvqa mathjax_ignore tex2jax_ignore"><style>{}</style>{}</div>')
    return str(frame.format(_asset("trace.css"), view(trace, level=3)))


def document(title: str, body: Markup, style: str = "") -> str:
    """A page of views, which may load nothing and run nothing but its own script."""
    sheet, script = _asset("trace.css") + Markup(style), _asset("page.js")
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
