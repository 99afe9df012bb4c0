"""The whole perception network: detection, object features and concept scoring, each a module of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.datasets.documents import PathLike
from symvqa.language.domain import Domain
from symvqa.models.concepts import ConceptEmbeddings, LinearConcepts
from symvqa.models.perception.architecture import KIND, PerceptionArchitecture, SavedArchitecture
from symvqa.models.perception.colorimeter import Colorimeter
from symvqa.models.perception.describer import PAIR_FEATURES, Describer, ObjectFeatures
from symvqa.models.perception.detector import Detector, DetectorOutput
from symvqa.models.perception.inspector import Inspector
from symvqa.models.perception.layers import Frames
from symvqa.models.perception.parts import owners, with_parts
from symvqa.models.perception.vehicles import SeenVehicles, VehicleHeads
from symvqa.models.saving import Fitted, describe_model, load_weights, save_model
from symvqa.scenes.scenes import Scenes


class Logits(NamedTuple):
    existence: Float[Array, "batch objects"]
    concepts: Float[Array, "batch objects columns"]
    relations: Float[Array, "batch relations objects objects"]


class Seen(NamedTuple):
    """Every stage's output for a batch of images."""

    detection: DetectorOutput
    objects: ObjectFeatures
    logits: Logits
    vehicles: SeenVehicles | None = None


class PerceptionNetwork(nnx.Module):
    """Images to soft scenes, differentiably.

    Attributes:
        scorer: any module that is called as `LinearConcepts` is.
        colorimeter: scores the `shapeblind` attributes in the scorer's place, if there are any.
        inspector: judges whether a frame is fit to be read. Calling the network does not run it.
        vehicles: see parts, pose and occlusion in Super-CLEVR's domain.
        temperatures: what divides each field of `Logits`, outside training.
        origin, spread: turn `ObjectFeatures.positions` into the units of the training scenes.
        taught: by `named_slot`, 1 for what the training data had. The rest stays unknown in scenes.
    """

    def __init__(
        self,
        architecture: PerceptionArchitecture,
        domain: Domain,
        *,
        inspector: bool = False,
        vehicles: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.architecture, self.domain = architecture, domain
        self.detector = Detector(architecture, rngs=rngs)
        self.describer = Describer(architecture, rngs=rngs)
        sizes, scoring = (domain, architecture.features, PAIR_FEATURES), architecture.scoring
        self.scorer = (
            LinearConcepts(*sizes, rngs=rngs)
            if scoring == "linear"
            else ConceptEmbeddings(*sizes, scoring=scoring, rngs=rngs)
        )
        self.colorimeter = Colorimeter(architecture, domain, rngs=rngs) if architecture.shapeblind else None
        self.inspector: Inspector | None = nnx.data(Inspector(architecture, rngs=rngs) if inspector else None)
        self.vehicles = VehicleHeads(architecture, domain, rngs=rngs) if vehicles else None
        self.temperatures = Fitted(jnp.ones(len(Logits._fields), jnp.float32))
        self.origin, self.spread = Fitted(jnp.zeros(3, jnp.float32)), Fitted(jnp.ones((), jnp.float32))
        self.taught = Fitted(jnp.zeros(len(domain.attributes) + len(domain.relations) + 1, jnp.float32))

    def __call__(self, images: Frames, training: bool = False) -> Seen:
        """Look at images of the architecture's size, with levels from 0 to 255."""
        detection = self.detector(images, training)
        objects = self.describer(images, detection.peaks, detection.summary, training)
        logits = Logits(objects.existence, *self.scorer(objects.features, objects.pairs))
        if self.colorimeter:
            logits = logits._replace(concepts=self.colorimeter(objects, logits.concepts))
        vehicles = None
        if self.vehicles:
            vehicles = self.vehicles(detection.peaks, objects, logits.concepts)
            estimate = vehicles.estimates[self.architecture.pose]
            logits = Logits(logits.existence, *self.vehicles.rescored(estimate, *logits[1:]))
        if not training:
            logits = Logits(*(logit / self.temperatures[at] for at, logit in enumerate(logits)))
            if vehicles:
                parts = jax.tree.map(lambda logit: logit / self.temperatures[1], vehicles.parts)
                vehicles = vehicles._replace(parts=parts)
        return Seen(detection, objects, logits, vehicles)

    @property
    def owners(self) -> np.ndarray:
        """The candidate that each slot of a scene is, or is a part of."""
        return owners(self.architecture.slots, self.architecture.part_slots if self.vehicles else 0)

    def scenes(self, seen: Seen) -> Scenes:
        """A slot for each candidate and for any parts, with boxes in pixels of the frame."""
        existence, concepts, relations = seen.logits
        scenes = Scenes.from_logits(
            {attribute.name: concepts[..., attribute.columns] for attribute in self.domain.attributes},
            {relation.name: relations[:, relation.index] for relation in self.domain.relations},
            existence=existence,
            positions=seen.objects.positions * self.spread[...] + self.origin[...][None, None],
            boxes=seen.detection.peaks.boxes,
            domain=self.domain,
        )
        scenes = replace(scenes, known=scenes.known & (self.taught[...] > 0)[None])
        return (
            with_parts(scenes, seen.vehicles.parts, self.architecture.part_slots) if seen.vehicles else scenes
        )

    def save(self, folder: PathLike) -> None:
        fields = msgspec.structs.asdict(self.architecture)
        fields |= {"inspector": self.inspector is not None, "vehicles": self.vehicles is not None}
        save_model(folder, self, KIND, SavedArchitecture(**fields), self.domain)

    @staticmethod
    def load(folder: PathLike) -> PerceptionNetwork:
        saved, domain = describe_model(folder, KIND, SavedArchitecture)
        extras = {"inspector": saved.inspector, "vehicles": saved.vehicles}
        return load_weights(folder, lambda: PerceptionNetwork(saved, domain, **extras, rngs=nnx.Rngs(0)))
