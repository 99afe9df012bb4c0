"""Perception as a task for the training loop."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.datasets.clevr.superclevr_dialect import is_superclevr
from symvqa.language.errors import listing
from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.inspector import Inspector
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.scenes.known import Known
from symvqa.training.perception.augmentation import augmenter
from symvqa.training.perception.config import PerceptionConfig
from symvqa.training.perception.data import ImageBatch, PerceptionData
from symvqa.training.perception.objectives import (
    answer_loss,
    foreign_loss,
    inspector_loss,
    label_losses,
    match,
)
from symvqa.training.perception.validation import RATES, TEMPERATURES, calibrate_inspector, tally
from symvqa.training.task import Metrics, Task, chosen_domain, initialised


class PerceptionTask(Task[PerceptionNetwork]):
    def __init__(self, config: PerceptionConfig) -> None:
        self.config = config
        started = PerceptionNetwork.load(config.start) if config.start else None
        domain = chosen_domain(config, started.domain if started else None)
        architecture = started.architecture if started else config.network or PerceptionArchitecture()
        self.data = PerceptionData(config, architecture, domain)
        build = partial(PerceptionNetwork, architecture, domain, vehicles=is_superclevr(domain))
        self.model = started or initialised(build, config.seed)
        self.model.domain = domain
        if not config.augmentation.foreign:
            self.model.inspector = None
        elif self.model.inspector is None:
            self.model.inspector = initialised(partial(Inspector, architecture), config.seed)
        self._note_what_is_taught()
        self._tally = nnx.jit(tally)
        # Compiled apart from the step, into which XLA would fuse a copy for each use of the images.
        self._augmented = jax.jit(augmenter(config.augmentation, config.seed, domain))

    def _note_what_is_taught(self) -> None:
        model, labels, domain = self.model, self.data.labels, self.model.domain
        objects, known = labels.mask.sum(1) * bool(self.config.objectives.labels), labels.knows(domain)
        taught = Known.of(slots := labels.known[objects > 0].any(0), domain)
        # A scene with one object knows every relation, but teaches none.
        taught.relations[:] = known.relations[objects > 1].any(0)
        taught.attributes[domain.sort.index] = True
        if taught.positions and not Known.of(model.taught[...], domain).positions:
            points = labels.positions[labels.mask & known.positions[:, None]]
            model.origin.set_value(jnp.asarray(points.mean(0)))
            model.spread.set_value(jnp.float32(max(points.std(0).max(), 1e-6)))
        if self.data.questions:
            slots |= Known.of(self.data.questions.named, domain)._replace(positions=False).slots((), domain)
        model.taught.set_value(jnp.maximum(model.taught[...], slots.astype(np.float32)))

    def summary(self) -> str:
        data, domain = self.data, self.model.domain
        facts = zip(
            [*(e.name for e in domain.attributes), *(e.name for e in domain.relations)],
            self.model.taught[...].tolist(),
            strict=False,
        )
        untaught = [name for name, known in facts if not known]
        scenes = np.count_nonzero(data.labels.known[data.trained].any(1)) * bool(
            self.config.objectives.labels
        )
        questions = data.questions.summary(data.trained) if data.questions else "no questions"
        return (
            f"training on {len(data.trained):,} images, with {scenes:,} scenes and {questions}"
            + f"; nothing teaches {listing(untaught)}" * bool(untaught)
        )

    def batch(self, step: int) -> ImageBatch:
        return self.data.drawn(step)

    def augment(self, batch: ImageBatch, step: int) -> ImageBatch:
        return batch if self.config.inspector_only else self._augmented(batch, step)

    def loss(
        self, model: PerceptionNetwork, batch: ImageBatch, key: Array
    ) -> tuple[Float[Array, ""], Metrics]:
        total, metrics = (
            (jnp.float32(0), {}) if self.config.inspector_only else self._scene_loss(model, batch)
        )
        if model.inspector and batch.thumbnails:
            metrics["inspector"] = inspector_loss(model.inspector, batch.thumbnails)
            total += metrics["inspector"]
        return total, metrics

    def _scene_loss(self, model: PerceptionNetwork, batch: ImageBatch) -> tuple[Float[Array, ""], Metrics]:
        seen, weights = model(batch.images, training=True), self.config.objectives
        metrics = label_losses(model, seen, batch, match(model, seen, batch)) if weights.labels else {}
        total = weights.labels * sum(metrics.values(), jnp.float32(0))
        if batch.asked:
            metrics["answers"] = answer_loss(model.scenes(seen), batch.asked, batch.counted)
            total += weights.answers * metrics["answers"]
        metrics["foreign"] = foreign_loss(seen, ~batch.counted)
        return total + metrics["foreign"], metrics

    def validate(self, model: PerceptionNetwork) -> dict[str, float]:
        counts = {} if self.config.inspector_only else self._counts(model, changed=False)
        return {
            name: round(float(counts[name] / counts[of]), 6) for name, of in RATES.items() if counts.get(of)
        }

    def save(self, model: PerceptionNetwork, folder: Path) -> None:
        if self.data.labels.mask[self.data.held_out].any():
            model.temperatures.set_value(jnp.ones_like(model.temperatures[...]))
            best = self._counts(model, changed=True)["losses"]
            # Where the loss is flat, as for a domain without relations, the temperature stays 1.
            best = best + 1e-3 * np.abs(np.log(TEMPERATURES))[:, None]
            model.temperatures.set_value(jnp.asarray(TEMPERATURES[best.argmin(0)]))
        if model.inspector:
            calibrate_inspector(model.inspector, self.data.samples())
        model.save(folder)

    def _counts(self, model: PerceptionNetwork, *, changed: bool) -> dict[str, Any]:
        """Over the held-out images, as they are or changed as in training."""
        parts = [
            self._tally(model, self._augmented(batch, number * self.config.batch) if changed else batch)
            for number, batch in enumerate(map(jax.device_put, self.data.kept()))
        ]
        return jax.tree.map(lambda *arrays: np.sum(arrays, 0), *jax.device_get(parts)) if parts else {}
