"""Question files of any format."""

from __future__ import annotations

from collections.abc import Sequence

from symvqa.datasets.documents import Document, PathLike
from symvqa.datasets.format import Format
from symvqa.datasets.questions import Questions
from symvqa.datasets.registry import FORMATS
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import located


def read_questions(path: PathLike | Document, domain: DomainLike | None = None) -> Questions:
    """Read a question file, in any supported format. Programs are checked when they are first used.

    Args:
        path: the file.
        domain: a domain, or what `load_domain` takes. By default it is that of the file's format.

    Returns:
        The questions, with their `records`, `programs`, `answers`, `ids` and `images`. `pack(semantics)`
            packs them all, and `packer(semantics)` a batch on demand. `scene_index(scenes)` gives each
            one's scene or -1, and `only(positions)` gives a subset.
    """
    document = path if isinstance(path, Document) else Document(path)
    format = question_format(document)
    chosen = load_domain(format.domain if domain is None else domain)
    assert format.read_questions
    with located(document.name):
        return format.read_questions(document, chosen).changed(format=format)


def question_format(document: Document) -> Format:
    return next(format for format in FORMATS if format.has_questions(document))


def joined(files: Sequence[Questions]) -> list[Questions]:
    """The files, with any that only complete others made part of those."""
    for format in dict.fromkeys(file.format for file in files):
        files = format.joined(files)
    return list(files)
