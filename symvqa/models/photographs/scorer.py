"""The learned part: from a photograph's evidence to the probabilities of a scene."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import msgspec
from flax import nnx
from jaxtyping import Array, Float

from symvqa.language.domain import Domain
from symvqa.models.photographs.attributes import VALUE_FEATURES
from symvqa.models.photographs.evidence import Evidence, Proposed, Related, Valued
from symvqa.models.photographs.layouts import LAYOUTS, PAIR_FEATURES, geometry
from symvqa.models.photographs.mentions import Use
from symvqa.models.photographs.proposals import BOX_FEATURES, NAME_FEATURES

_HIDDEN, _USES, _SURE = 32, len(Use), 0.95

# Where training starts: the weights of the first few features. Parameters are differences from these.
_PRESENT = (-3, 2.2, 1.2, 1.0, 0, 0.5, 0.5)
_SALIENT, _NAMED = (0, 0, 2, 0, 0, 0.3, 0, 0, 0, 0.4), (0, 0, 0, 0, 0, 0.3, 0, 0, 0, 0.4)
_BOXES = (_PRESENT, _PRESENT, _SALIENT, _NAMED)
_HEADS = (0, 1, 1, 2, 3, 2)
"""Which of those each `Use` takes."""
_NAMING = (1.6, 0.45, -1, -0.3, -2, -2.5, 0.3, 0.3, 0.3, 0.2, 0.3, 0.5, 0.8, 0.2, 0, -0.3)
_VALUES = (1.2, 1, 0.7, 0.7, 0.4, 0.5, 0.3, 2.5, -1.5, 0.3, 0.3, 0.3, -0.4, 0, 1, 0.3)
_RELATING, _RIVALS = (0.6, 0.4, 0.6, 0.3), -3.0

# Two values that are each in doubt would never be the same, so a comparison takes them more sharply.
_SHARPNESS = (1, 1, 1, 1, 1, 3)


class Vocabulary(msgspec.Struct, frozen=True):
    """The words that have weights of their own."""

    words: tuple[str, ...]


class Scored(NamedTuple):
    """Attributes:
    concepts: given that the object exists.
    presence: for each proposal, that its subject is anywhere in the picture, if that is even beforehand.
    """

    existence: Float[Array, " slots"]
    concepts: Float[Array, "slots columns"]
    relations: Float[Array, "relations slots slots"]
    boxes: Float[Array, "slots 4"]
    presence: Float[Array, " proposals"]


class Scorer(nnx.Module):
    """Small models of boxes, names, values and relations. Each has weights for every `Use` of a word.

    Attributes:
        magnitudes, biases: CCO's calibration of each word's score. The first row is for any other word.
        found: the bias of each word as a noun that is looked for.
    """

    def __init__(self, vocabulary: Vocabulary, domain: Domain, *, rngs: nnx.Rngs) -> None:
        self.vocabulary, self.domain, words = vocabulary, domain, len(vocabulary.words) + 1

        def zeros(*shape: int) -> nnx.Param[Array]:
            return nnx.Param(jnp.zeros(shape, jnp.float32))

        self.hidden = nnx.Linear(BOX_FEATURES, _HIDDEN, rngs=rngs)
        self.boxes = zeros(len(_BOXES), BOX_FEATURES + _HIDDEN + 1)
        # The last row of a table by use is shared by them all.
        self.naming, self.values = zeros(NAME_FEATURES), zeros(_USES + 1, VALUE_FEATURES)
        self.attributes = zeros(words, VALUE_FEATURES)
        self.relating, self.layouts = (zeros(rows, PAIR_FEATURES + 5) for rows in (_USES + 1, len(LAYOUTS)))
        self.rivals = zeros()
        self.magnitudes, self.biases, self.found = zeros(words), zeros(words), zeros(words)

    def __call__(self, evidence: Evidence, columns: int, most: int) -> Scored:
        """The `most` likeliest objects of one photograph, in a domain that has at most so many columns."""
        proposed, slots = evidence.proposed, len(evidence.boxes)
        names, chances, presence = self._things(proposed)
        own = chances
        # A man is a person too, so the proposal of a person adds only what is left.
        for _ in range(3):
            own = jnp.maximum(chances - proposed.covers.astype(jnp.float32) @ own, 0)
        total = jax.ops.segment_sum(own, proposed.slot, slots)
        shares = (own / (total[proposed.slot] + 1e-12))[:, None] * names
        existence = jnp.minimum(total, 1 - 1e-4)
        alone = jnp.minimum(chances / (existence[proposed.slot] + 1e-12), 1)
        kept = jax.lax.top_k(existence, min(most, slots))[1]
        place = (
            jnp.full(slots, slots, jnp.int32)
            .at[kept]
            .set(jnp.arange(len(kept), dtype=jnp.int32))[proposed.slot]
        )
        concepts = self._values(
            evidence.valued._replace(features=evidence.valued.features[:, kept]), columns + 1
        )
        concepts = concepts.at[place[:, None], proposed.names].add(shares, mode="drop")
        concepts = concepts.at[place, proposed.column].add(alone, mode="drop")
        boxes, related = (
            evidence.boxes[kept],
            evidence.related._replace(roles=evidence.related.roles[:, kept]),
        )
        return Scored(
            existence[kept],
            concepts[:, 1:],
            self._relations(related, boxes, evidence.referents[kept]),
            boxes,
            presence,
        )

    def _calibrated(self, scores: Array, words: Array) -> Array:
        """What a word's own magnitude and bias add to its logit."""
        return (words > 0) * (self.magnitudes[words] * scores + self.biases[words])

    def _things(self, proposed: Proposed) -> tuple[Float[Array, "proposals names"], Array, Array]:
        """Each proposal's names, its probability, and its subject's presence."""
        naming = jnp.dot(proposed.naming, jnp.array(_NAMING) + self.naming[...])
        naming += self._calibrated(proposed.naming[..., 6], proposed.words)
        naming = jnp.where((proposed.names > 0) | (jnp.arange(naming.shape[1]) == 0)[None], naming, -30)
        queried, real = proposed.use == Use.QUERIED, proposed.subject > 0
        fit = jax.nn.logsumexp(naming, 1) * queried
        features = jnp.concatenate(
            [proposed.features, jnp.tanh(self.hidden(proposed.features)), fit[:, None]], 1
        )
        start = jnp.array(
            [(*row, *[0] * (features.shape[1] - len(row) - 1), 1) for row in _BOXES], jnp.float32
        )
        logits = jnp.inner(features, start + self.boxes[...])
        logits += ((proposed.word > 0) * self.found[proposed.word])[:, None]
        logit = jnp.take_along_axis(logits, jnp.array(_HEADS)[proposed.use, None], 1)[:, 0]
        peers = proposed.subject[:, None] == proposed.subject[None]
        # A referent is taken to be there, so its boxes only compete.
        relative = _SURE * jnp.exp(logit - jnp.where(peers, logit[None], -1e9).max(1))
        chances = jnp.where(proposed.use >= Use.REFERENT, relative, proposed.share * jax.nn.sigmoid(logit))
        present = proposed.share * jax.nn.sigmoid(logits[:, _HEADS[Use.TESTED]])
        return jax.nn.softmax(naming), real * chances, (peers * present[None]).max(1)

    def _values(self, valued: Valued, columns: int) -> Float[Array, "slots columns"]:
        weights = jnp.array([_VALUES]) + self.values[-1:] + self.values[valued.use]
        weights += (valued.attribute > 0)[:, None] * self.attributes[valued.attribute]
        logits = (valued.features * weights[:, None]).sum(-1)
        logits += self._calibrated(valued.features[..., 0], valued.word[:, None])
        odds = jnp.exp((logits * jnp.array(_SHARPNESS, jnp.float32)[valued.use, None]).clip(-20, 20))
        totals = (
            jax.ops.segment_sum(odds, valued.group, len(odds) + 1)[valued.group] + (valued.none != 0)[:, None]
        )
        concepts = jnp.zeros((columns, odds.shape[1]), jnp.float32).at[valued.column].add(odds / totals)
        first = valued.group == jnp.arange(1, len(odds) + 1)
        return concepts.at[valued.none.clip(0)].add(first[:, None] / totals).T

    def _relations(
        self, related: Related, boxes: Float[Array, "slots 4"], referents: Array
    ) -> Float[Array, "relations slots slots"]:
        layouts, measures = geometry(boxes)
        lying = layouts[related.layout + len(LAYOUTS) * related.ruled]
        weights = self.relating[-1:] + self.relating[related.use] + self.layouts[related.layout]
        fit, subject, target, joined = (weights[:, :4] + jnp.array([_RELATING])).T[..., None, None]
        bounded = 5 * jnp.tanh(lying / 5)
        logits = (
            fit * bounded + jnp.einsum("rf,fij->rij", weights[:, 5:], measures) + weights[:, 4, None, None]
        )
        logits += subject * related.roles[:, None, :, 0] + target * related.roles[:, :, None, 1]
        logits += joined * related.connective[:, None, None] + self._calibrated(
            bounded, related.word[:, None, None]
        )
        # Two boxes that vie to be one referent are seldom the two things that a question relates.
        logits += (_RIVALS + self.rivals[...]) * (
            (referents[:, None] == referents[None]) & (referents > 0)[None]
        )[None]
        edges = jax.nn.sigmoid(jnp.where(related.ruled[:, None, None], lying, logits))
        edges = jnp.where(related.symmetric[:, None, None], (edges + edges.swapaxes(1, 2)) / 2, edges)
        return edges * (1 - jnp.eye(len(boxes), dtype=jnp.float32))[None]
