"""The scorer of photographs as a task for the training loop."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.datasets.question_files import read_questions
from symvqa.inference.execute import execute
from symvqa.inference.result import Result
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type
from symvqa.models.photographs.assembly import as_scenes
from symvqa.models.photographs.frequencies import count_frequencies
from symvqa.models.photographs.lexicon import spoken
from symvqa.models.photographs.model import PhotoModel
from symvqa.models.photographs.scorer import Scorer, Vocabulary
from symvqa.models.photographs.seeing import Photographs
from symvqa.models.saving import SHIPPED
from symvqa.training.photographs.config import PhotographsConfig
from symvqa.training.photographs.data import Example, PhotoBatch, PhotoData, read_examples
from symvqa.training.photographs.survey import surveyed
from symvqa.training.task import Metrics, Task, in_batches, initialised, shares
from symvqa.vector.semantics import Semantics

_NOISE = 0.002
"""The probability that any answer keeps, so that one which no box can give does not swamp the rest."""

_OBJECTS = 20
_FREEDOM = {"hidden": 10, "naming": 3, "boxes": 2, "layouts": 2, "attributes": 0.5}
_BY_WORD = ("magnitudes", "biases", "found")


class PhotographsTask(Task[Scorer]):
    def __init__(self, config: PhotographsConfig, semantics: Semantics = MEANFIELD) -> None:
        started = None if config.frequencies else PhotoModel.load(config.start or SHIPPED / "photographs")
        domain = load_domain(config.domain or (started.scorer.domain if started else "gqa"))
        examples = read_examples(config.data, domain)
        self.config, self.model = (
            config,
            _scorer(started.scorer if started else None, examples, domain, config.seed),
        )
        if started:
            self.frequencies = started.frequencies
        else:
            self.frequencies = count_frequencies(read_questions(config.frequencies or "", domain).programs)
            images = sorted({example.image for example in examples if not example.held_out})
            self.frequencies = surveyed(self._detector(), images) if images else self.frequencies
        self.data = PhotoData(examples, self._detector(), semantics)
        self.start_here()
        held = np.array([example.held_out for example in self.data.examples])
        repeats = np.array([example.repeats for example in self.data.examples])
        self.trained, self.held_out = np.arange(len(held)).repeat(repeats * ~held), np.flatnonzero(held)
        if not self.trained.size:
            raise InputError("every photograph is held out, so there is nothing to train on")

    def start_here(self) -> None:
        """Takes the model's present weights as those that training is to stay near."""
        self._start = _weights(self.model)

    def _detector(self) -> Photographs:
        detector = Photographs(
            self.model.domain, self.config.detector, PhotoModel(self.model, self.frequencies)
        )
        detector.encodings.folder = self.config.encodings
        return detector

    def summary(self) -> str:
        images, lost = len({self.data.examples[at].image for at in self.trained}), self.data.left_out
        line = f"training on {images:,} photographs, with {len({*self.trained}):,} questions"
        return line + f", leaving out {lost:,} that cannot be run or cannot give their answer" * bool(lost)

    def batch(self, step: int) -> PhotoBatch:
        epochs, places = np.divmod(step * self.config.batch + np.arange(self.config.batch), len(self.trained))
        orders = {
            e: np.random.default_rng([self.config.seed, e]).permutation(self.trained) for e in {*epochs}
        }
        return self.data.batch(
            np.array([orders[epoch][at] for epoch, at in zip(epochs, places, strict=True)])
        )

    def loss(self, model: Scorer, batch: PhotoBatch, key: Array) -> tuple[Float[Array, ""], Metrics]:
        surprise = surprises(answered(model, batch), batch.answers).mean()
        return surprise + self.penalty(model), {"answers": surprise}

    def penalty(self, model: Scorer) -> Float[Array, ""]:
        """A Gaussian prior round the weights that the run started from."""
        moved = jax.tree.map(lambda now, then: jnp.sum((now - then) ** 2), _weights(model), self._start)
        spreads = {name: self.config.spread * _FREEDOM.get(name, 1) for name in moved}
        spreads |= dict.fromkeys(_BY_WORD, self.config.word_spread)
        total = sum(sum(jax.tree.leaves(moved[name])) / spreads[name] ** 2 for name in moved)
        return jnp.asarray(total) / (2 * len(self.trained))

    def validate(self, model: Scorer) -> dict[str, float]:
        right: list[bool] = []
        for chosen, real in in_batches(self.held_out, self.config.batch):
            right += np.asarray(_right(model, self.data.batch(chosen)))[real].tolist()
        return shares({"accuracy": right})

    def save(self, model: Scorer, folder: Path) -> None:
        PhotoModel(model, self.frequencies).save(folder)


def answered(
    model: Scorer, batch: PhotoBatch, weights: Array | None = None, objects: int = _OBJECTS
) -> Result:
    """On each scene's likeliest objects."""
    domain = batch.programs.domain
    scored = jax.vmap(partial(model, columns=len(domain.outcomes), most=objects))(batch.evidence)
    scenes = as_scenes(domain, scored, scored.existence > 0, batch.known, batch.relation_slots)
    return execute(batch.programs, scenes, weights=weights, min_validity=0)


def surprises(result: Result, answers: Array) -> Float[Array, " questions"]:
    """-log P(answer), given the presuppositions. A question that has no answer teaches nothing."""
    places = answers - jnp.where(result.type == RUNNABLE.index(Type.NUMBER), result.first, 0)
    chances = (result.distribution * jax.nn.one_hot(places, result.distribution.shape[1])).sum(1)
    return -jnp.log(_NOISE + jnp.where(result.outcome >= 0, chances, 0))


_right = nnx.jit(lambda model, batch: answered(model, batch).codes == batch.answers)


def _weights(model: Scorer) -> dict[str, Any]:
    return nnx.to_pure_dict(nnx.state(model, nnx.Param))


def _scorer(started: Scorer | None, examples: list[Example], domain: Domain, seed: int) -> Scorer:
    """One that has weights for the words of the questions that are trained on, besides any that it had."""
    words = dict.fromkeys(started.vocabulary.words if started else ())
    for example in examples:
        named = [node.detail for node in example.program.nodes] * (not example.held_out)
        meanings = [meaning for meaning in named if isinstance(meaning, Attribute | Concept)]
        words |= dict.fromkeys(meaning.name for meaning in meanings)
        words |= dict.fromkeys(meaning.attribute.name for meaning in meanings if isinstance(meaning, Concept))
        stored = (meaning.index for meaning in named if isinstance(meaning, Relation) and not meaning.order)
        words |= dict.fromkeys(spoken(example.program.domain.relations[index].name) for index in stored)
        if example.program.type is Type.VALUE and not example.held_out:
            words[example.answer] = None
    model = initialised(partial(Scorer, Vocabulary(tuple(words)), domain), seed)
    if started:

        def carried(new: Array, old: Array) -> Array:
            return new.at[tuple(map(slice, old.shape))].set(old)

        nnx.update(model, jax.tree.map(carried, nnx.state(model, nnx.Param), nnx.state(started, nnx.Param)))
    return model
