"""One rule joins questions, scenes, detections and image files, in every command and in training.

Two records are of one image if their splits do not differ, and they agree in the first row that applies.

| if | they are compared by |
|---|---|
| both have a file name | That, ignoring case and the suffix. Folders count as far up as both give them |
| both have an `image_id` | That. `7`, `"7"` and `"007"` are one id |
| both have an `image_index` | That |
| otherwise | Whatever each has: an id, a file's stem, an index, or else the number that ends a file name |
| no scene has any of these | The scene's position, from 0 |
| a question has none | Nothing: it is about the file's only scene |

So `day1/7.png` is `7.jpg` and `data/day1/7.png`, but not `day2/7.png`. A record that fits two scenes is
refused, as are two file names that fit one.

`file_name`, `filename` and `image` stand for `image_filename`, and `scene_id` or a scene's `id` for
`image_id`. A record with no `split` has that of the file's `info`. A name such as `CLEVR_val_000007.png`
gives one too.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from symvqa.language.errors import InputError
from symvqa.language.text import fold
from symvqa.scenes.scenes import Image

Key = tuple[Any, ...]
"""An `Image`, or its first fields as a plain tuple, which is quicker to make."""

_SUFFIX = re.compile(
    r"\.(png|jpe?g|jfif|bmp|gif|webp|tiff?|p[bgnp]m|avif|hei[cf]|jp2|exr|npy)$", re.IGNORECASE
)
_WHOLE_NUMBER = re.compile(r"\s*([0-9]{1,30})(\.0)?\s*")
# The end of a time or a date is no id. Nor is that of GQA's `n57`, since other images have such numbers too.
_LAST_NUMBER = re.compile(r"(?<![0-9])(?<![0-9][.:-])(?<!^n)[0-9]{1,18}$")
_SPLIT_IN_NAME = re.compile(r"(?:super)?clevr_([a-z]+)_[0-9]+")
_SPLITS = {"training": "train", "validation": "val", "valid": "val", "dev": "val", "testing": "test"}


class _Identity(NamedTuple):
    """What an `Image` is compared by.

    Attributes:
        path: the folded folders and name of its file, without a suffix.
        id: its own, as opposed to an index.
        labels: what may stand for its id, the best evidence first.
    """

    path: tuple[str, ...]
    id: int | str | None
    image_index: int | None
    labels: tuple[int | str, ...]
    splits: frozenset[str]


def join(keys: Sequence[Key], images: Sequence[Image], place: Callable[[int], str]) -> np.ndarray:
    """For each key, its place among the images, or -1. `place` says where the key at a position is.

    >>> images = [Image("day1/7.png", None), Image(None, "008")]
    >>> join([("7.jpg", None), ("day2/7.png", None), (None, 8), (None, 0)], images, str).tolist()
    [0, -1, 1, -1]
    """
    # Files that were made together spell their keys alike, and then need no more than a look-up.
    identical = {image: position for position, image in enumerate(images) if not is_anonymous(image)}
    if len({(image.filename or image.id, image.split) for image in images}) < len(images):
        identical = {}
    places = {key: identical.get(key, -1) for key in dict.fromkeys(keys)}  # type: ignore[call-overload]
    if others := [key for key, position in places.items() if position < 0]:
        index = _Index(images)
        for key in others:
            try:
                places[key] = index.find(Image(*key))
            except InputError as error:
                raise InputError(f"{place(keys.index(key))}: {error}") from None
    return np.fromiter(map(places.__getitem__, keys), np.int32, len(keys))


class _Index:
    def __init__(self, images: Sequence[Image]) -> None:
        self._images = images
        # A position is no evidence in a file that says what any of its images is.
        if all(map(is_anonymous, images)):
            images = [image._replace(image_index=position) for position, image in enumerate(images)]
        self._identities = list(map(_identity, images))
        self._by_label: dict[int | str, list[int]] = defaultdict(list)
        for position, identity in enumerate(self._identities):
            for label in _mentions(identity):
                self._by_label[label].append(position)
        self._taken: dict[int, tuple[Image, _Identity]] = {}

    def find(self, key: Image) -> int:
        wanted = _identity(key)
        if is_anonymous(key):
            return 0 if len(self._images) == 1 and _share_a_split(wanted, self._identities[0]) else -1
        near = {position for label in _mentions(wanted) for position in self._by_label.get(label, ())}
        found = sorted(position for position in near if _agree(wanted, self._identities[position]))
        if len(found) > 1:
            found = self._closest(key, wanted, found)
        if not found:
            self._check_base(wanted)
            return -1
        if wanted.path:
            self._take(found[0], key, wanted)
        return found[0]

    def _closest(self, key: Image, wanted: _Identity, found: list[int]) -> list[int]:
        def closeness(position: int) -> tuple[bool, ...]:
            image, identity = self._images[position], self._identities[position]
            return (
                key == image,
                bool(wanted.path) and wanted.path == identity.path,
                bool(wanted.path and identity.path),
                bool(identity.path) and same_id(identity.path[-1]) == wanted.id,
                isinstance(wanted.labels[0], str) and wanted.labels[0] in identity.labels,
                key.filename is not None and key.filename == image.filename,
                isinstance(key.id, str) and key.id in (image.id, image.filename),
            )

        best = max(map(closeness, found))
        found = [position for position in found if closeness(position) == best]
        if len(found) == 1:
            return found
        first, second = (self._images[position] for position in found[:2])
        rivals = (
            f"`{first.filename}` and `{second.filename}` could both be"
            if first.filename and second.filename and first.filename != second.filename
            else f"scenes {found[0]} and {found[1]} are both of"
        )
        raise InputError(
            f"{rivals} its image; give both sides an `image_filename` or a `split` that tells them apart"
        )

    def _take(self, position: int, key: Image, wanted: _Identity) -> None:
        """Two files cannot both be one scene's image."""
        other, identity = self._taken.setdefault(position, (key, wanted))
        if not _same_file(wanted.path, identity.path):
            raise InputError(
                f"`{other.filename or other.id}` and `{key.filename or key.id}` could both be the image with "
                f"{described(self._images[position])}; give it an `image_filename` that tells which"
            )
        if len(wanted.path) > len(identity.path):
            self._taken[position] = key, wanted

    def _check_base(self, unmatched: _Identity) -> None:
        if unmatched.image_index != 0 or unmatched.id is not None or 0 in self._by_label:
            return
        if all(not scene.path and scene.image_index is None for scene in self._identities) and all(
            number in self._by_label for number in range(1, len(self._images) + 1)
        ):
            raise InputError(
                "its `image_index` counts from 0, but the scenes' ids count from 1; "
                "give both sides an `image_id`, or both an `image_index`"
            )


def _identity(image: Image) -> _Identity:
    filename, id = image.filename, None if image.id == image.image_index else image.id
    if isinstance(id, str) and (_SUFFIX.search(id) or "/" in id or "\\" in id):
        filename, id = filename or id, None
    path = _path(filename) if filename else ()
    name, id = same_id(path[-1]) if path else None, same_id(fold(id)) if isinstance(id, str) else id
    numbers = (id, name if isinstance(name, int) else None, image.image_index)
    label = next((number for number in numbers if number is not None), None)
    if label is None and path and (last := _LAST_NUMBER.search(path[-1])):
        label = int(last[0])
    labels = tuple(text for text in (name if isinstance(name, str) else None, label) if text is not None)
    splits = [fold(image.split)] if image.split else []
    if path and (named := _SPLIT_IN_NAME.fullmatch(path[-1])):
        splits.append(named[1])
    return _Identity(path, id, image.image_index, labels, frozenset(_SPLITS.get(s, s) for s in splits))


def _path(filename: str) -> tuple[str, ...]:
    *folders, name = _SUFFIX.sub("", fold(filename)).replace("\\", "/").split("/")
    return (*(folder for folder in folders if folder not in ("", ".", "..")), name)


def _mentions(identity: _Identity) -> set[Any]:
    """Two identities that agree share one of these."""
    return {*identity.path[-1:], identity.image_index, *identity.labels} - {None}


def _agree(one: _Identity, other: _Identity) -> bool:
    if not _share_a_split(one, other):
        return False
    if one.path and other.path:
        return _same_file(one.path, other.path)
    if (one.id is None or other.id is None) and None not in (one.image_index, other.image_index):
        return one.image_index == other.image_index
    return any(label in other.labels for label in one.labels)


def _share_a_split(one: _Identity, other: _Identity) -> bool:
    return not (one.splits and other.splits and one.splits.isdisjoint(other.splits))


def _same_file(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """As far up as both name folders."""
    return one[-len(other) :] == other[-len(one) :]


def same_id(id: int | str) -> int | str:
    """The one form of an id, whichever JSON type or padding spells it.

    >>> same_id(7), same_id("007"), same_id("n7")
    (7, 7, 'n7')
    """
    return int(number[1]) if isinstance(id, str) and (number := _WHOLE_NUMBER.fullmatch(id)) else id


def is_anonymous(image: Image) -> bool:
    return not image.filename and image.id is None


def are_of_a_series(one: Image, other: Image) -> bool:
    """Whether two images are called alike but for their digits, as those of one data set are."""

    def patterns(image: Image) -> set[str]:
        names = (_path(str(name))[-1] for name in (image.filename, image.id) if name is not None)
        return {re.sub("[0-9]+", "0", _SPLIT_IN_NAME.sub("clevr", name)) for name in names}

    return not patterns(one).isdisjoint(patterns(other))


def described(image: Image) -> str:
    """An image's keys, for a message.

    >>> described(Image(None, "007", "val"))
    'image_id `007`, split `val`'
    """
    id = None if image.id == image.image_index else image.id
    keys = {"image_filename": image.filename, "image_id": id, "image_index": image.image_index}
    named = [f"{name} `{value}`" for name, value in keys.items() if value is not None] or ["no name or id"]
    return ", ".join(named + [f"split `{image.split}`"] * bool(image.split))


def example_keys(side: str, key: Key, other_side: str, other_key: Key) -> str:
    """What to show when nothing joins."""
    return f"{side} has {described(Image(*key))}, and {other_side} has {described(Image(*other_key))}"


def check_joined(index: np.ndarray, keys: Sequence[Key], images: Sequence[Image], name: str) -> None:
    """Refuses a result of `join` in which nothing found its scene in the file `name`."""
    if len(index) and (index < 0).all():
        sides = example_keys("its first scene", images[0], "the first record", keys[0])
        raise InputError(f"{name}: nothing is joined to any of its scenes: {sides}")


def scenes_with_images(
    name: str, scenes: Sequence[Image], paths: Sequence[Path]
) -> tuple[list[int], list[Path]]:
    """The places of the scenes, in the file `name`, that are of one of the images, and those images."""
    images = list(map(named_image, paths))
    found = join(scenes, images, lambda at: f"{name}: scenes[{at}]")
    places = np.flatnonzero(found >= 0).tolist()
    if not places:
        raise InputError(
            f"{name}: no scene's `image_filename` names an image in {paths[0].parent}: "
            + example_keys("a scene", scenes[0], "an image", images[0])
        )
    return places, [paths[position] for position in found[places]]


def named_image(file: str | Path) -> Image:
    """An image file, whose id is the number that ends its name. A `Path` brings the folders that it is in.

    >>> named_image("CLEVR_val_000017.png").id, named_image("cat.jpg").id
    (17, 'cat')
    """
    stem = _SUFFIX.sub("", Path(file).name)
    number = _LAST_NUMBER.search(stem)
    filename = os.path.abspath(file) if isinstance(file, Path) else file  # noqa: PTH100
    return Image(filename, int(number[0]) if number else stem)
