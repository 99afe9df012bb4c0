"""A parser's run, as the training loop sees it."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from symvqa.inference.joint import reply
from symvqa.language.answers import answer_spelling
from symvqa.language.domain import Concept, Domain
from symvqa.language.errors import InputError, unknown
from symvqa.language.ir import Node, Type, node
from symvqa.models.parser.architecture import SYMBOLS, WORDS, ParserArchitecture, ParserDescription
from symvqa.models.parser.coverage import Coverage
from symvqa.models.parser.network import IMPOSSIBLE, Network, Tokens
from symvqa.models.parser.parser import Parser, grammar_of, load_parser
from symvqa.models.parser.tokens import Token
from symvqa.models.parser.trees import operation_name
from symvqa.training.devices import Devices, row_by_row
from symvqa.training.parser.answers import attempt, program_weights, resampled, scenes_of
from symvqa.training.parser.config import ParserConfig
from symvqa.training.parser.coverage import fit_coverage
from symvqa.training.parser.data import ParserData
from symvqa.training.parser.examples import COMMUTATIVE
from symvqa.training.task import Metrics, Task, chosen_domain, initialised, shares

_LENGTHS = (16, 32, max(WORDS, SYMBOLS))
"""What questions and programs are padded to. Each length is compiled."""

_MORE_LENGTHS = (12, 24)
"""In a long run."""

_UNORDERED = {*COMMUTATIVE, "and", "or", "==", "!=", "which", "choose"}


class TokenBatch(NamedTuple):
    """Programs whose log-likelihoods are to be raised, each by its weight.

    Attributes:
        reward: in a step from answers, that of the programs that the parser now prefers. Otherwise it is 0.
    """

    tokens: Tokens
    programs: Int[np.ndarray, "questions 1 steps"]
    weights: Float[np.ndarray, " questions"]
    reward: Float[np.ndarray, ""]


class ParserTask(Task[Network]):
    """The likelihood of programs, of answers, or their sum."""

    def __init__(self, config: ParserConfig, *, from_answers: bool = False) -> None:
        self.config, start = config, load_parser(config.start) if config.start else None
        domain = chosen_domain(config, start.domain if start else None)
        base = start.description if start else _description(config, domain)
        synonyms = {
            name: (*base.synonyms.get(name, ()), *config.synonyms.get(name, ()))
            for name in base.synonyms | config.synonyms
        }
        base = msgspec.structs.replace(base, synonyms=synonyms)
        grammar = grammar_of(base, domain)
        self.data = ParserData(config, grammar, base.words)
        unused = set() if start else grammar.optional - self.data.symbols
        # What answers teach is in no example, so examples cannot say which words need which symbols.
        counted = not (config.answers or from_answers)
        strict = () if grammar.lexicon.open else [word for word in self.data.words if word.isalnum()]
        description = msgspec.structs.replace(
            base,
            words=self.data.words,
            symbols=tuple(symbol for symbol in base.symbols if symbol not in unused),
            coverage=fit_coverage(self.data.bags(), base.coverage if start else None, strict)
            if counted
            else Coverage(),
            confidence=base.confidence if config.confidence is None else config.confidence,
        )
        self.parser = Parser(description, domain)
        self.model = initialised(self.parser.build, config.seed)
        if start:
            # New words come after the old ones, and keep their initial embeddings.
            fresh, given = nnx.state(self.model), nnx.state(start.network)
            grown = jax.tree.map(
                lambda new, old: np.concatenate([old, np.asarray(new)[len(old) :]]), fresh, given
            )
            nnx.update(self.model, jax.device_put(grown))

    def batch(self, step: int) -> TokenBatch | int:
        """A step from answers gives only its number, since its programs depend on the weights."""
        answers = self.config.answers
        if answers and step >= answers.after * self.config.steps and (step % 2 or not self.data.taught):
            return step
        examples, numbers = self.data.examples(step), self.parser.grammar.numbers
        programs = [[numbers[symbol] for symbol in example.symbols] for example in examples]
        return self._batch([example.tokens for example in examples], programs, np.ones(len(examples)), 0)

    def prepare(self, model: Network, batch: Any) -> TokenBatch:
        config = self.config
        if isinstance(batch, TokenBatch) or config.answers is None:
            return batch
        step, first = int(batch), config.answers.after * config.steps
        questions = self.data.questions(
            step, (step - first + 1) / max(1, config.answers.curriculum * (config.steps - first))
        )
        read = [question.tokens for question in questions]
        tokens = self.parser.arrays(read, len(read), _length(max(map(len, read))))
        rng = np.random.default_rng((config.seed, step))
        tried = attempt(self._with(model), questions, tokens, config.answers, rng, Devices(config))
        rows, columns, weights = resampled(program_weights(tried, config.answers.estimator), rng)
        programs = [
            [symbol for symbol in program if symbol] for program in tried.programs[rows, columns].tolist()
        ]
        preferred = tried.rewards if config.answers.estimator == "reinforce" else tried.rewards[:, 0]
        return self._batch([read[row] for row in rows], programs, weights, preferred.mean())

    def _batch(
        self,
        questions: list[tuple[Token, ...]],
        programs: list[list[int]],
        weights: np.ndarray,
        reward: float,
    ) -> TokenBatch:
        more = _MORE_LENGTHS if self.config.is_long else ()
        length = _length(max(map(len, (*questions, *programs))), *more)
        padded = np.array([[program + [0] * (length - len(program))] for program in programs], np.int32)
        tokens = self.parser.arrays(questions, len(questions), length)
        return TokenBatch(tokens, padded, weights.astype(np.float32), np.array(reward, np.float32))

    def loss(self, model: Network, batch: TokenBatch, key: Array) -> tuple[Float[Array, ""], Metrics]:
        rate, count = self.config.noise.dropout, len(batch.weights)
        keys = [jax.random.fold_in(key, k) for k in range(len(model.members))] if model.peers else [key]
        dropouts = [model.dropout(rate, member, count) for member in keys]
        likelihood = log_likelihoods(model, batch.tokens, jnp.asarray(batch.programs), dropouts)[:, 0]
        # A program can be too deep for the decoder's stack, or nest too many `where`s.
        loss = -jnp.where(likelihood > IMPOSSIBLE / 2, batch.weights * likelihood, 0).mean()
        # Every other step is from answers if there are programs too, and the log has the mean of all steps.
        reward = jnp.asarray(batch.reward) * (2 if self.data.taught else 1)
        return loss, {"reward": reward} if self.config.answers else {}

    def validate(self, model: Network) -> dict[str, float]:
        """The shares of held-out questions that get their program or refusal, and their answer."""
        held_out, domain = self.data.held_out, self.parser.domain
        readings = self._with(model).parse([record.question for record in held_out])
        marks: dict[str, list[bool]] = {"programs": [], "answers": []}
        for record, (candidates, _) in zip(held_out, readings, strict=True):
            if record.program is not None:
                with suppress(InputError):
                    wanted = record.program and outline(self.parser.grammar.meaning(record.program).root)
                    marks["programs"].append(wanted == (bool(candidates) and outline(candidates[0][0].root)))
        if asked := [at for at, record in enumerate(held_out) if record.scene and record.answer is not None]:
            scenes, spell = (
                scenes_of([held_out[at].scene or {} for at in asked], domain),
                answer_spelling(domain),
            )
            replies = reply([readings[at] for at in asked], scenes, np.arange(len(asked)))
            marks["answers"] = [
                spell(got.answer) == spell(held_out[at].answer)
                for at, got in zip(asked, replies, strict=True)
            ]
        return shares(marks)

    def save(self, model: Network, folder: Path) -> None:
        self._with(model).save(folder)

    def _with(self, model: Network) -> Parser:
        parser = copy.copy(self.parser)
        parser.network = model
        return parser


def log_likelihoods(
    model: Network, tokens: Tokens, programs: Array, dropouts: Sequence[Array] = ()
) -> Float[Array, "questions programs"]:
    """The mean over an ensemble's members, each of which so learns by itself."""

    def work(model: Network, tokens: Tokens, programs: Array, dropouts: Sequence[Array]) -> Array:
        members = zip_longest(model.members, dropouts)
        return jnp.stack(
            [net.log_likelihood(net.encode(tokens, scales), programs) for net, scales in members]
        ).mean(0)

    return row_by_row(work, model, tokens, programs, dropouts)


def _description(config: ParserConfig, domain: Domain) -> ParserDescription:
    blank = ParserDescription(
        architecture=config.network or ParserArchitecture(), words=(), synonyms={}, symbols=()
    )
    grammar = grammar_of(blank, domain)
    operations = {
        symbol: operation_name(symbol)
        for symbol, production in grammar.productions.items()
        if production.slots
    }
    for name in config.operations:
        if name not in operations.values():
            raise unknown("operation", name, dict.fromkeys(operations.values()))
    dropped = {
        symbol for symbol, name in operations.items() if config.operations and name not in config.operations
    }
    symbols = tuple(symbol for symbol in grammar.symbols if symbol not in dropped)
    return msgspec.structs.replace(blank, symbols=symbols)


def _length(needed: int, *more: int) -> int:
    return min(length for length in (*_LENGTHS, *more) if length >= needed)


def outline(step: Node) -> Hashable:
    """A program without the order of its filters, or of the operands for which that does not matter."""
    concepts = set[Hashable]()
    while step.operation in ("filter", "select"):
        concepts.update(map(outline, step.arguments[step.operation == "filter" :]))
        step = step.arguments[0] if step.operation == "filter" else node("scene", (), Type.SET)
    operands = (frozenset if step.operation in _UNORDERED else tuple)(map(outline, step.arguments))
    detail = None if step.operation in ("which", "choose") else step.detail
    if isinstance(detail, Concept):
        # By the values that it covers, as a plural does its singular's. A new word has none yet.
        detail = tuple(detail.attribute.values[at] for at in detail.positions) or (detail.name,)
    return step.operation, getattr(detail, "name", detail), frozenset(concepts), operands
