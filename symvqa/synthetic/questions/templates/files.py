"""The files of a template folder."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from symvqa.language.errors import InputError, located
from symvqa.language.text import decode, fold
from symvqa.synthetic.questions.templates.checks import Template, TemplateEntry, check_template

T = TypeVar("T")

_SYNONYMS, _METADATA = "synonyms.json", "metadata.json"
_PREPOSITIONS = {"left": ["left of"], "right": ["right of"], "front": ["in front of"]}
_Wordings = Annotated[list[Annotated[str, msgspec.Meta(pattern=r"\S")]], msgspec.Meta(min_length=1)]


def read_folder(folder: Path) -> tuple[dict[str, Template], dict[str, list[str]]]:
    """The templates at any depth in a folder, by their places, and the wordings of each value."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of templates")
    files = [
        path
        for path in sorted(folder.rglob("*.[jJ][sS][oO][nN]"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    templates = {}
    for path in files:
        if path.name.lower() not in (_SYNONYMS, _METADATA):
            for position, entry in enumerate(_read(path, list[Any])):
                with located(place := f"{path}: template {position}"):
                    templates[place] = check_template(_convert(entry, TemplateEntry))
    if not templates:
        raise InputError(f"{folder}: it has no templates; expected JSON files that each hold a list of them")

    # The official generator keeps its synonyms beside the folder of templates, not in it.
    candidates = [*files, folder.resolve().parent / _SYNONYMS]
    found = next((path for path in candidates if path.name.lower() == _SYNONYMS and path.is_file()), None)
    synonyms = _read(found, dict[str, _Wordings]) if found else {}
    return templates, _PREPOSITIONS | {fold(word): wordings for word, wordings in synonyms.items()}


def _read(path: Path, kind: type[T]) -> T:
    with located(path):
        try:
            return _convert(msgspec.json.decode(decode(path.read_bytes())), kind)
        except (msgspec.DecodeError, RecursionError, OSError) as error:
            raise InputError(str(error)) from None


def _convert(given: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
