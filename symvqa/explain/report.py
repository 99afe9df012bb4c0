"""An evaluation's page has its tables, a reliability plot, and the most confident mistakes.

Mistakes have traces as far as 8 MB and a minute go. On scenes of more than 16 objects, and on GQA's, those
leave out the decisive facts. Escape or the browser's Back returns from a trace to the list.
"""

from __future__ import annotations

import contextlib
import time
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
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.explain import page
from symvqa.explain.mistakes import as_misperception, as_mistake
from symvqa.explain.things import value_words
from symvqa.explain.traces import Trace
from symvqa.explain.tracing import trace
from symvqa.inference.joint import reply
from symvqa.language.errors import InputError

MOST_MISTAKES, MOST_CHARACTERS, MOST_SECONDS = 20, 8_000_000, 60
"""A page lists so many mistakes, and has traces for as many of them as fit in so much HTML and time."""

_FEW_OBJECTS = 16
"""Larger scenes come in many sizes, and each would take seconds to find its decisive facts."""

_LONGEST_QUESTION = 2000


class Mistake(NamedTuple):
    """A wrong answer. `true_program` is there if a parser wrote the one that ran."""

    place: str
    question: str | None
    given: str
    truth: str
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
    truth: TrueScenes | None = None,
) -> str:
    """The page of a `summarise`d report.

    Args:
        system: what ran. Another system's predictions have no traces.
        settings: what the page says was evaluated.
        pictures: the image of each of the system's scenes.
        truth: with it, a mistake's trace says what was seen wrongly.
    """
    marks = report.marks
    given = {
        "summary": summary,
        "settings": settings,
        "tables": list(tables(summary)),
        "bins": reliability(marks.confidence, marks.right) if has_confidences(marks) else None,
        "wrong": int((~marks.right).sum()),
        "mistakes": list(_worst(summary, report, system, pictures, truth)),
    }
    body, style = (page.TEMPLATES.get_template(name) for name in ("report.html", "report.css"))
    return page.document(f"Evaluation of {settings['questions']}", Markup(body.render(given)), style.render())


def _worst(
    summary: Mapping[str, Any],
    report: Report,
    system: System | None,
    pictures: Sequence[Path] | None,
    truth: TrueScenes | None,
) -> Iterator[Mistake]:
    """The most confident first, since nothing warns of those."""
    wrong = report.marks.only(~report.marks.right)
    rows = np.argsort(-np.nan_to_num(wrong.confidence, nan=1), kind="stable")[:MOST_MISTAKES]
    room, end = MOST_CHARACTERS, time.monotonic() + MOST_SECONDS
    for number, (row, (questions, at)) in enumerate(zip(rows, report.places(wrong.only(rows)), strict=True)):
        record, view = questions.records[at], None
        fault = summary["mistakes"][row]["fault"] if "mistakes" in summary else None
        if system and room > 0 and time.monotonic() < end and (system.read or _true_program(questions, at)):
            picture = pictures[wrong.scene[row]] if pictures else None
            mark = wrong.only(rows[number : number + 1])
            traced = _trace(system, report, mark, record.question, picture, fault, truth)
            view = page.view(traced, f"mistake-{number + 1}", folded=True)
            room -= len(view)
        yield Mistake(
            place=questions.place(at),
            question=record.question,
            given=_words(wrong.answer[row]),
            truth=_words(wrong.truth[row]),
            confidence=None if np.isnan(wrong.confidence[row]) else float(wrong.confidence[row]),
            fault=fault,
            true_program=_true_program(questions, at) if system and system.read else None,
            trace=view if room >= 0 else None,
        )


def _words(answer: Any) -> str:
    """In a file of answers a whole number is a count, and not an object's index."""
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return value_words(answer if answer is None or isinstance(answer, list | tuple) else str(answer))


def _true_program(questions: Questions, at: int) -> str | None:
    # A run from text ignores the programs, so one that is malformed must not cost it its page.
    with contextlib.suppress(InputError):
        return str(questions.program(at))
    return None


def _trace(
    system: System,
    report: Report,
    mark: Scored,
    text: str | None,
    picture: Path | None,
    fault: str | None,
    truth: TrueScenes | None,
) -> Trace:
    seeing, seen, programs = (system, mark, []) if system.read else system.focus(report, mark)
    scene = seeing.scenes.scenes(seen.scene.tolist())
    answer = reply(system.read([text or ""]), scene, [0], system.semantics)[0] if system.read else None
    program = answer.program if answer else programs[0]
    traced = trace(
        program,
        scene,
        image=picture,
        question=text and text[:_LONGEST_QUESTION],
        semantics=system.semantics,
        answer=answer,
        facts=scene.objects <= _FEW_OBJECTS and scene.relation_slots is None,
    )
    traced = as_mistake(traced, _words(mark.truth[0]), fault)
    if fault != "perception" or truth is None or program is None:
        return traced
    truth, position = truth.beside(seeing.scenes), int(seen.scene[0])
    true = truth.file.scenes([int(truth.index[position])])
    return as_misperception(traced, program, scene, true, truth.partners(position))
