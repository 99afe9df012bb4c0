"""A reasoner's right and wrong answers, and attributes, on the held-out images."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from symvqa.models.reasoner.answering import Posed, results
from symvqa.models.reasoner.network import Described, Reasoner
from symvqa.training.questions import ByImage
from symvqa.training.reasoner.data import ReasonerData
from symvqa.training.task import shares
from symvqa.vector.baselines.instructions import Module

Judge = Callable[[Described, np.ndarray, np.ndarray], np.ndarray]
"""Whether each answer is right, from images' objects and what `ByImage.listed` gives."""


class Correctness(NamedTuple):
    """Attributes:
    answers: whether each is right, by its question's number.
    attributes: whether each exclusive one of each object is, where the true scenes are given.
    """

    answers: dict[int, bool]
    attributes: list[bool]

    def figures(self) -> dict[str, float]:
        marks = {"answer_accuracy": list(self.answers.values()), "attribute_accuracy": self.attributes}
        return shares(marks)


def marked(model: Reasoner, data: ReasonerData, by_image: ByImage, judge: Judge) -> Correctness:
    marks, count, has_truth = Correctness({}, []), data.config.questions, data.has_truth(data.held_out)
    for images, real, inputs in data.kept():
        described = _described(model, inputs)
        for first in range(0, by_image.counts[images].max(), count):
            questions, places = by_image.listed(images, count, first)
            right, counted = judge(described, questions, places), (places >= 0) & real[places]
            marks.answers.update(zip(questions[counted].tolist(), right[counted].tolist(), strict=True))
        if not has_truth:
            continue
        truths, scores = data.truths(images), np.asarray(_concepts(model, described))
        for attribute in model.domain.attributes[:-1]:
            found, wanted = (
                np.argmax(side[..., attribute.columns], -1) for side in (scores, truths.concepts)
            )
            known = real & truths.knows.attributes[:, attribute.index] & attribute.exclusive
            marks.attributes.extend((found == wanted)[inputs.mask & known[:, None]].tolist())
    return marks


_described = nnx.jit(Reasoner.describe)


@nnx.jit
def answer_codes(model: Reasoner, described: Described, asked: Posed, weights: Array | None) -> Array:
    return results(model, described, asked, weights).codes


@nnx.jit
def _concepts(model: Reasoner, described: Described) -> Array:
    """As `query` reads them."""
    slots = len(model.domain.attributes) + len(model.domain.relations) + 1
    scenes = model.scenes(described, jnp.zeros((len(described.mask), slots), bool), 1)
    if scenes.modules is None:
        return scenes.concepts
    scale, shift = jnp.moveaxis(scenes.modules[:, None, Module.QUERY, : scenes.concepts.shape[-1]], -1, 0)
    return scenes.concepts * scale + shift
