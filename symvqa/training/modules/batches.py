"""A batch for neural modules, with what each register should hold, and its losses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from symvqa.language.program import Program
from symvqa.models.modules.network import ModuleNetwork
from symvqa.models.modules.schedule import SETS, VALUES, Registers, Schedule, Vocabulary
from symvqa.training.modules.data import ModulesData
from symvqa.training.task import Metrics

_ATTENDING = ("filter", "relate", "same")


class Truths(NamedTuple):
    """What the true scenes say of the steps.

    Attributes:
        values: the answer of each step that ends no program, or -1.
        weights: of each cell of the `spots`.
    """

    values: Int[Any, " values"]
    spots: Float[Any, "sets cells"]
    weights: Float[Any, "sets cells"]
    concepts: Float[Any, "images cells concepts"]


class ModulesBatch(NamedTuple):
    """Attributes:
    roots: each question's register, or -1 if it teaches nothing.
    choices: the answers that each step can give.
    attended: whether a module with weights made the map.
    used: by `Call.token`.
    """

    maps: Float[Any, "images rows columns channels"]
    schedule: Schedule
    roots: Int[Any, " questions"]
    answers: Int[Any, " questions"]
    choices: Bool[Any, "values answers"]
    attended: Bool[Any, " sets"]
    used: Float[Any, " tokens"]
    truths: Truths | None


def posed(
    data: ModulesData,
    vocabulary: Vocabulary,
    images: Sequence[int],
    questions: Sequence[tuple[int, int, Program | None]],
    regions: bool,
) -> ModulesBatch:
    """From each question's number, its place among the images or -1, and a program for it.

    Args:
        regions: whether `relate` sees no object but its own, and so can give only a region.
    """
    answers = np.array([vocabulary.answers.get(data.answer(at), -1) for at, _, _ in questions], np.int32)
    asked = {
        row: (place, program)
        for row, (_, place, program) in enumerate(questions)
        if program and place >= 0 and vocabulary.can_give(program, answers[row])
    }
    schedule, registers = vocabulary.schedule(list(asked.values()), len(questions))
    roots, used = np.full(len(questions), -1, np.int32), np.zeros(len(vocabulary.tokens), np.float32)
    choices, kinds = np.ones((schedule.sizes[VALUES], len(vocabulary.answers)), bool), {}
    for row, (place, program) in asked.items():
        roots[row] = registers[VALUES][place, program.root]
        for call in vocabulary.calls(program):
            used[call.token] = 1
            if call.kind in _ATTENDING:
                kinds[registers[SETS][place, call.step]] = call.kind
    for (_, step), register in registers[VALUES].items():
        choices[register] = vocabulary.choices(step)
    maps = np.stack([data.read(image)[0] for image in images])
    attended = np.isin(np.arange(schedule.sizes[SETS]), list(kinds))
    batch = ModulesBatch(maps, schedule, roots, answers, choices, attended, used, None)
    if not data.has_truth:
        return batch
    coarse = {register for register, kind in kinds.items() if regions and kind == "relate"}
    return batch._replace(truths=_truths(data, vocabulary, images, batch, registers, coarse))


def _truths(
    data: ModulesData,
    vocabulary: Vocabulary,
    images: Sequence[int],
    batch: ModulesBatch,
    registers: Registers,
    regions: set[int],
) -> Truths:
    objects, values = list(map(data.spots, images)), np.full(len(batch.choices), -1, np.int32)
    spots, weights = np.zeros((2, len(batch.attended), objects[0].shape[1]), np.float32)
    for (place, step), register in registers[SETS].items():
        if batch.attended[register] and (members := data.value(images[place], step)) is not None:
            spots[register], weights[register] = objects[place][list(members)].max(0, initial=0), 1
            if register in regions:
                # A region is judged only where objects are.
                weights[register] = objects[place].max(0, initial=0)
                spots[register] = spots[register] >= weights[register]
    for (place, step), register in registers[VALUES].items():
        if register not in batch.roots:
            values[register] = vocabulary.answers.get(data.spell(data.value(images[place], step)), -1)
    return Truths(values, spots, weights, np.stack(list(map(data.concepts, images))))


def likelihoods(network: ModuleNetwork, batch: ModulesBatch) -> tuple[Float[Array, " questions"], Metrics]:
    """Each question's log P(answer), or 0 if it teaches nothing, and the other objectives by name."""
    sets, logits, features = network(batch.maps, batch.schedule, training=True)
    network.taught[...] = jnp.maximum(network.taught[...], batch.used)
    scores, objectives = jax.nn.log_softmax(logits, where=batch.choices), {}
    count = jnp.maximum((batch.roots >= 0).sum(), 1).astype(jnp.float32)
    if network.description.architecture.modules == "tbd":
        objectives["attention"] = jnp.where(batch.attended, jax.nn.sigmoid(sets).sum((1, 2)), 0).sum() / count
    else:
        # IEP's maps are features. For supervision, their first channel, which is never negative, is the set.
        sets = 4 * (sets - 1.5)
    if truths := batch.truths:
        errors = truths.weights * optax.sigmoid_binary_cross_entropy(sets[..., 0], truths.spots)
        values = jnp.where(truths.values >= 0, scores[jnp.arange(len(scores)), truths.values], 0)
        objectives["steps"] = (errors.sum() - values.sum()) / count
        there = truths.concepts[..., network.domain.sort.columns].sum(-1, keepdims=True)
        errors = optax.sigmoid_binary_cross_entropy(
            network.concepts(features), truths.concepts / (there + 1e-9)
        )
        objectives["concepts"] = (there * errors).sum() / len(features)
    return jnp.where(batch.roots >= 0, scores[batch.roots, batch.answers], 0), objectives
