"""An evaluation as one page: its tables, a reliability plot, and the worst mistakes with their traces."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from symvqa.datasets.questions import Questions
from symvqa.evaluation.accuracy import Report, Scored
from symvqa.evaluation.calibration import reliability
from symvqa.evaluation.report_tables import tables
from symvqa.evaluation.summary import has_confidences
from symvqa.evaluation.system import System
from symvqa.explain import page
from symvqa.explain.tracing import Trace, trace
from symvqa.inference.joint import reply
from symvqa.language.errors import InputError

MOST_MISTAKES, MOST_CHARACTERS = 20, 8_000_000
"""A page lists so many mistakes, and has traces for as many of them as fit in so much HTML."""

_FEW_OBJECTS = 16
"""Larger scenes come in many sizes, and each would take seconds to find its decisive facts."""

_LONGEST_QUESTION = 2000


class Mistake(NamedTuple):
    """A wrong answer. `true_program` is there if a parser wrote the one that ran."""

    place: str
    question: str | None
    given: Any
    truth: Any
    confidence: float | None
    fault: str | None
    true_program: str | None
    trace: Markup | None


def report_page(
    summary: Mapping[str, Any],
    report: Report,
    system: System | None,
    settings: Mapping[str, str],
    pictures: Sequence[Path] | None = None,
) -> str:
    """The page of a `summarise`d report.

    Args:
        system: what ran. Another system's predictions have no traces.
        settings: what the page says was evaluated.
        pictures: the image of each of the system's scenes.
    """
    marks = report.marks
    given = {
        "summary": summary,
        "settings": settings,
        "tables": list(tables(summary)),
        "bins": reliability(marks.confidence, marks.right) if has_confidences(marks) else None,
        "wrong": int((~marks.right).sum()),
        "mistakes": list(_worst(summary, report, system, pictures)),
    }
    body, style = (page.TEMPLATES.get_template(name) for name in ("report.html", "report.css"))
    return page.document(f"Evaluation of {settings['questions']}", Markup(body.render(given)), style.render())


def _worst(
    summary: Mapping[str, Any], report: Report, system: System | None, pictures: Sequence[Path] | None
) -> Iterator[Mistake]:
    """The most confident first, since nothing warns of those."""
    wrong = report.marks.only(~report.marks.right)
    rows = np.argsort(-np.nan_to_num(wrong.confidence, nan=1), kind="stable")[:MOST_MISTAKES]
    room = MOST_CHARACTERS
    for number, (row, (questions, at)) in enumerate(zip(rows, report.places(wrong.only(rows)), strict=True)):
        record, view = questions.records[at], None
        if system and room > 0 and (system.read or _true_program(questions, at)):
            picture = pictures[wrong.scene[row]] if pictures else None
            traced = _trace(system, report, wrong.only(rows[number : number + 1]), record.question, picture)
            view = page.view(traced, f"mistake-{number + 1}", level=3)
            room -= len(view)
        yield Mistake(
            place=questions.place(at),
            question=record.question,
            given=wrong.answer[row],
            truth=wrong.truth[row],
            confidence=None if np.isnan(wrong.confidence[row]) else float(wrong.confidence[row]),
            fault=summary["mistakes"][row]["fault"] if "mistakes" in summary else None,
            true_program=_true_program(questions, at) if system and system.read else None,
            trace=view if room >= 0 else None,
        )


def _true_program(questions: Questions, at: int) -> str | None:
    # A run from text ignores the programs, so one that is malformed must not cost it its page.
    with contextlib.suppress(InputError):
        return str(questions.program(at))
    return None


def _trace(system: System, report: Report, mark: Scored, text: str | None, picture: Path | None) -> Trace:
    seeing, seen, programs = (system, mark, []) if system.read else system.focus(report, mark)
    scene = seeing.scenes.scenes(seen.scene.tolist())
    answer = reply(system.read([text or ""]), scene, [0], system.semantics)[0] if system.read else None
    return trace(
        answer.program if answer else programs[0],
        scene,
        image=picture,
        question=text and text[:_LONGEST_QUESTION],
        semantics=system.semantics,
        answer=answer,
        facts=scene.objects <= _FEW_OBJECTS and scene.relation_slots is None,
    )
