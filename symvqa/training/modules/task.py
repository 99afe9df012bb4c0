"""Neural modules as a task for the training loop."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from symvqa.language.errors import InputError
from symvqa.language.program import Program
from symvqa.models.modules.answering import NeuralModules, load_modules
from symvqa.models.modules.architecture import ModulesArchitecture, ModulesDescription
from symvqa.models.modules.backbones import Backbone
from symvqa.models.modules.network import ModuleNetwork
from symvqa.training.modules.batches import ModulesBatch, likelihoods, posed
from symvqa.training.modules.config import ModulesConfig
from symvqa.training.modules.data import ModulesData
from symvqa.training.task import Metrics, Task, chosen_domain, initialised, shares

_INSPECTED, _SAMPLED = 8, 256
"""How many images say whether the backbone finds the data familiar, and how many questions are tried."""


class ModulesTask(Task[Any]):
    def __init__(self, config: ModulesConfig) -> None:
        self.config, started = config, load_modules(config.start) if config.start else None
        domain = chosen_domain(config, started.domain if started else None)
        architecture = (
            started.description.architecture if started else config.network or ModulesArchitecture()
        )
        if architecture.modules == "iep" and config.objectives.attention:
            raise InputError("IEP's modules have no attention maps, so remove `attention`")
        backbone = (
            started.backbone if started else Backbone(config.backbone) if config.data[0].images else None
        )
        self.data = data = ModulesData(config, domain, backbone)
        if started:
            started.check_features(data.shape)
            self.model, started.network.domain = started.network, domain
        else:
            inspects = bool(
                np.mean([data.read(image)[1] for image in data.trained[:_INSPECTED].tolist()]) > 0.5
            )
            description = ModulesDescription(
                architecture, data.shape, backbone.kind if backbone else None, inspects
            )
            self.model = initialised(partial(ModuleNetwork, description, domain), config.seed)
        self.modules, self._regions = (
            NeuralModules(self.model, backbone),
            architecture.referent == "published",
        )
        self._usable = 1.0 if config.parser else self._share_usable()
        if not self._usable:
            raise InputError("neural modules can answer none of the questions; they run CLEVR's functions")

    def _share_usable(self) -> float:
        data, vocabulary = self.data, self.modules.vocabulary
        sample = range(0, len(data.questions), -(-len(data.questions) // _SAMPLED))
        answers = (vocabulary.answers.get(data.answer(at), -1) for at in sample)
        return float(np.mean(list(map(vocabulary.can_give, map(data.program, sample), answers))))

    def summary(self) -> str:
        asked, lost = self.data.by_image.counts[self.data.trained], 1 - self._usable
        return (
            f"training on {len(asked):,} images, with {asked.sum():,} questions"
            + f", leaving out about {lost:.1%} that the modules cannot answer" * bool(lost)
        )

    def drawn(self, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Images, questions about them, and each question's place among the images or -1."""
        rng = np.random.default_rng([self.config.seed, step])
        images = rng.choice(self.data.trained, self.config.batch)
        return images, *self.data.by_image.drawn(images, self.config.questions, rng)

    def programs(self, model: Any, questions: np.ndarray) -> list[Program | None]:
        return list(map(self.data.program, questions.tolist()))

    def batch(self, step: int) -> Any:
        images, questions, places = self.drawn(step)
        return self.posed(images, questions, places, self.programs(None, questions))

    def posed(self, images: Any, questions: Any, places: Any, programs: list[Program | None]) -> ModulesBatch:
        asked = list(zip(questions.tolist(), places.tolist(), programs, strict=True))
        return posed(self.data, self.modules.vocabulary, images.tolist(), asked, self._regions)

    def loss(self, model: Any, batch: Any, key: Array) -> tuple[Float[Array, ""], Metrics]:
        scores, objectives = likelihoods(model, batch)
        return self.total(scores, batch.roots >= 0, objectives)

    def total(self, scores: Array, counted: Array, objectives: Metrics) -> tuple[Float[Array, ""], Metrics]:
        """The mean of some questions' -log P(answer), plus the other objectives."""
        answers = -jnp.where(counted, scores, 0).sum() / jnp.maximum(counted.sum(), 1).astype(jnp.float32)
        weighted = (getattr(self.config.objectives, name) * value for name, value in objectives.items())
        return sum(weighted, answers), objectives | {"answers": answers}

    def marks(self, model: Any, network: ModuleNetwork) -> dict[int, bool]:
        """Whether each held-out question is answered rightly."""
        modules, data, right = self.modules.using(network), self.data, dict[int, bool]()
        for image in data.held_out.tolist():
            questions, _ = data.by_image.listed(np.array([image]), data.by_image.counts[image], 0)
            programs = zip(questions.tolist(), self.programs(model, questions), strict=True)
            runnable = {at: program for at, program in programs if program and not modules.fault(program)}
            answers = modules.answers(list(runnable.values()), data.read(image)[0])
            right |= dict.fromkeys(questions.tolist(), False)
            right |= {at: got.answer == data.answer(at) for at, got in zip(runnable, answers, strict=True)}
        return right

    def validate(self, model: Any) -> dict[str, float]:
        return shares({"answers": list(self.marks(model, model).values())})

    def save(self, model: Any, folder: Path) -> None:
        self.modules.using(model).save(folder)
