"""The whole network: a stem, the stacked modules and a classifier."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.language.domain import Domain
from symvqa.models.modules.architecture import ModulesDescription
from symvqa.models.modules.blocks import Shape, blocks
from symvqa.models.modules.interpreter import interpret
from symvqa.models.modules.schedule import Schedule, Vocabulary
from symvqa.models.perception.layers import Layer, Maps
from symvqa.models.saving import Fitted

_ACCELERATOR_LANES = 16


class Outputs(NamedTuple):
    """By register. TbD's `sets` are the logits of attention maps, with one channel."""

    sets: Float[Array, "sets cells channels"]
    logits: Float[Array, "values answers"]
    features: Float[Array, "images cells width"]


class Stacked(nnx.Module):
    """One layer of each of `count` modules."""

    def __init__(self, count: int, shape: Shape, *, rngs: nnx.Rngs) -> None:
        taps = shape.side**2 * shape.given
        scale = shape.gain * (2 / taps) ** 0.5
        self.kernel = nnx.Param(scale * rngs.params.normal((count, taps, shape.made)))
        # Most of an attention map is background.
        self.bias = nnx.Param(jnp.full((count, shape.made), -3 * (shape.made == 1), jnp.float32))


class ModuleNetwork(nnx.Module):
    """Attributes:
    concepts: reads each concept from the stem's features, for the `concepts` objective alone.
    taught: by `Call.token`, 1 for the modules that training has used.
    """

    def __init__(self, description: ModulesDescription, domain: Domain, *, rngs: nnx.Rngs) -> None:
        self.description, self.domain, architecture = description, domain, description.architecture
        width, vocabulary = architecture.channels, Vocabulary(domain, architecture.most)
        sizes = (description.features[-1] + 2, 2 * width), (2 * width, width - 2)
        self.norm = nnx.BatchNorm(sizes[0][0], momentum=0.95, use_bias=False, use_scale=False, rngs=rngs)
        self.stem = nnx.List([Layer(*size, rngs=rngs) for size in sizes])
        self.stacks = nnx.Dict(
            {
                name: nnx.List([Stacked(vocabulary.counts[name] or 1, shape, rngs=rngs) for shape in shapes])
                for name, (shapes, _) in blocks(architecture).items()
            }
        )
        self.hidden = nnx.Linear(4 * width, 8 * width, rngs=rngs)
        self.answer = nnx.Linear(8 * width, len(vocabulary.answers), rngs=rngs)
        self.concepts = nnx.Linear(width, len(domain.outcomes), rngs=rngs)
        self.taught = Fitted(jnp.zeros(len(vocabulary.tokens), jnp.float32))

    def __call__(self, maps: Maps, schedule: Schedule, training: bool = False, lanes: int = 0) -> Outputs:
        """Run a schedule on its images' feature maps. By default `lanes` suits the device."""
        features, architecture = self.features(maps, training), self.description.architecture
        (_, cells, width), rows = features.shape, maps.shape[1]
        shapes = (cells, 1 if architecture.modules == "tbd" else width), (cells, width), (4 * width,)
        banks = [jnp.zeros((n, *shape), jnp.float32) for n, shape in zip(schedule.sizes, shapes, strict=True)]
        # One call's maps fit in a CPU's cache, and several calls' do not.
        lanes = lanes or (1 if jax.default_backend() == "cpu" else _ACCELERATOR_LANES)
        sets, _, pooled = interpret(
            blocks(architecture), rows, lanes, self.weights(), features, banks, schedule
        )
        return Outputs(sets, self.classify(pooled), features)

    def features(self, maps: Maps, training: bool = False) -> Float[Array, "images cells channels"]:
        """The stem. Its input and its output each end in the cells' coordinates."""
        count, rows, columns, _ = maps.shape
        places = np.stack(np.meshgrid(*(np.linspace(-2, 2, n, dtype="f") for n in (columns, rows))), -1)
        tiled = jnp.broadcast_to(places, (count, rows, columns, 2))
        maps = self.norm(jnp.concatenate([maps.astype(jnp.float32), tiled], -1), not training)
        for layer in self.stem:
            maps = layer(maps, training)
        return jnp.concatenate([maps, 2 * tiled], -1).reshape(count, rows * columns, -1)

    def weights(self) -> dict[str, list[tuple[Array, Array]]]:
        return {name: [(a.kernel[...], a.bias[...]) for a in stack] for name, stack in self.stacks.items()}

    def classify(self, pooled: Float[Array, "values pooled"]) -> Float[Array, "values answers"]:
        return self.answer(jax.nn.relu(self.hidden(pooled)))
