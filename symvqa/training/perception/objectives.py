"""What perception minimises: its distance from scene labels, and from answers through the executor."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from optax import sigmoid_binary_cross_entropy as binary_loss
from optax import softmax_cross_entropy, softmax_cross_entropy_with_integer_labels

from symvqa.inference.likelihood import log_likelihood
from symvqa.language.domain import Domain
from symvqa.models.perception.detector import CELL, cell_centres
from symvqa.models.perception.inspector import Inspector
from symvqa.models.perception.network import Logits, PerceptionNetwork, Seen
from symvqa.scenes.numbers import LEAST
from symvqa.scenes.scenes import Scenes
from symvqa.training.perception.data import ImageBatch
from symvqa.training.perception.distortions import Thumbnails
from symvqa.training.perception.labels import Labels
from symvqa.training.perception.vehicle_objectives import vehicle_losses, without_estimated
from symvqa.training.questions import Asked
from symvqa.training.task import Metrics

_PEAK, _NEAR = 0.75 * CELL, 1.5 * CELL
_REACH = 0.45
"""How far a candidate may be from the object that it stands for, in object sizes."""


class Matched(NamedTuple):
    """The labels in the candidates' order. Their `mask` says which candidates have an object.

    Attributes:
        labelled: the images that have a scene, and count.
        objects: how many objects those have.
    """

    labels: Labels
    labelled: Bool[Array, " batch"]
    objects: Int[Array, ""]


def match(network: PerceptionNetwork, seen: Seen, batch: ImageBatch) -> Matched:
    """Pairs each object with a candidate, where each is the other's nearest."""
    labels, labelled = batch.labels, batch.counted & batch.labels.known.any(1)
    mask = labels.mask & labelled[:, None]
    distances = _distances(lax.stop_gradient(seen.detection.peaks.centres), labels.centres, mask)
    nearest, rows = distances.argmin(2), jnp.arange(len(mask))[:, None]
    mutual = distances.argmin(1)[rows, nearest] == jnp.arange(nearest.shape[1])[None]
    found = mutual & (distances.min(2) < _REACH * network.architecture.object_size)
    relations = jax.vmap(lambda edges, order: edges[:, order][:, :, order])(labels.relations, nearest)
    ordered = {
        name: jax.tree.map(lambda array: array[rows, nearest], getattr(labels, name))
        for name in ("concepts", "positions", "centres", "boxes", "vehicles")
    }
    existence = labels.existence[rows, nearest] * found
    return Matched(
        labels._replace(mask=found, existence=existence, relations=relations, **ordered), labelled, mask.sum()
    )


def _distances(points: Any, centres: Array, mask: Array) -> Float[Array, "batch points objects"]:
    return jnp.where(mask[:, None], jnp.linalg.norm(points[:, :, None] - centres[:, None], axis=-1), 1e4)


def fact_losses(domain: Domain, logits: Logits, matched: Matched) -> Float[Array, " 3"]:
    """The summed cross-entropy of each field of `logits`."""
    labels, concepts = matched.labels, jnp.float32(0)
    for attribute in domain.attributes:
        scores, truth = logits.concepts[..., attribute.columns], labels.concepts[..., attribute.columns]
        losses = (
            softmax_cross_entropy(scores, truth)
            if attribute.exclusive
            else binary_loss(scores, truth).sum(-1)
        )
        concepts += (losses * (labels.mask & labels.knows(domain).attributes[:, attribute.index, None])).sum()
    existence = (binary_loss(logits.existence, labels.existence) * matched.labelled[:, None]).sum()
    relations = binary_loss(logits.relations, labels.relations) * known_edges(domain, labels)
    return jnp.stack([existence, concepts, relations.sum()])


def known_edges(domain: Domain, labels: Labels) -> Bool[Array, "batch relations objects objects"]:
    mask = labels.mask
    pairs = mask[:, :, None] & mask[:, None] & ~jnp.eye(mask.shape[1], dtype=bool)[None]
    known = labels.knows(domain).relations if domain.relations else jnp.zeros((len(mask), 1), bool)
    return pairs[:, None] & known[:, :, None, None]


def label_losses(network: PerceptionNetwork, seen: Seen, batch: ImageBatch, matched: Matched) -> Metrics:
    """Each loss, per labelled object."""
    cells, labels = seen.detection.cells, batch.labels
    distances = _distances(
        cell_centres(network.architecture)[None], labels.centres, labels.mask & matched.labelled[:, None]
    )
    gap, nearest = distances.min(2), distances.argmin(2)[..., None]
    # Empty cells are nearly all of them, so each counts only as much as it is wrong.
    heat = jnp.exp(-((gap / _PEAK) ** 2) / 2)
    centres = (
        (jax.nn.sigmoid(cells.heat) - heat) ** 2 * binary_loss(cells.heat, heat) * matched.labelled[:, None]
    )

    def error(found: Array, given: Array) -> Array:
        """Over the cells near a centre, any of which may be the peak."""
        truth = jnp.take_along_axis(given, nearest, 1)
        weight = (heat * (gap < _NEAR))[..., None] * ~jnp.isnan(truth)
        return (jnp.abs(found - jnp.nan_to_num(truth)) * weight).sum() / (3 * CELL)

    truth = (matched.labels.positions - network.origin[...][None, None]) / network.spread[...]
    placed = matched.labels.mask & labels.knows(network.domain).positions[:, None]
    positions = jnp.abs(seen.objects.positions - truth).sum(-1) * placed
    sums, scored = {}, matched
    if network.vehicles and seen.vehicles:
        sums = vehicle_losses(network.vehicles, seen.vehicles, matched.labels)
        scored = matched._replace(labels=without_estimated(network.domain, matched.labels))
    existence, concepts, relations = fact_losses(network.domain, seen.logits, scored)
    sums |= {
        "centres": 2 * centres.sum(),
        "offsets": error(cells.centres, labels.centres),
        "boxes": error(cells.boxes, labels.boxes) / 8,
        "positions": positions.sum(),
        "existence": existence,
        "concepts": concepts,
        "relations": relations / 4,
    }
    return {name: total / jnp.maximum(matched.objects, 1) for name, total in sums.items()}


def answer_loss(scenes: Scenes, asked: Asked, counted: Bool[Array, " batch"]) -> Float[Array, ""]:
    """The mean of -log P(answer and presuppositions), over the answers that a scene of this size can give."""
    scores = log_likelihood(
        asked.programs, scenes, asked.answers, jnp.where(counted[asked.image], asked.image, -1)
    )
    possible = scores > LEAST
    return -jnp.where(possible, scores, 0).sum() / jnp.maximum(possible.sum(), 1)


def foreign_loss(seen: Seen, foreign: Bool[Array, " batch"]) -> Float[Array, ""]:
    return binary_loss(seen.detection.foreign, foreign.astype(jnp.float32)).mean()


def inspector_loss(inspector: Inspector, thumbnails: Thumbnails) -> Float[Array, ""]:
    logits = inspector(lax.collapse(thumbnails.pixels, 0, 2), training=True)
    return softmax_cross_entropy_with_integer_labels(logits, thumbnails.distortions.ravel()).mean()
