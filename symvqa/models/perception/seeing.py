"""Image files to soft scenes, with a saved model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.images import ImageLike, fitted, read_image
from symvqa.datasets.inputs.prefetch import cores, prefetched
from symvqa.inference.result import Status
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.frontend.forms import ProgramLike
from symvqa.models.image_batches import given_images, named_batch
from symvqa.models.perception.framing import Framer
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.models.photographs.checkpoint import CONFIG, FILES
from symvqa.models.photographs.model import FREQUENCIES, PhotoModel
from symvqa.models.photographs.seeing import Photographs
from symvqa.models.saving import DESCRIPTION, SHIPPED, domain_for
from symvqa.scenes.geometry import centres
from symvqa.scenes.scenes import Scenes

_ACCELERATOR_BATCH = 32


class Perception:
    """A model that reads renders, such as CLEVR's. `load_perception` gives one.

    Attributes:
        network: the Flax NNX module. `network.scenes(network(frames))` takes levels from 0 to 255, and gives
            scenes that carry gradients.
        domain: that of its scenes.
        slots: how many places for objects each scene has.
    """

    def __init__(self, network: PerceptionNetwork) -> None:
        self.network, self.domain = network, network.domain
        self.slots = len(network.owners)
        self._frame = Framer(network.architecture.size, network.inspector)
        graph, self._state = nnx.split(network)
        self._look = jax.jit(partial(_look, graph))

    def __repr__(self) -> str:
        return f"Perception(domain={self.domain.name!r})"

    def scene(self, image: ImageLike, program: ProgramLike | Sequence[ProgramLike] | None = None) -> Scenes:
        """The scene in an image.

        Likely objects come first, from left to right. Boxes go round what is visible, in pixels of the
        upright image, and positions are as the training data's `3d_coords`. If the image cannot be read, the
        scene's `refusal` holds the status.

        Args:
            image: a path, a Pillow image or an array.
            program: ignored. It lets this method stand in for `Photographs.scene`.
        """
        return self.scenes([image]).reshape(())

    def scenes(self, images: Iterable[ImageLike]) -> Scenes:
        """A batch of scenes, each as `scene` gives it, in NumPy arrays.

        Args:
            images: paths, Pillow images or arrays, of any sizes.
        """
        given = given_images(images)
        # On a CPU, an image for each core is quicker than a batch for all of them.
        size = 1 if jax.default_backend() == "cpu" or len(given) == 1 else _ACCELERATOR_BATCH
        groups = [given[at : at + size] for at in range(0, len(given), size)]
        scenes = named_batch(list(prefetched(partial(self._group, size), groups, cores())), given)
        return replace(scenes, boxes=None if scenes.boxes is None else scenes.boxes.round(1))

    def is_foreign(self, image: ImageLike) -> bool:
        """Whether an image shows another kind of scene than the model's, and not just a distorted or rotated
        one.

        Args:
            image: a path, a Pillow image or an array.
        """
        picture = read_image(image)
        for turn in (0, 90, 180, 270):
            frame = fitted(picture.rotate(turn, expand=True), self.network.architecture.size), True
            seen = self._look(self._state, *jax.tree.map(lambda row: np.stack([row]), frame))
            if np.asarray(seen.refusal)[0] != Status.OUT_OF_DOMAIN:
                return False
        # One colour all over shows nothing.
        return picture.getcolors(1) is None

    def _group(self, size: int, images: list[ImageLike]) -> Scenes:
        frames = [self._frame(image) for image in images]
        frames += frames[-1:] * (size - len(frames))
        return jax.device_get(self._look(self._state, *jax.tree.map(lambda *rows: np.stack(rows), *frames)))


def _look(graph: Any, state: Any, pictures: Any, readable: Bool[Array, " batch"]) -> Scenes:
    network = nnx.merge(graph, state)
    pixels, *placement = pictures
    seen = network(pixels)
    scenes, owners = network.scenes(seen), network.owners
    peaks, absent = jax.tree.map(
        lambda rows: rows[:, owners], (seen.detection.peaks, seen.logits.existence <= 0)
    )
    corners = jnp.sort(peaks.boxes.reshape(len(pixels), -1, 2, 2), 2)
    scale, offset, size = (array[:, None, None] for array in placement)
    boxes = jnp.clip((corners - offset) / scale, 0, size).reshape(peaks.boxes.shape)
    # With no slot left empty, there may be objects that got none.
    full = (peaks.heat > 0).all(1) | ~absent.any(1)
    foreign = (seen.detection.foreign > 0) | ~readable
    refusal = jnp.where(foreign, int(Status.OUT_OF_DOMAIN), full * int(Status.TOO_MANY_OBJECTS))
    keys = peaks.centres[..., 0] + 1e5 * absent
    keys = keys.at[:, network.architecture.slots :].add(1e6)  # Parts come after all of the objects.
    boxes = boxes.astype(jnp.float32)
    places = centres(boxes) / size[:, 0].astype(jnp.float32)
    return jax.vmap(_ordered)(replace(scenes, boxes=boxes, places=places, refusal=refusal), keys)


def _ordered(scene: Scenes, keys: Float[Array, " objects"]) -> Scenes:
    order = jnp.argsort(keys)
    moved = {
        name: getattr(scene, name)[order]
        for name in ("existence", "concepts", "positions", "boxes", "places")
    }
    return replace(scene, relations=scene.relations[:, order][:, :, order], **moved)


def load_perception(
    folder: PathLike | None = None, domain: DomainLike | None = None
) -> Perception | Photographs:
    """A model that reads images: by default the one that ships for CLEVR, and OWL-ViT for other domains.

    Args:
        folder: a model that `symvqa train` saved, OWL-ViT's files, or both in one folder.
        domain: a shipped name, a TOML file or a `Domain`; by default the saved model's own. For a
            `Perception`, it may differ from that only in its name and synonyms.
    """
    wanted = None if domain is None else load_domain(domain)
    if folder is not None and Path(folder, FREQUENCIES).exists():
        model = PhotoModel.load(folder)
        return Photographs(
            wanted or model.scorer.domain, folder if Path(folder, CONFIG).exists() else None, model
        )
    if folder is not None and not Path(folder, DESCRIPTION).exists():
        # A download that stopped half way may have any of the files, or none.
        if (wanted and not _is_clevr(wanted)) or any(Path(folder, file).exists() for file in FILES):
            return Photographs(wanted or load_domain("gqa"), folder)
    elif folder is None and wanted and not _is_clevr(wanted):
        return Photographs(wanted)
    network = PerceptionNetwork.load(SHIPPED / "clevr-perception" if folder is None else folder)
    network.domain = domain_for(str(folder), network.domain, wanted, "--perception")
    return Perception(network)


def _is_clevr(domain: Domain) -> bool:
    return domain.has_the_facts_of(load_domain("clevr"))
