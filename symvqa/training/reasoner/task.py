"""A reasoner as a task for the training loop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.datasets.files import typed
from symvqa.datasets.inputs.word_vectors import phrase_vectors
from symvqa.language.errors import InputError, located
from symvqa.models.reasoner.answering import Posed, posed
from symvqa.models.reasoner.architecture import ReasonerArchitecture, ReasonerDescription
from symvqa.models.reasoner.network import Described, Inputs, Reasoner
from symvqa.scenes.scenes import Scenes
from symvqa.training.questions import QuestionBank
from symvqa.training.reasoner.config import ReasonerConfig
from symvqa.training.reasoner.data import ReasonerData
from symvqa.training.reasoner.objectives import Probed, probed, question_losses
from symvqa.training.reasoner.validation import Correctness, answer_codes, marked
from symvqa.training.task import Metrics, Task, chosen_domain, initialised


class ObjectBatch(NamedTuple):
    inputs: Inputs
    asked: Posed
    answers: Any
    probe: Probed | None
    truths: Scenes | None


def new_reasoner(config: ReasonerConfig) -> tuple[Reasoner, ReasonerData]:
    """The model that a run starts from, and the run's images."""
    started = Reasoner.load(config.start) if config.start else None
    domain = chosen_domain(config, started.domain if started else None)
    data = ReasonerData(config, domain)
    if started:
        if started.description.inputs != data.inputs:
            raise InputError("`start` was trained on objects of another kind or size")
        if started.description.architecture.count == "layer" and data.slots > started.description.slots:
            raise InputError(f"`start` counts at most {started.description.slots} objects, not {data.slots}")
        data.slots = max(data.slots, started.description.slots)
        started.description, started.domain = (
            msgspec.structs.replace(started.description, slots=data.slots),
            domain,
        )
        return started, data
    architecture, vectors = config.network or ReasonerArchitecture(), None
    if config.word_vectors:
        names = [*domain.outcomes, *([relation.name for relation in domain.relations] or [""])]
        vectors = phrase_vectors(config.word_vectors, names)
        with located(config.word_vectors):
            architecture = typed(
                msgspec.structs.asdict(architecture) | {"embedding": vectors.shape[1]}, ReasonerArchitecture
            )
    model = initialised(
        partial(Reasoner, ReasonerDescription(architecture, data.inputs, data.slots), domain), config.seed
    )
    if data.trained.size:
        model.extent.set_value(jnp.asarray(data.extent(), jnp.float32))
    if vectors is not None:
        model.concepts.start_from(vectors)
    return model, data


class ReasonerTask(Task[Reasoner]):
    """Args:
    bank: that of an earlier task with the same questions and semantics, which spares reading them again.
    """

    def __init__(self, config: ReasonerConfig, bank: QuestionBank | None = None) -> None:
        self.config, (self.model, self.data) = config, new_reasoner(config)
        self._probes = bool(config.objectives.steps or config.objectives.attention)
        self.bank = bank or QuestionBank(
            self.data.files, self.data.images, self.model.domain, self.model.semantics
        )
        self.data.keep(self.bank.by_image.counts)
        if config.objectives.steps and not self.data.has_truth(self.data.trained):
            raise InputError("the `steps` objective needs `scenes` for every image that is trained on")

    def summary(self) -> str:
        return f"training on {len(self.data.trained):,} images, with {self.bank.summary(self.data.trained)}"

    def batch(self, step: int) -> ObjectBatch:
        config, rng = self.config, np.random.default_rng([self.config.seed, step])
        reach = self.data.reach(step / config.steps)
        images, inputs = self.data.drawn(rng, reach)
        asked, answers, programs = self._posed(
            *self.bank.by_image.drawn(images, config.questions, rng, reach)
        )
        probe = probed(asked.programs, programs, rng) if self._probes else None
        truths = self.data.truths(images) if config.objectives.steps else None
        return ObjectBatch(inputs, asked, answers if config.objectives.answers else None, probe, truths)

    def _posed(self, questions: np.ndarray, places: np.ndarray) -> tuple[Posed, Any, list[Any]]:
        packed, answers, _ = self.bank.asked(questions, places)
        # Reading a program takes far longer than packing it does.
        wanted = self._probes or self.model.weights or self.model.count
        programs = list(map(self.bank.program, questions.tolist())) if wanted else []
        return posed(self.model, packed, programs, places >= 0), answers, programs

    def loss(self, model: Reasoner, batch: ObjectBatch, key: Array) -> tuple[Float[Array, ""], Metrics]:
        described = self.data.described(model, batch.inputs)
        losses = question_losses(model, described, *batch[1:])
        metrics = {
            name: by_question.sum() / jnp.maximum(batch.asked.real.sum(), 1)
            for name, by_question in losses.items()
        }
        weighted = (getattr(self.config.objectives, name) * metric for name, metric in metrics.items())
        return sum(weighted, jnp.float32(0)), metrics

    def marks(self, model: Reasoner, reweigh: Callable[..., Any] | None = None) -> dict[int, bool]:
        """Whether each held-out question is answered rightly, by its place in the bank.

        Args:
            reweigh: from some programs and the model's weights for them, the weights to use.
        """
        return self._marked(model, reweigh).answers

    def _marked(self, model: Reasoner, reweigh: Callable[..., Any] | None) -> Correctness:
        def judge(described: Described, questions: np.ndarray, places: np.ndarray) -> np.ndarray:
            asked, answers, programs = self._posed(questions, places)
            weights = _weights(model, asked.tokens) if model.weights else None
            weights = reweigh(programs, np.asarray(weights)) if reweigh else weights
            return np.asarray(answer_codes(model, described, asked, weights)) == answers

        return marked(model, self.data, self.bank.by_image, judge)

    def validate(self, model: Reasoner) -> dict[str, float]:
        return self._marked(model, None).figures()

    def save(self, model: Reasoner, folder: Path) -> None:
        model.save(folder)


_weights = nnx.jit(lambda model, tokens: model.weights(tokens))
