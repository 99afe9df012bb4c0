"""A parser and neural modules, fine-tuned together from questions in words and their answers."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.language.program import Program
from symvqa.models.parser.network import IMPOSSIBLE
from symvqa.models.parser.parser import load_parser
from symvqa.models.parser.search import search
from symvqa.training.devices import Devices, whole
from symvqa.training.modules.batches import likelihoods
from symvqa.training.modules.config import ModulesConfig
from symvqa.training.modules.task import ModulesTask
from symvqa.training.parser.answers import Rewarded, program_weights
from symvqa.training.parser.task import log_likelihoods
from symvqa.training.task import Metrics, shares

_WORDS, _SYMBOLS = 48, 48
"""The longest question and program that are tried."""


class ReinforceTask(ModulesTask):
    """A sampled program's reward is the modules' P(answer), and the modules maximise its mean."""

    def __init__(self, config: ModulesConfig) -> None:
        super().__init__(config)
        self.parser = load_parser(config.parser, self.modules.domain)
        self.model = nnx.Dict(parser=self.parser.network, modules=self.model)

    def batch(self, step: int) -> Any:
        return step, *self.drawn(step)

    def prepare(self, model: Any, batch: Any) -> Any:
        (step, images, questions, places), count = batch, self.config.samples
        key = jax.random.fold_in(jax.random.key(self.config.seed), step)
        tokens, symbols, programs = self._written(model, questions, count, key)
        return tokens, symbols, self.posed(images, questions.repeat(count), places.repeat(count), programs)

    def programs(self, model: Any, questions: np.ndarray) -> list[Program | None]:
        size = self.config.questions
        parts = (np.resize(questions[at : at + size], size) for at in range(0, len(questions), size))
        return [program for part in parts for program in self._written(model, part, 1)[2]][: len(questions)]

    def _written(self, model: Any, questions: np.ndarray, count: int, key: Array | None = None) -> Any:
        """Tokens, and the symbols and programs of `count` samples, or without a key of the best."""
        texts = (self.data.record(question).question or "" for question in questions.tolist())
        read = [tuple(self.parser.reader.tokens(text, _WORDS))[:_WORDS] for text in texts]
        tokens = self.parser.arrays(read, len(read), _WORDS)
        placed = tokens if key is None else Devices(self.config).divided(tokens)
        rows, scores = map(whole, search(*nnx.split(model["parser"]), placed, count, key))
        programs: list[Program | None] = [None] * scores.size
        for at, words in enumerate(read):
            for place, program in self.parser.programs(words, rows[at].tolist(), scores[at].tolist()):
                programs[at * count + place] = None if rows[at, place, _SYMBOLS:].any() else program
        return tokens, rows[..., :_SYMBOLS], programs

    def loss(self, model: Any, batch: Any, key: Array) -> tuple[Float[Array, ""], Metrics]:
        tokens, symbols, posed = batch
        scores, objectives = likelihoods(model["modules"], posed)
        ran = (posed.roots >= 0).reshape(symbols.shape[:2])
        scores = jnp.where(ran, scores.reshape(ran.shape), IMPOSSIBLE)
        loss, metrics = self.total(
            jax.nn.logsumexp(scores, 1) - jnp.log(ran.shape[1]), ran.any(1), objectives
        )
        written: Any = log_likelihoods(model["parser"], tokens, symbols)
        rewards: Any = jax.lax.stop_gradient(jnp.exp(scores))
        weights = program_weights(Rewarded(symbols, written, rewards), "reinforce")
        reinforce = -jnp.where(written > IMPOSSIBLE / 2, weights * written, 0).sum(1).mean()
        return loss + reinforce, metrics | {"reward": rewards.mean()}

    def validate(self, model: Any) -> dict[str, float]:
        return shares({"answers": list(self.marks(model, model["modules"]).values())})

    def save(self, model: Any, folder: Path) -> None:
        parser = copy.copy(self.parser)
        parser.network = model["parser"]
        parser.save(folder / "parser")
        super().save(model["modules"], folder)
