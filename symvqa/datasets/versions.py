"""Files that symvqa writes carry their format's version in `info`, and a later version is refused.

`save_scenes` writes `"symvqa_scenes": 1`, and `symvqa generate` writes `"format_version": 1`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from symvqa.language.errors import InputError

SAVED_SCENES = 1
"""Of the files that `save_scenes` writes."""

GENERATOR, GENERATED_DATA = "symvqa", 1
"""What `symvqa generate` calls itself, and the version of its files."""


def checked_info(info: Any) -> Mapping[str, Any]:
    """A file's `info`, unless it says that the file is in a format of symvqa's that this version lacks."""
    if not isinstance(info, Mapping):
        return {}
    versions = [(info.get("symvqa_scenes", SAVED_SCENES), SAVED_SCENES)]
    if info.get("generator") == GENERATOR:
        versions.append((info.get("format_version", GENERATED_DATA), GENERATED_DATA))
    for found, known in versions:
        if found != known:
            raise InputError(
                f"it is in format {found}, and this version of symvqa reads format {known}; upgrade symvqa"
            )
    return info
