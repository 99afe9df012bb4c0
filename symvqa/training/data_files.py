"""Getting a config's files ready: generating those that it asks for, and checking that the rest exist."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock
import msgspec

from symvqa.language.errors import InputError
from symvqa.synthetic import generate
from symvqa.synthetic.layout import SCENES, read_info
from symvqa.training.config_files import read_settings
from symvqa.training.parser.config import ParserConfig
from symvqa.training.reasoner.config import JointConfig
from symvqa.training.settings import GeneratedData, Settings


def prepare_data(settings: Settings, *, progress: bool = False) -> None:
    """Make the absent `[[generate]]` folders. What can be refused is refused before that long wait."""
    if isinstance(settings, JointConfig):
        prepare_data(read_settings(settings.parser, [ParserConfig]), progress=progress)
    absent = [request for request in settings.generate if not _is_made(request)]
    _check_paths(settings, pending=[request.out for request in absent])
    for request in absent:
        _make(request, progress)
    _check_paths(settings)


def data_paths(settings: Settings) -> list[Path]:
    """The files and folders that the `[[data]]` tables name."""
    values = (value for table in getattr(settings, "data", ()) for value in msgspec.structs.astuple(table))
    return [value for value in values if isinstance(value, Path)]


def _check_paths(settings: Settings, pending: Sequence[Path] = ()) -> None:
    for path in data_paths(settings):
        # A pattern is matched by the task that reads it.
        awaited = "*" in str(path) or any(path.is_relative_to(out) or path in out.parents for out in pending)
        if not awaited and not path.exists():
            raise InputError(
                f"{path}: there is no such folder or file. Paths are relative to the config's folder; "
                "to make data, add a [[generate]] table or run `symvqa generate`"
            )


def _make(request: GeneratedData, progress: bool) -> None:
    """Of the processes that share a disk, one generates while the others wait."""
    request.out.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(request.out.with_name(f".{request.out.name}.lock")):
        if not _is_made(request):
            if progress:
                print(f"generating {request.scenes:,} scenes in {request.out}", file=sys.stderr)
            generate(request.out, request.scenes, **request.options(), progress=progress)


def _is_made(request: GeneratedData) -> bool:
    """Whether its folder holds it. Any other generated data set there is an error."""
    if (info := read_info(request.out / SCENES)) is None:
        return False
    options = request.options()
    found = {"scenes": info.scene_count, "split": info.split, "seed": info.seed}
    found |= {"images": info.image_size is not None, "image_size": info.image_size}
    found |= {"vehicles": info.vehicles is True, **info.scene_options, **info.question_options}
    wanted = options | {"scenes": request.scenes, "vehicles": request.vehicles}
    wanted |= asdict(options["scene_options"]) | asdict(options["question_options"])
    if not (request.images and info.image_size):
        del found["image_size"]
    if differences := [
        f"`{key}` is {_shown(key, value)}, not {_shown(key, wanted[key])}"
        for key, value in found.items()
        if key in wanted and _shown(key, value) != _shown(key, wanted[key])
    ]:
        raise InputError(
            f"{request.out} holds other data than [[generate]] asks for: its {'; its '.join(differences)}. "
            "Remove the folder, or choose another `out`"
        )
    return True


def _shown(key: str, value: Any) -> str:
    """As a config would have it. Templates go by their folder's name, so that a project can move."""
    if value is None:
        return "unset"
    if key == "templates":
        value = Path(value).name
    return msgspec.json.encode(float(value) if key == "crowding" else value).decode()
