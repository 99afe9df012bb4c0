"""Sources of scenes, each of which is made into arrays when it is asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from symvqa.datasets import versions
from symvqa.datasets.documents import Document
from symvqa.datasets.files import each_of, fields
from symvqa.datasets.joining import Key
from symvqa.datasets.scenes.arrays import images_of, objects_of, scenes_from_records, slots_for
from symvqa.datasets.scenes.open_scenes import OpenScenes
from symvqa.language.domain import Domain
from symvqa.language.domain_file import shipped_names
from symvqa.language.errors import InputError
from symvqa.scenes.scenes import Image, Scenes

if TYPE_CHECKING:
    from symvqa.language.program import Program

Numbering = str | Mapping[int, str] | Sequence[str]
"""What a file's class numbers are: `ids`, `from0` or `from1`, or else the detector's own name for each."""


class NamedScenes(ABC):
    """A scene file, or a folder of images.

    Attributes:
        slots: the size that each scene is padded to.
        numbered: whether its objects have the indices that answers use.
        omits_empty: whether it leaves out the images that show nothing, as a detector's results do.
        paths: the images, if it has them.
        searches: whether it looks for what each program names, so that questions need scenes `for_programs`.
    """

    domain: Domain
    slots: list[int]
    images: list[Image]
    numbered, searches, omits_empty = True, False, False
    paths: Sequence[Path] | None = None

    @abstractmethod
    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        """Some distinct scenes, as NumPy arrays."""

    def for_programs(
        self, programs: Sequence[Sequence[Program]], index: np.ndarray, *, well_posed: bool, whole: bool
    ) -> tuple[NamedScenes, np.ndarray]:
        """The scenes for questions about the images at `index`, and each question's place among them.

        Args:
            programs: what each question may mean.
            well_posed: whether all that they take for granted is known to be there.
            whole: whether the scenes need the facts that their programs do not.
        """
        return self, index

    def add_undetected(self, images: Sequence[Key]) -> int:
        """If it `omits_empty`, gives each of these images that it lacks a scene, and says how many did."""
        return 0


class SceneRecords(NamedScenes):
    """Records in CLEVR's format, with folded keys, as a format's reader gives them.

    Args:
        header: the file's other fields.
        arrays: makes scenes of some slots from records, each under its place.

    Attributes:
        domain: the given one. If it is open, the file adds any of its words that it lacks.
        gaps: for some scenes, why they can answer nothing.
    """

    records: Sequence[dict[str, Any]]
    gaps: Mapping[int, str] = {}

    def __init__(
        self,
        name: str,
        records: Sequence[dict[str, Any]],
        domain: Domain,
        header: Mapping[str, Any] | None = None,
        arrays: Callable[[Mapping[str, Any], Domain, int], Scenes] = scenes_from_records,
    ) -> None:
        place = "scenes[{}]".format
        self.name, self.records, self.domain, self._arrays = name, records, domain, arrays
        if domain.open:
            words = OpenScenes(records, header or {}, domain, place)
            self.records, self.domain, self._arrays = words.records, words.domain, words.scenes
        self.slots = each_of(self.records, lambda record: slots_for(len(objects_of(record))), place)
        self.images = images_of(self.records, place)
        if not self.records:
            raise InputError("it has no scenes")

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        slots = slots or max(self.slots[position] for position in positions)
        return self._arrays(self.placed(positions), self.domain, slots)

    def placed(self, positions: Sequence[int]) -> dict[str, Any]:
        """Some records, each under the place that errors give."""
        return {f"{self.name}: scenes[{position}]": self.records[position] for position in positions}


def listed_scenes(document: Document, domain: Domain) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """A file's records with folded keys, and its other fields. They inherit `split` and `image_size`."""
    content = document.content
    header = {"scenes": list(content)} if isinstance(content, list | tuple) else fields(content)
    info = versions.checked_info(header.get("info"))
    saved = info.get("domain")
    # A domain of the user's own may have been renamed since.
    if "symvqa_scenes" in info and saved not in (None, domain.name) and domain.name in shipped_names():
        raise InputError(f"it was saved with the domain `{saved}`, not `{domain.name}`; give that domain")
    is_one = "objects" in header or (domain.images and "images" in header and "scenes" not in header)
    if not isinstance(listed := [header] if is_one else header.get("scenes"), list):
        asks = document.has_key("questions?|imageId")
        raise InputError("expected `scenes`, a list" + ", but this is a file of questions" * asks)
    records = each_of(listed, fields, "scenes[{}]".format)
    for name, kind in (("split", str), ("image_size", list)):
        for record in records if isinstance(info.get(name), kind) else ():
            record.setdefault(name, info[name])
    return records, header
