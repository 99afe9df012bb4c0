"""Image files to soft scenes, with a saved model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import PIL.Image
from flax import nnx
from jaxtyping import Array, Float

from symvqa.datasets.files import PathLike
from symvqa.datasets.images import ImageLike, read_picture
from symvqa.datasets.joining import named_image
from symvqa.datasets.prefetch import cores, prefetched
from symvqa.executor.batch import bucket, text_rows
from symvqa.executor.programs import ProgramLike
from symvqa.executor.result import Status
from symvqa.executor.scenes import Image, Scenes
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.models.saving import SHIPPED

_ACCELERATOR_BATCH = 32


class Perception:
    """A trained network, with the reading and fitting of images that it needs. Made by `load_perception`."""

    def __init__(self, network: PerceptionNetwork) -> None:
        self.network, self.domain = network, network.domain
        graph, self._state = nnx.split(network)
        self._look = jax.jit(partial(_look, graph))

    def __repr__(self) -> str:
        return f"Perception(domain={self.domain.name!r})"

    def scene(self, image: ImageLike, program: ProgramLike | None = None) -> Scenes:
        """The scene in a file, a Pillow image or a uint8 array. It is the same for every `program`."""
        return self.scenes([image]).reshape(())

    def scenes(self, images: Iterable[ImageLike]) -> Scenes:
        """A batch, as NumPy arrays. Objects go from left to right, with boxes in each image's pixels."""
        if isinstance(images, str | Path | PIL.Image.Image):
            raise InputError("`scenes` takes a list of images; use `scene` for one")
        if not (given := list(images)):
            raise InputError("there are no images")
        # On a CPU, an image for each core is quicker than a batch for all of them.
        size = 1 if jax.default_backend() == "cpu" or len(given) == 1 else _ACCELERATOR_BATCH
        groups = [given[at : at + size] for at in range(0, len(given), size)]
        parts = list(prefetched(partial(self._group, size), groups, cores()))
        scenes = jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(given)], *parts)
        names = [
            named_image(Path(each).name) if isinstance(each, str | Path) else Image(None, None)
            for each in given
        ]
        texts = [msgspec.json.encode(each) for each in names]
        rows = text_rows(texts, bucket(max(map(len, texts)), 16))
        return replace(scenes, images=rows, boxes=scenes.boxes.round(1))

    def _group(self, size: int, images: list[ImageLike]) -> Scenes:
        pictures = [read_picture(each, self.network.architecture.size) for each in images]
        pictures += pictures[-1:] * (size - len(pictures))
        return jax.device_get(self._look(self._state, jax.tree.map(lambda *each: np.stack(each), *pictures)))


def _look(graph: Any, state: Any, pictures: Any) -> Scenes:
    network = nnx.merge(graph, state)
    pixels, *placement = pictures
    seen = network(pixels)
    scenes, peaks = network.scenes(seen), seen.detection.peaks
    corners = jnp.sort(peaks.boxes.reshape(len(pixels), -1, 2, 2), 2)
    scale, offset, size = (each[:, None, None] for each in placement)
    boxes = jnp.clip((corners - offset) / scale, 0, size).reshape(peaks.boxes.shape)
    # With no slot left empty, there may be objects that got none.
    full = (peaks.heat > 0).all(1) | (scenes.existence > 0).all(1)
    refusal = jnp.where(
        seen.detection.foreign > 0, int(Status.OUT_OF_DOMAIN), full * int(Status.TOO_MANY_OBJECTS)
    )
    keys = peaks.centres[..., 0] + 1e5 * (scenes.existence <= 0)
    return jax.vmap(_ordered)(replace(scenes, boxes=boxes.astype(jnp.float32), refusal=refusal), keys)


def _ordered(scene: Scenes, keys: Float[Array, " objects"]) -> Scenes:
    order = jnp.argsort(keys)
    moved = {name: getattr(scene, name)[order] for name in ("existence", "concepts", "positions", "boxes")}
    return replace(scene, relations=scene.relations[:, order][:, :, order], **moved)


def load_perception(folder: PathLike | None = None, domain: DomainLike | None = None) -> Perception:
    """A saved perception model; by default the one for CLEVR that ships.

    Args:
        domain: in place of the model's own. It may differ only in its name and synonyms.
    """
    network = PerceptionNetwork.load(SHIPPED / "clevr-perception" if folder is None else folder)
    if domain is not None:
        wanted = load_domain(domain)
        if not wanted.has_the_facts_of(network.domain):
            raise InputError(
                f"{'the shipped model' if folder is None else folder} sees the domain "
                f"`{network.domain.name}`, whose concepts differ from those of `{wanted.name}`; "
                "train a model for that one, and give its folder as --perception"
            )
        network.domain = wanted
    return Perception(network)
