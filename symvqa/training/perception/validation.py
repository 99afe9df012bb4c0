"""Mistakes on held-out images, and the temperatures and limits that calibrate a model there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from symvqa.datasets.inputs.images import Picture
from symvqa.inference.execute import execute
from symvqa.models.perception.inspector import Inspector
from symvqa.models.perception.network import Logits, PerceptionNetwork
from symvqa.training.perception.data import ImageBatch
from symvqa.training.perception.objectives import fact_losses, known_edges, match

TEMPERATURES = 2 ** np.linspace(-0.25, 2, 37, dtype=np.float32)
"""They go little below 1: a few held-out images without a mistake are no ground for certainty."""

RATES = {
    "missed_objects": "objects",
    "phantom_objects": "objects",
    "wrong_attributes": "objects",
    "wrong_relations": "edges",
    "perfect_scenes": "scenes",
    "refused_images": "images",
    "answer_accuracy": "questions",
}
"""Each figure of validation, and the count that it is a share of."""

_MARGIN, _LEAST_THRESHOLD = 4.0, 2.0
"""In log-odds. The margin is for images that are rarer than any sample, since each one refused is a loss."""
_SHRINKAGE = 4
"""The most that an image may be smaller than the smallest that was trained on, along either side."""

_log_odds = nnx.jit(Inspector.log_odds)


def tally(network: PerceptionNetwork, batch: ImageBatch) -> dict[str, Array]:
    """The counts behind `RATES`, and under `losses` each temperature's `fact_losses`."""
    seen, domain = network(batch.images), network.domain
    matched = match(network, seen, batch)
    labels, logits = matched.labels, seen.logits
    reported = (logits.existence > 0) & matched.labelled[:, None]
    found, wrong = labels.mask & reported, jnp.zeros_like(reported)
    for attribute in domain.attributes:
        scores, truth = logits.concepts[..., attribute.columns], labels.concepts[..., attribute.columns]
        differs = (
            scores.argmax(-1) != truth.argmax(-1)
            if attribute.exclusive
            else ((scores > 0) != (truth > 0.5)).any(-1)
        )
        wrong |= differs & found & labels.knows(domain).attributes[:, attribute.index, None]
    edges = known_edges(domain, labels._replace(mask=found))
    mistakes = {
        "missed_objects": (batch.labels.mask & matched.labelled[:, None]).sum(1) - found.sum(1),
        "phantom_objects": (reported & ~found).sum(1),
        "wrong_attributes": wrong.sum(1),
        "wrong_relations": (edges & ((logits.relations > 0) != (labels.relations > 0.5))).sum((1, 2, 3)),
    }
    counts = mistakes | {
        "perfect_scenes": matched.labelled & (sum(mistakes.values()) == 0),
        "refused_images": batch.counted & (seen.detection.foreign > 0),
        "objects": matched.objects,
        "edges": edges,
        "scenes": matched.labelled,
        "images": batch.counted,
    }
    if asked := batch.asked:
        scenes = network.scenes(seen)
        result = execute(asked.programs, replace(scenes, known=jnp.ones_like(scenes.known)), asked.image)
        counts["questions"] = (asked.image >= 0) & batch.counted[asked.image]
        counts["answer_accuracy"] = counts["questions"] & (result.codes == asked.answers)

    def losses(temperature: Array) -> Array:
        return fact_losses(domain, Logits(*(logit / temperature for logit in logits)), matched)

    return {name: count.sum() for name, count in counts.items()} | {
        "losses": jax.vmap(losses)(jnp.asarray(TEMPERATURES))
    }


def calibrate_inspector(inspector: Inspector, pictures: Iterable[Picture]) -> None:
    """Sets its limits so that it accepts all of these undistorted pictures, with room to spare."""
    scores, sizes = [], []
    for picture in pictures:
        scores.append(_log_odds(inspector, jnp.asarray(picture.pixels[None])))
        sizes.append(picture.pixels.shape[1::-1] / picture.scale)
    # A camera that moves looks a little like a crop or a turn, and nothing like a change of colour.
    inspector.thresholds.set_value(jnp.maximum(np.concatenate(scores).max(0) + _MARGIN, _LEAST_THRESHOLD))
    inspector.least_size.set_value(jnp.asarray(np.min(sizes, 0) / _SHRINKAGE, jnp.float32))
