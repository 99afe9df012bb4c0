"""The parts of each object: which are painted and how, which are hidden, and their place in a scene."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from symvqa.language.domain import NONE, Attribute, Domain, Relation
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.scenes import Scenes


class PartLogits(NamedTuple):
    """For each object and each value of the domain's `name`.

    Attributes:
        painted: that the part is annotated.
        color, material: given that it is.
        visibility: given that its owner is occluded.
        middle: the colours of the crop's middle cells. They learn the object's own, to start attention off.
    """

    painted: Float[Array, "batch objects names"]
    color: Float[Array, "batch objects names colors"]
    material: Float[Array, "batch objects names materials"]
    spelling: Float[Array, "batch objects names spellings"]
    visibility: Float[Array, "batch objects names levels"]
    middle: Float[Array, "batch objects cells colors"] | None = None


class PartHead(nnx.Module):
    """Each name attends to the cells of an object's crop, so that parts need no boxes or masks to learn."""

    def __init__(self, domain: Domain, channels: int, features: int, cells: int, *, rngs: nnx.Rngs) -> None:
        names, self.colors, materials = (
            len(domain.find(Attribute, name).values) for name in ("name", "color", "material")
        )
        self.places = nnx.Param(jax.random.normal(rngs.params(), (cells, channels)) / 2)
        self.local = nnx.Linear(2 * channels, channels, rngs=rngs)
        self.look = nnx.Linear(48, channels, rngs=rngs)
        self.whole = nnx.Linear(features, channels, rngs=rngs)
        self.mix = nnx.Linear(channels, channels, rngs=rngs)
        self.attention = nnx.Linear(channels, 2 * names, rngs=rngs)
        self.paint = nnx.Linear(2 * channels, self.colors + materials, rngs=rngs)
        self.priors = nnx.Linear(features, 7 * names, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self,
        maps: Float[Array, "batch objects cells channels"],
        pixels: Float[Array, "batch objects cells 48"],
        features: Float[Array, "batch objects _"],
    ) -> PartLogits:
        # The maps serve pose too, and so lose most of the colour.
        maps = jnp.concatenate([maps, jax.nn.relu(4 * self.look(pixels))], -1)
        # Which part a cell shows depends on where it is, and on the object's shape and pose.
        mixed = jax.nn.relu(self.local(maps) + self.whole(features)[:, :, None] + self.places[None, None])
        mixed += jax.nn.relu(self.mix(mixed))
        painted, hidden = jnp.split(3 * self.attention(mixed), 2, -1)
        evidence = jax.nn.logsumexp(painted, 2, keepdims=True)
        # A mixture, unlike a mean of logits, draws attention straight to the cells of the right colour.
        cells = jnp.split(self.paint(maps), [self.colors], -1)
        color, material = (
            jnp.log(jnp.einsum("bocn,bock->bonk", jnp.exp(painted - evidence), jax.nn.softmax(logits)) + 1e-6)
            for logits in cells
        )
        prior, spelling, visibility = jnp.split(
            self.priors(features).reshape(*color.shape[:3], -1), [1, 4], -1
        )
        visibility = visibility.at[..., 0].add(3 - hidden.max(2))
        painted = prior[..., 0] + evidence[:, :, 0] - float(np.log(maps.shape[2])) - 4
        side = math.isqrt(maps.shape[2])
        middle = np.arange(side**2).reshape(side, side)[
            side // 2 - 1 : side // 2 + 1, side // 2 - 1 : side // 2 + 1
        ]
        return PartLogits(painted, color, material, spelling, visibility, cells[0][:, :, middle.ravel()])


def owners(objects: int, parts: int) -> np.ndarray:
    """The object that each slot of a scene is, or belongs to. Parts come after all of the objects.

    >>> owners(2, 2).tolist()
    [0, 1, 0, 0, 1, 1]
    """
    return np.concatenate([np.arange(objects), np.arange(objects).repeat(parts)])


def with_parts(scenes: Scenes, parts: PartLogits, count: int) -> Scenes:
    """Scenes of objects in logits, with slots for the `count` likeliest listed parts of each.

    A scene file lists a part if it is painted or hidden. Each name stands as two candidates, one painted and
    one plain but hidden, so that within a slot the facts are independent.
    """
    domain, objects, names = scenes.domain, scenes.objects, parts.painted.shape[-1]
    owner, visibility = owners(objects, count), domain.find(Attribute, "visibility")
    occluded = 1 - jax.nn.softmax(scenes.concepts[..., visibility.columns])[..., 0]
    occluded *= scenes.knows.attributes[:, visibility.index, None]
    levels = jax.nn.softmax(parts.visibility)[..., 1:] * occluded[..., None, None] + 1e-12
    painted = jax.nn.sigmoid(parts.painted)
    listed = jnp.concatenate([painted, (1 - painted) * levels.sum(-1)], -1)
    existence, best = (lax.collapse(array, 1) for array in lax.top_k(listed, count))
    name, plain = best % names, (best >= names)[..., None]

    def chosen(array: Array) -> Array:
        return array[jnp.arange(len(name))[:, None], owner[None, objects:], name]

    def paint(logits: Array) -> Array:
        given = jnp.pad(logits, ((0, 0), (0, 0), (0, 1)), constant_values=IMPOSSIBLE)
        return jnp.where(plain, _certain(logits.shape[-1], given.shape[-1])[None, None], given)

    hidden = chosen(levels).sum(-1, keepdims=True)
    clear = jnp.where(plain, IMPOSSIBLE, jnp.log1p(-jnp.minimum(hidden, 1 - 1e-6)))
    of_parts = {
        "name": _certain(name, names + 1),
        "annotation": _certain(plain[..., 0].astype(jnp.int32), 2),
        "color": paint(chosen(parts.color)),
        "material": paint(chosen(parts.material)),
        "size": paint(scenes.concepts[:, owner[objects:], domain.find(Attribute, "size").columns][..., :-1]),
        "spelling": chosen(parts.spelling),
        "visibility": jnp.concatenate([clear, jnp.log(chosen(levels))], -1),
    }
    attributes = {}
    for attribute in domain.attributes:
        ours, size = scenes.concepts[..., attribute.columns], len(attribute.outcomes)
        last = _certain(size - 1, size)[None, None]  # It is `none`, or of the sorts `part`.
        if attribute is domain.sort or attribute.sort == "part":
            ours = jnp.broadcast_to(
                _certain(0, size)[None, None] if attribute is domain.sort else last, ours.shape
            )
        elif attribute.name != "pose" and attribute.outcomes[-1] == NONE:
            ours = ours.at[..., -1].set(IMPOSSIBLE)
        theirs = jnp.broadcast_to(of_parts.get(attribute.name, last), (*name.shape, size))
        attributes[attribute.name] = jnp.concatenate([ours, theirs], 1)

    # A hidden part is taken to have its owner's occluder.
    occluders = jax.nn.softmax(
        jax.nn.log_sigmoid(scenes.relations[:, domain.find(Relation, "occluding").index])
    )
    hiding = log_odds(jnp.where(plain, 1, hidden) * occluders[:, owner[objects:]])
    relations = jnp.full((*scenes.relations.shape[:2], len(owner), len(owner)), IMPOSSIBLE, jnp.float32)
    empty, relations = relations[:, 0], relations.at[..., :objects, :objects].set(scenes.relations)
    edges = {relation.name: relations[:, relation.index] for relation in domain.relations} | {
        "part_of": empty.at[:, owner[objects:], np.arange(objects, len(owner))].set(-IMPOSSIBLE),
        "hiding": empty.at[:, objects:, :objects].set(hiding),
    }
    assert scenes.boxes is not None
    whole = Scenes.from_logits(
        attributes,
        edges,
        existence=jnp.concatenate([scenes.existence, log_odds(existence)], 1),
        positions=scenes.positions[:, owner],
        boxes=scenes.boxes[:, owner],
        domain=domain,
    )
    return replace(whole, known=scenes.known)


def _certain(outcome: Array | int, outcomes: int) -> Array:
    return jnp.where(jax.nn.one_hot(outcome, outcomes, dtype=bool), jnp.float32(-IMPOSSIBLE), IMPOSSIBLE)


def log_odds(chances: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Finite, and with a gradient, at 0 and 1 too."""
    return jnp.log(chances + 1e-12) - jnp.log(jnp.maximum(1 - chances, 0) + 1e-7)
