"""The files of a generated data set: their names, their JSON, and how to tell them from anyone else's."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from symvqa.datasets import versions
from symvqa.synthetic.scenes import image_filename

GENERATOR, FORMAT_VERSION = versions.GENERATOR, versions.GENERATED_DATA

SCENES, QUESTIONS, IMAGES, MASKS = "scenes.json", "questions.json", "images", "masks"
RECORD_FILES, PICTURE_FOLDERS = (SCENES, QUESTIONS), (IMAGES, MASKS)

_LONGEST_HEADER = 65_536
_PICTURE_INDEX = re.compile(r"_([0-9]+)\.png$")


class Info(msgspec.Struct, frozen=True, kw_only=True):
    """The `info` of both JSON files. It has no date, so that equal requests give equal bytes."""

    split: str
    version: str = "1.0"  # Of the CLEVR release whose format the files have.
    generator: str
    format_version: int
    seed: int
    scene_count: int
    image_size: tuple[int, int] | None
    scene_options: Any
    question_options: Any
    vehicles: bool | msgspec.UnsetType = msgspec.UNSET

    def has_picture(self, name: str) -> bool:
        """Whether the data set has an image, and so a mask, of this name."""
        match = _PICTURE_INDEX.search(name)
        if not (match and self.image_size):
            return False
        index = int(match[1])
        ours = image_filename(self.split, index, vehicles=self.vehicles is True)
        return index < self.scene_count and name == ours


class _Manifest(msgspec.Struct):
    info: Info


@contextmanager
def record_writer(path: Path, info: Info) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Stream `{"info": ..., "<the file's stem>": [...]}`, with `info` and each record on a line apiece."""
    encode = msgspec.json.Encoder(enc_hook=str).encode
    separator = b"\n"

    def write(record: Mapping[str, Any]) -> None:
        nonlocal separator
        file.write(separator + encode(record))
        separator = b",\n"

    with path.open("wb") as file:
        file.write(encode({"info": info, path.stem: []}).removesuffix(b"]}"))
        yield write
        file.write(b"\n]}\n")


def read_info(path: Path) -> Info | None:
    """The `info` of a file from `record_writer`, read from its first line; None for any other file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER)
    try:
        info = msgspec.json.decode(line + b"]}", type=_Manifest).info
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return info if (info.generator, info.format_version) == (GENERATOR, FORMAT_VERSION) else None
