"""A parser and a reasoner trained together, from questions in words and their answers."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.inference.likelihood import log_likelihood
from symvqa.inference.targets import answer_code
from symvqa.language.errors import InputError
from symvqa.language.frontend.checker import parse
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.models.parser.architecture import SYMBOLS, WORDS
from symvqa.models.parser.network import Network
from symvqa.models.parser.search import search
from symvqa.models.reasoner.answering import Posed, setting
from symvqa.models.reasoner.network import Described, Inputs, Reasoner
from symvqa.models.saving import domain_for
from symvqa.scenes.numbers import LEAST
from symvqa.training.config_files import read_settings
from symvqa.training.devices import Devices, local_rows, whole
from symvqa.training.parser.config import ParserConfig
from symvqa.training.parser.task import ParserTask, log_likelihoods
from symvqa.training.questions import ByImage, about_images
from symvqa.training.reasoner.config import JointConfig
from symvqa.training.reasoner.objectives import in_parts
from symvqa.training.reasoner.task import new_reasoner
from symvqa.training.reasoner.validation import answer_codes, marked
from symvqa.training.task import Metrics, Task
from symvqa.vector.layout import Layout, needed_layout
from symvqa.vector.programs import pack_lowered

_WORDS, _SYMBOLS, _FLOOR = 48, 48, 1e-3
"""The longest question and program that are tried, and the probability at which a beam gives one up."""


class Pair(nnx.Module):
    def __init__(self, parser: Network, reasoner: Reasoner) -> None:
        self.parser, self.reasoner = parser, reasoner


class PackedBeams(NamedTuple):
    """The beam of each question. A program is `real` if it could give the true answer."""

    inputs: Inputs | None
    tokens: Any
    symbols: Any
    asked: Posed
    answers: Any


class JointTask(Task[Pair]):
    """Maximises the sum over the beam of P(program | question) P(answer | program, objects)."""

    def __init__(self, config: JointConfig) -> None:
        self.config, (reasoner, self.data) = config, new_reasoner(config)
        taught = read_settings(config.parser, [ParserConfig])
        if not isinstance(taught, ParserConfig) or taught.answers:
            raise InputError(f"{config.parser}: expected the config of a parser, without [answers]")
        self.taught = ParserTask(msgspec.structs.replace(taught, seed=config.seed), from_answers=True)
        self.parser, self.model = self.taught.parser, Pair(self.taught.model, reasoner)
        domain_for(str(config.parser), self.parser.domain, reasoner.domain, "`parser`")
        parts, owners = about_images(
            self.data.files,
            self.data.images,
            reasoner.domain,
            lambda question: bool(question.question),
            "a text",
        )
        records = [record for part in parts for record in part.records]
        self._tokens = [
            tuple(self.parser.reader.tokens(record.question or "", _WORDS))[:_WORDS] for record in records
        ]
        self._answers, lengths = [record.answer for record in records], np.array(list(map(len, self._tokens)))
        self.by_image = ByImage(np.arange(len(records)), owners, lengths, len(self.data.images))
        self.data.keep(self.by_image.counts)
        self._layout = (
            reasoner.semantics.fitted(Layout(weights=48)) if reasoner.semantics.logits else Layout(steps=2)
        )
        self._lowered, self._padding = lru_cache(2**16)(self._lower), parse("scene", reasoner.domain)

    def batch(self, step: int) -> Any:
        config, rng = self.config, np.random.default_rng([self.config.seed, step])
        if (progress := (step / config.steps - config.after) / (1 - config.after)) < 0:
            return self.taught.batch(step), None
        reach = self.data.reach(progress)
        images, inputs = self.data.drawn(rng, reach)
        # At one length, the step with the executor is compiled once.
        taught = jax.tree.map(_lengthened, self.taught.batch(step))
        return taught, (inputs, *self.by_image.drawn(images, config.questions, rng, reach))

    def prepare(self, model: Pair, batch: Any) -> Any:
        taught, drawn = batch
        if drawn is None:
            return batch
        (inputs, questions, places), beam = drawn, self.config.beam if self.config.together else 1
        places = np.where(local_rows(len(places)), places, -1)
        return taught, self._tried(model, questions, places, beam, Devices(self.config))._replace(
            inputs=inputs
        )

    def _lower(self, program: Program) -> Any:
        lowered = self.model.reasoner.semantics.lower(program)
        self._layout.check_holds(needed_layout([lowered], program.domain))
        return lowered

    def _tried(
        self, model: Pair, questions: Any, places: Any, beam: int, devices: Devices | None = None
    ) -> PackedBeams:
        read = [self._tokens[question] for question in questions.tolist()]
        tokens = self.parser.arrays(read, len(read), _WORDS)
        placed = devices.divided(tokens) if devices else tokens
        rows, scores = map(whole, search(*nnx.split(model.parser), placed, beam, None, _FLOOR))
        lowered, real = [self._lowered(self._padding)] * scores.size, np.zeros(scores.shape, bool)
        codes = np.zeros(scores.shape, np.int32)
        for at in np.flatnonzero(np.asarray(places) >= 0).tolist():
            for place, program in self.parser.programs(read[at], rows[at].tolist(), scores[at].tolist()):
                if program.type in (Type.SET, Type.OBJECT) or rows[at, place, _SYMBOLS:].any():
                    continue
                # A program of the wrong type for the answer, or too large for the layout, explains nothing.
                with suppress(InputError):
                    codes[at, place] = answer_code(program, self._answers[int(questions[at])])
                    lowered[at * beam + place], real[at, place] = self._lowered(program), True
        packed = pack_lowered(lowered, self.parser.domain, model.reasoner.semantics, self._layout)
        return PackedBeams(
            None, tokens, rows[..., :_SYMBOLS], Posed(packed, real.ravel(), None, None, None), codes.ravel()
        )

    def loss(self, model: Pair, batch: Any, key: Array) -> tuple[Float[Array, ""], Metrics]:
        (taught, tried), reasoner = batch, model.reasoner
        programs, answers = self.taught.loss(model.parser, taught, key)[0], jnp.float32(0)

        def likelihoods(reasoner: Reasoner, described: Described, asked: Posed, codes: Array) -> Array:
            scenes, index = setting(reasoner, described, asked.programs, asked.real)
            scores = log_likelihood(asked.programs, scenes, codes, index)
            return jnp.where(scores > LEAST, scores, LEAST)

        if tried is not None:
            described = self.data.described(reasoner, tried.inputs)
            scores = in_parts(reasoner, likelihoods, described, tried.asked, tried.answers)
            scores = scores.reshape(tried.symbols.shape[:2])
            explained = (scores > LEAST).any(1)
            if self.config.together:
                scores += jnp.where(
                    scores > LEAST, log_likelihoods(model.parser, tried.tokens, tried.symbols), 0
                )
            answers = -jnp.where(explained, jax.nn.logsumexp(scores, 1), 0).sum() / jnp.maximum(
                explained.sum(), 1
            )
        return programs + answers, {"programs": programs, "answers": answers}

    def validate(self, model: Pair) -> dict[str, float]:
        """Answers by the greedy program, which is chosen without sight of the true answer."""

        def judge(described: Described, questions: np.ndarray, places: np.ndarray) -> np.ndarray:
            tried = self._tried(model, questions, places, 1)
            codes = np.asarray(answer_codes(model.reasoner, described, tried.asked, None))
            return (codes == tried.answers) & tried.asked.real

        figures = marked(model.reasoner, self.data, self.by_image, judge).figures()
        return figures | {
            f"parser_{name}": figure for name, figure in self.taught.validate(model.parser).items()
        }

    def save(self, model: Pair, folder: Path) -> None:
        self.taught.save(model.parser, folder / "parser")
        model.reasoner.save(folder / "reasoner")


def _lengthened(array: np.ndarray) -> np.ndarray:
    if array.ndim < 2:
        return array
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, max(WORDS, SYMBOLS) - array.shape[-1])])
