"""Frozen networks that turn an image into a feature map. The image is stretched over the whole map."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float

from symvqa.datasets.inputs.images import ImageLike, read_image, stretched
from symvqa.datasets.writing import drafted
from symvqa.language.errors import InputError, located
from symvqa.models.perception.detector import CELL
from symvqa.models.perception.layers import Frames, Maps, patches
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.models.saving import SHIPPED

STORED = {"perception": "backbone", "resnet": "backbone.safetensors"}
"""Where a model's folder has its backbone."""

NO_BACKBONE = "these modules learned from a file of features, so they read features and not images"

_RESNET_FRAME, _STAGES = (224, 224), ("layer1", "layer2", "layer3")
_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f")[:, None, None, None]


class Backbone:
    """The convolutions of a perception model's folder, or a ResNet's file up to its third stage."""

    def __init__(self, path: Path | None = None) -> None:
        path = path or SHIPPED / "clevr-perception"
        self.kind: Literal["perception", "resnet"] = "perception" if path.is_dir() else "resnet"
        self._weights: Any
        self._least_size = np.zeros(2)
        if path.is_dir():
            self._network = PerceptionNetwork.load(path)
            graph, self._weights = nnx.split(self._network)
            if inspector := self._network.inspector:
                self._least_size = np.asarray(inspector.least_size[...])
            self._frame, self._look = self._network.architecture.size, jax.jit(partial(_perceive, graph))
        else:
            self._weights, self._frame, self._look = _read_resnet(path), _RESNET_FRAME, jax.jit(_resnet)

    def __call__(self, source: ImageLike) -> tuple[Float[np.ndarray, "rows columns channels"], bool]:
        """The map, and whether the image is like those that the backbone learned from."""
        image = read_image(source)
        pixels = stretched(image, self._frame, (0, 0, *image.size)).pixels
        maps, familiar = jax.device_get(self._look(self._weights, pixels[None]))
        return maps[0].astype(np.float16), bool(familiar[0] and (self._least_size <= image.size).all())

    def save(self, folder: Path) -> None:
        if self.kind == "perception":
            return self._network.save(folder / STORED[self.kind])
        with drafted(folder / STORED[self.kind], safetensors.numpy.save(jax.device_get(self._weights))):
            return None


def _perceive(graph: Any, weights: Any, frames: Frames) -> tuple[Maps, Bool[Array, " batch"]]:
    """The detector's last map, and the describer's first convolutions over the whole frame."""
    network = nnx.merge(graph, weights)
    detection, maps = network.detector(frames), network.describer.stem(patches(frames, 2), False)
    for stack in network.describer.down[:2]:
        maps = stack(maps, False)
    context = detection.cells.context.reshape(len(frames), *(side // CELL for side in frames.shape[1:3]), -1)
    familiar = detection.foreign <= 0
    if network.inspector:
        familiar &= network.inspector.distortion(frames) <= 0
    return nnx.avg_pool(jnp.concatenate([context, maps], -1), (2, 2), (2, 2)), familiar


def _read_resnet(path: Path) -> dict[str, Array]:
    with located(path):
        try:
            arrays = safetensors.numpy.load(path.read_bytes())
            used = ("conv1", "bn1", *_STAGES)
            weights = {
                name: jnp.asarray(a, jnp.float32) for name, a in arrays.items() if name.startswith(used)
            }
            jax.eval_shape(_resnet, weights, np.zeros((1, *_RESNET_FRAME, 3), np.uint8))
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                "expected a perception model's folder, or a ResNet's safetensors file with the names that "
                f"torchvision and timm use ({type(error).__name__}: {error})"
            ) from None
    return weights


def _resnet(weights: dict[str, Array], frames: Frames) -> tuple[Maps, Bool[Array, " batch"]]:
    def layer(maps: Maps, convolution: str, norm: str, stride: int) -> Maps:
        kernel, parts = weights[f"{convolution}.weight"], ("weight", "bias", "running_mean", "running_var")
        scale, bias, mean, variance = (weights[f"{norm}.{part}"][None, None, None] for part in parts)
        padding, layouts = [(kernel.shape[-1] // 2,) * 2] * 2, ("NHWC", "OIHW", "NHWC")
        maps = lax.conv_general_dilated(maps, kernel, (stride, stride), padding, dimension_numbers=layouts)
        return (maps - mean) * lax.rsqrt(variance + 1e-5) * scale + bias

    maps = jax.nn.relu(layer((frames.astype(jnp.float32) - _MEAN) / _DEVIATION, "conv1", "bn1", 2))
    maps = nnx.max_pool(maps, (3, 3), (2, 2), [(1, 1), (1, 1)])
    for stage in _STAGES:
        for at in range(max(int(name.split(".")[1]) for name in weights if name.startswith(stage)) + 1):
            block, stride, inner = f"{stage}.{at}", 1 + (at == 0 and stage != "layer1"), maps
            depth = 2 + (f"{block}.conv3.weight" in weights)
            for number in range(1, depth + 1):
                # The first 3x3 convolution has the stride.
                given, step = jax.nn.relu(inner), stride if number == depth - 1 else 1
                inner = layer(given, f"{block}.conv{number}", f"{block}.bn{number}", step)
            if f"{block}.downsample.0.weight" in weights:
                maps = layer(maps, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            maps = jax.nn.relu(maps + inner)
    return maps, jnp.ones(len(frames), bool)
