"""What the rest of the package needs to know of a data set's files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from symvqa.datasets.documents import Document
    from symvqa.datasets.questions import Questions
    from symvqa.datasets.scenes.records import Numbering, SceneRecords
    from symvqa.language.domain import Domain
    from symvqa.language.program import Program


class Option(NamedTuple):
    """An option of `eval` that names files for a metric.

    Attributes:
        files: what its help calls each.
        read: from the questions, and then the files' paths.
    """

    name: str
    help: str
    read: Callable[..., Any]
    files: tuple[str, ...] = ("FILE",)


class Marked(NamedTuple):
    """What a format's metrics are taken from.

    Attributes:
        records, answers, right: for each question that was scored.
        options: by name, what each `Option` that was given read.
    """

    files: Sequence[Questions]
    records: Sequence[Any]
    answers: np.ndarray
    right: np.ndarray
    options: Mapping[str, Any]


class GoldStep(NamedTuple):
    """The boxes, as shares of the image, that a step of a question's program should give in one image."""

    module: str
    step: Program
    image: int
    boxes: Sequence[Sequence[float]]


@dataclass(frozen=True, eq=False)
class Format:
    """A data set's files. It fills in the parts that it has, and is listed in `registry.FORMATS`.

    Attributes:
        domain: the one that its questions are read over, unless another is given.
        has_questions, has_scenes: whether a file is one of its own.
        joined: its question files, if some only complete others.
        titles: what reports call its metrics, if not by their names.
        submission: the text of a file of answers, which are in the order of `line_order`.
        is_submission: whether a text is such a file.
        well_posed: whether its questions' presuppositions are known to hold, however a photograph looks.
        contrast_sets: its own lists of ids of questions that should all be right together.
    """

    name: str
    domain: str = "clevr"
    has_questions: Callable[[Document], bool] = lambda document: False
    read_questions: Callable[[Document, Domain], Questions] | None = None
    joined: Callable[[Sequence[Questions]], list[Questions]] = list
    has_scenes: Callable[[Document, Domain], bool] = lambda document, domain: False
    read_scenes: Callable[[Document, Domain, Numbering | None], SceneRecords] | None = None
    options: tuple[Option, ...] = ()
    metrics: Callable[[Marked], dict[str, Any]] | None = None
    titles: Mapping[str, str] = field(default_factory=dict)
    contrast_sets: Callable[[Sequence[Questions]], list[list[str]]] | None = None
    submission: Callable[[Sequence[Questions], Sequence[Any]], str | None] = lambda files, answers: None
    is_submission: Callable[[str], bool] = lambda text: False
    well_posed: bool = False


PLAIN = Format("plain")
"""Of questions that come from no file, or from files of several formats."""


def format_of(files: Sequence[Questions]) -> Format:
    formats = {file.format for file in files}
    return formats.pop() if len(formats) == 1 else PLAIN
