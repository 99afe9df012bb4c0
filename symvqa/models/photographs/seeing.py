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
from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.images import ImageLike, read_image
from symvqa.inference.result import Status
from symvqa.language.domain import UNLISTED, Attribute, Concept, Domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import walk
from symvqa.language.program import Program
from symvqa.models.image_batches import given_images, named_batch
from symvqa.models.photographs.attributes import describe
from symvqa.models.photographs.checkpoint import Checkpoint, download
from symvqa.models.photographs.features import PhotoFeatures
from symvqa.models.photographs.network import ImageEncoder, PatchFeatures
from symvqa.models.photographs.nouns import are_nouns
from symvqa.models.photographs.priors import PRIORS, spoken
from symvqa.models.photographs.relations import relate
from symvqa.models.photographs.texts import Texts
from symvqa.models.photographs.things import Names, ProposedObject, Search
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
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
        self._encoded: dict[bytes, PatchFeatures] = {}
        self._last: PhotoFeatures | None = None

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
        return named_batch([self.read(self.look(image), self.domain, ()) for image in given], given)

    def look(self, image: ImageLike) -> PhotoFeatures:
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
                self._last = PhotoFeatures(patches, picture.size, self.texts)
            return self._last

    def read(self, photo: PhotoFeatures, domain: Domain, asked: Sequence[Concept]) -> Scenes:
        """A batch of one scene, in which these concepts have been looked for."""
        first, nouns = domain.attributes[0], self._nouns(domain, asked)
        names = [concept for concept in asked if concept.attribute == first and first.exclusive]
        things = _search(photo, domain).things([*names, *nouns])
        things.sort(key=lambda x: (-x.sought, -x.existence))
        crowded = any(thing.sought > 0.5 for thing in things[self.slots :])
        things = sorted(things[: self.slots], key=lambda x: photo.boxes[x.box, ::2].sum())
        boxes = np.zeros((self.slots, 4))
        boxes[: len(things)] = photo.boxes[[thing.box for thing in things]] * np.tile(photo.size, 2)
        found = [
            Detection(thing.box, box, thing.existence, _classes(thing, first), {})
            for thing, box in zip(things, boxes.tolist(), strict=False)
        ]
        scene = detected_scene(found, domain, duplicate_iou=1, slots=self.slots)
        _fill_in(scene, photo, things, asked, nouns)
        arrays: dict[str, Any] = {
            "boxes": boxes[None].round(1).astype(np.float32),
            "places": (centres(boxes[None]) / photo.size).astype(np.float32),
            "refusal": np.array([crowded * int(Status.TOO_MANY_OBJECTS)], np.int32),
        }
        return replace(scene, ids=None, **arrays)

    def _nouns(self, domain: Domain, asked: Sequence[Concept]) -> list[Concept]:
        """The values that hold by themselves but name things, and so need boxes of their own."""
        first = domain.attributes[0]
        if not domain.open:
            return [] if first.exclusive else [first.concept(at) for at in range(len(first.values))]
        free = [
            concept
            for concept in asked
            if not concept.attribute.exclusive and concept.attribute.name in domain.open
        ]
        nouns = are_nouns([spoken(concept.name) for concept in free], self.texts) if free else []
        return [concept for concept, is_noun in zip(free, nouns, strict=True) if is_noun]


def concepts_of(program: Program) -> tuple[Concept, ...]:
    named = {node.detail for node in walk(program.root) if isinstance(node.detail, Concept)}
    return tuple(sorted(named, key=lambda concept: (concept.attribute.index, concept.name)))


_names = lru_cache(8)(Names)


@lru_cache(1)
def _search(photo: PhotoFeatures, domain: Domain) -> Search:
    return Search(photo, _names(domain))


def _fill_in(
    scene: Scenes,
    photo: PhotoFeatures,
    things: list[ProposedObject],
    asked: Sequence[Concept],
    nouns: list[Concept],
) -> None:
    """Writes into a new scene what its names and boxes do not say."""
    domain, count, at = scene.domain, len(things), np.array([thing.box for thing in things], int)
    concepts, relations = np.asarray(scene.concepts)[0], np.asarray(scene.relations)[0]
    known = Known.of(np.asarray(scene.known)[0], domain)
    kinds = photo.kinds(at)
    for attribute in domain.attributes[int(domain.attributes[0].exclusive) : -1]:
        known.attributes[attribute.index] = (
            attribute.name not in (UNLISTED, *PRIORS.withheld) and attribute != domain.images
        )
        if known.attributes[attribute.index]:
            concepts[:count, attribute.columns] = describe(photo, at, attribute, asked, kinds["being"])
    for noun in nouns:
        shares = [thing.nouns.get(noun, 0) / max(thing.existence, 1e-30) for thing in things]
        concepts[:count, noun.attribute.column + noun.positions[0]] = shares
    known.relations[:] = [relation.name != UNLISTED for relation in domain.relations]
    others = [
        relation
        for relation in domain.relations
        if not domain.geometry[relation.index].box and relation.name != UNLISTED
    ]
    if others and count:
        edges = relate(photo, at, [spoken(other.name) for other in others], kinds) * ~np.eye(
            count, dtype=bool
        )
        relations[[other.index for other in others], :count, :count] = edges


def _classes(thing: ProposedObject, attribute: Attribute) -> np.ndarray:
    if not attribute.exclusive:
        return np.zeros(1)
    rare = thing.guessed < np.sort(thing.guessed)[-_NAMES:][0]
    names = np.where(rare & (thing.asked == 0), 0, thing.names)
    return np.pad(names / max(names.sum(), 1e-30), (0, int(attribute.optional)))


def _check_domain(domain: Domain) -> None:
    """Refuses a domain whose scenes a detector of everyday things would fill with nonsense."""
    if domain.owners or any(
        (geometry.world or geometry.position) and not geometry.box for geometry in domain.geometry
    ):
        cause = "has parts, or relations that need places in 3-D"
    elif domain.attributes[0].name in ("color", "colour", "size", "material"):
        cause = f"begins with `{domain.attributes[0].name}`, where it needs the attribute that names things"
    else:
        return
    raise InputError(
        f"the shipped model sees the domain `clevr`, and the detector of photographs cannot see "
        f"`{domain.name}`, which {cause}; train a model for it, and give its folder as --perception"
    )
