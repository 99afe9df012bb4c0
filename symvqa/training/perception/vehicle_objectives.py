"""The losses of parts, and of both sources of pose and occlusion."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array
from optax import sigmoid_binary_cross_entropy as binary_loss
from optax import softmax_cross_entropy

from symvqa.language.domain import Attribute, Domain, Relation, named_slot
from symvqa.models.perception.nemo import NeuralCuboids
from symvqa.models.perception.parts import PartLogits
from symvqa.models.perception.vehicles import ESTIMATED, SeenVehicles, VehicleHeads
from symvqa.training.perception.labels import Labels
from symvqa.training.perception.vehicle_labels import PART_FACTS
from symvqa.training.task import Metrics


def vehicle_losses(heads: VehicleHeads, seen: SeenVehicles, labels: Labels) -> Metrics:
    """Each summed over the candidates that have an object. The labels are in their order."""
    assert labels.vehicles
    domain, mask = heads.domain, labels.mask
    azimuths = labels.vehicles.azimuths * mask[..., None]
    clear = labels.concepts[..., domain.find(Attribute, "visibility").column]
    occluding = labels.relations[:, domain.find(Relation, "occluding").index] * mask[:, None]
    occluders = jnp.concatenate([clear[..., None], occluding], -1)
    occluders *= _taught(domain, labels, "visibility")[..., None]
    sums = _part_losses(domain, seen.parts, labels, 1 - clear)
    for source, estimate in seen.estimates.items():
        sums[f"{source}_pose"] = -(azimuths * estimate.azimuths).sum() / 2
        sums[f"{source}_occlusion"] = -(occluders * estimate.occluders).sum()
    return sums | {"nemo_contrast": _contrast(heads.cuboids, seen, azimuths, occluders[..., 1:])}


def without_estimated(domain: Domain, labels: Labels) -> Labels:
    """For the scorer's loss, which would otherwise teach the chosen source twice."""
    kinds = zip((Attribute, Relation), ESTIMATED, strict=True)
    slots = [named_slot(domain, domain.find(kind, name)) for kind, names in kinds for name in names]
    return labels._replace(known=jnp.asarray(labels.known).at[:, slots].set(False))


def _taught(domain: Domain, labels: Labels, attribute: str) -> Array:
    return labels.mask & labels.knows(domain).attributes[:, domain.find(Attribute, attribute).index, None]


def _contrast(cuboids: NeuralCuboids, seen: SeenVehicles, azimuths: Array, occluding: Array) -> Array:
    """At the true pose, each cell has to match its own vertices, or clutter where the cuboid is not seen."""
    (shares, silhouettes), comparison = cuboids.views(), seen.comparison
    shown = jnp.einsum("boa,boac->boc", azimuths, seen.turning)
    hidden = jnp.einsum("bij,bijc->bic", occluding, lax.stop_gradient(comparison.covered))
    vertices = jnp.einsum("boa,acv->bocv", shown, shares * silhouettes[..., None]) * (1 - hidden[..., None])
    clutter = shown.sum(-1)[..., None, None] - vertices.sum(-1, keepdims=True)
    return softmax_cross_entropy(comparison.matches, jnp.concatenate([clutter, vertices], -1)).mean(-1).sum()


def _part_losses(domain: Domain, logits: PartLogits, labels: Labels, occluded: Array) -> Metrics:
    assert labels.vehicles
    truth = dict(zip(PART_FACTS, jnp.moveaxis(labels.vehicles.parts, -1, 0), strict=True))
    truth["visibility"] = jnp.maximum(truth["visibility"], 0)  # A part that is not listed is clear.

    def loss(fact: str) -> Array:
        """An outcome of -1, or `none` where the logits have no place for it, teaches nothing."""
        scores = getattr(logits, fact)
        losses = softmax_cross_entropy(
            scores, jax.nn.one_hot(truth[fact], scores.shape[-1], dtype=jnp.float32)
        )
        return losses.sum(-1) * _taught(domain, labels, fact)

    painted = binary_loss(logits.painted, (truth["annotation"] == 0).astype(jnp.float32))
    assert logits.middle is not None
    own = labels.concepts[:, :, None, domain.find(Attribute, "color").columns][..., :-1]
    middle = -(own * jax.nn.log_softmax(logits.middle)).sum(-1).mean(-1) * _taught(domain, labels, "color")
    return {
        "cell_colors": middle.sum() / 2,
        "parts": (painted.sum(-1) * _taught(domain, labels, "annotation") + loss("spelling") / 8).sum(),
        "part_paint": (loss("color") + loss("material")).sum(),
        "part_occlusion": (loss("visibility") * occluded).sum(),
    }
