"""A recurrent encoder, and a decoder that fills the grammar's slots by generating or pointing."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from symvqa.language.domain import Concept
from symvqa.language.ir import Type
from symvqa.models.parser.architecture import Architecture
from symvqa.models.parser.automaton import Automaton, Progress
from symvqa.models.parser.grammar import Grammar
from symvqa.models.parser.words import concept_form

IMPOSSIBLE = -1e9

# How much the two ways of looking at words first favour those that are used, the first unused name, the next
# name, and those after it. Programs mostly follow their questions' order, however long these are.
_ATTENTION_PRIOR, _POINTER_PRIOR = (0.0, 0.0, 1.0, 0.0), (-3.0, 1.0, 1.0, 0.0)
_UNMENTIONED = -4.0


class Tokens(NamedTuple):
    """Questions. A form of 0 is padding, and a symbol of 0 is a word that names nothing."""

    forms: Int[Array, "questions words"]
    symbols: Int[Array, "questions words"]


class Memory(NamedTuple):
    """Encoded questions. A word's `rank` is the number of names before it."""

    values: Float[Array, "questions words width"]
    keys: tuple[Float[Array, "questions words _"], ...]
    present: Bool[Array, "questions words"]
    symbols: Int[Array, "questions words"]
    means: Float[Array, "questions words symbols"]
    rank: Float[Array, "questions words"]


class State(NamedTuple):
    """Several programs for each question, part written.

    Attributes:
        read: the word that was last pointed at, or else what was attended to.
        used: how much each word has been pointed at.
        cursor: the rank that follows the word that was last pointed at.
    """

    hidden: Float[Array, "questions programs width"]
    read: Float[Array, "questions programs width"]
    used: Float[Array, "questions programs words"]
    cursor: Float[Array, "questions programs"]
    progress: Progress


class Proposal(NamedTuple):
    """A state that waits for its symbol. `pointer` is what each word adds to its symbol's probability."""

    state: State
    log_probabilities: Float[Array, "questions programs symbols"]
    pointer: Float[Array, "questions programs words"]


class _Gru(nnx.Module):
    """A GRU whose inputs are projected apart, so that an encoder does so for all words in one product."""

    def __init__(self, inputs: int, width: int, rngs: nnx.Rngs) -> None:
        self.inputs = nnx.Linear(inputs, 3 * width, rngs=rngs)
        self.recurrent = nnx.Linear(width, 3 * width, use_bias=False, rngs=rngs)

    def __call__(self, hidden: Array, projected: Array) -> Array:
        given, own = jnp.split(projected, 3, -1), jnp.split(self.recurrent(hidden), 3, -1)
        keep, reset = nnx.sigmoid(given[0] + own[0]), nnx.sigmoid(given[1] + own[1])
        return keep * hidden + (1 - keep) * jnp.tanh(given[2] + reset * own[2])


class _Layer(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.forward, self.backward = _Gru(width, width // 2, rngs), _Gru(width, width // 2, rngs)

    def __call__(self, words: Float[Array, "words questions width"], present: Array) -> Array:
        def step(hidden: tuple[Array, Array], given: tuple[Array, ...]) -> tuple[tuple[Array, Array], ...]:
            # Padding comes first on the way back, where it must leave the state at zero.
            after = self.forward(hidden[0], given[0]), self.backward(hidden[1], given[1]) * given[2]
            return after, after

        normal, zero = self.norm(words), jnp.zeros((words.shape[1], words.shape[2] // 2))
        given = self.forward.inputs(normal), self.backward.inputs(normal[::-1]), present[::-1]
        forward, backward = jax.lax.scan(step, (zero, zero), given)[1]
        return words + jnp.concatenate([forward, backward[::-1]], -1)


class Tables:
    """What the network needs of a grammar. It is compared by identity, so `jit` takes it as static."""

    def __init__(self, grammar: Grammar) -> None:
        self.automaton = Automaton(grammar)
        constants = [each.constant for each in grammar.productions.values()]
        kinds = [each.type.value if each else "" for each in constants]
        forms = [
            concept_form(each.detail) if each and isinstance(each.detail, Concept) else symbol
            for symbol, each in zip(grammar.symbols, constants, strict=True)
        ]
        self.kinds, self.forms = (np.unique(each, return_inverse=True)[1] for each in (kinds, forms))
        self.named = np.array([each is not None for each in constants], np.float32)
        # A label is said again in its test, so pointing at it does not use it up.
        self.consumes = np.array([not (each.plain and Type.RELATION in each.types) for each in grammar.slots])


class Network(nnx.Module):
    """Gives the probability of each next symbol, among those that the grammar allows."""

    def __init__(self, architecture: Architecture, words: int, tables: Tables, *, rngs: nnx.Rngs) -> None:
        width, key = architecture.width, architecture.width // 4

        def embedding(rows: int) -> nnx.Embed:
            return nnx.Embed(int(rows), width, embedding_init=nnx.initializers.normal(0.3), rngs=rngs)

        self.tables = tables
        self.words, self.kinds = embedding(words), embedding(tables.kinds.max() + 1)
        self.symbols, self.slots = embedding(tables.forms.max() + 1), embedding(len(tables.consumes))
        self.layers = nnx.List([_Layer(width, rngs) for _ in range(architecture.layers)])
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.keys = nnx.Linear(width, 2 * key, rngs=rngs)
        self.summary = nnx.Linear(width, width, rngs=rngs)
        self.decoder = _Gru(2 * width, width, rngs)
        self.attention = nnx.Linear(width, key + len(_ATTENTION_PRIOR), rngs=rngs)
        self.mix = nnx.Linear(2 * width, width, rngs=rngs)
        self.pointer = nnx.Linear(width, key + len(_POINTER_PRIOR), rngs=rngs)
        self.generator = nnx.Linear(width, len(tables.named), kernel_init=nnx.initializers.zeros, rngs=rngs)

    def encode(self, tokens: Tokens, dropout: tuple[float, Array] | None = None) -> Memory:
        """`dropout` is a rate and a key. A question drops the same channels at all its words."""
        present, kinds = tokens.forms > 0, jnp.asarray(self.tables.kinds)[tokens.symbols]
        words = self.words(tokens.forms.T) + self.kinds(kinds.T)
        scales = np.ones((len(self.layers) + 1, 1, 1, 1), np.float32)
        if dropout:
            rate, key = dropout
            kept = jax.random.bernoulli(key, 1 - rate, (len(scales), 1, *words.shape[1:]))
            scales = kept.astype(words.dtype) / (1 - rate)
        for layer, scale in zip(self.layers, scales, strict=False):
            words = layer(words * scale, present.T[..., None].astype(words.dtype))
        values = (self.norm(words) * scales[-1]).swapaxes(0, 1)
        named = (tokens.symbols > 0).astype(values.dtype)
        means = nnx.one_hot(tokens.symbols, len(self.tables.named)) * named[..., None]
        keys = jnp.split(self.keys(values), 2, -1)
        return Memory(values, tuple(keys), present, tokens.symbols, means, _sum_before(named))

    def start(self, memory: Memory, programs: int) -> State:
        weights = memory.present[..., None].astype(memory.values.dtype)
        mean = (memory.values * weights).sum(1) / jnp.maximum(weights.sum(1), 1)
        hidden, read = (
            each[:, None].repeat(programs, 1) for each in (self.summary(mean), memory.values[:, 0])
        )
        shape = hidden.shape[:2]
        used = jnp.zeros((*shape, memory.present.shape[1]))
        return State(jnp.tanh(hidden), read, used, jnp.zeros(shape), self.tables.automaton.start(shape))

    def propose(self, memory: Memory, state: State, step: Int[Array, ""]) -> Proposal:
        tables, progress = self.tables, state.progress
        place = self.slots(tables.automaton.slot(progress))
        given = place + self.symbols(jnp.asarray(tables.forms)[progress.previous])
        hidden = self.decoder(state.hidden, self.decoder.inputs(jnp.concatenate([given, state.read], -1)))

        used, ahead = jnp.minimum(state.used, 1), memory.rank[:, None] - state.cursor[..., None]
        unused = jnp.where(memory.symbols[:, None] > 0, 1 - used, 0)
        features = used, nnx.relu(1 - _sum_before(unused)), nnx.relu(1 - abs(ahead)), jnp.clip(ahead, 0, 1)

        def scores(query: Array, keys: Array, prior: tuple[float, ...]) -> Array:
            found = _weighted(query[..., len(prior) :], keys.swapaxes(1, 2)) / keys.shape[-1] ** 0.5
            found += sum((query[..., k, None] + prior[k]) * each for k, each in enumerate(features))
            return jnp.where(memory.present[:, None], found, IMPOSSIBLE)

        attention = nnx.softmax(scores(self.attention(hidden), memory.keys[0], _ATTENTION_PRIOR))
        context = _weighted(attention, memory.values)
        mixed = jnp.tanh(self.mix(jnp.concatenate([hidden, context], -1)))
        pointed = scores(self.pointer(mixed), memory.keys[1], _POINTER_PRIOR)
        generated = self.generator(mixed) + _UNMENTIONED * tables.named[None, None]

        top = jax.lax.stop_gradient(pointed.max(-1, keepdims=True))
        copied = jnp.log(_weighted(jnp.exp(pointed - top), memory.means) + 1e-15) + top
        logits = jnp.where(
            tables.automaton.allowed(progress, step), jnp.logaddexp(generated, copied), IMPOSSIBLE
        )
        total = nnx.logsumexp(logits, -1, keepdims=True)
        return Proposal(state._replace(hidden=hidden, read=context), logits - total, pointed - total)

    def accept(self, memory: Memory, proposal: Proposal, symbol: Int[Array, "questions programs"]) -> State:
        """The state after a symbol. It is ascribed to the words that name it, by how likely each was."""
        state, automaton = proposal.state, self.tables.automaton
        chosen = jnp.take_along_axis(proposal.log_probabilities, symbol[..., None], -1)
        names_it = (memory.symbols[:, None] == symbol[..., None]) & (symbol[..., None] > 0)
        shares = jnp.where(names_it, jnp.exp(jnp.minimum(proposal.pointer - chosen, 0)), 0)
        read = _weighted(shares, memory.values) + (1 - shares.sum(-1, keepdims=True)) * state.read
        shares = jnp.where(
            jnp.asarray(self.tables.consumes)[automaton.slot(state.progress)][..., None], shares, 0
        )
        cursor = (shares * (memory.rank[:, None] + 1)).sum(-1) + (1 - shares.sum(-1)) * state.cursor
        return State(
            state.hidden, read, state.used + shares, cursor, automaton.advance(state.progress, symbol)
        )

    def log_likelihood(
        self, memory: Memory, programs: Int[Array, "questions programs steps"]
    ) -> Float[Array, "questions programs"]:
        """Of programs that are padded with zeros."""

        def step(state: State, given: tuple[Array, Array]) -> tuple[State, Array]:
            proposal = self.propose(memory, state, given[0])
            chosen = jnp.take_along_axis(proposal.log_probabilities, given[1][..., None], -1)[..., 0]
            return self.accept(memory, proposal, given[1]), chosen

        given = jnp.arange(programs.shape[-1]), jnp.moveaxis(programs, -1, 0)
        return jax.lax.scan(step, self.start(memory, programs.shape[1]), given)[1].sum(0)


def _weighted(weights: Float[Array, "batch rows n"], values: Float[Array, "batch n columns"]) -> Array:
    return jnp.einsum("brn,bnc->brc", weights, values)


def _sum_before(values: Float[Array, "*batch words"]) -> Float[Array, "*batch words"]:
    # On a CPU, a product with a triangle is several times quicker than `cumsum`.
    return values @ np.triu(np.ones((values.shape[-1],) * 2, np.float32), 1)
