"""Which scene or image a record is about."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from symvqa.language.errors import InputError
from symvqa.language.text import fold
from symvqa.scenes.scenes import Image

_Key = tuple[str | None, int | str | None]


def join(keys: Sequence[_Key], images: Sequence[Image], place: Callable[[int], str]) -> np.ndarray:
    """For each file name and id, its place among the images, or -1.

    They are joined on the file name, without folder or suffix, where both have one. Otherwise it is on the
    id, which for images that have none is their position. An id that is text may be a file's name too.
    """
    by_name: dict[str, list[int]] = {}
    by_id: dict[str, list[int]] = {}
    for position, image in enumerate(images):
        by_id.setdefault(str(position if image.id is None else image.id), []).append(position)
        if image.filename is not None:
            by_name.setdefault(_stem(image.filename), []).append(position)

    def find(filename: str | None, id: int | str | None) -> int:
        found = by_id.get(str(id), [])
        if filename is not None:
            found = by_name.get(_stem(filename)) or [each for each in found if images[each].filename is None]
        elif id is None and len(images) == 1:
            return 0
        elif isinstance(id, str) and len(found) != 1:
            found = by_name.get(fold(id), found)
        if len(found) > 1:
            names = [images[each].filename for each in found[:2]]
            rivals = (
                f"`{names[0]}` and `{names[1]}` could both be"
                if all(names) and names[0] != names[1]
                else f"scenes {found[0]} and {found[1]} are both of"
            )
            raise InputError(
                f"{place(keys.index((filename, id)))}: {rivals} its image; "
                "give each an `image_filename` that tells them apart, suffix aside"
            )
        return found[0] if found else -1

    places = {key: find(*key) for key in dict.fromkeys(keys)}
    return np.fromiter(map(places.__getitem__, keys), np.int32, len(keys))


def scenes_with_images(
    name: str, scenes: Sequence[Image], paths: Sequence[Path]
) -> tuple[list[int], list[Path]]:
    """The places of the scenes, in the file `name`, that are of one of the images, and those images."""
    found = join(scenes, [named_image(each.name) for each in paths], lambda at: f"{name}: scenes[{at}]")
    places = np.flatnonzero(found >= 0).tolist()
    if not places:
        raise InputError(f"{name}: no scene's `image_filename` names an image in {paths[0].parent}")
    return places, [paths[each] for each in found[places]]


def named_image(filename: str) -> Image:
    """An image file, whose id is the number that ends its name.

    >>> named_image("CLEVR_val_000017.png").id, named_image("cat.jpg").id
    (17, 'cat')
    """
    stem = posixpath.splitext(filename)[0]
    # GQA's test images begin with `n`, and other images have their numbers too.
    number = None if re.fullmatch("n[0-9]+", stem) else re.search("[0-9]{1,18}$", stem)
    return Image(filename, int(number[0]) if number else stem)


def _stem(filename: str) -> str:
    return fold(posixpath.splitext(posixpath.basename(filename.replace("\\", "/")))[0])
