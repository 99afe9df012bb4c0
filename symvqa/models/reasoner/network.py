"""A reasoner: objects' features to scenes, with the weights and the count that go with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, Shaped

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.features import Things
from symvqa.datasets.inputs.located import PATCH
from symvqa.inference.scoring import named_places
from symvqa.inference.semantics import find_semantics
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.models.concepts import ConceptEmbeddings
from symvqa.models.perception.layers import Layer, Stack, patches
from symvqa.models.reasoner.architecture import KIND, ReasonerDescription
from symvqa.models.reasoner.counting import COUNTS
from symvqa.models.reasoner.weights import OperationWeights
from symvqa.models.saving import Fitted, describe_model, load_weights, save_model
from symvqa.scenes.geometry import centres
from symvqa.scenes.known import Known
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_PAIR, _PLACE = 24, 8


class Inputs(NamedTuple):
    """A batch of images' objects. Their values lie end to end, so that no work is spent on padding.

    Attributes:
        rows: each slot's place in `values`.
    """

    values: Shaped[Any, "rows ..."]
    rows: Int[Any, "images objects"]
    boxes: Float[Any, "images objects 4"]
    existence: Float[Any, "images objects"]
    mask: Bool[Any, "images objects"]


def gathered(images: Sequence[Things], slots: int, rows: int | None = None) -> Inputs:
    """Spare rows repeat real ones, so as not to disturb batch normalisation."""
    counts = np.array([len(image.boxes) for image in images])
    if counts.max() > slots:
        raise InputError(f"an image has {counts.max()} objects, and the model has room for {slots}")
    mask = np.arange(slots) < counts[:, None]
    boxes, existence = np.zeros((*mask.shape, 4), np.float32), np.zeros(mask.shape, np.float32)
    boxes[mask] = np.concatenate([image.boxes for image in images])
    sure = np.full(slots, -IMPOSSIBLE)
    existence[mask] = np.concatenate(
        [sure[: len(e.boxes)] if e.existence is None else e.existence for e in images]
    )
    values = np.concatenate([image.values for image in images])
    if len(values) != (rows := rows or mask.size):
        values = np.resize(values, (rows, *values.shape[1:]))
    return Inputs(
        values, np.maximum(mask.cumsum(dtype=np.int32) - 1, 0).reshape(mask.shape), boxes, existence, mask
    )


class Described(NamedTuple):
    features: Float[Array, "images objects features"]
    boxes: Float[Array, "images objects 4"]
    existence: Float[Array, "images objects"]
    mask: Bool[Array, "images objects"]


class _PatchReader(nnx.Module):
    """Reads a close and a wide patch round an object, stacked as six channels."""

    def __init__(self, size: int, *, rngs: nnx.Rngs) -> None:
        self.stem = Layer(24, 32, rngs=rngs)
        self.down = nnx.List([Stack(32, 64, 1, rngs=rngs), Stack(64, 96, 0, rngs=rngs)])
        self.out = nnx.Linear((PATCH // 8) ** 2 * 96, size, use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(size, momentum=0.95, rngs=rngs)

    def __call__(self, pixels: Array, training: bool) -> Array:
        maps = self.stem(patches(pixels, 2), training)
        for stack in self.down:
            maps = stack(maps, training)
        return self.norm(self.out(maps.reshape(len(maps), -1)), use_running_average=not training)


class Reasoner(nnx.Module):
    """A Flax NNX module that scores given objects against learned concepts. `Reasoner.load` gives one.

    Args:
        description: its architecture, the length of its input features, and the most objects in an image.
        domain: whose concepts and relations it learns.
        rngs: for the initial weights.

    Attributes:
        concepts: its `ConceptEmbeddings`.
        weights: its `OperationWeights`, or None.
        count: its learned count, or None.
        extent: the width and height that boxes were measured against in training.
    """

    def __init__(self, description: ReasonerDescription, domain: Domain, *, rngs: nnx.Rngs) -> None:
        self.description, self.domain, chosen = description, domain, description.architecture
        size, logits = chosen.features, self.semantics.logits
        self.reader = (
            nnx.Linear(description.inputs, size, rngs=rngs)
            if description.inputs
            else _PatchReader(size, rngs=rngs)
        )
        self.placed = nnx.Linear(size + 4, size, rngs=rngs)
        self.ends = nnx.Linear(size + 4, 2 * _PAIR + _PLACE, rngs=rngs)
        options: dict[str, Any] = {"size": chosen.embedding, "scoring": chosen.scoring, "per_module": logits}
        self.concepts = ConceptEmbeddings(domain, size, _PAIR + _PLACE, **options, rngs=rngs)
        most = min(1.4, float(self.semantics.heaviest))
        self.weights = (
            OperationWeights(domain, size=chosen.memory, most=most, rngs=rngs) if chosen.weights else None
        )
        self.count = None if chosen.count == "exact" else COUNTS[chosen.count](description.slots, rngs=rngs)
        self.extent = Fitted(jnp.ones(2, jnp.float32))

    @property
    def semantics(self) -> Semantics:
        """What its programs are packed for."""
        return find_semantics(self.description.architecture.semantics, self.description.architecture.weights)

    def describe(self, inputs: Inputs, training: bool = False) -> Described:
        if isinstance(self.reader, _PatchReader):
            features = self.reader(inputs.values, training)
        else:
            features = self.reader(jax.nn.standardize(inputs.values))
        return Described(jax.nn.relu(features)[inputs.rows], inputs.boxes, inputs.existence, inputs.mask)

    def scenes(self, described: Described, named: Bool[Array, "images slots"], most: int) -> Scenes:
        """Scenes that hold, of the relations, only the `most` that each image's questions have `named`."""
        features, boxes, existence, mask = described
        domain, extent = self.domain, self.extent[...][None, None]
        geometry = jnp.concatenate(
            [centres(boxes) / extent - 0.5, (boxes[..., 2:] - boxes[..., :2]) / extent], -1
        )
        # The geometry is a few numbers among a hundred, and would drown without a gain.
        located = jnp.concatenate([features, 40 * geometry], -1)
        near, far, places = jnp.split(self.ends(located), [_PAIR, 2 * _PAIR], -1)
        pairs = [jax.nn.relu(near[:, :, None] + far[:, None]) / 4, places[:, None] - places[:, :, None]]
        wanted = Known.of(named, domain).relations if domain.relations else named[:, :1]
        relations, slots = named_places(wanted, most)
        objects = features + jax.nn.relu(self.placed(jnp.concatenate([features, 4 * geometry], -1)))
        concepts, edges = self.concepts(objects, jnp.concatenate(pairs, -1), relations)
        modules = self.concepts.modules()
        scenes = Scenes.build(
            domain,
            existence=existence,
            mask=mask,
            concepts=concepts,
            relations=edges,
            positions=jnp.pad(centres(boxes), ((0, 0), (0, 0), (0, 1))),
            relation_slots=slots,
            logits=True,
            modules=jnp.broadcast_to(modules, (len(mask), *modules.shape)) if self.semantics.logits else None,
        )
        return scenes.without_padding()

    def save(self, folder: PathLike) -> None:
        """Write `model.json` and `weights.safetensors` into `folder`."""
        save_model(folder, self, KIND, self.description, self.domain)

    @staticmethod
    def load(folder: PathLike) -> Reasoner:
        """The reasoner that `save` or `symvqa train` wrote into `folder`."""
        description, domain = describe_model(folder, KIND, ReasonerDescription)
        return load_weights(folder, lambda: Reasoner(description, domain, rngs=nnx.Rngs(0)))
