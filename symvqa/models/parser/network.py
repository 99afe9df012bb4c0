"""A recurrent encoder, and a decoder that fills the grammar's slots by generating or pointing."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from symvqa.models.parser.architecture import ParserArchitecture
from symvqa.models.parser.automaton import Progress
from symvqa.models.parser.layers import EncoderLayer, Gru, sum_before, weighted
from symvqa.models.parser.tables import GrammarTables

IMPOSSIBLE = -1e9

# How much the two ways of looking at words first favour those that are used, the first unused name, the next
# name, and those after it. Programs mostly follow their questions' order, however long these are.
_ATTENTION_PRIOR, _POINTER_PRIOR = (0.0, 0.0, 1.0, 0.0), (-3.0, 1.0, 1.0, 0.0)
_UNMENTIONED, _UNLITERAL, _UNCOPIED = -4.0, -7.0, -100.0


class Tokens(NamedTuple):
    """Questions. A form of 0 is padding, and a symbol of 0 is a word that names nothing."""

    forms: Int[Array, "questions words"]
    symbols: Int[Array, "questions words"]
    kinds: Int[Array, "questions words"]


class Memory(NamedTuple):
    """Encoded questions. A word's `rank` is the number of names before it."""

    values: Float[Array, "questions words width"]
    keys: tuple[Float[Array, "questions words _"], ...]
    present: Bool[Array, "questions words"]
    symbols: Int[Array, "questions words"]
    means: Float[Array, "questions words symbols"]
    rank: Float[Array, "questions words"]


class DecoderState(NamedTuple):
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
    """A state that waits for its symbol. A word's `pointer` is its part in its symbol's log-`scores`."""

    state: DecoderState
    log_probabilities: Float[Array, "questions programs symbols"]
    pointer: Float[Array, "questions programs words"]
    scores: Float[Array, "questions programs symbols"]


class Network(nnx.Module):
    """Gives the probability of each next symbol, among those that the grammar allows.

    Attributes:
        peers: the ensemble's other members. They score the programs that this one finds.
    """

    def __init__(
        self, architecture: ParserArchitecture, words: int, tables: GrammarTables, *, rngs: nnx.Rngs
    ) -> None:
        width, key = architecture.width, architecture.width // 4

        def embedding(rows: int | np.integer) -> nnx.Embed:
            return nnx.Embed(int(rows), width, embedding_init=nnx.initializers.normal(0.3), rngs=rngs)

        self.tables, self.literal = tables, architecture.literal
        self.words, self.kinds = embedding(words), embedding(tables.kinds)
        self.symbols, self.slots = embedding(tables.forms.max() + 1), embedding(len(tables.consumes))
        self.layers = nnx.List([EncoderLayer(width, rngs) for _ in range(architecture.layers)])
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.keys = nnx.Linear(width, 2 * key, rngs=rngs)
        self.summary = nnx.Linear(width, width, rngs=rngs)
        self.decoder = Gru(2 * width, width, rngs)
        self.attention = nnx.Linear(width, key + len(_ATTENTION_PRIOR), rngs=rngs)
        self.mix = nnx.Linear(2 * width, width, rngs=rngs)
        self.pointer = nnx.Linear(width, key + len(_POINTER_PRIOR), rngs=rngs)
        self.generator = nnx.Linear(width, len(tables.named), kernel_init=nnx.initializers.zeros, rngs=rngs)
        alone = msgspec.structs.replace(architecture, members=1)
        self.peers = nnx.List(
            [Network(alone, words, tables, rngs=rngs) for _ in range(1, architecture.members)]
        )

    @property
    def members(self) -> list[Network]:
        return [self, *self.peers]

    def dropout(self, rate: float, key: Array, questions: int) -> Float[Array, "questions layers width"]:
        """Scales for `encode`. A question drops the same channels at all its words."""
        kept = jax.random.bernoulli(key, 1 - rate, (len(self.layers) + 1, questions, self.words.features))
        return kept.swapaxes(0, 1).astype(jnp.float32) / (1 - rate)

    def encode(self, tokens: Tokens, dropout: Float[Array, "questions layers width"] | None = None) -> Memory:
        present, words = tokens.forms > 0, self.words(tokens.forms.T) + self.kinds(tokens.kinds.T)
        scales = (
            jnp.ones((len(self.layers) + 1, 1, 1, 1)) if dropout is None else dropout.swapaxes(0, 1)[:, None]
        )
        for layer, scale in zip(self.layers, scales, strict=False):
            words = layer(words * scale, present.T[..., None].astype(words.dtype))
        values = (self.norm(words) * scales[-1]).swapaxes(0, 1)
        named = (tokens.symbols > 0).astype(values.dtype)
        means = nnx.one_hot(tokens.symbols, len(self.tables.named)) * named[..., None]
        keys = jnp.split(self.keys(values), 2, -1)
        return Memory(values, tuple(keys), present, tokens.symbols, means, sum_before(named))

    def start(self, memory: Memory, programs: int) -> DecoderState:
        weights = memory.present[..., None].astype(memory.values.dtype)
        mean = (memory.values * weights).sum(1) / jnp.maximum(weights.sum(1), 1)
        hidden, read = (
            state[:, None].repeat(programs, 1) for state in (self.summary(mean), memory.values[:, 0])
        )
        shape = hidden.shape[:2]
        used = jnp.zeros((*shape, memory.present.shape[1]))
        return DecoderState(
            jnp.tanh(hidden), read, used, jnp.zeros(shape), self.tables.automaton.start(shape)
        )

    def propose(self, memory: Memory, state: DecoderState, step: Int[Array, ""]) -> Proposal:
        tables, progress = self.tables, state.progress
        place = self.slots(tables.automaton.slot(progress))
        given = place + self.symbols(jnp.asarray(tables.forms)[progress.previous])
        hidden = self.decoder(state.hidden, self.decoder.inputs(jnp.concatenate([given, state.read], -1)))

        used, ahead = jnp.minimum(state.used, 1), memory.rank[:, None] - state.cursor[..., None]
        unused = jnp.where(memory.symbols[:, None] > 0, 1 - used, 0)
        features = used, nnx.relu(1 - sum_before(unused)), nnx.relu(1 - abs(ahead)), jnp.clip(ahead, 0, 1)

        def scores(query: Array, keys: Array, prior: tuple[float, ...]) -> Array:
            found = weighted(query[..., len(prior) :], keys.swapaxes(1, 2)) / keys.shape[-1] ** 0.5
            found += sum((query[..., k, None] + prior[k]) * feature for k, feature in enumerate(features))
            return jnp.where(memory.present[:, None], found, IMPOSSIBLE)

        attention = nnx.softmax(scores(self.attention(hidden), memory.keys[0], _ATTENTION_PRIOR))
        context = weighted(attention, memory.values)
        mixed = jnp.tanh(self.mix(jnp.concatenate([hidden, context], -1)))
        pointed = scores(self.pointer(mixed), memory.keys[1], _POINTER_PRIOR)
        generated = self.generator(mixed) + np.where(tables.copied, _UNCOPIED, _UNMENTIONED * tables.named)[
            None, None
        ].astype(np.float32)

        top = jax.lax.stop_gradient(pointed.max(-1, keepdims=True))
        copied = jnp.log(weighted(jnp.exp(pointed - top), memory.means) + 1e-15) + top
        logits = either = jnp.logaddexp(generated, copied)
        if self.literal:
            logits += _UNLITERAL * _liberties(tables, memory, state)
        logits = jnp.where(tables.automaton.allowed(progress, step), logits, IMPOSSIBLE)
        return Proposal(state._replace(hidden=hidden, read=context), nnx.log_softmax(logits), pointed, either)

    def accept(
        self, memory: Memory, proposal: Proposal, symbol: Int[Array, "questions programs"]
    ) -> DecoderState:
        """The state after a symbol. It is ascribed to the words that name it, by how likely each was."""
        state, automaton = proposal.state, self.tables.automaton
        chosen = jnp.take_along_axis(proposal.scores, symbol[..., None], -1)
        names_it = (memory.symbols[:, None] == symbol[..., None]) & (symbol[..., None] > 0)
        shares = jnp.where(names_it, jnp.exp(jnp.minimum(proposal.pointer - chosen, 0)), 0)
        read = weighted(shares, memory.values) + (1 - shares.sum(-1, keepdims=True)) * state.read
        shares = jnp.where(
            jnp.asarray(self.tables.consumes)[automaton.slot(state.progress)][..., None], shares, 0
        )
        cursor = (shares * (memory.rank[:, None] + 1)).sum(-1) + (1 - shares.sum(-1)) * state.cursor
        return DecoderState(
            state.hidden, read, state.used + shares, cursor, automaton.advance(state.progress, symbol)
        )

    def log_likelihood(
        self, memory: Memory, programs: Int[Array, "questions programs steps"], steps: Array | None = None
    ) -> Float[Array, "questions programs"]:
        """Of programs that are padded with zeros. To stop after so many `steps` is to have no gradient."""

        def step(at: Array, carry: tuple[DecoderState, Array]) -> tuple[DecoderState, Array]:
            proposal, symbol = self.propose(memory, carry[0], at), programs[..., at]
            chosen = jnp.take_along_axis(proposal.log_probabilities, symbol[..., None], -1)[..., 0]
            return self.accept(memory, proposal, symbol), carry[1] + chosen

        first = self.start(memory, programs.shape[1]), jnp.zeros(programs.shape[:2])
        return jax.lax.fori_loop(0, programs.shape[-1] if steps is None else steps, step, first)[1]


def _liberties(
    tables: GrammarTables, memory: Memory, state: DecoderState
) -> Float[Array, "questions programs symbols"]:
    """For each next symbol, in how many ways it would depart from the question's names."""
    spare = jax.lax.stop_gradient(weighted(1 - state.used, memory.means)) > 0.5
    unsaid = ~spare & tables.names[None, None]
    # An operation that needs a relation or an attribute is out of place when none is left.
    unsaid |= (spare.astype(jnp.float32) @ tables.needs == 0) & tables.needs.any(0)[None, None]
    # A program may end with the last name that is left, but not before it.
    others = spare.sum(-1, keepdims=True) - spare.astype(jnp.int32)
    early = tables.automaton.completes(state.progress) & (others > 0)

    # Two symbols may be neighbours if two words are, where all that is no concept counts as one thing.
    classes = jnp.asarray(tables.concepts * np.arange(len(tables.concepts)))
    words = jnp.pad(classes[memory.symbols], ((0, 0), (1, 1)))
    before = (words[:, None, :-1] == classes[state.progress.previous][..., None]).astype(jnp.float32)
    apart = weighted(before, nnx.one_hot(words[:, 1:], len(classes)))[..., classes] == 0
    return jnp.stack([unsaid, early, apart]).sum(0, jnp.float32)
