"""Photographs to soft scenes of any domain."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property

import jax

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.images import ImageLike, read_image
from symvqa.language.domain import Domain
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.program import Program
from symvqa.models.image_batches import given_images, named_batch
from symvqa.models.photographs.assembly import SLOTS, scene_of
from symvqa.models.photographs.checkpoint import Checkpoint, download, optional
from symvqa.models.photographs.encodings import Encodings
from symvqa.models.photographs.evidence import Evidence
from symvqa.models.photographs.features import PhotoFeatures
from symvqa.models.photographs.gathering import gather
from symvqa.models.photographs.model import PhotoModel
from symvqa.models.photographs.names import Names
from symvqa.models.photographs.priors import Priors
from symvqa.models.photographs.requests import Request, request_for
from symvqa.models.photographs.scorer import Scorer
from symvqa.models.photographs.texts import Texts
from symvqa.models.saving import SHIPPED
from symvqa.scenes.scenes import Scenes

CROWD = 56
"""The boxes that are tried for something that is counted: enough to tell that a scene cannot hold them."""


class Photographs:
    """An open-vocabulary detector, with the interface of `Perception`. `load_perception` gives one.

    Args:
        domain: that of its scenes. Its first attribute names things.
        folder: OWL-ViT's files, if they are not to come from Hugging Face.
        model: the scorer; by default, the one that ships.
    """

    slots = SLOTS

    def __init__(
        self, domain: Domain, folder: PathLike | None = None, model: PhotoModel | None = None
    ) -> None:
        given = None if folder is None else Checkpoint(folder)
        _check_domain(domain)
        self.domain, self.checkpoint = domain, given or Checkpoint(download())
        self.model = model or PhotoModel.load(SHIPPED / "photographs")
        self.texts, self.encodings = Texts(self.checkpoint), Encodings(self.checkpoint)
        self._threads = optional("threadpoolctl").ThreadpoolController()
        self._lock, self._last = threading.Lock(), list[PhotoFeatures]()

    def __repr__(self) -> str:
        return f"Photographs(domain={self.domain.name!r})"

    def scene(self, image: ImageLike, program: ProgramLike | Sequence[ProgramLike] | None = None) -> Scenes:
        """The scene in a photograph, with its objects from left to right.

        Args:
            image: a path, a Pillow image or an array.
            program: one or several, likeliest first. The detector looks for what they name, and the scene's
                domain gains any new words. Without one, the scene has the salient objects under their
                likeliest names, which suits a domain without synonyms, such as `coco`.
        """
        given = [] if program is None else [program] if isinstance(program, ProgramLike) else list(program)
        programs = checked(given, self.domain) if given else []
        request = self.request(programs, programs[0].domain if programs else self.domain, whole=True)
        return named_batch([self.read(self.look(image), request)], [image]).reshape(())

    def scenes(self, images: Iterable[ImageLike]) -> Scenes:
        """A batch of scenes, each as `scene` gives it without a program, in NumPy arrays.

        Args:
            images: paths, Pillow images or arrays, of any sizes.
        """
        given = given_images(images)
        request = self.request([], self.domain, whole=True)
        return named_batch([self.read(self.look(image), request) for image in given], given)

    def look(self, image: ImageLike) -> PhotoFeatures:
        """An image, encoded unless the same pixels lately were."""
        picture = read_image(image)
        with self._lock:
            patches = self.encodings(picture)
            # What has been worked out about a picture serves the next program too.
            if not self._last or self._last[0].patches is not patches:
                self._last = [PhotoFeatures(patches, picture, self.english)]
            return self._last[0]

    def request(self, programs: Sequence[Program], domain: Domain, *, whole: bool = False) -> Request:
        return request_for(programs, domain, self.domain, self.texts, whole=whole)

    def evidence(self, photo: PhotoFeatures, request: Request, crowd: int = CROWD) -> Evidence:
        # On products this small, a second thread would only spin.
        with self._lock, self._threads.limit(limits=1, user_api="blas"):
            return gather(photo, self.names, request, self.model.rows, crowd)

    def read(self, photo: PhotoFeatures, request: Request, *, well_posed: bool = False) -> Scenes:
        """A batch of one scene, as `scene_of` gives it."""
        evidence = self.evidence(photo, request)
        # A few sizes serve all programs, and a new word compiles nothing.
        evidence = evidence.padded(*map(_room, evidence.sizes, (64, 128, 4), (2, 4, 128)))
        scored = _score(self.model.scorer, evidence, _room(len(request.domain.outcomes), 2560, 2), SLOTS + 1)
        return scene_of(request, evidence, jax.device_get(scored), photo.size, well_posed=well_posed)

    @cached_property
    def english(self) -> Names:
        return Names(load_domain("gqa"), Priors(self.model.frequencies, self.texts))

    @cached_property
    def names(self) -> Names:
        """What an object may be called: the values of the first attribute, if an object has only one."""
        first = self.domain.attributes[0]
        if not first.exclusive or first == self.english.attribute:
            return self.english
        return Names(self.domain, self.english.priors)


_score = jax.jit(Scorer.__call__, static_argnums=(2, 3))


def _room(needed: int, least: int, growth: int) -> int:
    while least < needed:
        least *= growth
    return least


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
