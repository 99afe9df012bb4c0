"""A logit for each fact: by word overlap alone, or corrected by a small network on the encoder's vectors."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from encoder import encode
from passages import STOP_WORDS
from programs import is_about_two

HEADS = ["a", "b", "role", "one of two"]


class Inputs(NamedTuple):
    """A row for each fact."""

    overlap: np.ndarray
    head: np.ndarray
    features: np.ndarray
    vectors: np.ndarray


def word_overlap(grounding):
    """The baseline. Events score by how many of a phrase's words they have, and names by nearness."""
    return np.concatenate([_overlap(grounding, phrase) for phrase in grounding.phrases])


def _overlap(grounding, phrase):
    if phrase == "role":
        return np.array([2 - abs(_offset(*pair)) / 2 for pair in _pairs(grounding, phrase)])
    same = _same_words(grounding.phrases[phrase], grounding.passage.tokens)
    # A word counts a little if it is elsewhere in the sentence, as the quarter or the player often is.
    shared = np.array(
        [
            same[:, e.tokens].any(1).sum() + same[:, e.sentence].any(1).sum() / 2
            for e in grounding.passage.events
        ]
    )
    return 8 * shared / max(shared.max(), 1) - 5


def _same_words(phrase, tokens):
    """`[words, tokens]`. Five letters stand in for a stemmer."""
    words, tokens = (
        np.array([word.lower().removesuffix("s")[:5] for word in text]) for text in (phrase, tokens)
    )
    counts = np.array([word.lower() not in STOP_WORDS for word in phrase])
    return (words[:, None] == tokens) & counts[:, None]


def _pairs(grounding, phrase):
    objects = grounding.objects
    return [(objects[fact.event], objects[fact.target]) for fact in grounding.facts if fact.phrase == phrase]


def _offset(event, target):
    return target.mention[-1] - event.mention[-1]


def inputs(grounding):
    passage, heads, features, vectors = grounding.passage, [], [], []
    tokens = np.concatenate([encode(*(passage.tokens[at] for at in span)) for span in passage.sentences])
    for name, phrase in grounding.phrases.items():
        words, pairs = encode(*phrase), _pairs(grounding, name)
        if not pairs:
            continue
        likeness = np.stack([words @ tokens.T, _same_words(phrase, passage.tokens)])
        matches = np.array([_matches(likeness, target) for _, target in pairs])
        places = [_place(event, target, len(tokens)) for event, target in pairs]
        heads += [HEADS.index("one of two" if is_about_two(grounding.question) else name)] * len(pairs)
        features += list(np.hstack([matches, matches - matches.max(0), places]))
        vectors += [np.append(words.mean(0), tokens[target.mention].mean(0)) for _, target in pairs]
    return Inputs(
        np.float32(word_overlap(grounding)), np.int32(heads), np.float32(features), np.float32(vectors)
    )


def _matches(likeness, span):
    """How well the phrase's words are matched, on average and at worst, in regions round a mention."""
    at = np.arange(likeness.shape[-1])
    before, after = span.mention.start - at, at - span.mention[-1]
    regions = [np.isin(at, region) for region in (span.mention, span.tokens, span.sentence)]
    regions += [(gap > 0) * np.exp(-abs(gap) / reach) for gap in (before, after) for reach in (4, 16, 64)]
    best = (likeness[:, :, None] * np.array(regions)).max(-1)
    return np.append(best.mean(1), best.min(1))


def _place(event, target, length):
    offset, has = _offset(event, target), ~np.isnan([event.number, event.year])
    inside = target.mention[0] in event.tokens
    return [4 * event.mention[0] / length - 2, np.sign(offset), np.log1p(abs(offset)), inside, *has]


class Scorer(eqx.Module):
    network: eqx.nn.MLP

    def __init__(self, inputs, key):
        width = inputs.features.shape[1] + inputs.vectors.shape[1]
        self.network = eqx.nn.MLP(width, len(HEADS), width_size=64, depth=1, key=key)

    def __call__(self, inputs, key=None):
        """A key turns on dropout, since the vectors have more numbers than there are questions."""
        vectors = eqx.nn.Dropout(0.5)(inputs.vectors, key=key, inference=key is None)
        heads = jax.vmap(self.network)(jnp.hstack([inputs.features, vectors]))
        return inputs.overlap / 2 + heads[jnp.arange(len(heads)), inputs.head]


def joined(batch):
    """Several questions' rows, padded so that few shapes are compiled, and where each question's rows end."""
    ends = np.cumsum([len(rows.head) for rows in batch])
    rows = np.arange(1024 * (ends[-1] // 1024 + 1)) % ends[-1]
    return Inputs(*(np.concatenate(field)[rows] for field in zip(*batch, strict=True))), ends


score = eqx.filter_jit(Scorer.__call__)


def logits_of(scorer, rows):
    return np.asarray(score(scorer, joined([rows])[0]))[: len(rows.head)]
