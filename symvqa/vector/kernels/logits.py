"""The kernels of `additive` and `minmax`. A row holds logits, a referent's distribution, or one number."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.vector.algebra import LOGARITHMIC, Chance, Logits
from symvqa.vector.instructions import CERTAIN, Merge, Reading
from symvqa.vector.reductions import largest, total
from symvqa.vector.step import Step

Row = Float[Array, "lanes #objects"]
Distribution = Float[Array, "lanes width"]

_ITSELF = -10.0
"""The logit that an object is related to itself. Minus infinity would drown every soft referent."""
_GREATER, _EQUAL, _COUNT = 0.25, 0.125, 0.25
"""The temperatures of comparisons, and the scale of a count's L1 error."""


def _row(values: Row) -> Chance:
    return Chance(values, -values)


def _training(step: Step) -> bool:
    assert isinstance(step.algebra, Logits)
    return step.algebra.training


def _highest(scores: Array) -> Array:
    """Along axis 1. The gradient of `max` looks for an equal score, so a copy rounded otherwise gives NaN."""
    return jnp.take_along_axis(scores, scores.argmax(1, keepdims=True), 1)[:, 0]


def _log_odds(yes: Array, no: Array) -> Array:
    """Of two log-probabilities."""
    return jnp.clip(yes - no, -CERTAIN, CERTAIN)


def _calibrated(scores: Array, scale: Array, shift: Array) -> Array:
    """Padding, and any other fact that is certain, stays so."""
    return jnp.where(jnp.abs(scores) < CERTAIN, scores * scale + shift, scores)


def _not_itself(referent: Row, scores: Row) -> Chance:
    return _row(jnp.where(referent > 0.999, -CERTAIN, scores))


def score(step: Step) -> Chance:
    """The concept `x`, as module `b` reads it."""
    scale, shift = step.calibration(step["x"] >> 2)
    return _row(_calibrated(step.operand("x").yes[:, None], scale, shift)[:, 0])


def merge(step: Step) -> Chance:
    """The set `x` with the scores `y`, by `Merge` `a`, under the weight of step `b` if that is not -1."""
    members, scores = step.operand("x").yes, step.operand("y").yes
    weight = jnp.where(step["b"] < 0, 1, step.weight("b").yes)
    scaled = weight * scores
    # Adding must not bring back an object that is certainly out, or crisp scenes would get wrong answers.
    added = jnp.where(
        jnp.minimum(members, scaled) > -CERTAIN / 2, jnp.minimum(members + scaled, CERTAIN), -CERTAIN
    )
    lesser = (1 - weight) * members + weight * jnp.minimum(members, scores)
    return _row(
        jnp.select(
            [step["a"] == Merge.ADDED, step["a"] == Merge.SCALED],
            [added, jnp.minimum(members, scaled)],
            lesser,
        )
    )


def attend(step: Step) -> Chance:
    """The softmax of the set `x`. With `a` 1, answering takes its peak; with 2, a referent becomes a set."""
    given = step.operand("x").yes
    attention = jax.nn.softmax(given)
    if not _training(step):
        attention = jnp.where(step["a"] == 1, largest(given).astype(jnp.float32), attention)
    members = _log_odds(step.algebra.of_plain(given), step.algebra.of_plain(1 - given))
    return _row(jnp.where(step["a"] == 2, members, attention))


def shift(step: Step) -> Chance:
    """Relation `a` from `x`: with `size` 1, averaged over a referent, or else from a set's best member."""
    source = step.operand("x").yes
    scores = _calibrated(step.relation().yes, *step.calibration(step["a"] >> 1, relations=True))
    itself = jnp.eye(step.build.objects, dtype=bool)[None]
    averaged = total(source[..., None] * jnp.where(itself, _ITSELF, scores), 1)
    best = _highest(jnp.minimum(source[..., None], scores))
    return _row(jnp.where(step["size"] == 1, _not_itself(source, averaged).yes, best))


def _values(step: Step) -> Float[Array, "lanes window objects"]:
    return _calibrated(step.window().yes, *step.calibration(step["row"] + step.places(step.build.window)))


def best_score(step: Step) -> Chance:
    """A hypernym: the highest score among the mask's values."""
    return _row(_highest(jnp.where(step.mask(), _values(step), -CERTAIN)))


def _pooled(step: Step, values: Float[Array, "lanes window objects"]) -> Float[Array, "lanes window"]:
    pooled = total(step.register("x").yes[:, None] * values, 2)
    return jnp.where(step.values_below("size")[..., 0], pooled, IMPOSSIBLE)


def _agreement(left: Array, right: Array, matchable: Array) -> Array:
    """The logit that two sets of logits, along axis 1, give the same outcome."""
    algebra, (left, right) = LOGARITHMIC, (jax.nn.log_softmax(each, 1) for each in (left, right))
    differs = jnp.where(matchable, algebra.sum_of_others(right, 1), 0)
    return _log_odds(algebra.sum(algebra.only(matchable, left + right), 1), algebra.sum(left + differs, 1))


def match_values(step: Step) -> Chance:
    """The objects, other than the referent `x`, that have its value, if it is one of the first `a`."""
    values, referent = _values(step), step.register("x").yes
    alike = _agreement(_pooled(step, values)[..., None], values, step.values_below("a"))
    return _not_itself(referent, alike + referent * (jnp.minimum(alike, _ITSELF) - alike))


def pool(step: Step) -> Chance:
    """The row `y` averaged over the referent `x`, or without one its maximum."""
    scores = step.operand("y").yes
    return _row(
        jnp.where(
            step["x"] == 0, _highest(scores)[:, None], total(step.register("x").yes * scores, 1)[:, None]
        )
    )


def add_up(step: Step) -> Chance:
    """The number `y` plus `a` times the set `x`'s sigmoids, or in answering its positive logits."""
    scores = step.operand("x").yes
    members = jax.nn.sigmoid(scores) if _training(step) else (scores > 0).astype(jnp.float32)
    return _row(step.register("y").yes + step["a"] * total(members, 1)[:, None])


def compare(step: Step) -> Chance:
    """That the number `x` plus `a` is above zero, or with `b` is zero."""
    number = step.register("x").yes + step["a"]
    return _row(jnp.where(step["b"] == 0, (number - 0.5) / _GREATER, (0.5 - jnp.abs(number)) / _EQUAL))


def classify(step: Step) -> Distribution:
    """Each value's logit, averaged over the referent `x`."""
    return step.widened(_pooled(step, _values(step)))


def agree(step: Step) -> Chance:
    """That the value `onto` is the value `a`, or else outcome `b`, and is among the first `size`."""
    places = step.places(step.build.width)
    other = jnp.where(step["a"] == 0, step.algebra.certain(places == step["b"]).yes, step.distribution("a"))
    return _row(_agreement(step.distribution("onto"), other, places < step["size"])[:, None])


def offer(step: Step) -> Distribution:
    """Makes the Bool `x` the logit of outcome `a` of `onto`."""
    return jnp.where(
        step.places(step.build.width) == step["a"], step.operand("x").yes[:, :1], step.distribution("onto")
    )


def read(step: Step) -> Distribution:
    """`x` as a result, by `Reading` `a`. A number starts `size` times the slots below 0; its loss is L1."""
    row, places, algebra = step.operand("x").yes, step.places(step.build.width), step.algebra
    first = row[:, :1]
    truth = jnp.where(places < 2, jax.nn.log_sigmoid(jnp.where(places == 0, -first, first)), IMPOSSIBLE)
    members = jax.nn.log_sigmoid(jnp.concatenate([row, -row], 1) if _training(step) else row)
    distance = jnp.abs(places - step["size"] * step.build.objects - first)
    number = (
        jax.nn.log_softmax(-distance / _COUNT) if _training(step) else algebra.certain(distance < 0.5).yes
    )
    readings = {
        Reading.BOOL: truth,
        Reading.SET: step.widened(members),
        Reading.OBJECT: step.widened(algebra.of_plain(row)),
        Reading.NUMBER: number,
    }
    value = jax.nn.log_softmax(step.distribution("x"))
    return jnp.select([step["a"] == each for each in readings], list(readings.values()), value)
