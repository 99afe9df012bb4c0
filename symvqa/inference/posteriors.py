"""What an answer says about the scene."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from symvqa.exact.booleans import OverBudget
from symvqa.exact.questions import Evidence
from symvqa.exact.solving import Budget, Solver
from symvqa.exact.table import Key, log_chances
from symvqa.inference.causes import missing_facts
from symvqa.inference.engines.exact_host import TooHard, applying_weights, seed_of, too_hard
from symvqa.inference.targets import evidence_of, listed_answers
from symvqa.language.errors import InputError, listing, located
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.program import Program
from symvqa.scenes.numbers import IMPOSSIBLE, are_usable, as_probabilities
from symvqa.scenes.scenes import Scenes

T = TypeVar("T")


class Posterior(NamedTuple):
    """What `posterior` gives. For a batch, each field has its axes.

    Attributes:
        scene: each fact's probability given the answer, in NumPy arrays. The facts are no longer independent.
        probability: of the answer and the presuppositions, beforehand.
        error: 0 if it is exact. If it is sampled, a bound on each fact's standard error.
    """

    scene: Scenes
    probability: Any
    error: Any


class World(NamedTuple):
    """What `likeliest_world` gives. For a batch, each field has its axes.

    Attributes:
        scene: with every fact certain, in NumPy arrays.
        log_probability: of all those facts together, before the answer is known.
    """

    scene: Scenes
    log_probability: Any


def posterior(
    program: ProgramLike, scenes: Scenes, answer: Any = None, *, weights: Any = None, key: Any = None
) -> Posterior:
    """Each fact's probability, given that a program has an answer. It is exact, or past the budget sampled.

    An impossible answer is refused.

    Args:
        answer: as `encode` takes it, or for a batch one for each scene. None says only that there is one.
        weights: how far each of `Program.steps` applies, in every scene.
        key: the random key of any sampling.

    >>> scene = Scenes.from_probabilities({"size": [[0.5, 0.5], [0.2, 0.8]]})
    >>> given = posterior("count(select(small))", scene, 1)
    >>> [round(p, 2) for p in given.scene.facts("size")[:, 0].tolist()], round(given.probability, 2)
    ([0.8, 0.2], 0.5)
    """

    def solve(program: Program, scene: Scenes, evidence: Evidence) -> Posterior:
        found = posterior_given(program, scene, evidence, weights, Budget.among(1), key)
        if not found.probability:
            raise _impossible("sampled world" if found.error else "world")
        return found

    return _for_each_scene(solve, program, scenes, answer, weights)


def likeliest_world(
    program: ProgramLike, scenes: Scenes, answer: Any = None, *, weights: Any = None
) -> World:
    """The most probable certain scene in which a program has an answer. It is exact, or the call is refused.

    The arguments are those of `posterior`. Where picks or weights leave the answer to chance, it is enough
    that the scene can give it.

    >>> scene = Scenes.from_probabilities({"size": [[0.6, 0.4], [0.9, 0.1]]})
    >>> likeliest_world("count(select(small))", scene, 1).scene.facts("size").tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    def solve(program: Program, scene: Scenes, evidence: Evidence) -> World:
        solver = Solver(_alone(scene), Budget.among(1), [0])
        try:
            ruled_out = solver.ruled_out(program, applying_weights(program, weights), evidence)
        except OverBudget:
            raise TooHard(
                f"the likeliest world of {int(scene.mask.sum()):,} objects would take too long to find\n"
                "help: make more facts certain, or use `posterior`, which can sample"
            ) from None
        if ruled_out is None:
            raise _impossible("world")
        return _likeliest(scene, ruled_out)

    return _for_each_scene(solve, program, scenes, answer, weights)


def posterior_given(
    program: Program, scene: Scenes, answer: Evidence, weights: Any, budget: Budget, key: Any = None
) -> Posterior:
    """For a checked program and a single scene that knows what it names."""
    prior, solver = as_probabilities(scene.reshape(())), Solver(_alone(scene), budget, seed_of(key))
    try:
        log_probability, shifts, error = solver.condition(program, applying_weights(program, weights), answer)
    except OverBudget:
        raise too_hard(program, int(prior.mask.sum()), "even by sampling") from None
    fields = {name: getattr(prior, name).astype(float) for name in ("existence", "concepts", "relations")}
    for facts in _blocks(prior):
        if (shift := shifts.get(facts.key)) is not None:
            fields[facts.field][facts.place] += facts.as_field(shift)
    clipped = {name: array.clip(0, 1).astype(np.float32) for name, array in fields.items()}
    return Posterior(replace(prior, **clipped), math.exp(log_probability), error)


class _Block(NamedTuple):
    """Where the facts of one of the exact engine's blocks lie in a scene."""

    key: Key
    field: str
    place: Any
    known: bool
    exclusive: bool = False
    symmetric: bool = False

    def as_field(self, by_outcome: np.ndarray) -> np.ndarray:
        """The facts of a symmetric relation are those above the diagonal."""
        numbers = by_outcome if self.exclusive else by_outcome[..., 1]
        return np.triu(numbers) + np.triu(numbers).T if self.symmetric else numbers


def _blocks(scene: Any) -> Iterator[_Block]:
    if not scene.objects:
        return
    yield _Block(Key("existence"), "existence", ..., True)
    for attribute, known in zip(scene.domain.attributes, scene.knows.attributes, strict=True):
        place = ..., attribute.columns
        yield _Block(Key("attribute", attribute.index), "concepts", place, known, attribute.exclusive)
    for relation, known in zip(scene.domain.relations, scene.knows.relations, strict=True):
        slot = relation.index if scene.relation_slots is None else scene.relation_slots[relation.index]
        yield _Block(Key("relation", relation.index), "relations", slot, known, symmetric=relation.symmetric)


def _likeliest(scene: Scenes, ruled_out: Mapping[Key, np.ndarray]) -> World:
    prior, alone, total = as_probabilities(scene), _alone(scene), 0.0
    fields = {name: np.zeros_like(getattr(prior, name)) for name in ("existence", "concepts", "relations")}
    for facts in _blocks(prior):
        logs = np.where(ruled_out.get(facts.key, False), 2 * IMPOSSIBLE, log_chances(facts.key, alone)[0])
        fields[facts.field][facts.place] = facts.as_field(
            np.eye(logs.shape[-1], dtype=np.float32)[logs.argmax(-1)]
        )
        best = np.triu(logs.max(-1)) if facts.symmetric else logs.max(-1)
        total += float(best[prior.mask].sum(dtype=float)) * bool(facts.known)
    return World(replace(prior, **fields).without_padding(), total)


def _for_each_scene(
    solve: Callable[[Program, Scenes, Evidence], T],
    given: ProgramLike,
    scenes: Scenes,
    answer: Any,
    weights: Any,
) -> T:
    if not isinstance(scenes, Scenes) or not isinstance(given, ProgramLike):
        raise InputError("expected one program, which is not packed, and then `Scenes`")
    program, flat = checked([given], scenes.domain)[0].over(scenes.domain), scenes.map(np.asarray).flat()
    listed = listed_answers(program.type, answer) if scenes.shape else None
    if not len(flat) or (listed is not None and (len(listed),) != scenes.shape):
        raise InputError(f"scenes of shape {scenes.shape} need one answer, or a list with one for each")
    if weights is not None and (np.ndim(weights) != 1 or not all(0 <= weight <= 1 for weight in weights)):
        raise InputError("`weights` has a number from 0 to 1 for each step of the program")
    found = []
    for place, usable in enumerate(are_usable(flat).tolist()):
        scene = flat.map(itemgetter(place))
        with located(f"scenes[{place}]") if scenes.shape else nullcontext():
            if not usable or (scene.refusal is not None and scene.refusal):
                raise InputError("the scene has numbers that are not probabilities, or is of a refused image")
            if missing := missing_facts(program, scene):
                raise InputError(f"the program needs {listing(missing)}, which the scene lacks")
            found.append(
                solve(program, scene, evidence_of(program, answer if listed is None else listed[place]))
            )
    if not scenes.shape:
        return found[0]
    return jax.tree.map(lambda *parts: np.reshape(parts, (*scenes.shape, *np.shape(parts[0]))), *found)


def _alone(scene: Scenes) -> Scenes:
    return scene.anonymous().map(np.asarray).flat().with_a_slot()


def _impossible(world: str) -> InputError:
    return InputError(f"no {world} of the scene gives that answer; `run` shows those that it can have")
