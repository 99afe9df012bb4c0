"""The facts that an answer depends on most are attribute values, relation edges and objects' existence.

The gradient of P(answer and presuppositions) says how far each fact moves it, and follows from the fact's
posterior. Facts are ranked by that times their own standard deviation, so an uncertain fact comes before a
certain one of the same effect. Every fact is first smoothed by 0.001, which ranks those of a crisp scene too.
If none then matters alone, as when several objects each make `exist` true, the smoothing is 0.25.

This always uses the default semantics, since `crisp` and `sampled` have no gradient. Weights above 1 in an
array count as 1, and a program that is written with one has no facts. Where posteriors are sampled, facts
that cannot be told from noise are left out.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symvqa.exact.solving import Budget
from symvqa.explain.things import FAINT
from symvqa.inference.answering import Answer, describe, rounded
from symvqa.inference.engines.exact_host import exact_results
from symvqa.inference.posteriors import Posterior, posterior_given
from symvqa.inference.targets import evidence_of
from symvqa.language.domain import Attribute, Domain, Relation, named_slot
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.language.wording import relation_words

_SHOWN = 6

_SOFTENINGS = ((1e-3, 0.01), (0.25, 1e-4))
"""The doubt that each fact is given, and the least gradient that counts.

The second serves where no fact matters alone, as when several objects each make `exist` true.
"""


@dataclass(frozen=True)
class Fact:
    """A fact of the scene, and what would follow if it were otherwise.

    Attributes:
        statement: the fact in words.
        posterior: its probability given the answer, or with no answer given that there is one.
        gradient: of P(answer and presuppositions) by `probability`. With no answer, of the validity.
        otherwise: the alternative that matters most.
        then_answer: with the other `then_` fields, from a run with that alternative.
        error: the largest standard error of these figures, or 0 if they are exact.
    """

    statement: str
    objects: list[int]
    probability: float
    posterior: float | None
    gradient: float
    otherwise: str
    then_answer: str | int | list[int] | None
    then_probability: float | None
    then_validity: float
    then_status: str
    error: float

    @property
    def sampled(self) -> bool:
        return self.error > 0


class _Places(NamedTuple):
    """The facts of a scene that a program can read.

    Attributes:
        flips: by field, those that hold or not by themselves.
        choices: each object with each attribute of which it has one value.
    """

    flips: dict[str, np.ndarray]
    choices: list[tuple[int, Attribute]]


class _Change(NamedTuple):
    """A fact, and the numbers that its alternative puts at a place in one of a scene's fields."""

    spread: float
    gradient: float
    objects: list[int]
    statement: str
    probability: float
    otherwise: str
    field: str
    place: Any
    numbers: Any


def decisive_facts(
    program: Program, scene: Any, own: Answer, weights: Sequence[float] | None, min_validity: float
) -> list[Fact] | None:
    """Under the default semantics, for a scene `as_probabilities`. It is None if sampling shows none."""
    named = named_slots(program)
    stored = stored_relations(scene, named)
    places = _places(scene, named, stored)
    answer = evidence_of(program, own.answer)

    for doubt, least in _SOFTENINGS:
        soft = _softened(scene, doubt)
        given = posterior_given(program, soft, answer, weights, Budget.among(_SHOWN))
        # What sampling cannot tell from chance is left out.
        noise = 10 * given.probability * given.error
        changes = _changes(scene, soft, _gradients(soft, given), places, stored)
        if kept := [change for change in changes if abs(change.gradient) >= least and change.spread > noise]:
            break
    if given.error and not kept:
        return None
    # Softening only ranks the facts. What is said of them is true of the scene as it is.
    true = posterior_given(program, scene, answer, weights, Budget.among(_SHOWN))

    def fact(change: _Change) -> Fact:
        numbers = getattr(scene, change.field).copy()
        numbers[change.place] = change.numbers
        if change.field == "relations" and stored[change.place[0]].symmetric:
            numbers[change.place[0]].T[change.place[1:]] = change.numbers
        changed = replace(scene, **{change.field: numbers})
        rerun = exact_results(
            [program], changed, np.zeros(1, int), [weights], min_validity, None, Budget.among(_SHOWN)
        )
        then = describe(rerun, changed)[0]
        after = getattr(true.scene, change.field)[change.place]
        before = getattr(scene, change.field)[change.place]
        posterior = after[before.argmax()] if after.ndim else after if before > 0.5 else 1 - after
        return Fact(
            statement=change.statement,
            objects=change.objects,
            probability=rounded(change.probability),
            posterior=rounded(posterior) if true.probability else None,
            gradient=round(change.gradient, 4),
            otherwise=change.otherwise,
            then_answer=then.answer,
            then_probability=then.probability,
            then_validity=then.validity,
            then_status=then.status,
            error=float(f"{max(given.error, true.error, then.error):.2g}"),
        )

    return [fact(change) for change in sorted(kept, key=lambda change: -round(change.spread, 3))[:_SHOWN]]


def _gradients(prior: Any, given: Posterior) -> dict[str, np.ndarray]:
    """By Bayes' rule. Among one object's exclusive values, only differences have a meaning."""
    exclusive = np.array(
        [attribute.exclusive for attribute in prior.domain.attributes for _ in attribute.outcomes]
    )
    found = {}
    for field in ("existence", "concepts", "relations"):
        before = getattr(prior, field).astype(float)
        variance = before * np.where(exclusive if field == "concepts" else False, 1, 1 - before)
        found[field] = (
            given.probability * (getattr(given.scene, field) - before) / np.where(variance, variance, np.inf)
        )
    return found


def _there(scene: Any) -> tuple[np.ndarray, np.ndarray]:
    """The objects that may exist, and the pairs of them."""
    there = scene.mask & (scene.existence >= FAINT)
    return there, there[:, None] & there & ~np.eye(len(there), dtype=bool)


def doubtable(domain: Domain) -> list[Attribute]:
    """An entity's sort, its measurements and the image that it is in could not be otherwise."""
    return [
        attribute
        for attribute in domain.attributes
        if attribute not in (domain.sort, domain.images, *domain.measurements)
    ]


def _softened(scene: Any, doubt: float) -> Any:
    def towards(numbers: np.ndarray, even: Any, where: np.ndarray) -> np.ndarray:
        return np.where(where, numbers + np.float32(doubt) * (even - numbers), numbers)

    domain, (there, pairs) = scene.domain, _there(scene)
    sizes = [len(attribute.outcomes) for attribute in domain.attributes]
    even = np.repeat(
        [1 / len(attribute.outcomes) if attribute.exclusive else 0.5 for attribute in domain.attributes],
        sizes,
    )
    doubted = np.repeat([attribute in doubtable(domain) for attribute in domain.attributes], sizes)
    return replace(
        scene,
        existence=towards(scene.existence, 0.5, there),
        concepts=towards(scene.concepts, even, there[:, None] & doubted),
        relations=towards(scene.relations, 0.5, pairs),
    )


def stored_relations(scene: Any, named: Collection[int]) -> dict[int, Relation]:
    """By their places in the scene, the relations that a program names."""
    domain = scene.domain
    slots = range(len(domain.relations)) if scene.relation_slots is None else scene.relation_slots.tolist()
    return {
        slots[relation.index]: relation
        for relation in domain.relations
        if named_slot(domain, relation) in named
    }


def _places(scene: Any, named: Collection[int], stored: dict[int, Relation]) -> _Places:
    (there, pairs), independent = _there(scene), np.zeros(len(scene.domain.outcomes), bool)
    attributes = [attribute for attribute in doubtable(scene.domain) if attribute.index in named]
    for attribute in attributes:
        independent[attribute.columns] = not attribute.exclusive
    read = np.zeros(scene.relations.shape, bool)
    for slot, relation in stored.items():
        read[slot] = np.triu(pairs) if relation.symmetric else pairs
    return _Places(
        {
            "concepts": there[:, None] & independent,
            "relations": read,
            "existence": there,
        },
        [
            (at, attribute)
            for attribute in attributes
            if attribute.exclusive
            for at in np.flatnonzero(there).tolist()
        ],
    )


def _changes(
    scene: Any, soft: Any, gradients: dict[str, Any], readable: _Places, stored: dict[int, Relation]
) -> Iterator[_Change]:
    def flips(field: str, say: Callable[..., tuple[list[int], str]]) -> Iterator[_Change]:
        """The few that matter most of some Bernoulli facts. `say` gives a place's objects and predicate."""
        places = np.nonzero(readable.flips[field])
        chances, slopes = getattr(soft, field)[places], np.nan_to_num(gradients[field][places])
        spreads = np.abs(slopes) * np.sqrt(chances * (1 - chances))
        for at in np.argsort(-spreads, kind="stable")[:_SHOWN]:
            place = tuple(int(axis[at]) for axis in places)
            (objects, words), chance = say(*place), getattr(scene, field)[place]
            holds = chance > 0.5
            yield _Change(
                spread=float(spreads[at]),
                gradient=float(slopes[at] if holds else -slopes[at]),
                objects=objects,
                statement=f"object {objects[0]} is {'' if holds else 'not '}{words}",
                probability=max(chance, 1 - chance),
                otherwise="it were not" if holds else "it were",
                field=field,
                place=place,
                numbers=float(not holds),
            )

    def related(slot: int, anchor: int, index: int) -> tuple[list[int], str]:
        return [index, anchor], f"{relation_words(stored[slot].name)} object {anchor}"

    for index, attribute in readable.choices:
        yield from _other_value(attribute, index, scene, soft, gradients["concepts"])
    yield from flips("concepts", lambda at, column: ([at], scene.domain.outcomes[column]))
    yield from flips("relations", related)
    yield from flips("existence", lambda at: ([at], "really there"))


def _other_value(attribute: Attribute, index: int, scene: Any, soft: Any, slopes: Any) -> Iterator[_Change]:
    """An object's likeliest value, against the one rival that matters or else against all the others."""
    place = index, attribute.columns
    chances, top = soft.concepts[place], int(scene.concepts[place].argmax())
    gains = np.nan_to_num(slopes[place][top] - slopes[place])
    shares = chances * gains**2
    if not shares.any():
        return
    rival, value = int(shares.argmax()), attribute.outcomes[top]
    alone = shares[rival] > 0.51 * shares.sum()
    others = np.where(np.arange(len(chances)) == top, 0, chances)
    instead = np.arange(len(chances)) == rival if alone else others / others.sum()
    yield _Change(
        spread=float(np.sqrt(chances @ (gains - chances @ gains) ** 2)),
        gradient=float(instead @ gains),
        objects=[index],
        statement=f"object {index}'s {attribute.name} is {value}",
        probability=scene.concepts[place][top],
        otherwise=f"it were {attribute.outcomes[rival]}" if alone else "it were anything else",
        field="concepts",
        place=place,
        numbers=instead,
    )
