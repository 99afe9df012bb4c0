"""Photographs to soft scenes of any domain."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import PIL.Image

from symvqa.datasets.detections import Detection, detected_scene
from symvqa.datasets.files import PathLike
from symvqa.datasets.images import ImageLike, read_image
from symvqa.inference.result import Status
from symvqa.language.domain import UNLISTED, Attribute, Concept, Domain
from symvqa.language.errors import InputError
from symvqa.language.forms import ProgramLike, checked
from symvqa.language.ir import Program, walk
from symvqa.models.perception.batches import given_images, named_batch
from symvqa.models.photographs.attributes import describe
from symvqa.models.photographs.checkpoint import Checkpoint, download
from symvqa.models.photographs.network import ImageEncoder, Patches
from symvqa.models.photographs.nouns import are_nouns
from symvqa.models.photographs.priors import PRIORS, spoken
from symvqa.models.photographs.relations import relate
from symvqa.models.photographs.sight import Sight
from symvqa.models.photographs.texts import Texts
from symvqa.models.photographs.things import Names, Search, Thing
from symvqa.scenes.scenes import Scenes

_REMEMBERED = 512
"""Encoded images, of 1.2 MB each."""

_NAMES = 24
"""The likeliest names that an object keeps, besides those that a program asks for."""


class Photographs:
    """An open-vocabulary detector, with the interface of `Perception`. Made by `load_perception`."""

    slots = 48

    def __init__(self, domain: Domain, folder: PathLike | None = None) -> None:
        given = None if folder is None else Checkpoint(folder)
        _check_domain(domain)
        self.domain, self.checkpoint = domain, given or Checkpoint(download())
        self.texts, self._lock = Texts(self.checkpoint), threading.Lock()
        self._encoded: dict[bytes, Patches] = {}
        self._last: Sight | None = None

    def __repr__(self) -> str:
        return f"Photographs(domain={self.domain.name!r})"

    @cached_property
    def network(self) -> ImageEncoder:
        return ImageEncoder(self.checkpoint.take, self.checkpoint.config)

    def scene(self, image: ImageLike, program: ProgramLike | None = None) -> Scenes:
        """The scene in a file, a Pillow image or a uint8 array. Objects go from left to right.

        Args:
            program: the detector looks for what it names, and the scene's domain has any words that it
                brings. Without one, the scene has the objects that stand out, under their likeliest names.
        """
        wanted = None if program is None else checked([program], self.domain)[0]
        domain, asked = (wanted.domain, concepts_of(wanted)) if wanted else (self.domain, ())
        return named_batch([self.read(self.look(image), domain, asked)], [image]).reshape(())

    def scenes(self, images: Iterable[ImageLike]) -> Scenes:
        """A batch, as NumPy arrays."""
        given = given_images(images)
        return named_batch([self.read(self.look(each), self.domain, ()) for each in given], given)

    def look(self, image: ImageLike) -> Sight:
        """An image, encoded unless the same pixels lately were."""
        picture, side = read_image(image), self.checkpoint.config.vision_config.image_size
        pixels = np.asarray(picture.resize((side, side), PIL.Image.Resampling.BICUBIC))
        key = hashlib.sha256(pixels.data).digest()
        with self._lock:
            patches = self._encoded.pop(key) if key in self._encoded else self.network(pixels)
            self._encoded[key] = patches
            if len(self._encoded) > _REMEMBERED:
                del self._encoded[next(iter(self._encoded))]
            # What has been worked out about a picture serves the next program too.
            if not self._last or self._last.patches is not patches or self._last.size != picture.size:
                self._last = Sight(patches, picture.size, self.texts)
            return self._last

    def read(self, sight: Sight, domain: Domain, asked: Sequence[Concept]) -> Scenes:
        """A batch of one scene, in which these concepts have been looked for."""
        first, nouns = domain.attributes[0], self._nouns(domain, asked)
        names = [each for each in asked if each.attribute == first and first.exclusive]
        things = _search(sight, domain).things([*names, *nouns])
        things.sort(key=lambda each: (-each.sought, -each.existence))
        crowded = any(each.sought > 0.5 for each in things[self.slots :])
        things = sorted(things[: self.slots], key=lambda each: sight.boxes[each.box, ::2].sum())
        boxes = np.zeros((self.slots, 4))
        boxes[: len(things)] = sight.boxes[[each.box for each in things]] * np.tile(sight.size, 2)
        found = [
            Detection(each.box, box, each.existence, _classes(each, first), {})
            for each, box in zip(things, boxes.tolist(), strict=False)
        ]
        scene = detected_scene(found, domain, duplicate_iou=1, slots=self.slots)
        _fill_in(scene, sight, things, asked, nouns)
        arrays: dict[str, Any] = {
            "boxes": boxes[None].round(1).astype(np.float32),
            "refusal": np.array([crowded * int(Status.TOO_MANY_OBJECTS)], np.int32),
        }
        return replace(scene, ids=None, **arrays)

    def _nouns(self, domain: Domain, asked: Sequence[Concept]) -> list[Concept]:
        """The values that hold by themselves but name things, and so need boxes of their own."""
        first = domain.attributes[0]
        if not domain.open:
            return [] if first.exclusive else [first.concept(at) for at in range(len(first.values))]
        free = [each for each in asked if not each.attribute.exclusive and each.attribute.name in domain.open]
        nouns = are_nouns([spoken(each.name) for each in free], self.texts) if free else []
        return [each for each, is_noun in zip(free, nouns, strict=True) if is_noun]


def concepts_of(program: Program) -> tuple[Concept, ...]:
    named = {each.detail for each in walk(program.root) if isinstance(each.detail, Concept)}
    return tuple(sorted(named, key=lambda each: (each.attribute.index, each.name)))


_names = lru_cache(8)(Names)


@lru_cache(1)
def _search(sight: Sight, domain: Domain) -> Search:
    return Search(sight, _names(domain))


def _fill_in(
    scene: Scenes, sight: Sight, things: list[Thing], asked: Sequence[Concept], nouns: list[Concept]
) -> None:
    """Writes into a new scene what its names and boxes do not say."""
    domain, count, at = scene.domain, len(things), np.array([each.box for each in things], int)
    concepts, relations, known = (
        np.asarray(each)[0] for each in (scene.concepts, scene.relations, scene.known)
    )
    kinds = sight.kinds(at)
    for attribute in domain.attributes[int(domain.attributes[0].exclusive) : -1]:
        known[attribute.index] = (
            attribute.name not in (UNLISTED, *PRIORS.withheld) and attribute != domain.images
        )
        if known[attribute.index]:
            concepts[:count, attribute.columns] = describe(sight, at, attribute, asked, kinds["being"])
    for noun in nouns:
        shares = [each.nouns.get(noun, 0) / max(each.existence, 1e-30) for each in things]
        concepts[:count, noun.attribute.column + noun.positions[0]] = shares
    known[len(domain.attributes) : -1] = [each.name != UNLISTED for each in domain.relations]
    others = [
        each for each in domain.relations if not domain.geometry[each.index].box and each.name != UNLISTED
    ]
    if others and count:
        edges = relate(sight, at, [spoken(each.name) for each in others], kinds) * ~np.eye(count, dtype=bool)
        relations[[each.index for each in others], :count, :count] = edges


def _classes(thing: Thing, attribute: Attribute) -> np.ndarray:
    if not attribute.exclusive:
        return np.zeros(1)
    rare = thing.guessed < np.sort(thing.guessed)[-_NAMES:][0]
    names = np.where(rare & (thing.asked == 0), 0, thing.names)
    return np.pad(names / max(names.sum(), 1e-30), (0, int(attribute.optional)))


def _check_domain(domain: Domain) -> None:
    """Refuses a domain whose scenes a detector of everyday things would fill with nonsense."""
    if domain.owners or any((each.world or each.position) and not each.box for each in domain.geometry):
        cause = "has parts, or relations that need places in 3-D"
    elif domain.attributes[0].name in ("color", "colour", "size", "material"):
        cause = f"begins with `{domain.attributes[0].name}`, where it needs the attribute that names things"
    else:
        return
    raise InputError(
        f"the shipped model sees the domain `clevr`, and the detector of photographs cannot see "
        f"`{domain.name}`, which {cause}; train a model for it, and give its folder as --perception"
    )
