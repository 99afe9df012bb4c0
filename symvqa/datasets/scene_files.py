"""Scene files of any format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symvqa.datasets.documents import Content, Document, PathLike
from symvqa.datasets.garbage import uncollected
from symvqa.datasets.joining import Key
from symvqa.datasets.registry import FORMATS
from symvqa.datasets.scenes.records import NamedScenes, Numbering
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Scenes

_PADDED_PAIRS = 2**26


class SceneFile(NamedScenes):
    """A file's `SceneRecords`, from the reader of whichever format it is in."""

    def __init__(
        self, source: PathLike | Content, domain: DomainLike, numbering: Numbering | None = None
    ) -> None:
        document, domain = Document(source, "scenes"), load_domain(domain)
        # That a program has a word does not mean that the file says anything of it.
        domain, self.name = domain.given or domain, document.name
        with located(self.name):
            read = next(format.read_scenes for format in FORMATS if format.has_scenes(document, domain))
            assert read
            self._source = found = read(document, domain, numbering)
        self.domain, self.slots, self.images = found.domain, found.slots, found.images
        self.records, self.gaps, self.omits_empty = found.records, found.gaps, found.omits_empty

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        return self._source.scenes(positions, slots)

    def add_undetected(self, images: Sequence[Key]) -> int:
        return self._source.add_undetected(images)

    def placed(self, positions: Sequence[int]) -> dict[str, Any]:
        return self._source.placed(positions)

    def check_padding(self) -> None:
        """Refuses one batch of all the scenes if it would be large, and nearly all padding."""
        pairs = np.array(self.slots, float) ** 2
        if (padded := len(pairs) * pairs.max()) > max(_PADDED_PAIRS, 16 * pairs.sum()):
            raise InputError(
                f"{self.name}: scenes[{pairs.argmax()}] needs {max(self.slots):,} object slots, and padding "
                f"all {len(pairs):,} scenes to that takes {padded * 4 / 1e9:.1f} GB for each relation; "
                "read it apart from the others, as `symvqa run` and `symvqa eval` do"
            )


@uncollected()
def read_scenes(
    source: PathLike | Content,
    domain: DomainLike = "clevr",
    *,
    numbering: Numbering | None = None,
    slots: int | None = None,
) -> Scenes:
    """Read a batch of scenes, in any supported format.

    Every scene is padded to the largest, so a file that would be huge and nearly all padding is refused. The
    commands batch scenes by size instead.

    Args:
        source: a file, a folder of YOLO labels, or a JSON file's parsed content.
        domain: a domain, or what `load_domain` takes.
        numbering: for a detector's results, what their class numbers are, as in `from_detections`.
        slots: the number of objects to pad to. By default, one of a few sizes that holds the largest scene.

    >>> read_scenes({"scenes": [{"objects": [{"color": {"red": 0.7, "brown": 0.3}}]}]})
    Scenes(shape=(1,), objects=10, domain='clevr')
    """
    file = SceneFile(source, domain, numbering)
    if slots is None:
        file.check_padding()
    return file.scenes(range(len(file.records)), slots).on_device()
