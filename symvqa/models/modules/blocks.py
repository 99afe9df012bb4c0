"""TbD's and IEP's modules, each as the shapes of its layers and a function of those layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu, sigmoid
from jaxtyping import Array, Float

from symvqa.models.modules.architecture import ModulesArchitecture
from symvqa.models.modules.schedule import KINDS

Map = Float[Array, "cells _channels"]
"""Row by row."""
Layers = Sequence[Callable[[Map], Map]]

_EVERYWHERE = 20.0
"""TbD's sets are the logits of attention maps. This is that of `scene`."""


class Shape(NamedTuple):
    given: int
    made: int
    side: int = 1
    dilation: int = 1
    biased: bool = True
    gain: float = 1.0
    """Of the initial weights, against He's."""


class Block(NamedTuple):
    """`apply` takes the layers, the image's features and the module's inputs."""

    shapes: Sequence[Shape]
    apply: Callable[..., Array]


def run_block(block: Block, rows: int, weights: Sequence[Any], features: Map, inputs: Sequence[Map]) -> Array:
    """One module, from each layer's kernel and bias."""
    layers = [
        partial(_convolve, rows, shape, *pair) for shape, pair in zip(block.shapes, weights, strict=True)
    ]
    return block.apply(layers, features, *inputs)


def _convolve(rows: int, shape: Shape, kernel: Array, bias: Array, maps: Map) -> Map:
    """As one matrix product, since within a loop XLA's own convolution is 30 times slower on a CPU."""
    columns, reach = len(maps) // rows, shape.side // 2 * shape.dilation
    padded = jnp.pad(maps.reshape(rows, columns, -1), [(reach, reach), (reach, reach), (0, 0)])
    offsets = range(0, 2 * reach + 1, shape.dilation)
    taps = jnp.concatenate([padded[y : y + rows, x : x + columns] for y in offsets for x in offsets], -1)
    return taps.reshape(len(maps), -1) @ kernel + bias[None] * shape.biased


def blocks(architecture: ModulesArchitecture) -> dict[str, Block]:
    """For each of the `KINDS`."""
    width = architecture.channels
    square, joining, out = Shape(width, width, architecture.kernel), Shape(2 * width, width), Shape(width, 1)
    wide = Shape(width, 2 * width)
    if architecture.modules == "iep":
        # A block starts near the identity, or each of a program's twenty would double the variance.
        residual = [square, square._replace(gain=0.1)]
        by_arity = [Block(residual, _residual)] * 2 + [Block([joining, *residual], _residual)]
        return {name: by_arity[kind.arity] for name, kind in KINDS.items()} | {
            "pool": Block([wide], partial(_pool, 100))
        }
    dilated = [square._replace(dilation=dilation) for dilation in (1, 2, 4, 8, 1)]
    relate, same = Block([*dilated, out], _attend), Block([Shape(width + 1, 1)], _same)
    if architecture.referent == "pooled":
        relate = same = Block([Shape(2 * width + 1, width), Shape(width, width), out], _against_referent)
    # Without biases the background stays at 0, so that a sum over the map counts only what is attended to.
    plain, joining, wide = (shape._replace(biased=False) for shape in (square, joining, wide))
    return {
        "scene": Block([], lambda _, features: jnp.full_like(features[..., :1], _EVERYWHERE)),
        "filter": Block([square, square, out], _attend),
        "unique": Block([], lambda _, features, members: members),
        "relate": relate,
        "same": same,
        "intersect": Block([], lambda _, features, *sets: jnp.minimum(*sets)),
        "union": Block([], lambda _, features, *sets: jnp.maximum(*sets)),
        "query": Block([plain, plain], lambda *given: relu(_attend(*given))),
        "compare": Block([joining, plain, plain], lambda layers, _, *values: relu(_chain(layers, *values))),
        "pool": Block([wide], partial(_pool, 4)),
    }


def _chain(layers: Layers, *inputs: Map) -> Map:
    """The layers in turn on the joined inputs, with a ReLU between any two."""
    maps = layers[0](jnp.concatenate(inputs, -1))
    for layer in layers[1:]:
        maps = layer(relu(maps))
    return maps


def _attend(layers: Layers, features: Map, members: Map) -> Map:
    return _chain(layers, features * sigmoid(members))


def _same(layers: Layers, features: Map, members: Map) -> Map:
    peak = features[members.argmax()]
    return _chain(layers, features * peak[None], sigmoid(members))


def _against_referent(layers: Layers, features: Map, members: Map) -> Map:
    referent = jax.nn.softmax(2 * jax.nn.log_sigmoid(members.T)) @ features
    return _chain(layers, features - referent, features * referent, sigmoid(members))


def _residual(layers: Layers, features: Map, *inputs: Map) -> Map:
    maps = relu(_chain(layers[:1], *inputs)) if len(inputs) == 2 else (*inputs, features)[0]
    return relu(maps + _chain(layers[-2:], maps))


def _pool(cells: int, layers: Layers, _: Map, value: Map) -> Float[Array, " pooled"]:
    """The classifier's first half. A sum, in units of so many `cells`, lets it count objects anywhere."""
    maps = relu(_chain(layers, value))
    return jnp.concatenate([maps.max(0), maps.sum(0) / cells])
