"""What Super-CLEVR's domain adds to perception: parts, and two rival sources of pose and occlusion."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from symvqa.datasets.superclevr.poses import RELATIONS
from symvqa.language.domain import Attribute, Domain, Relation
from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.azimuths import AZIMUTHS, Azimuths, pose_facts, turning
from symvqa.models.perception.describer import PAIR_FEATURES, ObjectFeatures, crop_reach
from symvqa.models.perception.detector import Candidates
from symvqa.models.perception.layers import doubled
from symvqa.models.perception.nemo import Comparison, NeuralCuboids
from symvqa.models.perception.parts import PartHead, PartLogits, log_odds

ESTIMATED = ("pose", "visibility"), (*RELATIONS, "occluding")
"""The attributes and the relations that follow from an `Estimate`."""

# The direct head gives a Fourier series, so that neighbouring bins learn together.
_PHASES = np.radians(np.arange(1, 7, dtype=np.float32)[:, None] * AZIMUTHS)
_HARMONICS = 2 * np.concatenate([np.cos(_PHASES), np.sin(_PHASES)])
_NEVER = -30.0


class Estimate(NamedTuple):
    """Log-probabilities of each of `AZIMUTHS`, and of no occluder and then each object as the occluder."""

    azimuths: Azimuths
    occluders: Float[Array, "batch objects choices"]


class SeenVehicles(NamedTuple):
    """Attributes:
    estimates: by source, `direct` and `nemo`.
    turning: from the azimuths that each crop shows to those of the scene.
    """

    estimates: dict[str, Estimate]
    comparison: Comparison
    turning: Float[Array, "batch objects azimuths azimuths"]
    parts: PartLogits


class VehicleHeads(nnx.Module):
    """They share the describer's maps, so one run trains them all."""

    def __init__(self, architecture: PerceptionArchitecture, domain: Domain, *, rngs: nnx.Rngs) -> None:
        self.architecture, self.domain = architecture, domain
        unit, features, side = architecture.channels, architecture.features, architecture.crop // 4
        self.fine = nnx.Linear(2 * unit, 3 * unit, rngs=rngs)
        self.coarse = nnx.Linear(4 * unit, 3 * unit, rngs=rngs)
        self.parts = PartHead(domain, 3 * unit, features, side**2, rngs=rngs)
        self.cuboids = NeuralCuboids(len(domain.find(Attribute, "shape").outcomes), 3 * unit, side, rngs=rngs)
        self.direct = nnx.Linear(features, len(_HARMONICS) + 1, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.pairs = nnx.Linear(PAIR_FEATURES + 8, PAIR_FEATURES, rngs=rngs)
        self.occluder = nnx.Linear(PAIR_FEATURES, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self, peaks: Candidates, objects: ObjectFeatures, concepts: Float[Array, "batch objects columns"]
    ) -> SeenVehicles:
        (centres, boxes), (pixels, fine, coarse, _) = (
            lax.stop_gradient((peaks.centres, peaks.boxes)),
            objects.maps,
        )
        maps = jax.nn.relu(self.fine(fine) + doubled(self.coarse(coarse)))
        maps = maps.reshape(*centres.shape[:2], -1, maps.shape[-1])
        pixels = pixels.reshape(*maps.shape[:3], -1)
        shapes = jax.nn.softmax(concepts[..., self.domain.find(Attribute, "shape").columns])
        reach = crop_reach(centres, boxes, self.architecture.object_size)
        comparison = self.cuboids(maps, lax.stop_gradient(shapes), centres, reach)
        turn = turning(centres, self.architecture.size)
        # An occluder exists, and is another object.
        others = jax.nn.log_sigmoid(lax.stop_gradient(objects.existence))[:, None]
        others += _NEVER * np.eye(centres.shape[1], dtype=np.float32)[None]

        def estimate(azimuths: Array, occluders: Array) -> Estimate:
            turned = jnp.einsum("boac,boc->boa", turn, azimuths)
            return Estimate(jax.nn.log_softmax(turned), jax.nn.log_softmax(occluders.at[..., 1:].add(others)))

        estimates = {"direct": estimate(*self._direct(objects, boxes)), "nemo": estimate(*comparison[:2])}
        return SeenVehicles(estimates, comparison, turn, self.parts(maps, pixels, objects.features))

    def _direct(self, objects: ObjectFeatures, boxes: Float[Array, "batch objects 4"]) -> tuple[Array, Array]:
        series, alone = jnp.split(self.direct(objects.features), [len(_HARMONICS)], -1)
        ours, theirs = boxes[:, :, None], boxes[:, None]
        shared = jnp.minimum(ours, theirs)[..., 2:] - jnp.maximum(ours, theirs)[..., :2]
        gaps = jnp.concatenate([theirs - ours, shared, 4 * shared], -1) / self.architecture.object_size
        pairs = jax.nn.relu(self.pairs(jnp.concatenate([objects.pairs, 4 * jnp.tanh(2 * gaps)], -1)))
        return series @ _HARMONICS, jnp.concatenate([alone + 3, self.occluder(pairs)[..., 0]], -1)

    def rescored(self, estimate: Estimate, concepts: Array, relations: Array) -> tuple[Array, Array]:
        """The scorer's logits, with an estimate's in place of those of the `ESTIMATED` facts."""
        pose, visibility = (self.domain.find(Attribute, name) for name in ESTIMATED[0])
        poses, compared = pose_facts(jnp.exp(estimate.azimuths), pose)
        clear, occluders = estimate.occluders[..., 0], estimate.occluders[..., 1:]
        # An object that was found is not fully hidden.
        levels = jnp.stack([clear, jax.nn.logsumexp(occluders, -1), jnp.full_like(clear, _NEVER)], -1)
        concepts = concepts.at[..., pose.columns].set(jnp.log(poses + 1e-12))
        edges = log_odds(jnp.concatenate([compared, jnp.exp(occluders)[:, None]], 1))
        stored = np.array([self.domain.find(Relation, name).index for name in ESTIMATED[1]])
        return concepts.at[..., visibility.columns].set(levels), relations.at[:, stored].set(edges)
