"""The kernels of `additive` and `minmax`. A row holds logits, a referent's distribution, or one number."""

from __future__ import annotations

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.scenes import Scenes
from symvqa.vector.algebra import Chance, Weight, safe_log
from symvqa.vector.baselines.instructions import CERTAIN, Attend, Merge, Module
from symvqa.vector.beliefs import cleaned, read_beliefs
from symvqa.vector.instructions import FIRST_CONCEPT_ROW, Kind, Readout
from symvqa.vector.kernels import Kernels
from symvqa.vector.logarithms import LOGARITHMIC, Logarithmic
from symvqa.vector.loops import Runner
from symvqa.vector.machine import Outcome
from symvqa.vector.pairing import Pairing
from symvqa.vector.step import Operands, rows_at
from symvqa.vector.tables import Tables, tabulate, with_converses
from symvqa.vector.xla import greatest, largest, stored, total, transposed

Row = Float[Array, "lanes #objects"]
Distribution = Float[Array, "lanes width"]

_ITSELF = -10.0
"""The logit that an object is related to itself. Minus infinity would drown every soft referent."""
_GREATER, _EQUAL, _COUNT = 0.25, 0.125, 0.25
"""The temperatures of comparisons, and the scale of a count's L1 error."""


@dataclass(frozen=True)
class LogitAlgebra(Logarithmic):
    """Distributions are logarithms, and a row is one side of logits.

    Attributes:
        training: whether to keep soft what those methods harden when they answer.
    """

    training: bool
    sides = 1

    def negated_if(self, negated: Int[Array, "..."], rows: Weight) -> Weight:
        return (1 - 2 * negated.astype(jnp.float32)) * rows


def in_logarithms(pairing: Pairing, *, training: bool) -> Outcome:
    tables = _tabulate(pairing.scenes).weighted(pairing.weights)
    return Runner(LogitAlgebra(training), LOGIT_KERNELS, pairing.programs, tables)(
        pairing.program, pairing.scene
    )


def in_probabilities(pairing: Pairing) -> Outcome:
    outcome = in_logarithms(pairing, training=False)
    return outcome._replace(weights=jnp.exp(jnp.minimum(outcome.weights, 0)))


def _tabulate(scenes: Scenes) -> Tables:
    """Each fact's log-odds. Scenes with `modules` give their concepts' scores as they are."""
    tables = tabulate(LOGARITHMIC, read_beliefs(LOGARITHMIC, scenes), scenes, 0)
    facts, edges = jnp.subtract(*jnp.split(tables.facts, 2)), cleaned(scenes.relations, scenes)
    if scenes.modules is not None:
        scores = jnp.nan_to_num(jnp.moveaxis(scenes.concepts, 2, 0).reshape(-1, scenes.objects))
        facts = jnp.concatenate([facts[: FIRST_CONCEPT_ROW * len(scenes)], scores])
        unchanged = jnp.broadcast_to(
            jnp.array([1, 0], jnp.float32), (*scenes.modules.shape[:2], FIRST_CONCEPT_ROW, 2)
        )
        tables = tables._replace(modules=jnp.concatenate([unchanged, scenes.modules], 2).reshape(-1, 2))
    edges = edges if scenes.logits else safe_log(edges) - safe_log(1 - edges)
    facts, edges = (jnp.clip(logits, -CERTAIN, CERTAIN) for logits in (facts, edges))
    return tables._replace(facts=jnp.concatenate([facts, -facts]), relations=(with_converses(edges),))


def _row(values: Row) -> Chance:
    return Chance(values, -values)


def _training(step: Operands) -> bool:
    assert isinstance(step.algebra, LogitAlgebra)
    return step.algebra.training


def _highest(scores: Array) -> Array:
    """Along axis 1. The gradient of `max` looks for an equal score, so a copy rounded otherwise gives NaN."""
    return jnp.take_along_axis(scores, scores.argmax(1, keepdims=True), 1)[:, 0]


def _log_odds(yes: Array, no: Array) -> Array:
    """Of two log-probabilities."""
    return jnp.clip(yes - no, -CERTAIN, CERTAIN)


def _calibrated(
    step: Operands,
    scores: Array,
    rows: Int[Array, "lanes rows"],
    *,
    relations: bool = False,
    module: Array | None = None,
) -> Array:
    """The scores of some facts or stored relations, as the `module` reads them. What is certain stays so."""
    modules, scenes = step.tables.modules, step.tables.scenes
    if modules is None:
        return scores
    first = (step.lanes.scene[:, None] * len(Module) + (step["module"] if module is None else module)) * (
        len(modules) // (scenes * len(Module))
    )
    found = rows_at(modules, first + rows + relations * (len(step.tables.facts) // (2 * scenes)))
    return jnp.where(jnp.abs(scores) < CERTAIN, scores * found[..., :1] + found[..., 1:], scores)


def _not_itself(referent: Row, scores: Row) -> Chance:
    return _row(jnp.where(referent > 0.999, -CERTAIN, scores))


def score(step: Operands) -> Chance:
    """The concept `x`, as the `module` reads it."""
    return _row(_calibrated(step, step.operand("x").yes[:, None], step["x"] >> 2)[:, 0])


def merge(step: Operands) -> Chance:
    """The set `x` with the scores `y`, merged as `how` says, under the weight of the `step`.

    A `module`, counted from 1, says that `y` is a concept which that module reads.
    """
    members, scores, read = step.operand("x").yes, step.operand("y").yes, step["module"] > 0
    rows, module = jnp.where(read, step["y"] >> 2, 0), jnp.maximum(step["module"] - 1, 0)
    scores = jnp.where(read, _calibrated(step, scores[:, None], rows, module=module)[:, 0], scores)
    weight = step.weight(step["step"][:, 0])
    scaled = weight * scores
    # Adding must not bring back an object that is certainly out, or crisp scenes would get wrong answers.
    added = jnp.where(
        jnp.minimum(members, scaled) > -CERTAIN / 2, jnp.minimum(members + scaled, CERTAIN), -CERTAIN
    )
    lesser = (1 - weight) * members + weight * jnp.minimum(members, scores)
    return _row(
        jnp.select(
            [step["how"] == Merge.ADDED, step["how"] == Merge.SCALED],
            [added, jnp.minimum(members, scaled)],
            lesser,
        )
    )


def attend(step: Operands) -> Chance:
    """The softmax of the set `x`. By `how`, answering takes its peak, or a referent becomes a set."""
    given = step.operand("x").yes
    attention = jax.nn.softmax(given)
    if not _training(step):
        attention = jnp.where(step["how"] == Attend.PEAK, largest(given).astype(jnp.float32), attention)
    members = _log_odds(step.algebra.of_plain(given), step.algebra.of_plain(1 - given))
    return _row(jnp.where(step["how"] == Attend.MEMBERS, members, attention))


def shift(step: Operands) -> Chance:
    """The `relation` from `x`: averaged over it if it is a `referent`, or else from a set's best member."""
    source = step.operand("x").yes
    scores = _calibrated(step, step.plain_relation().yes, step["relation"] >> 1, relations=True)
    itself = jnp.eye(step.build.objects, dtype=bool)[None]
    averaged = total(source[..., None] * jnp.where(itself, _ITSELF, scores), 1)
    best = _highest(jnp.minimum(source[..., None], scores))
    return _row(jnp.where(step["referent"] != 0, _not_itself(source, averaged).yes, best))


def _values(step: Operands) -> Float[Array, "lanes window objects"]:
    return _calibrated(
        step,
        step.window().yes,
        step["row"] + jnp.minimum(step.places(step.build.window), step["size"] - 1).clip(0),
    )


def best_score(step: Operands) -> Chance:
    """A hypernym: the highest score among the mask's values."""
    return _row(_highest(jnp.where(step.mask(), _values(step), -CERTAIN)))


def _pooled(step: Operands, values: Float[Array, "lanes window objects"]) -> Float[Array, "lanes window"]:
    pooled = total(step.register("x").yes[:, None] * values, 2)
    return jnp.where(step.values_below("size")[..., 0], pooled, IMPOSSIBLE)


def _agreement(left: Array, right: Array, matchable: Array) -> Array:
    """The logit that two sets of logits, along the first axis, give the same outcome."""
    algebra, left = LOGARITHMIC, stored(jax.nn.log_softmax(left, 0))
    differs = stored(jnp.where(matchable, algebra.sum_of_others(left, 0), 0))
    # What would normalise `right` is on both sides of the odds.
    right = stored(right - greatest(right, 0))
    return _log_odds(
        *(algebra.sum(algebra.times(side, right), 0) for side in (algebra.only(matchable, left), differs))
    )


def match_values(step: Operands) -> Chance:
    """The objects, other than the referent `x`, that have its value, if it is one of the first `values`."""
    values, referent = _values(step), step.register("x").yes
    pooled, matchable = (
        transposed(_pooled(step, values))[:, None],
        step.values_below("values").transpose(1, 2, 0),
    )
    alike = transposed(_agreement(pooled, stored(stored(values).transpose(1, 2, 0)), matchable))
    return _not_itself(referent, alike + referent * (jnp.minimum(alike, _ITSELF) - alike))


def pool(step: Operands) -> Chance:
    """The row `y` averaged over the referent `x`, or without one its maximum."""
    scores = step.operand("y").yes
    return _row(
        jnp.where(
            step["x"] == 0, _highest(scores)[:, None], total(step.register("x").yes * scores, 1)[:, None]
        )
    )


def add_up(step: Operands) -> Chance:
    """The number `y` plus so many `times` the set `x`'s sigmoids, or in answering its positive logits."""
    scores = step.operand("x").yes
    members = jax.nn.sigmoid(scores) if _training(step) else (scores > 0).astype(jnp.float32)
    return _row(step.register("y").yes + step["times"] * total(members, 1)[:, None])


def compare(step: Operands) -> Chance:
    """That the number `x` plus the `constant` is above zero, or is `equal` to it."""
    number = step.register("x").yes + step["constant"]
    return _row(jnp.where(step["equal"] == 0, (number - 0.5) / _GREATER, (0.5 - jnp.abs(number)) / _EQUAL))


def classify(step: Operands) -> Distribution:
    """Each value's logit, averaged over the referent `x`."""
    return step.widened(_pooled(step, _values(step)))


def agree(step: Operands) -> Chance:
    """That the value `onto` is `against`, or else the outcome at `place`, and among the first `values`."""
    window = step.build.window
    places, (ours, theirs) = (
        step.places(window),
        (step.distribution(field)[:, :window] for field in ("onto", "against")),
    )
    theirs = jnp.where(step["against"] == 0, step.algebra.certain(places == step["place"]).yes, theirs)
    return _row(_agreement(transposed(ours), transposed(theirs), (places < step["values"]).T)[:, None])


def offer(step: Operands) -> Distribution:
    """Makes the Bool `x` the logit of the outcome at `place` of `onto`."""
    return jnp.where(
        step.places(step.build.width) == step["place"],
        step.operand("x").yes[:, :1],
        step.distribution("onto"),
    )


def read(step: Operands) -> Distribution:
    """`x` or `onto`. A number starts `subtracted` times the slots below 0, and its loss is L1."""
    row, places, algebra = step.operand("x").yes, step.places(step.build.width), step.algebra
    first = row[:, :1]
    truth = jnp.where(places < 2, jax.nn.log_sigmoid(jnp.where(places == 0, -first, first)), IMPOSSIBLE)
    members = jax.nn.log_sigmoid(jnp.concatenate([row, -row], 1) if _training(step) else row)
    distance = jnp.abs(places - step["subtracted"] * step.build.objects - first)
    number = (
        jax.nn.log_softmax(-distance / _COUNT) if _training(step) else algebra.certain(distance < 0.5).yes
    )
    readings = {
        Readout.BOOL: truth,
        Readout.SET: step.widened(members),
        Readout.OBJECT: step.widened(algebra.of_plain(row)),
        Readout.NUMBER: number,
    }
    value = jax.nn.log_softmax(step.distribution("onto"))
    return jnp.select([step["reading"] == reading for reading in readings], list(readings.values()), value)


LOGIT_KERNELS: Kernels = {
    Kind.SCORE: score,
    Kind.BEST: best_score,
    Kind.MERGE: merge,
    Kind.ATTEND: attend,
    Kind.SHIFT: shift,
    Kind.MATCH: match_values,
    Kind.POOL: pool,
    Kind.SUM: add_up,
    Kind.COMPARE: compare,
    Kind.CLASSIFY: classify,
    Kind.AGREE: agree,
    Kind.OFFER: offer,
    Kind.ANSWER: read,
}
