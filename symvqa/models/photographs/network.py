"""OWL-ViT (Minderer et al., 2022): a box and an embedding for each patch, and embeddings of texts to match.

Each module is built from a `Take`, by the names that Hugging Face's checkpoints use. Only one transformer
layer of each tower is compiled, and all the layers run it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Int, UInt8

Take = Callable[[str, tuple[int, ...]], ArrayLike]
"""Gives the weights of a name, which have a shape."""

_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_FULL = jax.lax.Precision.HIGHEST


class Tower(msgspec.Struct, frozen=True):
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_hidden_layers: int = 12


class VisionTower(Tower, frozen=True):
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_attention_heads: int = 12
    image_size: int = 768
    patch_size: int = 32


class TextTower(Tower, frozen=True):
    hidden_size: int = 512
    intermediate_size: int = 2048
    num_attention_heads: int = 8
    vocab_size: int = 49408
    max_position_embeddings: int = 16


class Config(msgspec.Struct, frozen=True):
    """What `config.json` says, which may leave out the base model's numbers."""

    vision_config: VisionTower = VisionTower()
    text_config: TextTower = TextTower()


class PatchFeatures(NamedTuple):
    """What the detector saw at each patch of one image. Boxes are corners, as shares of the image."""

    boxes: Float[np.ndarray, "patches 4"]
    embeddings: Float[np.ndarray, "patches width"]
    shifts: Float[np.ndarray, "patches 1"]
    scales: Float[np.ndarray, "patches 1"]

    def logits(self, texts: Float[np.ndarray, "texts width"]) -> Float[np.ndarray, "patches texts"]:
        """That each box shows what each text says."""
        return (self.embeddings @ texts.T + self.shifts) * self.scales


def _parameter(take: Take, name: str, *shape: int) -> nnx.Param[Array]:
    return nnx.Param(jax.device_put(take(name, shape)))


class Dense(nnx.Module):
    """Its weights keep the checkpoint's order of axes, so that loading transposes nothing."""

    def __init__(self, take: Take, name: str, given: int, made: int) -> None:
        self.weight = _parameter(take, f"{name}.weight", made, given)
        self.bias = _parameter(take, f"{name}.bias", made)

    def __call__(self, rows: Float[Array, "rows given"]) -> Float[Array, "rows made"]:
        return jnp.inner(rows, self.weight[...], precision=_FULL) + self.bias[...][None]


class Norm(nnx.Module):
    def __init__(self, take: Take, name: str, width: int) -> None:
        self.weight, self.bias = (_parameter(take, f"{name}.{part}", width) for part in ("weight", "bias"))

    def __call__(self, rows: Float[Array, "rows width"]) -> Float[Array, "rows width"]:
        centred = rows - rows.mean(-1, keepdims=True)
        scale = jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)
        return centred * scale * self.weight[...][None] + self.bias[...][None]


class TransformerLayer(nnx.Module):
    def __init__(self, take: Take, name: str, tower: Tower) -> None:
        width, self.heads = tower.hidden_size, tower.num_attention_heads
        self.before, self.between = (Norm(take, f"{name}.layer_norm{number}", width) for number in (1, 2))
        self.query, self.key, self.value, self.out = (
            Dense(take, f"{name}.self_attn.{part}_proj", width, width) for part in ("q", "k", "v", "out")
        )
        self.up = Dense(take, f"{name}.mlp.fc1", width, tower.intermediate_size)
        self.down = Dense(take, f"{name}.mlp.fc2", tower.intermediate_size, width)

    def __call__(self, tokens: Float[Array, "tokens width"], hidden: Array | None) -> Array:
        """At `[i, j]`, `hidden` is that token i may not attend to token j."""
        normed = self.before(tokens)
        query, key, value = (
            dense(normed).reshape(len(tokens), self.heads, -1).swapaxes(0, 1)
            for dense in (self.query, self.key, self.value)
        )
        # One head's scores fit in a CPU's cache, and all of them together do not.
        mixed = jax.lax.map(lambda head: _attend(head[0], head[1], head[2], hidden), (query, key, value))
        tokens += self.out(mixed.swapaxes(0, 1).reshape(tokens.shape))
        wide = self.up(self.between(tokens))
        return tokens + self.down(wide * jax.nn.sigmoid(1.702 * wide))


def _attend(query: Array, key: Array, value: Array, hidden: Array | None) -> Float[Array, "tokens channels"]:
    scores = jnp.inner(query * query.shape[-1] ** -0.5, key, precision=_FULL)
    scores = scores if hidden is None else jnp.where(hidden, -1e30, scores)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    return jnp.matmul(weights, value, precision=_FULL) / weights.sum(-1, keepdims=True)


@jax.jit
def _apply(module: Callable[..., Any], *arguments: Any) -> Any:
    return module(*arguments)


def _layers(take: Take, name: str, tower: Tower) -> nnx.List[TransformerLayer]:
    return nnx.List(
        TransformerLayer(take, f"{name}.encoder.layers.{at}", tower) for at in range(tower.num_hidden_layers)
    )


def _unit(rows: Float[Array, "rows width"]) -> Float[Array, "rows width"]:
    return rows / (jnp.linalg.norm(rows, axis=-1, keepdims=True) + 1e-6)


class Stem(nnx.Module):
    def __init__(self, take: Take, name: str, tower: VisionTower) -> None:
        width, side = tower.hidden_size, tower.patch_size
        count = (tower.image_size // side) ** 2
        self.patch = _parameter(take, f"{name}.embeddings.patch_embedding.weight", width, 3, side, side)
        self.first = _parameter(take, f"{name}.embeddings.class_embedding", width)
        self.places = _parameter(take, f"{name}.embeddings.position_embedding.weight", count + 1, width)
        self.norm = Norm(take, f"{name}.pre_layernorm", width)

    def __call__(self, pixels: UInt8[Array, "side side 3"]) -> Float[Array, "tokens width"]:
        width, _, side, _ = self.patch.shape
        levels = (pixels.astype(jnp.float32) / 255 - jnp.array([[_MEAN]])) / jnp.array([[_DEVIATION]])
        # A product with the patches' pixels is much quicker on a CPU than the same convolution.
        squares = levels.reshape(len(pixels) // side, side, -1, side, 3).transpose(0, 2, 4, 1, 3)
        tokens = jnp.inner(
            squares.reshape(-1, 3 * side**2), self.patch[...].reshape(width, -1), precision=_FULL
        )
        return self.norm(jnp.concatenate([self.first[...][None], tokens]) + self.places[...])


class Heads(nnx.Module):
    def __init__(self, take: Take, name: str, width: int, embedding: int) -> None:
        self.last, self.merged = Norm(take, f"{name}.post_layernorm", width), Norm(take, "layer_norm", width)
        self.box = nnx.List(
            Dense(take, f"box_head.dense{at}", width, made) for at, made in enumerate((width, width, 4))
        )
        self.embed = Dense(take, "class_head.dense0", width, embedding)
        self.shift = Dense(take, "class_head.logit_shift", width, 1)
        self.scale = Dense(take, "class_head.logit_scale", width, 1)

    def __call__(self, tokens: Float[Array, "tokens width"]) -> tuple[Array, ...]:
        tokens = self.last(tokens)
        offsets = features = self.merged(tokens[1:] * tokens[:1])
        for layer in self.box[:-1]:
            offsets = jax.nn.gelu(layer(offsets), approximate=False)
        # Before its offsets, a box is the size of a patch and is centred on that patch's far corner.
        side = round(len(features) ** 0.5)
        rows, columns = np.divmod(np.arange(side**2), side)
        start = np.column_stack([columns + 1, rows + 1, np.ones((side**2, 2))]) / side
        start = (np.log(start + 1e-4) - np.log(1 + 1e-4 - start)).astype(np.float32)
        centres, sizes = jnp.split(jax.nn.sigmoid(self.box[-1](offsets) + start), 2, -1)
        boxes = jnp.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
        return boxes, _unit(self.embed(features)), self.shift(features), jax.nn.elu(self.scale(features)) + 1


class ImageEncoder(nnx.Module):
    def __init__(self, take: Take, config: Config) -> None:
        name, tower = "owlvit.vision_model", config.vision_config
        self.stem, self.layers = Stem(take, name, tower), _layers(take, name, tower)
        self.heads = Heads(take, name, tower.hidden_size, config.text_config.hidden_size)

    def __call__(self, pixels: UInt8[np.ndarray, "side side 3"]) -> PatchFeatures:
        tokens = _apply(self.stem, pixels)
        for layer in self.layers:
            tokens = _apply(layer, tokens, None)
        return PatchFeatures(*jax.device_get(_apply(self.heads, tokens)))


class Projection(nnx.Module):
    def __init__(self, take: Take, name: str, width: int) -> None:
        self.norm = Norm(take, f"{name}.final_layer_norm", width)
        self.weight = _parameter(take, "owlvit.text_projection.weight", width, width)

    def __call__(self, tokens: Float[Array, "tokens width"]) -> Float[Array, "tokens width"]:
        return _unit(jnp.inner(self.norm(tokens), self.weight[...], precision=_FULL))


class TextEncoder(nnx.Module):
    def __init__(self, take: Take, config: Config) -> None:
        name, tower = "owlvit.text_model", config.text_config
        # These stay where `take` left them, since a few texts read few of their rows.
        self.words, self.places = (
            nnx.Param(take(f"{name}.embeddings.{part}_embedding.weight", (rows, tower.hidden_size)))
            for part, rows in (("token", tower.vocab_size), ("position", tower.max_position_embeddings))
        )
        self.layers, self.projection = _layers(take, name, tower), Projection(take, name, tower.hidden_size)

    def __call__(
        self, ids: Int[np.ndarray, " tokens"], places: Int[np.ndarray, " tokens"], hidden: np.ndarray
    ) -> Float[np.ndarray, "tokens width"]:
        """For each token, the embedding of a text that ends there. `hidden` keeps the texts apart."""
        tokens = np.asarray(self.words.get_value())[ids] + np.asarray(self.places.get_value())[places]
        for layer in self.layers:
            tokens = _apply(layer, tokens, hidden)
        return np.asarray(_apply(self.projection, tokens))
